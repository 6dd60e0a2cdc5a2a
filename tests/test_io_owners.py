"""io top, io files and io reads, on made-up traces with owners, files and read calls."""

import itertools
import json

import ktr
import pytest

DISK, MAPPER = (8, 0), (253, 0)
MS = 1_000_000
KWORKER = {"tid": 50, "comm": "kworker/u8:1"}
READER = {"tid": 10, "comm": "reader"}
OTHER = {"tid": 11, "comm": "other"}


def data(size, who, path, inode=12, offset=0, file=None):
    return {"bytes": size, "kind": "data", "owner_task": who["tid"], "owner_pid": who["tid"],
            "owner_tid": who["tid"], "owner_comm": who["comm"], "inode": inode, "path": path,
            "offset": offset, "file": file}


class Trace(ktr.Trace):
    def __init__(self):
        super().__init__(kinds={"bytes": ktr.SIZE, "error": ktr.RESULT, "ret": ktr.RESULT,
                                "duration": ktr.DURATION, "count": ktr.UINT})
        self.numbers = itertools.count(1)

    def io(self, queued, ended, who, op, *extents, device=DISK, parent=None, error=0):
        """On a disk it is issued 10 ns after its queue. It never completes if `ended` is None."""
        io = next(self.numbers)
        common = {"device": device, "sector": io * 4096, "op": op, "rw": op[0].upper(),
                  "bytes": sum(extent["bytes"] for extent in extents)}
        identity = {"request": next(self.numbers)} if device == DISK else {"io": io}
        self.add(queued, "block.queue", io=io, parent=parent, **common, **who)
        for extent in extents:
            self.add(queued, "block.extent", device=device, io=io, op=op, **extent, **who)
        if device == DISK:
            self.add(queued + 1, "block.getrq", io=io, **identity, **common, **who)
            self.add(queued + 10, "block.issue", **identity, **common, **who)
        if ended:
            self.add(ended, "block.complete", tid=0, error=error, last=True, **identity, **common)
        return io

    def read(self, entry, end, who, path, offset=0, ret=4096, inode=12):
        self.add(end, "file.read", path=path, inode=inode, offset=offset, count=4096, ret=ret,
                 duration=end - entry, **who)


@pytest.fixture
def trace():
    return Trace()


def answer(ktrail, trace, command, *args, keys):
    trace.write(ktrail.dir / "trace.ktr")
    return [tuple(row[key] for key in keys.split()) for row in ktrail.rows("io", command, *args)]


@pytest.fixture
def writeback(trace):
    trace.io(1000, 2000, KWORKER, "write", data(8192, READER, "/a/log"),
             data(4096, OTHER, "/a/log", offset=8192))
    trace.io(3000, 4000, KWORKER, "write", {"bytes": 1024, "kind": "journal"})
    trace.io(5000, 6000, OTHER, "read", data(512, OTHER, "/b/log"))
    trace.io(7000, 8000, OTHER, "discard", {"bytes": 1 << 20, "kind": "unknown"})
    return trace


def test_top_charges_each_share_to_its_owner_and_the_journal_to_nobody(ktrail, writeback):
    assert answer(ktrail, writeback, "top", keys="kind task pid comm read_bytes write_bytes") == [
        ("data", 10, 10, "reader", 0, 8192), ("data", 11, 11, "other", 512, 4096),
        ("journal", None, None, None, 0, 1024)]
    assert ktrail("io", "top").stderr == ""


def test_files_with_one_name_and_inode_number_stay_apart(ktrail, writeback):
    assert answer(ktrail, writeback, "files", keys="inode path read_bytes write_bytes") == [
        (12, "/a/log", 0, 12288), (None, None, 0, 1024), (12, "/b/log", 512, 0)]
    assert answer(ktrail, writeback, "files", "--comm", "other", keys="path write_bytes") == [
        ("/a/log", 4096), ("/b/log", 0)]


