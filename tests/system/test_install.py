"""DRAGON as an ordinary user finds it once it is installed, with the checkout gone."""

import json
import re
import shutil
from pathlib import Path

import pytest
from servers import key_file
from tools import BUILD, HASH, SERVE, SOURCE, TOOLS, need, out, peer, run, slow, unsanitized

pytestmark = unsanitized
NOBODY = (
    "setpriv --reuid=65534 --regid=65534 --clear-groups env -i PATH=/usr/local/bin:/usr/bin:/bin"
)


@pytest.fixture
def system(machine):
    """A machine on which changes to /usr, /etc and /var go to a layer that is thrown away."""
    here = machine()
    script = """mount -t tmpfs -o mode=755 none /run
        for top in usr etc var; do at=/run/layers/$top; mkdir -p $at/{upper,work}
          mount -t overlay -o lowerdir=/$top,upperdir=$at/upper,workdir=$at/work none /$top
        done"""
    if here.shell(script, status=None).returncode != 0:
        pytest.skip("overlay mounts cannot be made here")
    return here


def use_the_other_tools(system, as_user, tree):
    """Compares, audits and deduplicates two copies of the tree, on an XFS that the user owns."""
    script = f"""truncate -s 300M xfs.image; {need("mkfs.xfs")} -q xfs.image; mkdir /run/xfs
        mount -o loop xfs.image /run/xfs && chown 65534 /run/xfs"""
    if system.shell(script, status=None).returncode != 0:
        pytest.skip("XFS cannot be mounted here")
    script = f"""cd xfs; cp -r ../{tree} old; cp -a --reflink=never old new; dragon-diff old new
        dragon-audit old --db db; rm new/B; dragon-diff --meta none old new || echo $?
        dragon-dedup old new; dragon-audit old --db db"""
    assert as_user("sh", "-ec", script).startswith(b"MISSING\tB\n1\nReclaimed 2.")


def try_as_a_user(system, tree, prefix):
    system.shell(f"cp -r {tree} /run; chmod -R a+rX /run/{tree}")
    for gone in [BUILD, SOURCE]:
        system.run("mount", "-t", "tmpfs", "none", gone)

    def as_user(*command):
        return system.run(
            *NOBODY.split(), "HOME=/nonexistent", "TERM=xterm", "env", "-C", "/run", *command
        ).stdout

    assert as_user("sh", "-c", f"dragon-split {tree} | dragon-hash") == peer(tree)
    for tool in TOOLS:
        assert as_user("sh", "-c", f"command -v {tool}") == f"{prefix}/bin/{tool}\n".encode()
        assert b"--help" in as_user(need("man"), tool)
    assert b"--cross-check" in as_user(need("man"), "dragon-hash")
    use_the_other_tools(system, as_user, tree)
    bash = f"""source {prefix}/share/bash-completion/completions/dragon-hash
        _dragon_hash dragon-hash --mer ''; echo $COMPREPLY"""
    assert as_user("bash", "-c", bash) == b"--merge\n"
    fish = ["XDG_DATA_DIRS=/usr/local/share"] * (prefix == "/usr/local") + ["fish", "-c"]
    assert as_user(*fish, "complete -C 'dragon-hash --mer'").startswith(b"--merge")
    zsh = "autoload compinit; compinit -uD; print $_comps[dragon-hash]"
    assert as_user("zsh", "-fc", zsh) == b"_dragon-hash\n"
    units = [
        "dragon-serve.service",
        "dragon-gpus.service",
        "dragon-audit@srv.service",
        "dragon-audit@srv.timer",
    ]
    assert b"dragon" not in system.run(need("systemd-analyze"), "verify", *units).stderr
    assert system.shell("find /etc/systemd -name 'dragon*'").stdout == b""


