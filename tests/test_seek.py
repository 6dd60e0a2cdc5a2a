"""A window reads only the chunks that it needs, and gives the answer of the whole file.

Which chunks a command reads shows from outside: all others are ruined, and it must not notice.
"""

import itertools
import random

import ktr
import pytest
from harness.command import Ktrail

MS = 1_000_000
KINDS = {"duration": ktr.DURATION, "bytes": ktr.SIZE, "ret": ktr.RESULT, "error": ktr.RESULT}
DISK, MAPPED = (8, 0), (253, 0)
CHUNK_EVENTS = 32768
WORKER = {"tid": 2, "comm": "kworker"}


class Disk:
    def __init__(self):
        self.trace, self.numbers = ktr.Trace(kinds=KINDS), itertools.count(1)

    def queue(self, time, device=DISK, rw="R", parent=None, io=None, owner=7, tid=None):
        io = io or next(self.numbers)
        size = {"device": device, "bytes": 4096, "op": "write" if "W" in rw else "read"}
        place = {**size, "sector": 8 * io, "rw": rw}
        self.trace.add(time, "block.queue", tid=tid or 2, io=io, parent=parent, **place)
        self.trace.add(time, "block.extent", tid=tid or 2, io=io, kind="data", owner_task=owner,
                       owner_pid=owner, owner_tid=owner, owner_comm=f"owner{owner}", inode=5,
                       path="/a", offset=0, **size)
        return io, place

    def request(self, io, place, got, issued=None, done=None):
        request = next(self.numbers)
        self.trace.add(got, "block.getrq", io=io, request=request, **WORKER, **place)
        if issued:
            self.trace.add(issued, "block.issue", request=request, **WORKER, **place)
            self.trace.add(done, "block.complete", request=request, error=0, last=True, **WORKER,
                           **place)

    def fill(self, chunk):
        """Enough to end a chunk, within the first half of that second."""
        for i in range(CHUNK_EVENTS):
            self.trace.add(chunk * 1000 * MS + i, "page.fault", tid=99)


def store(ktrail, trace):
    trace.write(ktrail.dir / "made.ktr", per_chunk=CHUNK_EVENTS)
    ktrail("export", "made.ktr", "--to=ktr", "-o", "trace.ktr")
    return (ktrail.dir / "trace.ktr").read_bytes()


def only_chunks(ktrail, data, kept):
    """A copy in which the other event chunks are ruined."""
    data = bytearray(data)
    offsets = [offset for offset, kind, _ in ktr.chunks(bytes(data)) if kind == b"EVTS"]
    for number, offset in enumerate(offsets):
        if number not in kept:
            data[offset + 30] ^= 0xff
    (ktrail.dir / "holes.ktr").write_bytes(data)
    return "holes.ktr"


def window(second):
    return "--since", f"{second * 1000 + 500}ms", "--until", f"{second * 1000 + 600}ms"


def at(second, ms=550):
    return (second * 1000 + ms) * MS


@pytest.fixture(scope="module")
def history(module_path):
    """Chunk N ends just before second N does, and chunk N + 1 has the window of that second."""
    disk = Disk()
    for second in range(9):
        disk.fill(second)
    disk.trace.call(at(0), at(7) - at(0), "wait4", tid=50)
    disk.request(*disk.queue(at(1)), at(1) + 1, at(1) + 2, at(1) + 3)
    # Queued in second 2, given a request in 3, and issued in 4.
    io, place = disk.queue(at(2), owner=8)
    disk.request(io, place, at(3), at(4), at(4) + 10)
    disk.request(*disk.queue(at(5, 580)), at(5, 581), at(5, 582), at(5, 583))
    # A write that waits from second 5 for the flush of second 6.
    disk.request(*disk.queue(at(5, 700), rw="FW", owner=9), at(5, 701))
    flush = {"device": DISK, "bytes": 0, "op": "flush", "rw": "FF", "sector": 0, **WORKER,
             "request": next(disk.numbers)}
    disk.trace.add(at(6), "block.issue", **flush)
    disk.trace.add(at(6) + 5, "block.complete", error=0, last=True, **flush)
    return store(Ktrail(module_path), disk.trace)


def test_a_window_of_block_io_reads_no_earlier_chunk_than_it_must(ktrail, history):
    rows = ktrail.rows("report", only_chunks(ktrail, history, {6, 9}), "-e", "requests", *window(5))
    assert [(row["time"], row["comm"]) for row in rows] == [(at(5, 582), "owner7")]


@pytest.mark.parametrize("second, first_chunk, owner, q2d", [
    (4, 3, "owner8", at(4) - at(2)), (6, 6, "owner9", None)])
def test_a_request_is_read_back_to_its_io(ktrail, history, second, first_chunk, owner, q2d):
    kept = {*range(first_chunk, second + 2), 9}
    row, = ktrail.rows("report", only_chunks(ktrail, history, kept), "-e", "requests",
                       *window(second))
    assert (row["comm"], row["fields"]["q2d"]) == (owner, q2d)
    ktrail("report", only_chunks(ktrail, history, kept - {first_chunk}), "-e", "requests",
           *window(second), status=3)


def test_q2q_is_read_back_to_the_last_queue(ktrail, history):
    row, = ktrail.rows("report", only_chunks(ktrail, history, {3, 4, 5, 6, 9}), "-e", "ios",
                       *window(5))
    assert row["fields"]["q2q"] == at(5, 580) - at(2)


def test_a_long_call_is_read_at_its_two_ends(ktrail, history):
    query = "select time - entry_time took from syscall_return"
    assert ktrail.row("sql", query, only_chunks(ktrail, history, {1, 8, 9}), *window(7)) == {
        "took": at(7) - at(0)}


def test_a_window_shows_all_of_a_read_and_of_its_readahead(ktrail):
    disk = Disk()
    for second in range(4):
        disk.fill(second)
    disk.request(*disk.queue(at(0) + 1, tid=7), at(0) + 2, at(0) + 3, at(1) - 1)
    disk.request(*disk.queue(at(0) + 4, tid=7), at(0) + 5, at(0) + 6, at(3))
    disk.trace.add(at(1), "file.read", tid=7, path="/a", inode=5, offset=0, count=4096, ret=4096,
                   duration=at(1) - at(0), fd=3)
    store(ktrail, disk.trace)
    call, = ktrail.rows("io", "reads", *window(1))
    assert [io["q2c"] for io in call["ios"]] == [at(1) - at(0) - 2, at(3) - at(0) - 4]


@pytest.mark.parametrize("per_chunk", [1, 2, 3, 7, 1000])
def test_remaps_and_queues_are_selected_by_their_owner_in_any_chunk(ktrail, per_chunk):
    disk, dice, wanted = Disk(), random.Random(1), []
    for time in range(0, 400, 10):
        owner, io = dice.choice([7, 8]), next(disk.numbers)
        disk.trace.add(time, "block.remap", io=io, device=DISK, from_device=MAPPED, bytes=4096,
                       op="read", rw="R", sector=8 * io, from_sector=0, **WORKER)
        disk.queue(time + dice.choice([1, 15]), io=io, owner=owner)
        wanted += [(event, io) for event in ("block.queue", "block.remap") if owner == 7]
    disk.trace.write(ktrail.dir / "trace.ktr", per_chunk=per_chunk)
    rows = ktrail.rows("report", "-e", "block.remap,block.queue", "--comm", "owner7")
    assert sorted((row["event"], row["fields"]["io"]) for row in rows) == sorted(wanted)
