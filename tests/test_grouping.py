"""--by, --section and --interval: who shares a row, on traces with known answers."""

import pytest
from ktr import Trace
from pictured import MS, add_io

KIB = 1024


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def text_rows(result):
    """The words of the heading and of each row, in the last table."""
    table = result.stdout.split("\n\n")[-1].splitlines()
    return [line.split() for line in table if not line.startswith("Tasks by")]


@pytest.fixture
def pool(ktrail):
    """A server with 200 threads that each write little, and two dd that each write more."""
    trace = Trace().add(0, "process.exec", tid=10, comm="server", cgroup="/web", container="web")
    for tid in range(11, 211):
        who = dict(tid=tid, pid=10, comm=f"worker{tid % 2}", cgroup="/web", container="web")
        trace.call(tid * MS, 1000, "write", **who)
        add_io(trace, tid, tid * MS, MS // 2, op="write", size=4 * KIB, **who)
    for tid, size in (300, 64 * KIB), (301, 32 * KIB):
        who = dict(tid=tid, comm="dd", cgroup="/backup")
        trace.call(tid * MS, size, "write", **who)
        add_io(trace, tid, tid * MS, MS // 2, op="write", size=size, **who)
    trace.write(ktrail.dir / "trace.ktr", per_chunk=100)


def test_a_thread_pool_is_one_row_of_text(ktrail, pool):
    assert text_rows(ktrail("io", "top")) == [
        ["DEVICE", "KIND", "PID", "COMM", "READ", "WRITTEN"],
        ["8,0", "data", "10", "server", "0B", "800KiB"],
        ["8,0", "data", "300", "dd", "0B", "64.0KiB"],
        ["8,0", "data", "301", "dd", "0B", "32.0KiB"]]
    assert text_rows(ktrail("summary", "--section", "tasks"))[:2] == [
        ["COMM", "PID", "CALLS", "ERRORS", "TOTAL"], ["server", "10", "200", "0", "200us"]]


def test_json_and_csv_keep_a_row_for_each_thread(ktrail, pool):
    assert len(ktrail.rows("io", "top")) == len(ktrail.csv("io", "top")) == 202
    assert len(ktrail.rows("summary", "--section", "tasks")) == 202
    columns = ["device", "kind", "task", "pid", "comm", "read_bytes", "write_bytes"]
    assert list(ktrail.csv("io", "top")[0]) == columns
    assert list(ktrail.csv("io", "top", "--by", "task")[0]) == [
        *columns, "reason", "cgroup", "container"]


def test_by_name(ktrail, pool):
    assert sorted(pick(ktrail.rows("io", "top", "--by", "comm"), "comm", "pid", "write_bytes")) == [
        ("dd", None, 96 * KIB), ("worker0", None, 400 * KIB), ("worker1", None, 400 * KIB)]


def test_calls_by_cgroup(ktrail, pool):
    rows = ktrail.rows("summary", "--section", "tasks", "--by", "cgroup")
    assert pick(rows, "cgroup", "container", "comm", "calls", "total") == [
        ("/web", "web", None, 200, 200_000), ("/backup", None, None, 2, 96 * KIB)]
    assert text_rows(ktrail("summary", "--section", "tasks", "--by", "cgroup"))[0] == [
        "CALLS", "ERRORS", "TOTAL", "CGROUP", "CONTAINER"]


def test_writeback_goes_to_the_cgroup_of_its_owner(ktrail):
    trace = Trace()
    for number, cgroup in enumerate(["/web", "/web", "/backup"], 1):
        io = dict(device=(8, 0), io=number, bytes=4 * KIB, op="write", tid=2, cgroup="/")
        trace.add(number, "block.queue", sector=8 * number, rw="W", **io)
        trace.add(number, "block.extent", kind="data", owner_task=10 + number, owner_comm="w",
                  owner_pid=10 + number, owner_tid=10 + number, owner_cgroup=cgroup, **io)
    trace.write(ktrail.dir / "trace.ktr")
    assert pick(ktrail.rows("io", "top", "--by", "cgroup"), "cgroup", "pid", "write_bytes") == [
        ("/web", None, 8 * KIB), ("/backup", None, 4 * KIB)]


def test_a_task_that_moves_counts_in_each_cgroup_as_of_then(ktrail):
    trace = Trace().call(0, 5, "read", cgroup="/a").call(10, 7, "read", cgroup="/b")
    trace.write(ktrail.dir / "trace.ktr")
    rows = ktrail.rows("summary", "--section", "tasks", "--by", "cgroup")
    assert pick(rows, "cgroup", "total") == [("/b", 7), ("/a", 5)]


def test_a_trace_without_cgroups_says_so(ktrail):
    Trace().call(0, 5, "read").write(ktrail.dir / "trace.ktr")
    assert "does not say which cgroup" in ktrail("summary", "--by", "cgroup").stderr


def test_a_reused_pid_is_two_processes(ktrail):
    trace = Trace()
    for start, task, comm in (0, 1, "old"), (100, 3, "new"):
        trace.call(start, task, "read", tid=5, task=task, comm=comm)
        trace.call(start + 10, 20, "read", tid=6, pid=5, task=task + 1, comm="helper")
    trace.write(ktrail.dir / "trace.ktr")
    rows = ktrail.rows("summary", "--section", "tasks", "--by", "pid")
    assert pick(rows, "pid", "comm", "calls", "total") == [(5, "new", 2, 23), (5, "old", 2, 21)]


def test_a_call_counts_in_the_interval_where_it_ends(ktrail):
    trace = Trace(end=35 * MS).call(MS, MS, "read").call(5 * MS, 10 * MS, "read")
    trace.call(31 * MS, 7, "fsync").write(ktrail.dir / "trace.ktr", per_chunk=2)
    rows = ktrail.rows("summary", "--section", "syscalls", "--interval", "10ms")
    assert pick(rows, "start", "syscall", "total") == [
        (0, "read", MS), (10 * MS, "read", 10 * MS), (30 * MS, "fsync", 7)]


def test_wrong_sections_are_refused(ktrail, pool):
    assert " syscalls tasks " in ktrail("summary", "--section", "nonesuch", status=2).stderr
    assert "needs one --section" in ktrail("summary", "--interval", "1s", status=2).stderr


@pytest.mark.parametrize("per_chunk", [1, 100])
@pytest.mark.parametrize("by", ["task", "pid"])
def test_a_task_that_comes_back_to_a_name_has_that_name(ktrail, per_chunk, by):
    """As a wrapper does that is named like the program that it finds and runs."""
    trace = Trace()
    for step, comm in enumerate(["python3", "bash", "pyenv", "python3"]):
        trace.call(step * MS, 1000, "read", tid=10, comm=comm)
    trace.call(5 * MS, 1000, "read", tid=11, pid=10, comm="worker")
    trace.write(ktrail.dir / "trace.ktr", per_chunk=per_chunk)
    rows = ktrail.rows("summary", "--section", "tasks", "--by", by)
    assert rows[0]["comm"] == "python3"
