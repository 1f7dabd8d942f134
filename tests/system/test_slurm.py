"""The two jobs, on a real Slurm of eleven nodes, on the loopback of a machine of its own."""

import os
import subprocess
from pathlib import Path

import pytest
from tools import BUILD, SOURCE, need, peer, slow, stats, wait_until, write

pytestmark = slow

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge/socket
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool-%n
SlurmdPidFile=/run/%n.pid
ProctrackType=proctrack/pgid
JobAcctGatherType=jobacct_gather/none
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=n[1-11] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[7001-7011] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def submit(machine, monkeypatch):
    """Runs sbatch, and waits until no job is left. Returns a description of each job."""
    here = machine()
    write("slurm.conf", CONFIGURATION.encode())
    write("cgroup.conf", b"CgroupPlugin=cgroup/v1\n")
    monkeypatch.setenv("SLURM_CONF", str(Path("slurm.conf").resolve()))
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}:{os.environ['PATH']}")
    # Slurm looks names up only if some address other than 127.0.0.1 is configured.
    here.shell(f"""{need("ip")} address add 10.0.0.1/32 dev lo; hostname localhost
        mount -t tmpfs none /sys/fs/cgroup
        mount -t tmpfs -o mode=755 none /run; mkdir /run/munge /run/state
        umask 077; head -c 64 /dev/urandom > /run/munge/key""")
    files = [f"--{name}-file=/run/munge/{name}" for name in ["key", "pid", "seed"]]
    with open("daemons.log", "wb") as log:
        output = {"stdout": log, "stderr": subprocess.STDOUT}
        here.start(need("munged"), "-F", "--socket=/run/munge/socket", *files, **output)
        wait_until(lambda: here.run("test", "-S", "/run/munge/socket", status=None).returncode == 0)
        here.start(need("slurmctld"), "-D", **output)
        # slurmd signals whatever it takes for part of a job, so it must see no other process.
        apart = [
            "unshare",
            "--pid",
            "--mount-proc",
            "--kill-child",
            "bash",
            "-c",
            '"$@"; :',
            "reaper",
        ]
        for node in (f"n{number}" for number in range(1, 12)):
            here.start(*apart, need("slurmd"), "-D", "-N", node, **output)
    wait_until(lambda: here.run("sinfo", "-ho", "%t %D", status=None).stdout == b"idle 11\n")

    def submit_job(*arguments, status=0):
        here.run("sbatch", "--wait", *arguments, status=status)
        wait_until(lambda: here.run("squeue", "--noheader").stdout == b"")
        return here.run("scontrol", "--oneliner", "show", "jobs").stdout.decode().splitlines()

    return submit_job


def leftovers():
    return [path.name for path in Path().glob("sums *")]


def test_an_array_of_shards_gives_the_manifest_of_a_single_run(submit, tree):
    job = SOURCE / "scripts/deploy/slurm-shards"
    site = ["--account=physics", "--time=1-02:03"]
    jobs = submit("--array=1-9:2", *site, job, tree, "sums 1", "-a", "sha256")
    [merge] = [line.split() for line in jobs if "JobName=dragon-merge" in line]
    assert {"Account=physics", "TimeLimit=1-02:03:00"} <= set(merge)
    assert Path("sums 1").read_bytes() == peer(tree, "sha256sum")
    assert leftovers() == ["sums 1"]
    submit("--array=0-1", job, "absent", "sums 2", status=1)
    assert not Path("sums 2").exists()


def test_an_allocation_hashes_through_a_server_on_each_node(submit, tree):
    write("tree/large", 200 << 20)
    job = SOURCE / "scripts/deploy/slurm-servers"
    submit("--nodes=2", "--cpus-per-task=2", job, tree, "sums 1", "--stats", "stats.json")
    assert Path("sums 1").read_bytes() == peer(tree)
    servers = [worker for worker in stats()["workers"] if worker["kind"] == "remote"]
    assert [0 < worker["bytes_sent"] < worker["bytes"] / 100 for worker in servers] == [True, True]
    assert leftovers() == ["sums 1"]


def test_eleven_servers_are_found_though_srun_pads_their_ranks(submit, tree):
    job = SOURCE / "scripts/deploy/slurm-servers"
    submit("--nodes=11", job, tree, "sums 1", "--stats", "stats.json")
    assert Path("sums 1").read_bytes() == peer(tree)
    assert [worker["kind"] for worker in stats()["workers"]].count("remote") == 11
