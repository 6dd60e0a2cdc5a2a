"""summary and the pairing behind it, on traces with known answers."""

import ktr
from harness import ROOT


def section(ktrail, name, *args):
    return [row for row in ktrail.rows("summary", *args) if row["section"] == name]


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_calls_tasks_files_and_slowest(ktrail):
    made = ktr.Trace()
    made.call(0, 10, "read", 5, tid=1, comm="a").call(20, 30, "read", -11, tid=1)
    made.call(5, 100, "fsync", tid=2, comm="b").call(200, 1, "mmap", -4096, tid=2)
    made.add(10, "file.read", path="/a", ret=5).add(50, "file.read", path="/a", ret=-11)
    made.add(60, "file.write", path="/b", ret=7).add(70, "file.open", path="/missing", ret=-2)
    made.write(ktrail.dir / "trace.ktr")
    assert pick(section(ktrail, "syscalls"), "syscall", "calls", "errors", "total", "max") == [
        ("fsync", 1, 0, 100, 100), ("read", 2, 1, 40, 30), ("mmap", 1, 0, 1, 1)]
    assert pick(section(ktrail, "tasks"), "pid", "comm", "calls", "total") == [
        (2, "b", 2, 101), (1, "a", 2, 40)]
    assert pick(section(ktrail, "files"), "path", "read_bytes", "write_bytes") == [
        ("/b", 0, 7), ("/a", 5, 0)]
    assert pick(section(ktrail, "slowest", "--top", "2"), "time", "syscall", "duration", "ret") == [
        (5, "fsync", 100, 0), (20, "read", 30, -11)]
    assert pick(section(ktrail, "syscalls", "--where", "ret == EAGAIN"), "calls") == [(1,)]
    assert {row["section"] for row in ktrail.csv("summary")} == {"syscalls", "tasks", "files",
                                                                 "slowest"}


def test_slowest_among_many(ktrail):
    made = ktr.Trace()
    durations = [i * 7919 % 1000 for i in range(1000)]
    for i, duration in enumerate(durations):
        made.call(2000 * i, duration, "read")
    made.write(ktrail.dir / "trace.ktr", per_chunk=77)
    assert [row["duration"] for row in section(ktrail, "slowest")] == list(range(999, 989, -1))


def test_nothing_pairs_across_a_loss_on_another_cpu(ktrail):
    made = ktr.Trace().call(0, 100, "read", cpu=0).lost(50, 3, cpu=1, since=40)
    made.call(200, 7, "read").write(ktrail.dir / "trace.ktr")
    assert pick(section(ktrail, "syscalls"), "calls", "total") == [(1, 7)]
    for command in "summary", "report", "info":
        assert "3 events were lost" in ktrail(command, "--since", "45ns").stderr
        assert "lost" not in ktrail(command, "--since", "150ns").stderr


def test_a_loss_voids_only_its_own_source(ktrail):
    made = ktr.Trace(facts={"engine": "bpf"}).call(0, 100, "read").lost(50, 3, source="ftrace")
    made.add(10, "func.entry", function="f").add(90, "func.return", function="f")
    made.write(ktrail.dir / "trace.ktr")
    assert pick(section(ktrail, "syscalls"), "total") == [(100,)]
    assert pick(section(ktrail, "functions"), "calls", "total") == [(1, None)]


def test_calls_pair_across_a_loss_of_block_events_alone(ktrail):
    made = ktr.Trace(facts={"engine": "bpf"}).call(0, 100, "read")
    made.add(50, "trace.lost", 0, None, source="bpf", count=1, since=40, only="block")
    made.write(ktrail.dir / "trace.ktr")
    assert pick(section(ktrail, "syscalls"), "calls", "total") == [(1, 100)]


def test_a_reused_pid_is_two_tasks(ktrail):
    made = ktr.Trace().add(0, "syscall.entry", tid=5, task=1, syscall="read")
    made.add(9, "syscall.return", tid=5, task=2, syscall="read").call(10, 4, "read", tid=5, task=2)
    made.write(ktrail.dir / "trace.ktr")
    assert pick(section(ktrail, "tasks"), "task", "calls", "total") == [(2, 1, 4)]


def test_a_window_takes_calls_by_their_entry(ktrail):
    made = ktr.Trace().call(100, 10**6, "wait4", tid=1).call(10, 200, "poll", tid=3)
    for i in range(500):
        made.call(1000 + 1000 * i, 1, "read", tid=2)
    made.write(ktrail.dir / "trace.ktr", per_chunk=10)
    rows = section(ktrail, "syscalls", "--since", "100ns", "--until", "3us")
    assert pick(rows, "syscall", "calls", "total") == [("wait4", 1, 10**6), ("read", 2, 2)]


def test_functions_have_total_and_own_time(ktrail):
    made = ktr.Trace()
    for time, event, name in [
            (0, "entry", "outer"), (10, "entry", "inner"), (40, "return", "inner"),
            (50, "entry", "inner"), (55, "return", "inner"), (100, "return", "outer"),
            (110, "return", "stray")]:
        made.add(time, "func." + event, function=name)
    made.write(ktrail.dir / "trace.ktr")
    assert pick(section(ktrail, "functions"), "function", "calls", "total", "own") == [
        ("outer", 1, 100, 65), ("inner", 2, 35, 35)]


def test_a_function_counts_once_across_intervals(ktrail):
    ktr.Trace().add(0, "func.entry", function="f").add(150, "func.return", function="f").write(
        ktrail.dir / "trace.ktr")
    rows = ktrail.rows("summary", "--section", "functions", "--interval", "100ns")
    assert pick(rows, "start", "calls", "total") == [(0, 1, None), (100, 0, 150)]


def test_an_empty_trace_says_so(ktrail):
    ktr.Trace().write(ktrail.dir / "trace.ktr")
    assert "no calls" in ktrail("summary").stdout
    assert ktrail.rows("summary") == [] and ktrail.row("info")["events"] == 0


def test_disks_have_the_samples_known_answer(ktrail):
    rows = section(ktrail, "disks", ROOT / "tests/samples/blktrace/mixed")
    keys = "reads", "read_bytes", "writes", "write_bytes", "discards", "discard_bytes"
    assert pick(rows, *keys) == [(862, 10870784, 638, 8208384, 100, 6553600)]
