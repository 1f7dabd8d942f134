"""The rules of the source tree that no compiler enforces."""

import re

from tools import BUILD, SOURCE, out

# A folder may include its own headers and those of lower layers, but none from its own layer.
LAYERS = [
    {"kernels"},
    {"base"},
    {"model"},
    {"storage", "wire"},
    {"net"},
    {"split", "plan", "schedule", "assemble", "worker"},
    {"pipeline", "present"},
    {"manifest"},
    {"check", "ledger", "server", "probe", "bench", "dedup"},
    {"config"},
    {"cli"},
    {"cmd"},
]
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
WITHOUT_IO = {"model", "wire", "split", "plan", "schedule", "assemble"}
IO_HEADERS = (
    r"(storage|net)/.*|base/(descriptor|log|machine|mailbox)\.h"
    r"|uv\.h|unistd\.h|fcntl\.h|sys/.*|fstream|thread"
)


def includes():
    for top in ["kernels", "libcommon", "cmd"]:
        for path in (SOURCE / top).rglob("*"):
            if path.suffix in (".h", ".cpp", ".cu", ".cuh"):
                name = str(path.relative_to(SOURCE)).removeprefix("libcommon/")
                for quote, header in re.findall(
                    r'^#include ([<"])(.*)[>"]', path.read_text(), re.MULTILINE
                ):
                    yield name, name.split("/")[0], header, quote == '"' and "/" in header


def test_includes_point_one_way():
    ours = [
        (name, folder, header.split("/")[0])
        for name, folder, header, is_ours in includes()
        if is_ours
    ]
    assert len(ours) > 100
    assert [
        (name, to) for name, folder, to in ours if to != folder and RANK[to] >= RANK[folder]
    ] == []


def test_the_deciding_stages_do_no_io():
    assert [
        (name, header)
        for name, folder, header, _ in includes()
        if folder in WITHOUT_IO and re.fullmatch(IO_HEADERS, header)
    ] == []


def test_cuda_stays_behind_its_boundary():
    for name, _, header, _ in includes():
        if re.search(r"cuda|^worker/gpu/(?!gpu\.h)", header):
            assert name.startswith(("kernels/", "worker/gpu/"))
            assert name != "worker/gpu/gpu.h"


def test_code_for_one_instruction_set_shares_no_symbol_with_other_code():
    folders = [
        folder
        for pattern in ["lanes_*", "*extensions.dir"]
        for folder in (BUILD / "kernels/CMakeFiles").glob(pattern)
    ]
    objects = [path for folder in folders for path in folder.rglob("*.o")]
    assert len(objects) >= 10
    symbols = out("nm", "--defined-only", "--extern-only", "--demangle", "-A", *objects).decode()
    entry_point = r"lane_kernels<|::library<|::fold<|instruction_kernel\(|__gxx_personality"
    assert [line for line in symbols.splitlines() if not re.search(entry_point, line)] == []
