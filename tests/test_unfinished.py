"""Calls that never return: the result `unfinished`, summaries, and watch on a hang."""

import json

import pytest

import ktr
from slow_disk import MS, SECOND


def ticking(end=10 * SECOND):
    """A task that keeps the trace going with short calls."""
    trace = ktr.Trace(end=end)
    for time in range(0, end, 100 * MS):
        trace.call(time + 7, 10, "getpid", tid=1)
    return trace


def hung(**options):
    return ticking(**options).add(SECOND, "syscall.entry", syscall="flock", arg0=3, arg1=2, tid=7)


@pytest.fixture(params=[1, 5, 4096])
def read(request, ktrail):
    """Where the chunks end must make no difference."""
    def rows(trace, *arguments, **options):
        __tracebackhide__ = True
        trace.write(ktrail.dir / "trace.ktr", per_chunk=request.param)
        return ktrail.rows(*arguments, **options)

    return rows


def brief(hits):
    return [(hit["time"], hit["cause"]["tid"], hit["cause"]["fields"]["duration"],
             hit["outstanding"]) for hit in hits]


def test_only_calls_that_should_return_and_have_not(read):
    trace = hung().call(2 * SECOND, SECOND, "read", tid=8)
    trace.add(3 * SECOND, "syscall.entry", syscall="exit_group", tid=9)
    trace.add(3 * SECOND, "syscall.entry", syscall="pause", tid=10)
    trace.add(4 * SECOND, "process.exit", tid=10, signal=9)
    row, = read(trace, "report", "-e", "unfinished")
    assert (row["time"], row["tid"]) == (SECOND, 7)
    assert [row["fields"][key] for key in ("syscall", "duration", "fd", "args")] == [
        "flock", 9 * SECOND, 3, "3, LOCK_EX"]
    assert read(trace, "report", "-e", "unfinished", "--until", "2s") == [row]
    assert read(trace, "report", "-e", "unfinished", "--until", "1s") == []


def test_a_call_whose_return_may_be_lost_is_not_called_unfinished(read):
    assert read(hung().lost(2 * SECOND, 5), "report", "-e", "unfinished") == []


def test_a_trace_of_entries_alone_has_no_hangs(read):
    trace = ktr.Trace(end=SECOND)
    for time in 1, 2, 3:
        trace.add(time, "syscall.entry", syscall="read")
    assert read(trace, "report", "-e", "unfinished") == []


def test_it_is_the_slowest_call_and_in_sql_and_lua(read, ktrail):
    rows = read(hung().call(0, 2 * SECOND, "fsync", tid=8), "summary")
    slowest = [row for row in rows if row["section"] == "slowest"]
    assert [(row["syscall"], row["duration"], row["ret"], row["unfinished"])
            for row in slowest[:2]] == [("flock", 9 * SECOND, None, True),
                                        ("fsync", 2 * SECOND, 0, False)]
    assert [(row["tid"], row["duration"]) for row in rows if row["section"] == "unfinished"] == [
        (7, 9 * SECOND)]
    assert ktrail.rows("sql", "select tid, args from unfinished") == [
        {"tid": 7, "args": "3, LOCK_EX"}]
    (ktrail.dir / "s.lua").write_text(
        'ktrail.on_result("unfinished", function(e) print(e.syscall .. " " .. e.duration) end)')
    assert ktrail("script", "s.lua").lines == [f"flock {9 * SECOND}"]


def test_arguments_outlive_their_chunk_and_files_lend_their_paths(read):
    trace = ktr.Trace()
    for number in range(1500):
        time, tid = number * 100, number + 1
        trace.add(time, "syscall.entry", syscall="read", arg0=number, arg1=16, arg2=9, tid=tid)
        trace.add(time + 250, "syscall.return", syscall="read", ret=9, tid=tid)
        trace.add(time + 250, "file.read", path=f"/{number}", fd=number, tid=tid)
    found = [(row["fields"]["path"], row["fields"]["args"])
             for row in read(trace, "report", "-e", "syscalls")]
    assert found == [(f"/{number}", f"{number}</{number}>, 0x10, 9") for number in range(1500)]


@pytest.mark.parametrize("condition, expected", [
    ("syscalls.duration > 200ms", [(1200 * MS, 7, 9 * SECOND, True),
                                   (5 * SECOND, 8, 3 * SECOND, False)]),
    ("duration > 200ms and syscall == flock", [(1200 * MS, 7, 9 * SECOND, True)]),
    ("unfinished.duration > 200ms", [(1200 * MS, 7, 200 * MS + 1, True),
                                     (2200 * MS, 8, 200 * MS + 1, True)]),
    ("unfinished.duration > 3s", [(4 * SECOND, 7, 3 * SECOND + 1, True)]),
    ("unfinished.syscall == flock", [(10 * SECOND, 7, 9 * SECOND, True)]),
    ("syscalls.duration > 1s and syscalls.ret == 0", [(5 * SECOND, 8, 3 * SECOND, False)]),
    ("syscalls.duration > 1s and syscalls.duration < 1h", [(5 * SECOND, 8, 3 * SECOND, False)]),
])
def test_watch_on_a_recording(read, condition, expected):
    trace = hung().call(2 * SECOND, 3 * SECOND, "fsync", tid=8)
    assert brief(read(trace, "watch", "--when", condition, "--count", "0")) == expected


@pytest.mark.parametrize("per_chunk", [1, 4096])
def test_a_stream_is_not_waited_for_longer_than_a_second(ktrail, per_chunk):
    trace = ticking().call(SECOND, 1200 * MS, "read", tid=7)
    trace.call(3 * SECOND, 4 * SECOND, "read", tid=8)
    hits = ktrail.rows("watch", "--when", "syscalls.duration > 200ms", "--count", "0", "-",
                       input=trace.to_bytes(per_chunk=per_chunk))
    assert brief(hits) == [(2200 * MS, 7, 1200 * MS, False), (3200 * MS, 8, 1200 * MS, True)]


@pytest.mark.parametrize("since, duration", [
    (1100 * MS, None), (None, None), (1500 * MS, 500 * MS)])
def test_a_lost_return_is_no_hang(read, since, duration):
    hits = read(hung().lost(5 * SECOND, 1, since=since), "watch", "--when",
                "syscalls.duration > 200ms", status=0 if duration else 4)
    assert brief(hits) == ([(1200 * MS, 7, duration, True)] if duration else [])


def test_many_long_calls_do_not_crowd_out_the_first_hit(read):
    trace = ticking()
    for tid in range(10, 3010):
        trace.call(tid, 5 * SECOND - 2 * tid, "futex", tid=tid)
    hit, = read(trace, "watch", "--when", "syscalls.duration > 1s")
    assert hit["cause"]["tid"] == 3009


@pytest.mark.kernels("dev")
def test_a_hang_is_found_live_while_it_hangs(kernel, ktrail):
    kernel.sh("""
        mkfifo fifo
        ktrail record --duration 1s -- cat fifo
        for result in unfinished syscalls; do
            timeout 60 ktrail watch --when "$result.duration > 200ms and syscall == openat" \\
                --format json -o $result.json -- cat fifo
        done""")
    slowest = ktrail.rows("summary", "--section", "slowest")[0]
    assert (slowest["syscall"], slowest["unfinished"]) == ("openat", True)
    for name in "unfinished", "syscalls":
        hit = json.loads((ktrail.dir / f"{name}.json").read_text())
        assert hit["outstanding"] and hit["cause"]["fields"]["duration"] > 200 * MS
