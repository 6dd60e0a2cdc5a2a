"""The ten queries of docs/sql.md, as printed there, and SQL beside the `io` commands."""

import re

import pytest

import ktr
from blktrace_files import blkparse_folder
from harness import ROOT

MS = 1_000_000
QUERIES = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.S)
ANSWERS = [
    [("fsync", 1, 8.0, 8000.0), ("openat", 3, 0.006, 3.0)],
    [("db", "openat", "ENOENT", 2)],
    [("/etc/none", 2)],
    [("db", "/data", 10, 4)],
    [(7, "/bin/db", 1999.0, "SIGKILL")],
    [(0, 3, 0.003), (1, 1, 8.0)],
    [("8,0", "write", 3, 2000.0, 3000.0)],
    [("db", 8.0, 2, 8192)],
    [("db", 2, 70.0)],
    [("cat", 8, "read", 500 * MS)],
]


@pytest.fixture(scope="module")
def story(module_path):
    trace = ktr.Trace(start=1000 * MS)
    trace.add(1001 * MS, "process.exec", tid=7, comm="db", path="/bin/db")
    for n, (path, ret) in enumerate([("/etc/none", -2), ("/etc/none", -2), ("/data", 3)], 1):
        trace.call((1010 + n) * MS, n * 1000, "openat", ret=ret, tid=7)
        trace.add((1010 + n) * MS + n * 1000, "file.open", tid=7, path=path, ret=ret)
    for n in range(10):
        trace.add((1100 + n) * MS, "file.read", tid=7, path="/data", ret=4)
        trace.add((1200 + n) * MS, "file.read", tid=7, path="/large", ret=4096)
    for time, wait in (1300 * MS, 70_000), (1400 * MS, 20_000):
        trace.add(time, "sched.wakeup", tid=8, comm="cat", target_tid=7, target_comm="db")
        trace.add(time + wait // 2, "sched.switch", tid=8, next_tid=9)
        trace.add(time + wait, "sched.switch", tid=9, next_tid=7)
    trace.call(2100 * MS, 8 * MS, "fsync", tid=7)
    for n, time in enumerate([2101 * MS, 2104 * MS, 2200 * MS], 1):
        io = dict(tid=7, device=(8, 0), sector=100 * n, bytes=4096, op="write", rw="W")
        for step, after in ("queue", 0), ("getrq", 1), ("issue", 2), ("complete", n * MS):
            trace.add(time + after, f"block.{step}", **io)
    trace.add(2500 * MS, "syscall.entry", tid=8, syscall="read")
    trace.add(3000 * MS, "process.exit", tid=7, signal=9)
    return trace.write(module_path / "story.ktr")


@pytest.mark.parametrize("number", range(max(len(QUERIES), len(ANSWERS))))
def test_query(ktrail, story, number):
    rows = ktrail.rows("sql", QUERIES[number], story)
    assert [tuple(row.values()) for row in rows] == ANSWERS[number]


def test_ios_and_io_latency_have_the_times_that_blkparse_prints(ktrail):
    folder = ROOT / "tests/samples/blktrace/mixed"
    queued, times = {}, []
    for words in map(str.split, blkparse_folder(folder)):
        if words[5] == "Q":
            queued.setdefault(words[7], []).append(int(words[3].replace(".", "")))
        elif words[5] == "C":
            times.append(int(words[3].replace(".", "")) - queued[words[7]].pop(0))
    times.sort()
    assert len(times) == 1600
    truth = {"count": 1600, "min": times[0], "max": times[-1],
             "p50": pytest.approx(times[799], rel=0.01),
             "p99": pytest.approx(times[1583], rel=0.01)}
    stated, = [row for row in ktrail.rows("io", "latency", folder) if row["stage"] == "q2c"]
    assert {key: stated[key] for key in truth} == truth
    assert ktrail.row("sql", "select count(q2c) count, min(q2c) min, max(q2c) max,"
                      " median(q2c) p50, percentile(q2c, 99) p99 from ios", folder) == truth


def test_a_foreign_traces_tasks_are_the_same_in_every_table(ktrail):
    path = ROOT / "tests/samples/trace-dat/syscalls-sched.dat.gz"
    assert ktrail.row("sql", "select count(*) calls, sum(t.tid = s.tid) same"
                      " from tasks t join syscalls s using (task)"
                      " where t.comm = 'wl' and syscall = 'getppid'", path) == {
        "calls": 1000, "same": 1000}
    assert ktrail.row("sql", "select count(prev_prio) n from sched__sched_switch", path) == {
        "n": 380}
