"""dragon-protocol(7), as a client that knows nothing else sees it."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import socket
import subprocess
import zlib
from pathlib import Path

import drgn
import pytest
from drgn import CLOSED, FASTCDC, FIXED, PART, frame, measure, message, pack, request, span
from servers import key_file
from tools import SOURCE, data, out, write

SHA256 = [measure("sha256")]
CDC = [measure("blake3", FASTCDC, 4096)]
CDC_CASES = json.loads((SOURCE / "tests/cli/fastcdc.json").read_text())["cases"]
PROGRAMS = {"blake3": ["b3sum"], "xxh128": ["xxhsum", "-H2"], "xxh3": ["xxhsum", "-H3"]}
POLYNOMIALS = {"crc32c": (0x82F63B78, 32), "crc64nvme": (0x9A6C9329AC4BC9B5, 64)}


def digest(name, content):
    if name in PROGRAMS:
        words = out(*PROGRAMS[name], input=content).decode().split()
        return max(words, key=len).removeprefix("XXH3_")
    if name in POLYNOMIALS:
        polynomial, bits = POLYNOMIALS[name]
        crc = ones = (1 << bits) - 1
        for byte in content:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ polynomial * (crc & 1)
        return f"{crc ^ ones:0{bits // 4}x}"
    if name == "crc32":
        return f"{zlib.crc32(content):08x}"
    return hashlib.new(name, content).hexdigest()


def chunks(content, size):
    return [content[at : at + size] for at in range(0, len(content), size)]


def is_sha256_of(content, response):
    return drgn.results(response, SHA256)[0][0].digests == [digest("sha256", content)]


def error(client):
    answer = client.receive()
    return answer.code, answer.id


def works(client):
    client.send(*request(99, SHA256, [span(3)], b"abc"))
    return is_sha256_of(b"abc", client.receive())


@pytest.fixture
def connect(serve):
    """Makes connections to one server, which exports the directory `export`."""
    Path("export").mkdir()
    server = serve("--use", "cpu", "--unix", "socket", "--export", Path("export").resolve())
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(drgn.Client(drgn.connect(server.address)))


@pytest.fixture
def client(connect):
    return connect().greet()


def test_capabilities_describe_the_server(client):
    it = client.capabilities
    assert (it.features, it.clients, it.clients_max, it.warnings) == (3, 1, 64, [])
    assert it.host == socket.gethostname().encode()
    assert it.exports == [bytes(Path("export").resolve())]
    assert [device.kind for device in it.devices] == [0]


@pytest.mark.parametrize("name", drgn.ALGORITHMS)
def test_whole_files_get_the_digests_that_other_programs_give(client, name):
    sizes = [0, 1, 1025, 9000] + [PART, 2 * PART + 1] * (name not in POLYNOMIALS)
    for content in map(data, sizes):
        [[result]] = client.hash([measure(name)], [span(len(content))], content)
        assert (result.digests, result.head, result.tail) == ([digest(name, content)], None, None)


def test_every_span_gets_every_measure(client):
    files = [data(size) for size in [5000, 0, PART + 7, 512, 3 * 4096]]
    measures = [measure("blake3"), measure("md5", FIXED, 4096), measure("crc32", FIXED, 513)]
    spans = client.hash(measures, [span(len(file)) for file in files], b"".join(files))
    for file, (whole, md5, crc) in zip(files, spans, strict=True):
        assert whole.digests == [digest("blake3", file)]
        assert md5.digests == [digest("md5", chunk) for chunk in chunks(file, 4096)]
        assert crc.digests == [digest("crc32", chunk) for chunk in chunks(file, 513)]


@pytest.mark.parametrize("case", CDC_CASES)
def test_fastcdc_cuts_where_the_reference_does(client, case):
    content = b"".join(
        hashlib.shake_128(part["shake128"].encode()).digest(part["bytes"])
        if "shake128" in part
        else bytes(part["bytes"])
        for part in case["input"]
    )
    measures = [measure("sha256", FASTCDC, case["average"])]
    [[result]] = client.hash(measures, [span(len(content))], content)
    cuts = itertools.pairwise(itertools.accumulate(case["lengths"], initial=0))
    pieces = [content[start:end] for start, end in cuts]
    assert result.lengths == [len(piece) | (not any(piece)) << 31 for piece in pieces]
    assert result.digests == [digest("sha256", piece) for piece in pieces]


def test_fastcdc_stops_at_the_first_cut_past_the_overlap(client):
    case = CDC_CASES[0]
    content = hashlib.shake_128(case["input"][0]["shake128"].encode()).digest(100000)
    cuts = list(itertools.accumulate(case["lengths"]))
    start, length, overlap, overscan = cuts[2], 30000, 10000, 10000 + 4 * 4096
    spans = [span(length, start, overlap=overlap, overscan=overscan, flags=0, only=1)]
    client.send(*request(1, SHA256 + CDC, spans, content[start:][: length + overscan]))
    [[unwanted, result]] = drgn.results(client.receive(), SHA256 + CDC)
    last = next(index for index, cut in enumerate(cuts) if cut >= start + length + overlap)
    assert result.lengths == case["lengths"][3 : last + 1]
    assert (unwanted.digests, unwanted.tail) == ([], None)


def test_requests_need_not_wait_for_answers(client):
    files = {2**64 - 1 - size: data(size) for size in range(50)}
    for number, file in files.items():
        client.send(*request(number, SHA256, [span(len(file))], file))
    while files:
        answer = client.receive()
        assert is_sha256_of(files.pop(answer.id), answer)


def test_a_request_without_measures_is_answered(client):
    assert client.hash([], [span(5), span(0)], b"bytes") == [[], []]


@pytest.mark.parametrize("cut", [1, 64, 70001])
def test_a_state_carries_sha256_and_md5_to_the_next_request(client, cut):
    content, measures = data(100000), [measure("sha256"), measure("md5")]
    [first] = client.hash(measures, [span(cut, flags=0)], content[:cut])
    assert [result.digests for result in first] == [[], []]
    rest = span(len(content) - cut, cut, states=b"".join(result.tail for result in first))
    [[sha256, md5]] = client.hash(measures, [rest], content[cut:])
    assert sha256.digests + md5.digests == [digest("sha256", content), digest("md5", content)]


@pytest.mark.parametrize("name", ["crc32", "crc32c", "crc64nvme"])
def test_a_crc_fragment_is_the_crc_of_its_bytes(client, name):
    content = data(2500)
    [[result]] = client.hash([measure(name, FIXED, 1000)], [span(2500, 700, flags=0)], content)
    assert result.head == int(digest(name, content[:300]), 16)
    assert result.digests == [digest(name, chunk) for chunk in chunks(content[300:2300], 1000)]
    assert result.tail == int(digest(name, content[2300:]), 16)
    [[inside]] = client.hash([measure(name)], [span(2500, 700, flags=0)], content)
    assert (inside.head, inside.digests, inside.tail) == (None, [], int(digest(name, content), 16))


def test_a_blake3_fragment_is_aligned_subtrees_between_loose_bytes(client):
    content = data(20000)
    [[result]] = client.hash([measure("blake3")], [span(20000, 1000, flags=0)], content)
    before, subtrees, after = result.tail
    at = 1000 + len(before)
    for logarithm, _ in subtrees:
        assert at % (1 << logarithm) == 0
        at += 1 << logarithm
    assert (before, after) == (content[:24], content[at - 1000 :])


# Three literals, a match of 4 + 15 + 200 bytes from three back, and twelve literals.
PACKED = b"\x3fabc\x03\x00\xc8" + b"\xc0twelve bytes"
UNPACKED = b"abc" * 74 + b"twelve bytes"


def test_a_part_may_be_an_lz4_block(client):
    client.send(*request(1, SHA256, [span(len(UNPACKED))], PACKED, packing=1))
    assert is_sha256_of(UNPACKED, client.receive())


def test_a_ping_is_echoed_at_any_time(connect):
    def echoes(size):
        client.send(frame(drgn.PING, data(size)))
        answer = client.receive()
        return (answer.kind, answer.bulk) == (drgn.PONG, data(size))

    client, content = connect(), data(PART + 1)
    assert all(map(echoes, [0, 4096]))
    client.greet()
    assert all(map(echoes, [0, PART]))
    first, second = request(1, SHA256, [span(len(content))], content)
    client.send(first)
    assert all(map(echoes, [0, 4096]))
    client.send(second)
    assert is_sha256_of(content, client.receive())


def test_unknown_fields_and_flags_are_ignored(connect):
    client, content, more = connect(), data(PART + 1), b"from the future"
    client.send(message(drgn.HELLO, drgn.hello(version=9, features=0xFF03, probe=0xF0) + more))
    assert client.receive(ignoring=()).capabilities.features == 3
    fields = drgn.request_fields(1, [SHA256[0] + more], [span(len(content), flags=0xF1) + more])
    client.send(message(drgn.REQUEST, fields + more, content[:PART]))
    client.send(message(drgn.DATA, pack("QB", 1, 0) + more, content[PART:]))
    assert is_sha256_of(content, client.receive())


def test_disconnect_ends_the_connection(client):
    client.send(frame(drgn.DISCONNECT))
    with pytest.raises(CLOSED):
        client.receive()


def flipped(content, at):
    content = bytearray(content)
    content[at] ^= 1
    return content


@pytest.mark.parametrize("part", range(3))
def test_a_damaged_part_costs_only_its_request(client, part):
    content = data(2 * PART + 100)
    frames = request(7, SHA256, [span(len(content))], content)
    client.send(*frames[:part], flipped(frames[part], -50), *frames[part + 1 :])
    assert error(client) == (32, 7)
    client.send(*frames)
    assert is_sha256_of(content, client.receive())


def asking(measures=SHA256, spans=None, content=bytes(1000), **options):
    spans = [span(len(content))] if spans is None else spans
    return request(7, measures, spans, content, **options)


IMPOSSIBLE = {
    "unknown algorithm": asking([pack("BBQ", 200, 0, 0)]),
    "algorithm after the last": asking([pack("BBQ", 19, 0, 0)]),
    "unknown cutting": asking([measure("md5", 3, 4096)]),
    "whole file with a size": asking([measure("md5", size=4096)]),
    "chunks of nothing": asking([measure("md5", FIXED, 0)]),
    "chunks too small": asking([measure("md5", FIXED, 511)]),
    "average too small": asking([measure("md5", FASTCDC, 512)]),
    "average too large": asking([measure("md5", FASTCDC, 8 << 20)]),
    "average not a power of two": asking([measure("md5", FASTCDC, 5000)]),
    "too many measures": asking(SHA256 * 17),
    "no spans": asking(spans=[], content=b""),
    "too many spans": asking(spans=[span(1)] * 257, content=bytes(257)),
    "end past 2**64": asking([measure("crc32")], [span(1000, 2**64 - 500)]),
    "empty span within a file": asking([measure("crc32")], [span(0, 5)], b""),
    "xxh3 from mid-piece": asking([measure("xxh3")], [span(1000, 64)]),
    "xxh128 to mid-piece": asking([measure("xxh128")], [span(1000, flags=0)]),
    "missing state": asking(spans=[span(1000, 64)]),
    "state of another offset": asking(spans=[span(1000, 64, states=bytes(32) + pack("Q", 128))]),
    "overscan without FastCDC": asking(spans=[span(900, overscan=100)]),
    "overscan too short": asking(CDC, [span(900, overscan=100, flags=0)]),
    "huge overlap": asking(CDC, [span(900, overlap=2**64 - 16384, overscan=100, flags=0)]),
    "only a measure that is not FastCDC": asking(spans=[span(1000, only=0)]),
    "only a measure that is not there": asking(CDC, [span(1000, only=1)]),
    "huge length": asking(spans=[span(2**62)], content=bytes(PART)),
    "lengths that wrap": asking(spans=[span(2**63), span(2**63 + 1000)]),
    "overscan that wraps": asking(CDC, [span(2000, overscan=2**64 - 1000)]),
    "huge count": [message(drgn.REQUEST, pack("QBHI", 7, 0, 65535, 2**32 - 1))],
    "short record": asking(spans=[span(1000)[:20]]),
    "too many results": asking([measure("sha256", FIXED, 512)] * 16, content=bytes(5 * PART)),
}
BROKEN = {
    "too little data": asking(spans=[span(1001)]),
    "too much data": asking(spans=[span(999)]),
    "unknown packing": asking(packing=2),
    "unpacks to less": asking(spans=[span(len(UNPACKED) + 1)], content=PACKED, packing=1),
    "unpacks to more": asking(spans=[span(len(UNPACKED) - 1)], content=PACKED, packing=1),
    "packed but no shorter": asking(spans=[span(3)], content=b"\x30abc", packing=1),
    "short descriptor": [message(drgn.REQUEST, b"\7")],
    "huge descriptor": [drgn.header(drgn.REQUEST, PART) + pack("I", (128 << 10) + 1)],
    "huge payload": [drgn.header(drgn.PING, 2**63)],
    "damaged descriptor": [flipped(asking()[0], 21)],
    "wrong magic": [flipped(asking()[0], 0)],
    "wrong version": [drgn.header(drgn.PING, 0, version=2) + bytes(4)],
    "unknown type": [message(99, b"")],
    "second hello": [message(drgn.HELLO, drgn.hello())],
    "part without a request": [message(drgn.DATA, pack("QB", 7, 0), b"x")],
    "request in place of a part": asking(content=bytes(PART + 1))[:1] + asking(),
}


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_an_impossible_request_is_refused_and_the_connection_goes_on(client, name):
    client.send(*IMPOSSIBLE[name])
    assert error(client) == (33, 7)
    assert works(client)


def test_a_request_for_an_absent_device_is_refused(client):
    client.send(*asking(device=1000))
    assert error(client) == (35, 7)


def test_a_request_for_a_withdrawn_device_is_refused_with_the_reason(serve_with_bad_gpu):
    server = serve_with_bad_gpu("lost")
    with drgn.Client(drgn.connect(server.address)) as client:
        [_cpu, gpu] = client.greet().capabilities.devices
        for _ in ["the request that meets the fault", "a later one"]:
            client.send(*asking(device=gpu.id))
            answer = client.receive()
            assert answer.code == 35
            assert b"unspecified launch failure" in answer.message


@pytest.mark.parametrize("name", BROKEN)
def test_breaking_the_protocol_ends_that_connection_alone(connect, client, name):
    culprit = connect().greet()
    culprit.send(*BROKEN[name])
    assert error(culprit) == (1, None)
    with pytest.raises(CLOSED):
        culprit.receive()
    assert works(client)


def refer(client, path, size, modified_ns):
    """The answer to a reference to `path`, which is beneath the scratch directory."""
    path = os.fsencode(f"{Path.cwd()}/{path}")
    client.send(*request(7, SHA256, [drgn.reference(path, size, modified_ns)]))
    return client.receive()


def test_references_and_data_mix_in_one_request(client):
    content, file = write("export/a/file", PART + 5), Path("export/a/file").resolve()
    spans = [span(2), drgn.reference(bytes(file), len(content), file.stat().st_mtime_ns), span(3)]
    digests = [result.digests for [result] in client.hash(SHA256, spans, b"hello")]
    assert digests == [[digest("sha256", part)] for part in [b"he", content, b"llo"]]


@pytest.mark.parametrize(("size", "modified"), [(-1, 0), (1, 0), (0, 1), (0, 10**9)])
def test_a_file_that_is_not_as_listed_is_not_hashed(client, size, modified):
    write("export/file", 1000)
    answer = refer(
        client, "export/file", 1000 + size, os.stat("export/file").st_mtime_ns + modified
    )
    assert drgn.results(answer, SHA256) == [None]


OUTSIDE = ["outside/file", "export2/file", "export/../outside/file", "export/a/../../outside/file"]
UNUSABLE = ["relative", "absolute", "up/outside/file", "a", "fifo", "device"]


@pytest.mark.parametrize("path", OUTSIDE + [f"export/{name}" for name in UNUSABLE])
def test_nothing_leads_out_of_an_export(client, path):
    write("outside/file", 1000)
    write("export2/file", 1000)
    os.mkdir("export/a")
    os.symlink("../outside/file", "export/relative")
    os.symlink(Path("outside/file").resolve(), "export/absolute")
    os.symlink("..", "export/up")
    os.mkfifo("export/fifo")
    os.symlink("/dev/null", "export/device")
    status = os.stat(path)
    answer = refer(client, path, status.st_size, status.st_mtime_ns)
    assert answer.code == 34 if path in OUTSIDE else drgn.results(answer, SHA256) == [None]
    assert works(client)


@contextlib.contextmanager
def through_openssl(server, key):
    psk = hashlib.sha256(Path(key).read_bytes().removesuffix(b"\n")).hexdigest()
    command = ["openssl", "s_client", "-quiet", "-connect", server.address, "-tls1_3"]
    command += ["-ciphersuites", "TLS_AES_128_GCM_SHA256", "-psk_identity", "dragon", "-psk", psk]
    ours, theirs = socket.socketpair()
    ours.settimeout(60)
    with drgn.Client(ours) as client, subprocess.Popen(command, stdin=theirs, stdout=theirs) as tls:
        theirs.close()
        try:
            yield client
        finally:
            tls.kill()


def test_openssl_gets_in_with_the_documented_key_and_no_other(serve):
    server, content = serve("--use", "cpu", "--key-file", key_file()), data(PART + 1)
    with through_openssl(server, "key") as client:
        client.greet().send(*request(1, SHA256, [span(len(content))], content))
        assert is_sha256_of(content, client.receive())
    stranger = through_openssl(server, key_file("other", seed=1))
    with stranger as client, pytest.raises(CLOSED):
        client.greet()


def test_a_keyed_server_tells_a_plain_client_why_it_is_turned_away(serve):
    server = serve("--use", "cpu", "--key-file", key_file())
    with drgn.Client(drgn.connect(server.address)) as client:
        client.send(message(drgn.HELLO, drgn.hello()))
        assert error(client) == (4, None)


def test_features_work_without_having_been_asked_for(connect):
    client = connect().greet(features=0)
    client.send(*request(1, SHA256, [span(len(UNPACKED))], PACKED, packing=1))
    assert is_sha256_of(UNPACKED, client.receive())
    content = write("export/f", 100)
    assert is_sha256_of(content, refer(client, "export/f", 100, os.stat("export/f").st_mtime_ns))


def test_half_closing_ends_the_connection(client):
    client.socket.shutdown(socket.SHUT_WR)
    with pytest.raises(CLOSED):
        client.receive()


@pytest.mark.parametrize("overlap", [0, 16 * 4096])
def test_scans_joined_as_the_manual_says_give_the_chunks_of_one_scan(client, overlap):
    content = data(300000) + b"ab" * 100000 + data(100000)

    def scan(offset, length, only=255):
        """Each chunk's length and digest, by its offset."""
        end = min(offset + length + overlap + 4 * 4096, len(content))
        fields = {"overscan": end - offset - length, "flags": end == len(content), "only": only}
        spans = [span(length, offset, overlap=overlap, **fields)]
        [[result]] = client.hash(CDC, spans, content[offset:end])
        starts = itertools.accumulate(result.lengths, initial=offset)
        return dict(zip(starts, zip(result.lengths, result.digests, strict=True), strict=False))

    joined, position = {}, 0
    for offset in range(0, len(content), 100000):
        found = scan(offset, 100000)
        if position not in found and position < offset + 100000:
            found = scan(position, offset + 100000 - position, only=0)
        while position in found:
            joined[position] = found[position]
            position += found[position][0]
    assert joined == scan(0, len(content))