def test_block_events_are_selected_by_their_owner(ktrail, writeback):
    assert answer(ktrail, writeback, "count", "--comm", "reader", keys="action bytes") == [
        (action, 12288) for action in ("queue", "getrq", "issue", "complete")]
    assert answer(ktrail, writeback, "count", "--comm", "kworker*", keys="action") == []


def test_a_renamed_file_has_one_row_under_its_last_path(ktrail, trace):
    trace.io(1000, 2000, READER, "write", data(4096, READER, "/old", file=1))
    trace.io(3000, 4000, READER, "write", data(4096, READER, "/new", file=1))
    trace.io(5000, 6000, READER, "write", data(512, READER, "/reused inode", file=2))
    assert answer(ktrail, trace, "files", keys="path write_bytes") == [
        ("/new", 8192), ("/reused inode", 512)]


def test_layers_are_never_added_together(ktrail, trace):
    extent = data(4096, READER, "/a")
    upper = trace.io(1000, 9000, KWORKER, "write", extent, device=MAPPER)
    trace.io(7000, 8000, KWORKER, "write", extent, parent=upper)
    assert answer(ktrail, trace, "top", keys="device write_bytes") == [("8,0", 4096),
                                                                       ("253,0", 4096)]
    row = ktrail.row("report", "-e", "ios", "-d", "253,0")["fields"]
    assert (row["slow_device"], row["slow_time"]) == ("253,0", 7000)


def test_intervals_are_half_open_and_count_from_the_start(ktrail, trace):
    for queued in (0, 10 * MS - 1, 10 * MS, 45 * MS):
        trace.io(queued, 47 * MS, READER, "read", data(512, READER, "/a"))
    for command in ("top", "files"):
        rows = answer(ktrail, trace, command, "--interval", "10ms", keys="start end read_bytes")
        assert rows == [(0, 10 * MS, 1024), (10 * MS, 20 * MS, 512),
                        (40 * MS, 47 * MS + 1, 512)]
        assert "start" not in ktrail.row("io", command)


def test_text_has_the_top_20_and_files_and_json_have_every_row(ktrail, trace):
    for tid in range(1, 26):
        who = {"tid": tid, "comm": f"job{tid}"}
        trace.io(tid * 100, tid * 100 + 50, who, "read", data(tid * 512, who, f"/{tid}"))
    assert answer(ktrail, trace, "top", keys="pid") == [(tid,) for tid in range(25, 0, -1)]
    text = ktrail("io", "top").stdout
    assert text.count("job") == 20 and "job6 " in text and "and 5 more" in text
    assert ktrail("io", "top", "--top", "3").stdout.count("job") == 3
    ktrail("io", "top", "-o", "all")
    assert (ktrail.dir / "all").read_text().count("job") == 25


def relations(ktrail, trace, *args):
    return [[(io["caused"], io["waited"], io["q2c"]) for io in ios]
            for ios, in answer(ktrail, trace, "reads", *args, keys="ios")]


@pytest.fixture
def readahead(trace):
    """The first call starts readahead, which the second finds under way and the third done."""
    trace.io(1100, 1900, READER, "read", data(4096, READER, "/a"))
    trace.io(1200, 3500, READER, "read", data(8192, READER, "/a", offset=4096))
    trace.io(1300, 1400, OTHER, "read", data(4096, OTHER, "/another disk/b"))
    trace.read(1000, 2000, READER, "/a")
    trace.read(3000, 4000, OTHER, "/a", offset=4096)
    trace.read(5000, 5010, READER, "/a", offset=8192)
    return trace


@pytest.mark.parametrize("per_chunk", [3, 4096])
def test_reads_tell_caused_io_from_io_that_was_waited_for(ktrail, readahead, per_chunk):
    readahead.write(ktrail.dir / "chunks.ktr", per_chunk=per_chunk)
    assert relations(ktrail, readahead, "chunks.ktr") == [
        [(True, True, 800), (True, False, 2300)], [(False, True, 2300)], []]


