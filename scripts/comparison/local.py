"""The rows for one machine."""

import shlex
import sys
from pathlib import Path

from comparison.race import CORES, DIGESTS, Race

PYTHON = shlex.quote(sys.executable)
HAS_AVX512 = "avx512bw" in Path("/proc/cpuinfo").read_text()
OPENSSL = "openssl dgst -sha256"
FIND_CUTS = f"""{PYTHON} -c 'import pyfastcdc
print(sum(1 for _ in pyfastcdc.FastCDC(16384).cut_file("big")))'"""
# It prints its own time too, so that starting Python does not count against it.
BLAKE3_PACKAGE = f"""{PYTHON} -c 'import blake3, os, time
start = time.perf_counter()
digest = blake3.blake3(max_threads=blake3.blake3.AUTO).update_mmap("big").hexdigest()
print(digest, round(os.path.getsize("big") / (time.perf_counter() - start) / 1e6), "e6")'"""
XET_PACKAGE = f"""{PYTHON} -c 'import hf_xet, os, time
start = time.perf_counter()
digest = hf_xet.hash_files(["big"])[0].hash
print(digest, round(os.path.getsize("big") / (time.perf_counter() - start) / 1e6), "e6")'"""
READ_ONLY = f"""for i in $(seq 0 {CORES - 1}); do
  dd if=big of=/dev/null bs=256K skip=$((i * 16384 / {CORES})) count=$((16384 / {CORES})) &
done; wait"""
# Its chunks are of 4K to 64K with a 14-bit mask, as those of cdc:16K are.
BORG = """export BORG_BASE_DIR=$PWD/borg; rm -rf borg; mkdir borg; borg init -e none borg/r &&
borg create -C none --chunker-params buzhash,12,16,14,4095 borg/r::a medium"""
FIO = "fio --name=read --filename=big --readonly --rw=read --invalidate=1"
FIO_READS = [
    f"{FIO} --bs=1M",
    f"{FIO} --bs=1M --numjobs=4 --size=1G --offset_increment=1G",
    f"{FIO} --bs=1M --direct=1 --ioengine=libaio --iodepth=32",
]


def dragon(data: str, options: str = "", split: str = "") -> str:
    return f"dragon-split {split} {data} | dragon-hash --use cpu {options}"


def in_parallel(directory: str, batch: int, program: str, processes: int = CORES) -> str:
    return f"find {directory} -type f -print0 | xargs -0 -P{processes} -n{batch} {program}"


def last_chunk(options: str, size: int, program: str) -> tuple[str, str]:
    """For a peer that lists no chunks: it checks the last of ours."""
    return (
        f"{dragon('big', options)} | grep -v '^#' | tail -n 1 | cut -f1",
        f"tail -c {size} big | {program} | {DIGESTS}",
    )


def chunks(
    work: str, options: str, size: int, program: str, peer_name: str, peer: str, goal: float
) -> Race:
    return Race(
        work,
        "big",
        dragon("big", options),
        peer_name,
        peer,
        goal,
        last_chunk(options, size, program),
    )


S3_ETAG = "split -b 8M --filter 'openssl dgst -md5 -binary' big | md5sum"


def analysis(data: str, chunking: str, peer_name: str, peer: str, goal: float) -> Race:
    ours = f"dragon-analyze --use cpu --chunks {chunking} {data}"
    listing = dragon(data, f"-a xxh128 --chunks {chunking}")
    same = (
        f"""{ours} --format json | grep -oP '"unique_bytes":\\K\\d+' | head -n 1""",
        f"{listing} | grep -v '^#' | cut -f1,3 | sort -u | cut -f2 | paste -sd+ | bc",
    )
    work = f"dragon-analyze, {chunking} chunks, {data}"
    if peer == BORG:
        return Race(
            work, data, ours, peer_name, peer, goal, same, peer_evicts=True, needs=["bc", "borg"]
        )
    return Race(work, data, ours, peer_name, listing, goal, same, needs=["bc"])


