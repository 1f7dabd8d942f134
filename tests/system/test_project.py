"""The rules of the source tree that no compiler enforces."""

import re

from tools import BUILD, SOURCE, TOOLS, out

# A folder may include its own headers and those of lower layers, but none from its own layer.
STAGES = {f"engine/{name}" for name in ["split", "load", "plan", "schedule", "assemble", "workers"]}
# It shows what dragon-probe and dragon-audit have found.
DASHBOARD = {"tools/dashboard", "tools/dashboard/web"}
LAYERS = [
    {"kernels"},
    {"base"},
    {"model"},
    {"io", "protocol"},
    {"net/ucx"},
    {"net", "net/ucx/plugin"},
    STAGES,
    {"engine/workers/cpu", "engine/workers/gpu", "engine/workers/remote"},
    {"engine/sources"},
    {"engine"},
    {"formats"},
    {"formats/manifest"},
    {f"tools/{path.name}" for path in (SOURCE / "libcommon/tools").iterdir()} - DASHBOARD,
    DASHBOARD,
    {"cli/config"},
    {"cli"},
    {f"cmd/{name}" for name in TOOLS},
]
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
WITHOUT_IO = {"model", "protocol"} | STAGES - {"engine/workers", "engine/load"}
COORDINATOR = (
    r"engine/(coordinator|job_state|task_loads|dispatcher|messages|status|memory_plan)\.(h|cpp)"
)
DEVICE_QUEUE = r"engine/load/(device_queue|depth_policy|load_budget|load_state|read_order)\.(h|cpp)"
IO_HEADERS = (
    r"(io|net)/.*|base/(descriptor|log|machine|mailbox|thread)\.h"
    r"|uv\.h|unistd\.h|fcntl\.h|sys/.*|fstream|thread|mutex"
)


def folder_of(name):
    return max((folder for folder in RANK if name.startswith(folder + "/")), key=len)


def includes():
    for top in ["kernels", "libcommon", "cmd"]:
        for path in (SOURCE / top).rglob("*"):
            if path.suffix in (".h", ".cpp", ".cu", ".cuh"):
                name = str(path.relative_to(SOURCE)).removeprefix("libcommon/")
                for quote, header in re.findall(
                    r'^#include ([<"])(.*)[>"]', path.read_text(), re.MULTILINE
                ):
                    yield name, folder_of(name), header, quote == '"' and "/" in header


def test_every_folder_has_a_layer():
    def folders(top):
        return {path for path in (SOURCE / top).rglob("*") if path.is_dir()}

    found = {str(path.relative_to(SOURCE / "libcommon")) for path in folders("libcommon")}
    assert found - {"tools"} <= set(RANK)
    assert len({name.split("/")[0] for name in found}) == 9


def test_includes_point_one_way():
    def is_allowed(folder, to):
        # The kinds of worker are part of one stage, and so may not include another stage either.
        if to in STAGES and folder.startswith("engine/workers/"):
            return to == "engine/workers"
        return to == folder or RANK[to] < RANK[folder]

    ours = [(name, folder, header) for name, folder, header, is_ours in includes() if is_ours]
    assert len(ours) > 100
    assert [
        (name, header) for name, folder, header in ours if not is_allowed(folder, folder_of(header))
    ] == []


def test_the_deciding_stages_do_no_io():
    assert [
        (name, header)
        for name, folder, header, _ in includes()
        if (folder in WITHOUT_IO or re.fullmatch(f"{COORDINATOR}|{DEVICE_QUEUE}", name))
        and re.fullmatch(IO_HEADERS, header)
    ] == []


def test_the_coordinator_reads_no_clock_and_uses_nothing_of_the_engine():
    ours = [(name, header) for name, _, header, _ in includes() if re.fullmatch(COORDINATOR, name)]
    assert len(ours) > 10
    for name, header in ours:
        assert re.fullmatch(COORDINATOR, header) or not re.fullmatch(r"engine/\w+\.h", header)
        assert "::now()" not in (SOURCE / "libcommon" / name).read_text()


def test_cuda_stays_behind_its_boundary():
    for name, _, header, _ in includes():
        if re.search(r"cuda|^engine/workers/gpu/(?!gpu\.h)", header):
            assert name.startswith(("kernels/", "engine/workers/gpu/"))
            assert name != "engine/workers/gpu/gpu.h"


def test_dragon_split_does_not_link_cuda():
    symbols = out("nm", "--demangle", TOOLS["dragon-split"]).decode()
    assert "dragon::Walk::next" in symbols
    assert re.findall(r"cuda[A-Z]\w+|start_gpus", symbols) == []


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