def test_reads_list_the_events_between_entry_and_return(ktrail, readahead):
    first, second, third = answer(ktrail, readahead, "reads", keys="time duration events")
    assert first[:2] == (1000, 1000) and third == (5000, 10, [])
    assert [(event["time"], event["caused"]) for event in first[2]] == [
        (1100, True), (1101, True), (1110, True), (1200, True), (1201, True), (1210, True),
        (1300, False), (1301, False), (1310, False), (1400, False), (1900, True)]
    assert [event["event"] for event in second[2]] == ["block.complete"]
    assert len(json.loads(ktrail.csv("io", "reads")[0]["events"])) == 11


def test_a_selection_keeps_the_io_of_others_that_a_read_waited_for(ktrail, readahead):
    assert relations(ktrail, readahead, "--comm", "other") == [[(False, True, 2300)]]
    assert len(ktrail.rows("io", "reads", "--comm", "reader")[0]["events"]) == 7
    assert len(relations(ktrail, readahead, "--where", "duration > 500ns")) == 2
    assert len(relations(ktrail, readahead, "-d", "8,0")) == 2
    assert relations(ktrail, readahead, "-d", "8,16") == []


def test_reads_as_text(ktrail, trace):
    trace.io(1100, 1900, READER, "read", data(4096, READER, "/a\x1b"), error=-5)
    trace.read(1000, 2000, READER, "/a\x1b", ret=-5)
    trace.write(ktrail.dir / "trace.ktr")
    assert [" ".join(line.split()) for line in ktrail("io", "reads").lines] == [
        r"0.000001000 read reader(10) /a\x1b offset=0 count=4096",
        "0.000001100 +100ns queue 8,0 R sector=4096 bytes=4096 [caused, waited for]",
        "0.000001101 +1ns getrq 8,0 R sector=4096 bytes=4096 [caused, waited for]",
        "0.000001110 +9ns issue 8,0 R sector=4096 bytes=4096 [caused, waited for]",
        "0.000001900 +790ns complete 8,0 R sector=4096 bytes=4096 error=-EIO q2d=10ns d2c=790ns "
        "q2c=800ns [caused, waited for]",
        "0.000002000 +100ns return ret=-EIO duration=1.00us"]


def test_a_read_causes_its_metadata_and_what_lower_layers_make_of_its_io(ktrail, trace):
    trace.io(1100, 1200, READER, "read", {"bytes": 1024, "kind": "metadata"})
    upper = trace.io(1300, 1900, READER, "read", data(4096, READER, "/a"), device=MAPPER)
    trace.io(1400, 1800, KWORKER, "read", data(4096, READER, "/a"), parent=upper)
    trace.io(1500, None, READER, "read", data(4096, READER, "/a", offset=4096))
    trace.read(1000, 2000, READER, "/a")
    assert relations(ktrail, trace) == [
        [(True, True, 100), (True, True, 600), (True, True, 400), (True, False, None)]]


@pytest.mark.parametrize("pattern, found", [
    ("log", ["/a/log", "/b/log (deleted)"]), ("a/log", ["/a/log"]), ("/a/*", ["/a/log", "/a/blog"]),
    ("og", [])])
def test_reads_of_one_file(ktrail, trace, pattern, found):
    for number, path in enumerate(["/a/log", "/b/log (deleted)", "/a/blog", None]):
        trace.read(number * 10, number * 10 + 5, READER, path)
    assert answer(ktrail, trace, "reads", "--file", pattern, keys="path") == \
        [(path,) for path in found]


@pytest.mark.parametrize("command", ["count", "latency", "top", "files", "reads"])
def test_a_trace_without_disk_io_says_so(ktrail, trace, command):
    trace.call(1000, 10, "getppid").write(ktrail.dir / "trace.ktr")
    result = ktrail("io", command, "--format", "json")
    assert result.stdout == "" and "this trace has no" in result.stderr