RACES = [
    Race("blake3, one 4 GiB file", "big", dragon("big"), "b3sum", "b3sum big", 1.15),
    Race(
        "blake3, the same",
        "big",
        dragon("big"),
        "blake3 for Python",
        BLAKE3_PACKAGE,
        1.15,
        peer_rate="cut -d ' ' -f2- | tr -d ' '",
        needs=["blake3"],
    ),
    Race(
        "blake3, 100,000 small files",
        "small",
        dragon("small"),
        "xargs -P b3sum",
        in_parallel("small", 5000, "b3sum"),
        1.3,
    ),
    Race(
        "blake3, an inline stream",
        "big",
        dragon("big", split="--inline"),
        "cat | b3sum",
        "cat big | b3sum",
        1.5,
    ),
    chunks(
        "blake3 of 4K chunks", "--chunks 4K", 4096, "b3sum", "itself, whole", dragon("big"), 0.8
    ),
    Race(
        "sha256, 512 files",
        "medium",
        dragon("medium", "-a sha256"),
        "xargs -P openssl",
        in_parallel("medium", 32, OPENSSL),
        2,
    ),
    *(
        Race(
            f"{name}, 512 files",
            "medium",
            dragon("medium", f"-a {name}"),
            "xargs -P openssl",
            in_parallel("medium", 32, f"openssl dgst -{name}"),
            goal,
        )
        for name, goal in [("sha1", 2), ("sha512", 3 if HAS_AVX512 else 1.7)]
    ),
    Race(
        "xet, one 4 GiB file",
        "big",
        dragon("big", "-a xet"),
        "hf_xet.hash_files",
        XET_PACKAGE,
        2.5,
        peer_rate="cut -d ' ' -f2- | tr -d ' '",
        needs=["hf_xet"],
    ),
    Race(
        "md5, 512 files",
        "medium",
        dragon("medium", "-a md5"),
        "xargs -P md5sum",
        in_parallel("medium", 32, "md5sum"),
        7,
    ),
    Race(
        "sha256, one file",
        "big",
        dragon("big", "-a sha256"),
        "openssl dgst",
        f"{OPENSSL} big",
        0.95,
    ),
    Race(
        "xxh128, one file",
        "big",
        dragon("big", "-a xxh128"),
        "xxhsum -H2",
        "xxhsum -q -H2 big",
        0.95,
    ),
    Race(
        "s3etag, one file",
        "big",
        dragon("big", "-a s3etag"),
        "md5sum",
        "md5sum big",
        8,
        (f"{dragon('big', '-a s3etag')} | {DIGESTS}", f"{S3_ETAG} | {DIGESTS}"),
    ),
    Race("crc32c, one file", "big", dragon("big", "-a crc32c"), "rhash", "rhash --crc32c big", 3),
    chunks(
        "sha256 of 16K chunks",
        "-a sha256 --chunks 16K",
        16384,
        "sha256sum",
        "openssl dgst, whole",
        f"{OPENSSL} big",
        1.5 * CORES,
    ),
    chunks(
        "xxh128 of 16K chunks",
        "-a xxh128 --chunks 16K",
        16384,
        "xxhsum -H2",
        "dd on every core",
        READ_ONLY,
        0.7,
    ),
    Race(
        "xxh128 of cdc:16K chunks",
        "big",
        dragon("big", "-a xxh128 --chunks cdc:16K"),
        "pyfastcdc, cuts only",
        FIND_CUTS,
        1.3,
        (f"{dragon('big', '-a xxh128 --chunks cdc:16K')} | grep -vc '^#'", FIND_CUTS),
        needs=["pyfastcdc"],
    ),
    analysis("big", "16K", "dragon-hash", "", 0.85),
    analysis("big", "cdc:16K", "dragon-hash", "", 0.85),
    analysis("small", "16K", "dragon-hash", "", 0.85),
    analysis("medium", "cdc:16K", "borg create", BORG, 15),
]
