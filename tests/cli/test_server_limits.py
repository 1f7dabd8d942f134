"""What dragon-serve(1) promises when its clients are slow, greedy or broken."""

import contextlib
import fcntl
import hashlib
import mmap
import os
import random
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import drgn
import pytest
from drgn import PART, frame, measure, message, request, span
from tools import HASH, SERVE_ON_STAND_IN, data, out, peer, run, unsanitized, wait_until, write

SHA256 = [measure("sha256")]


def asking(content, number=1):
    return request(number, SHA256, [span(len(content))], content)


def is_sha256_of(content, response):
    return drgn.results(response, SHA256)[0][0].digests == [hashlib.sha256(content).hexdigest()]


def works(client):
    client.send(*asking(b"abc"))
    return is_sha256_of(b"abc", client.receive())


def echoes(client):
    client.send(frame(drgn.PING, b"echo"))
    return client.receive().bulk == b"echo"


def is_dropped(client, wait_ms=0):
    """Reads nothing, since that would be a sign of life."""
    poll = select.poll()
    poll.register(client.socket, select.POLLRDHUP)
    return bool(poll.poll(wait_ms))


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(drgn.Client(drgn.connect(server.address)))


@pytest.fixture
def start(serve):
    def start(*options, timeout_ms=60000):
        Path("server.yaml").write_text(f"server:\n  timeout_ms: {timeout_ms}\n")
        return serve("--use", "cpu", "-j", "2", "--config", "server.yaml", *options)

    return start


def say_nothing(_client):
    pass


def go_quiet(client):
    client.greet()


def stop_between_parts(client):
    client.greet().send(asking(bytes(2 * PART))[0])


def trickle(client, pieces):
    for piece in pieces:
        if is_dropped(client, wait_ms=50):
            return
        client.send(piece)
    pytest.fail("the server put up with it")


def byte_by_byte(content):
    return [bytes([byte]) for byte in content[:-1]]


def trickle_hello(client):
    trickle(client, byte_by_byte(message(drgn.HELLO, drgn.hello() + bytes(400))))


def trickle_request(client):
    trickle(client.greet(), byte_by_byte(asking(bytes(400))[0]))


def ping_in_place_of_hello(client):
    trickle(client, [frame(drgn.PING)] * 400)


def ping_in_place_of_a_part(client):
    stop_between_parts(client)
    trickle(client, [frame(drgn.PING)] * 400)


def never_read(client):
    client.greet()
    frames = request(1, [measure("sha256", drgn.FIXED, 512)] * 4, [span(PART)], bytes(PART))
    for _ in range(2000):
        client.send(*frames)
    pytest.fail("the server put up with it")


def test_bad_peers_are_dropped_while_a_good_one_is_served(start, connect, tree):
    def is_dropped_for(misbehave):
        client = connect(server)
        with contextlib.suppress(ConnectionError):
            misbehave(client)
        return is_dropped(client, wait_ms=20000)

    server = start("--memory", "32M", timeout_ms=1000)
    habits = [say_nothing, go_quiet, stop_between_parts, trickle_hello, trickle_request]
    habits += [ping_in_place_of_hello, ping_in_place_of_a_part, never_read]
    with ThreadPoolExecutor(len(habits)) as pool:
        dropped = {habit.__name__: pool.submit(is_dropped_for, habit) for habit in habits}
        assert out(HASH, *server.only, tree) == peer(tree)
        assert [name for name, future in dropped.items() if not future.result()] == []


def test_a_slow_client_is_told_why_it_is_dropped(start, connect):
    client = connect(start(timeout_ms=1000))
    stop_between_parts(client)
    answer = client.receive()
    assert (answer.code, answer.id) == (7, None)


@unsanitized
def test_half_sent_requests_stay_within_the_budget_and_do_not_block_others(start, connect, tree):
    def hoard(client):
        with contextlib.suppress(OSError):
            client.send(most)

    server = start("--memory", "32M")
    before = server.memory("VmHWM")
    clients = [connect(server).greet() for _ in range(8)]
    most = b"".join(asking(bytes(clients[0].capabilities.request_bytes)))[:-1000]
    with ThreadPoolExecutor(len(clients)) as pool:
        hoarding = [pool.submit(hoard, client) for client in clients]
        wait_until(lambda: server.memory() > before + (12 << 20))
        assert out(HASH, *server.only, tree) == peer(tree)
        assert [future.result() for future in hoarding] == [None] * len(clients)
    threads, connections = 2, len(clients) + 4
    allowed = (32 << 20) + threads * (2 << 20) + connections * (400 << 10)
    assert server.memory("VmHWM") - before < allowed


