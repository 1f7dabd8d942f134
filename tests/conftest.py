import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "support"))
pytest.register_assert_rewrite("audits", "dedups", "diffs", "servers", "tools")

import dashboards  # noqa: E402
import disks  # noqa: E402
import machines  # noqa: E402
import servers  # noqa: E402
import slow_storage  # noqa: E402
import tools  # noqa: E402

# A background job starts with SIGINT ignored, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

disks.keep_mounts_private()

# Every worker that was asked for joins before the work starts, however busy the machine is.
USUAL_TIMEOUTS = "other_gpus=60s,other_servers=60s,ucx_setup=60s,commit=50ms,benchmark_sample=10ms"


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Whatever servers this machine is configured to use are none of the tests' business.
    monkeypatch.setenv("DRAGON_CONFIG", "/dev/null")
    monkeypatch.setenv("DRAGON_TIMEOUTS", USUAL_TIMEOUTS)


@pytest.fixture
def timeouts(in_scratch_directory, monkeypatch):
    """Overrides timeouts, by name, for the programs that the test starts afterwards."""

    def override(**durations):
        items = [f"{name}={duration}" for name, duration in durations.items()]
        monkeypatch.setenv("DRAGON_TIMEOUTS", ",".join([USUAL_TIMEOUTS, *items]))

    return override


@pytest.fixture
def serve():
    """Starts a server with the given options, on a free port unless they say where."""
    with contextlib.ExitStack() as stack:
        started = []

        def start(*options, **keywords):
            port = [] if {"--port", "--unix"} & set(options) else ["--port", "0"]
            name = f"server{len(started)}.log"
            started.append(servers.Server(*port, *options, log_name=name, **keywords))
            stack.callback(started[-1].stop)
            return started[-1]

        yield start


@pytest.fixture
def dashboard():
    """Starts dragon-probe --web with the given options, on a free port unless they say where."""
    with contextlib.ExitStack() as stack:
        started = []

        def start(*options, **keywords):
            port = [] if "--web" in options else ["--web", "0"]
            name = f"dashboard{len(started)}.log"
            patience = ["--timeout", "60"]
            started.append(
                dashboards.Dashboard(*port, *patience, *options, log_name=name, **keywords)
            )
            stack.callback(started[-1].stop)
            return started[-1]

        yield start


@pytest.fixture
def load():
    """Keeps a server busy until the test ends. After each 4 MiB, its client pauses for `pause`."""
    with contextlib.ExitStack() as stack:

        def start(server, *options, pause=0.2):
            source = f"while head -c 4M /dev/zero; do sleep {pause}; done"
            client = [tools.HASH, *server.only, "--compress=off", *options, "-"]
            stream = None
            for command in [["sh", "-c", source] if pause else ["cat", "/dev/zero"], client]:
                output = subprocess.DEVNULL if stream else subprocess.PIPE
                process = subprocess.Popen(command, stdin=stream, stdout=output)
                stack.enter_context(process)
                stack.callback(process.kill)
                stream = process.stdout

        yield start


@pytest.fixture(params=["tcp", "ucx shared memory", "ucx tcp"])
def transport(request, monkeypatch):
    """The option for both ends, for each way that the data can take without special hardware."""
    name = request.param.split()[0]
    if name == "ucx" and not tools.UCX_PLUGIN.exists():
        pytest.skip("it was built without UCX")
    monkeypatch.setenv("UCX_TLS", "tcp" if request.param == "ucx tcp" else "sm")
    return f"--transport={name}"


@pytest.fixture
def serve_with_bad_gpu(serve):
    """Starts a server whose GPU passes its known-answer test, and has a fault from then on.

    A `trusted` one first gets some blocks right, after which the server no longer checks it.
    """

    def start(fault, *options, trusted=False):
        env = {"STAND_IN_FAULT": f"{fault}:0:1", "STAND_IN_TRIGGER": "trigger"}
        server = serve(*options, program=tools.SERVE_ON_STAND_IN, env=env)
        if trusted:
            assert b"digests right" in tools.out(tools.PROBE, "--deep", server.address)
        Path("trigger").touch()
        return server

    return start


@pytest.fixture
def machine():
    """Makes a machine out of namespaces, each time that it is called."""
    with machines.machines() as make:
        yield make


@pytest.fixture
def mount():
    """Shows the directory `source` as `mounted`, with the quirks of support/quirky_fs.cpp."""
    program = tools.BUILD / "tests/quirky-fs"
    if os.geteuid() != 0 or not program.exists():
        pytest.skip("it needs root and libfuse3")
    with contextlib.ExitStack() as stack:

        def start(source, *quirks):
            point = Path("mounted").resolve()
            point.mkdir()
            daemon = stack.enter_context(
                subprocess.Popen([program, Path(source).resolve(), point, *quirks])
            )
            tools.wait_until(lambda: point.is_mount() or daemon.poll() is not None)
            if daemon.returncode is not None:
                pytest.skip("FUSE cannot be mounted here")
            stack.callback(tools.run, "umount", "--lazy", point)
            return "mounted"

        yield start


@pytest.fixture
def slow():
    """Shows the directory `source` at `point`, with the settings of support/slow_fs.cpp."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(slow_storage.mounted(*arguments))


@pytest.fixture
def disk():
    """Mounts a new file system of some kind, each time that it is called."""
    with contextlib.ExitStack() as stack:

        def make(*arguments):
            made = disks.Disk(*arguments)
            stack.callback(made.unmount)
            return made

        yield make


@pytest.fixture
def tree():
    """The directory `tree`, with files on both sides of every boundary."""
    sizes = [0, 1, 63, 64, 65, 1023, 1024, 1025, 2048, 8193, 65535, 65536, 65537, 300000, 2100001]
    # In byte order, a-b and a.b come before what is inside a, and a0 after it.
    names = ["a/b", "a/c/d", "a-b", "a.b", "a0", "B", "b c", "é", "z/0", "z/1", "z/10", "z/2"]
    for index, size in enumerate(sizes):
        tools.write("tree/" + (names[index] if index < len(names) else f"m/{size}"), size)
    Path("tree/empty").mkdir()
    return "tree"
