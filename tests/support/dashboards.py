"""A running dragon-probe --web, and a client for it."""

import http.client
import json

from servers import Server
from tools import PROBE, wait_until


class Dashboard(Server):
    """The `dashboard` fixture makes them."""

    def __init__(self, *options, **keywords):
        super().__init__(*options, program=PROBE, **keywords)
        self.url = f"http://{self.address}/"

    def get(self, path, method="GET", source="127.0.0.1", **headers):
        """The response, with its body as the member `body`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, 60, (source, 0))
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            response.body = response.read()
            return response

    def json(self, path="/api/status"):
        return json.loads(self.get(path).body)

    def wait_for_json(self, condition, path="/api/status"):
        seen = []
        wait_until(lambda: seen.append(self.json(path)) or condition(seen[-1]))
        return seen[-1]

    def wait_for_view(self, condition):
        return self.wait_for_json(condition, "/api/view")