def test_a_full_server_refuses_a_client_but_answers_a_probe(start, connect):
    def answer_to_hello():
        with drgn.Client(drgn.connect(server.address)) as client:
            client.send(message(drgn.HELLO, drgn.hello()))
            return client.receive(ignoring=())

    server = start("--max-clients", "2")
    first, second = connect(server).greet(client=1), connect(server).greet(client=2)
    refusal = answer_to_hello()
    assert (refusal.code, refusal.id) == (5, None)
    probe = connect(server).greet(probe=True)
    assert (probe.capabilities.clients, probe.capabilities.clients_max) == (2, 2)
    assert all(map(works, [first, second, probe, connect(server).greet(client=1)]))
    second.send(frame(drgn.DISCONNECT))
    wait_until(lambda: answer_to_hello().kind == drgn.CAPABILITIES)


def test_a_probe_gets_only_a_little_work_done(start, connect):
    server = start()
    probe = connect(server).greet(probe=True)
    assert all(works(probe) for _ in range(16))
    for client, content in [(probe, b"abc"), (connect(server).greet(probe=True), bytes(PART + 1))]:
        client.send(*asking(content))
        assert client.receive().code == 33


def test_the_oldest_of_too_many_silent_peers_is_pushed_out(start, connect):
    server = start()
    client, silent = connect(server).greet(), []
    for _ in range(257):
        silent.append(connect(server))
        assert echoes(silent[-1])
    assert is_dropped(silent[0], wait_ms=20000)
    assert not any(map(is_dropped, silent[1:]))
    assert works(client)


def kept_in_cache(descriptor):
    """After a miss in the page cache, a server reads on many threads. Mapped pages stay cached."""
    return mmap.mmap(descriptor, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ)


@pytest.fixture
def one_thread(start):
    write("export/file", 1000)
    with open("export/file", "rb") as file, kept_in_cache(file.fileno()):
        yield start("-j", "1", "--unix", "socket", "--export", Path("export").resolve())