def test_the_deb_installs_with_its_dependencies_declared_and_goes_again(system, tree):
    need("dpkg-shlibdeps")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    [package] = Path().glob("dragon_*.deb")
    depends = out("dpkg-deb", "--field", package, "Depends").decode()
    assert all(name in depends for name in ["libc6 (>=", "libssl", "libuv", "libsqlite3"])
    assert not re.search("cuda|nvidia|ucx", depends)
    system.run("dpkg", "--path-include=*", "--install", package)
    try_as_a_user(system, tree, "/usr")
    for plugin in Path().glob("dragon-ucx_*.deb"):
        assert b"libucx" in out("dpkg-deb", "--field", plugin, "Depends")
        system.shell(f"dpkg -i {plugin}; /usr/bin/dragon-serve --transport ucx --check-config")
        system.shell("dpkg --purge dragon-ucx")
    system.shell("id dragon; test -x /usr/share/doc/dragon/examples/slurm-shards")
    system.shell("dpkg --purge dragon; test ! -e /usr/bin/dragon-hash")


def test_cmake_installs_under_usr_local(system, tree):
    system.run("cmake", "--install", BUILD, "--prefix", "/usr/local")
    try_as_a_user(system, tree, "/usr/local")


def test_plain_cmake_needs_no_catch2(machine):
    here = machine()
    here.shell("mount -t tmpfs none /usr/include/catch2")
    here.run("cmake", "-S", SOURCE, "-B", "b", "-DDRAGON_CUDA=OFF")
    commands = Path("b/compile_commands.json").read_text()
    assert "dragon-hash" in commands
    assert f"{SOURCE}/tests/" not in commands


@slow
def test_a_clone_builds_and_installs(system, tree):
    script = f"""git clone -q file://{SOURCE} clone; clone/scripts/build
        cmake --install clone/build; rm -r clone"""
    system.shell(script, timeout=1800)
    try_as_a_user(system, tree, "/usr/local")


@slow
def test_the_static_programs_run_with_nothing_around_them(machine, tree):
    programs = run(SOURCE / "scripts/package", "static", timeout=1800).stdout.decode().splitlines()
    assert len(programs) == len(TOOLS)
    for program in programs:
        shutil.copy(program, ".")
    script = """cd "$(pwd -P)"; unset DRAGON_CONFIG; touch log
        chroot . /dragon-serve 2> log & trap "kill $!" EXIT
        until grep -q Listening log; do sleep 0.1; done
        chroot . /dragon-split tree | chroot . /dragon-hash --use remote --remote 127.0.0.1
        chroot . /dragon-audit tree --db db; cp -a tree copy
        mkdir proc; mount -t proc none proc; chroot . /dragon-diff tree copy
        chroot . /dragon-dedup --dry-run --format json tree copy > report"""
    assert machine().shell(script).stdout == peer(tree)
    assert json.loads(Path("report").read_text())["reclaimed_bytes"] > 2e6


def test_the_examples_are_valid(serve):
    examples = SOURCE / "scripts/deploy"
    shutil.copy(examples / "gpu_server.yaml", ".")
    key_file("cluster.key")
    out(SERVE, "--config", "gpu_server.yaml", "--check-config")
    out(HASH, "--config", examples / "dragon_gpu.yaml", "-")
    command = re.search("command_line +(.*)", (examples / "nagios.cfg").read_text())[1]
    command = command.replace("$HOSTADDRESS$", serve().address).replace("$ARG1$", "-w 60 -c 60")
    assert out("sh", "-c", command).startswith(b"DRAGON OK")
    Path("data").mkdir()
    shutil.copy("cluster.key", "data")
    for line in re.findall("(?m)^[^#].* root (.*)", (examples / "crontab").read_text()):
        assert out("sh", "-c", re.sub(r"/var/lib/\S*/", "", line).replace("/data", "data")) == b""
    assert 'dragon_audit_files{root="data"} 1' in Path("dragon.prom").read_text()
    command = re.findall("command_line +(.*)", (examples / "nagios.cfg").read_text())[1]
    command = command.replace("$ARG1$", "data").replace("$ARG2$", "data.db")
    assert out("sh", "-c", command).startswith(b"DRAGON AUDIT OK")