def test_the_manuals_example_is_a_real_exchange(client, connect):
    page = (SOURCE / "man/dragon-protocol.7.md").read_text().split("# A COMPLETE EXCHANGE")[1]
    blocks = re.findall(r"(?:^    .*\n)+", page, re.MULTILINE)
    hello, capabilities, asked, answer, goodbye = (
        bytes.fromhex("".join(line[4:].split("  ")[0] for line in block.splitlines()))
        for block in blocks
    )

    def parsed(content):
        ours, theirs = socket.socketpair()
        with theirs, drgn.Client(ours) as reader:
            theirs.sendall(content)
            return reader.read_frame()

    newcomer = connect()
    newcomer.send(hello)
    assert newcomer.receive(ignoring=()).kind == drgn.CAPABILITIES
    [shown], [real] = parsed(capabilities).capabilities.devices, client.capabilities.devices
    assert (shown.id, shown.kind, shown.name) == (real.id, real.kind, real.name)
    newcomer.send(asked)
    shown, real = parsed(answer), newcomer.receive()
    assert (shown.id, shown.device, shown.bulk) == (real.id, real.device, real.bulk)
    assert is_sha256_of(b"abc", shown)
    newcomer.send(goodbye)
    with pytest.raises(CLOSED):
        newcomer.receive()