class Barrier:
    """A file with a lease on it. The server's one thread cannot open it until it is released."""

    def __init__(self, name):
        write(f"export/{name}", 1000)
        self.name = name
        self.descriptor = os.open(f"export/{name}", os.O_RDONLY)
        self.mapping = kept_in_cache(self.descriptor)
        fcntl.fcntl(self.descriptor, fcntl.F_SETSIG, signal.SIGURG)  # Ignored by default.
        fcntl.fcntl(self.descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)

    def wait_for_server(self):
        wait_until(lambda: fcntl.fcntl(self.descriptor, fcntl.F_GETLEASE) != fcntl.F_WRLCK)

    def release(self):
        fcntl.fcntl(self.descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        os.close(self.descriptor)


def give_work(client, names):
    def spans(name):
        file = Path("export", name).resolve()
        return [drgn.reference(bytes(file), file.stat().st_size, file.stat().st_mtime_ns)]

    client.send(*[request(number, SHA256, spans(name))[0] for number, name in enumerate(names)])


def answers_so_far(client):
    """By the time this returns, the server has read all that the client has sent."""
    client.send(frame(drgn.PING))
    answers = []
    while (answer := client.receive()).kind != drgn.PONG:
        answers.append(answer)
    return answers


def test_a_ping_is_answered_while_others_load_the_server(one_thread, connect):
    busy, other = connect(one_thread).greet(), connect(one_thread).greet()
    barrier = Barrier("barrier")
    give_work(busy, [barrier.name] + ["file"] * 200)
    barrier.wait_for_server()
    assert echoes(other)
    assert answers_so_far(busy) == []
    barrier.release()


@pytest.mark.parametrize(
    ("first", "second", "count", "fair"),
    [("normal", "normal", 150, 150), ("low", "normal", 400, 100), ("normal", "high", 400, 100)],
)
def test_shares_go_by_priority_and_not_by_who_asks_for_more(
    one_thread, connect, first, second, count, fair
):
    greedy = connect(one_thread).greet(priority=first)
    modest = connect(one_thread).greet(priority=second)
    start, end = Barrier("start"), Barrier("end")
    give_work(greedy, [start.name] + ["file"] * 600)
    start.wait_for_server()
    give_work(modest, ["file"] * count + [end.name])
    assert answers_so_far(greedy) == answers_so_far(modest) == []
    start.release()
    end.wait_for_server()
    # The margin is for the few requests that the device holds at any time.
    margin = 20
    assert all(greedy.receive().kind == drgn.RESPONSE for _ in range(fair - margin))
    assert len(answers_so_far(greedy)) <= 2 * margin
    end.release()


@pytest.mark.parametrize(("priority", "flags"), [("low", 2), ("normal", 0), ("high", 4)])
def test_a_client_says_its_priority_in_hello(priority, flags):
    ssh = {"DRAGON_SSH": "sh -c 'head -c 27 > hello'"}
    run(HASH, "--use=remote", "--remote=ssh://host", "--priority", priority, "-", env=ssh, status=2)
    assert Path("hello").read_bytes()[26] == flags


@unsanitized
def test_ten_thousand_connections_leave_nothing_behind(start, connect):
    server = start("--unix", "socket", "--max-clients", "1000")
    with connect(server).greet() as client:
        assert works(client)
        descriptors, memory = server.descriptors() - 1, server.memory()
    generator = random.Random(1)
    good = message(drgn.HELLO, drgn.hello(client=1)) + asking(data(3000))[0]
    fields = drgn.request_fields(1, SHA256, [span(3000)])

    def damaged(content):
        at = generator.randrange(len(content))
        return content[:at] + generator.randbytes(1) + content[at + 1 :]

    scripts = [
        lambda: b"",
        lambda: good,
        lambda: good[: generator.randrange(len(good))],
        lambda: damaged(good[:200]) + good[200:],
        lambda: good + message(drgn.REQUEST, damaged(fields), bytes(3000)),
        lambda: generator.randbytes(100),
    ]
    for number in range(10000):
        with drgn.connect(server.address) as connection, contextlib.suppress(ConnectionError):
            connection.sendall(generator.choice(scripts)())
            # Half of them hang up at once, and the others wait for the server to.
            if number % 2:
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(65536):
                    pass
    wait_until(lambda: server.descriptors() == descriptors)
    wait_until(lambda: server.memory() < memory + (2 << 20))
    assert works(connect(server).greet())


def test_a_stopping_server_answers_the_requests_that_it_has(one_thread, connect):
    with connect(one_thread).greet() as client:
        barrier = Barrier("barrier")
        give_work(client, [barrier.name] * 16)
        answers = answers_so_far(client)
        one_thread.send(signal.SIGTERM)
        one_thread.wait_for("Stopping")
        barrier.release()
        with contextlib.suppress(*drgn.CLOSED):
            while True:
                answers.append(client.read_frame())
    responses = [answer for answer in answers if answer.kind == drgn.RESPONSE]
    assert sorted(response.id for response in responses) == list(range(16))
    content = Path("export/barrier").read_bytes()
    assert all(is_sha256_of(content, response) for response in responses)
    assert [answer.code for answer in answers if answer.kind == drgn.ERROR] == [6]
    assert one_thread.process.wait(60) == 0


def test_a_read_that_hangs_does_not_hold_up_the_rest_of_a_gpus_batch(serve, tree):
    barrier = Barrier("leased")
    export = Path("export").resolve()
    server = serve(
        "--use", "gpu", "-j4", "--unix", "socket", "--export", export, program=SERVE_ON_STAND_IN
    )
    assert out(HASH, *server.only, tree) == peer(tree)  # The GPU is now trusted.
    command = [HASH, *server.only, f"--shared={export}", "export"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as held_up:
        try:
            barrier.wait_for_server()
            assert out(HASH, *server.only, tree) == peer(tree)
            assert held_up.poll() is None
        finally:
            barrier.release()
        assert held_up.stdout.read() == peer("export")
