"""The filters, the window and what is missing, on traces with known answers."""

import calendar
import gzip
import json
import time

import ktr
import pytest
from harness import ROOT
from slow_disk import Disk, MS, SECOND

DROPPED = ROOT / "tests/samples/trace-dat/dropped.dat.gz"


def save(ktrail, trace, name="t.ktr", **options):
    return trace.write(ktrail.dir / name, **options)


def column(rows, key):
    return [row[key] if key in row else row["fields"].get(key) for row in rows]


def calls(ktrail, *args):
    return [(row["fields"]["syscall"], row["fields"]["duration"])
            for row in ktrail.rows("report", "-e", "syscalls", *args)]


def headline(ktrail, *args, status=0):
    return ktrail("summary", *args, status=status).lines[0]


def steady(count=100, **options):
    trace = ktr.Trace(**options)
    for n in range(count):
        trace.call(n * MS, 10, "read")
    return trace


# Whom an event is for


@pytest.mark.parametrize("chosen, written", [
    (["--comm", "db"], 4096), (["--where", "comm == db"], 4096), (["--where", "pid == 42"], 4096),
    (["-p", "42"], 4096), (["--where", "comm != db"], 0), (["--comm", "kworker"], 0)])
def test_a_write_is_its_owners_by_any_filter(ktrail, chosen, written):
    path = save(ktrail, Disk().io(0, 8))
    assert sum(column(ktrail.rows("io", "top", path, *chosen), "write_bytes")) == written
    assert len(ktrail.rows("report", path, "-e", "block", *chosen)) == (5 if written else 0)


@pytest.mark.parametrize("chosen", [
    ["--comm", "systemd-journald"], ["--comm", "systemd-journald*"],
    ["--where", "comm == systemd-journald"], ["--where", "comm in (x, systemd-journald)"],
    ["--where", "comm ~ 'systemd-journald*'"]])
def test_a_long_name_selects_what_the_kernel_kept_of_it(ktrail, chosen):
    trace = ktr.Trace().call(0, 1, "read", tid=1, comm="systemd-journal")
    path = save(ktrail, trace.call(5, 1, "read", tid=2, comm="systemd-journa"))
    result = ktrail("report", path, "--format", "json", *chosen)
    assert column(result.rows(), "tid") == [1, 1]
    assert "15 bytes" in result.stderr


@pytest.fixture
def family(ktrail):
    """10 has the child 11 from before the trace, which starts 12. A stranger then reuses 12."""
    trace = ktr.Trace()
    for tid, ppid in (9, 11), (11, 10), (10, 1), (20, 1):
        trace.add(0, "process.snapshot", tid=tid, ppid=ppid)
    trace.add(10, "process.fork", tid=11, child=12, child_pid=12, thread=False)
    trace.add(11, "process.fork", tid=10, child=13, child_pid=10, thread=True)
    for n, who in enumerate([{"tid": 9}, {"tid": 10}, {"tid": 11}, {"tid": 12}, {"tid": 20},
                             {"tid": 13, "pid": 10}]):
        trace.call(100 + 10 * n, 1, "read", **who)
    trace.add(200, "process.exit", tid=12, code=0)
    trace.add(210, "process.fork", tid=20, child=12, child_pid=12, thread=False)
    return save(ktrail, trace.call(220, 1, "read", tid=12, task=99), per_chunk=2)


@pytest.mark.parametrize("more, tasks", [
    ([], [10, 13]), (["--no-descendants"], [10, 13]), (["--descendants"], [9, 10, 11, 12, 13]),
    (["--descendants", "--since", "125ns"], [12, 13])])
def test_descendants(ktrail, family, more, tasks):
    assert column(ktrail.rows("report", family, "-e", "syscalls", "-p", "10", *more),
                  "task") == tasks


@pytest.mark.parametrize("group, tids", [
    ("/system.slice", [1, 2, 3]), ("/sys/fs/cgroup/system.slice/db.service/", [1, 2]),
    ("db.service", [1, 2]), ("db", [1, 2]), ("web", [4]), ("ab12" * 3, [4]), ("/", [1, 2, 3, 4])])
def test_cgroup_takes_all_below_it(ktrail, group, tids):
    trace = ktr.Trace()
    for tid, (path, name) in enumerate([
            ("/system.slice/db.service", "db.service"),
            ("/system.slice/db.service/workers", "db.service"),
            ("/system.slice/db2.service", "db2.service"),
            (f"/machine.slice/libpod-{'ab12' * 16}.scope/container", "web")], 1):
        trace.call(10 * tid, 1, "read", tid=tid, cgroup=path, container=name)
    assert column(ktrail.rows("report", save(ktrail, trace), "-e", "syscalls", "--cgroup", group),
                  "tid") == tids


def test_a_task_is_in_a_cgroup_from_when_it_moves(ktrail):
    trace = ktr.Trace().call(0, 1, "read", cgroup="/a").call(10, 2, "read", cgroup="/b")
    assert calls(ktrail, save(ktrail, trace), "--cgroup", "/b") == [("read", 2)]


# How a call went


@pytest.fixture
def mixed(ktrail):
    trace = Disk(kinds={"ret": ktr.RESULT, "error": ktr.RESULT, "duration": ktr.DURATION})
    for at, duration, name, ret in [(0, 10, "read", 1), (MS, 20 * MS, "pread64", -5),
                                    (30 * MS, 5 * MS, "fsync", 0), (40 * MS, 7, "openat", -2)]:
        trace.call(at, duration, name, ret=ret)
        if "read" in name:
            trace.add(at + duration, "file.read", path="/f", ret=ret, duration=duration)
    trace.add(50 * MS, "sched.switch", next_tid=0)
    return save(ktrail, trace.io(60 * MS, 8).io(70 * MS, 16, d2c=30 * MS, error=-5), per_chunk=1)


@pytest.mark.parametrize("chosen, names", [
    ("--syscall read,fsync", ["read", "fsync"]), ("--syscall *read*", ["read", "pread64"]),
    ("--syscall 74", ["fsync"]), ("--failed", ["pread64", "openat"]),
    ("--slower-than 5ms", ["pread64"]), ("--slower-than 1us --syscall fsync", ["fsync"])])
def test_calls_by_name_time_and_outcome(ktrail, mixed, chosen, names):
    assert [name for name, _ in calls(ktrail, mixed, *chosen.split())] == names
    rows = ktrail.rows("summary", mixed, "--section", "syscalls", *chosen.split())
    assert sorted(column(rows, "syscall")) == sorted(names)


def test_a_file_event_goes_with_its_own_call(ktrail, mixed):
    for more in [], ["--since", "20ms"]:
        rows = ktrail.rows("report", mixed, "-e", "file", "--syscall", "pread64", *more)
        assert column(rows, "ret") == [-5]


@pytest.mark.parametrize("chosen", ["--slower-than=10ms", "--failed --until=35ms"])
def test_report_shows_a_slow_or_failed_call_once(ktrail, mixed, chosen):
    events = sorted(column(ktrail.rows("report", mixed, *chosen.split()), "event"))
    assert events == ["file.read", *["ios"] * ("slower" in chosen), "syscalls"]
    assert column(ktrail.rows("report", mixed, "-e", "ios", "--failed"), "sector") == [16]


# Questions that have no answer


@pytest.mark.parametrize("args, said", [
    (["report", "--where", "syscall == fsnyc"], "did you mean fsync"),
    (["report", "--where", "syscall in (read, fsnyc)"], "did you mean fsync"),
    (["report", "--where", "op == wirte"], "did you mean write"),
    (["report", "--where", "path == /f*"], "use ~"),
    (["report", "-e", "syscalls", "--where", "arg0 == 3"], "those that can: syscall.entry"),
    (["report", "--where", "arg0 == 3 and ret < 0"], "no one event has all"),
    (["report", "-e", "signal"], "-e signal: no such events"),
    (["report", "-e", "calls"], "-e calls: no such events"),
    (["report", "-e", "syscall", "-d", "8,0"], "-d needs a device"),
    (["report", "-e", "syscall.entry", "--failed"], "try report -e syscalls"),
    (["io", "latency", "-e", "syscall"], "reads none of the events"),
    (["report", "--tree"], "kernel functions"),
    (["report", "-p", "7"], "-p 7: no events of such a process"),
    (["summary", "-p", "100,7"], "-p 7: no events of such a process"),
    (["summary", "--tid", "7"], "--tid 7: no events of such a thread"),
    (["sql", "-p", "7", "select * from syscalls", "-i"], "-p 7: no events"),
    (["summary", "--cpu", "9"], "CPUs 0 to 3"), (["io", "top", "-d", "8,16"], "on 8,0 (sda)"),
    (["summary", "--comm", "kwroker"], "did you mean kworker"),
    (["summary", "--cgroup", "web"], "says which cgroup"),
    (["summary", "--since", "1h"], "does not cover"),
    (["sql", "select count(*) from signal_send", "-i"], "no signal.send events")])
def test_an_empty_answer_says_why(ktrail, mixed, args, said):
    assert said in ktrail(*args, mixed).stderr


@pytest.mark.parametrize("args, said", [
    (["--where", "count > 1ms"], "not a time"), (["--where", "pid == 5s"], "not a time"),
    (["--syscall", "fsnyc"], "did you mean fsync"), (["--descendants"], "needs -p"),
    (["--since", "25:00"], "not a time like"), (["--since", "2023-02-30"], "no such time"),
    (["--until", "02:55 Mars/Olympus"], "set TZ"), (["--until", "0"], "more than 0"),
    (["--since", "2023-11-15", "--until", "2023-11-14"], "there is no")])
def test_a_senseless_question_is_refused(ktrail, mixed, args, said):
    assert said in ktrail("report", mixed, *args, status=2).stderr


def test_good_questions_get_no_remarks(ktrail, mixed):
    for args in (["-p", "100"], ["--comm", "db"], ["-e", "file,sched"], ["--until", "1h"],
                 ["--where", "ret > 5"], ["--failed"]):
        assert ktrail("report", mixed, *args).stderr == ""


def test_a_thread_given_as_a_process_is_named(ktrail, family):
    assert "thread of process 10 (use --tid 13" in ktrail("report", family, "-p", "13").stderr


def test_a_scope_without_input_reads_the_trace_and_says_so(ktrail):
    save(ktrail, steady(3), "trace.ktr")
    result = ktrail("report", "-p", "100")
    assert len(result.lines) == 6 and "reading trace.ktr" in result.stderr
    assert "--live" in result.stderr and ktrail("report", "trace.ktr", "-p", "100").stderr == ""


@pytest.mark.kernels("dev")
def test_a_scope_without_input_or_trace_is_live(kernel):
    result = kernel.sh("""
        mkfifo go
        (read -r <go; cat /proc/version >/dev/null) &
        target=$!
        ktrail report -p $target -e file.open,process --format csv >out &
        until [ -s out ]; do sleep 0.05; done
        echo >go; wait $!; cat out""")
    assert "there is no trace.ktr, so tracing live" in result.stderr
    assert "/proc/version" in result.stdout


# What is missing


def test_loss_follows_the_window_in_a_real_trace(ktrail):
    """The first gap is from 67.066 to 69.996 ms, and took 1,512 events."""
    before = ktrail("summary", DROPPED, "--until", "50ms")
    assert "nothing lost" in before.lines[0] and before.stderr == ""
    inside = ["--since", "68ms", "--until", "69ms"]
    assert "1,512 events lost" in headline(ktrail, DROPPED, *inside)
    assert ktrail.row("info", DROPPED, *inside)["lost"] == 1512
    assert ktrail.row("sql", "-i", DROPPED, *inside, "select * from trace_info")["lost"] == 1512


@pytest.mark.parametrize("how", ["file", "pipe", "gzip"])
def test_a_gap_on_one_cpu_spans_a_window_that_others_fill(ktrail, how):
    data = steady().lost(90 * MS, 7, cpu=1, since=10 * MS).to_bytes(per_chunk=4)
    (ktrail.dir / "t").write_bytes(gzip.compress(data) if how == "gzip" else data)
    window = ["-" if how == "pipe" else "t", "--since", "20ms", "--until", "30ms"]
    for command in ["summary"], ["report"], ["info"], ["io", "top"], ["export", "--to=perfetto"]:
        assert "7 events were lost" in ktrail(*command, *window, input=data).stderr
    assert "lost" not in ktrail("report", "t", "--until", "10ms").stderr
    assert "lost" not in ktrail("report", "t", "--since", "91ms").stderr


def test_only_the_later_gaps_that_began_in_the_window_are_read(ktrail):
    """Written anew, it has chunks of 32,768 events. The last but one is then made unreadable."""
    trace = ktr.Trace().lost(40_000, 7, since=50).lost(70_000, 9, since=69_000)
    for n in range(100_000):
        trace.add(n, "page.fault")
    ktrail("export", "--to", "ktr", "-o", "long", save(ktrail, trace, per_chunk=50_000))
    data = bytearray((ktrail.dir / "long").read_bytes())
    data[[at for at, kind, _ in ktr.chunks(data) if kind == b"EVTS"][2] + 30] ^= 1
    (ktrail.dir / "long").write_bytes(data)
    assert "7 events were lost in 1 gap" in ktrail("report", "long", "--until", "100ns").stderr
    assert "damaged" in ktrail("report", "long", "-e", "trace.lost", status=3).stderr


def test_what_the_kernel_did_not_give_is_missing(ktrail):
    said = headline(ktrail, save(ktrail, steady(facts={"incomplete": "block"})))
    assert "did not give all events of block" in said and "nothing lost" not in said


@pytest.mark.parametrize("per_chunk", [1, 100])
def test_a_call_that_runs_on_into_a_later_gap_is_told(ktrail, per_chunk):
    trace = ktr.Trace().call(0, 100, "wait4").lost(60, 3, since=50)
    result = ktrail("summary", save(ktrail, trace, per_chunk=per_chunk), "--until", "10ns")
    assert "later gap" in result.lines[0] and "nothing lost" not in result.stdout
    assert "later gap" in result.stderr


@pytest.fixture
def cut(ktrail):
    data = steady().to_bytes(per_chunk=10)
    (ktrail.dir / "cut").write_bytes(data[:len(data) // 2])
    return "cut"


@pytest.mark.parametrize("window", [[], ["--until", "1ms"]])
def test_a_cut_file_never_says_that_nothing_is_lost(ktrail, cut, window):
    said = headline(ktrail, cut, *window, status=3)
    assert "cut short" in said and "nothing lost" not in said
    assert "an unknown number" in ktrail("info", cut, *window, status=3).stdout
    row, = ktrail("sql", "-i", cut, *window, "--format=json", "select complete from trace_info",
                  status=3).rows()
    assert not row["complete"]


@pytest.mark.parametrize("chosen", [[], ["-e", "syscalls"]])
def test_the_export_of_a_cut_file_is_never_whole(ktrail, cut, chosen):
    ktrail("export", "--to", "ktr", "-o", "once", cut, *chosen, status=3)
    ktrail("export", "--to", "ktr", "-o", "twice", "once", status=3)
    for name, data in ("once", None), ("twice", None), ("-", (ktrail.dir / "once").read_bytes()):
        result = ktrail("info", name, "--format", "json", input=data, status=3)
        assert not json.loads(result.stdout)["complete"] and "was made from" in result.stderr


def test_the_end_of_a_ring_stays_so_when_exported(ktrail):
    ktrail("export", "--to", "ktr", "-o", "copy", save(ktrail, steady(first_sequence=5)))
    assert ktrail.row("info", "copy")["wrapped"]
    assert "earlier events were dropped" in headline(ktrail, "copy")
    assert "dropped" not in headline(ktrail, "copy", "--since", "1ms")


def test_a_summary_has_the_length_of_its_window(ktrail):
    path = save(ktrail, steady())
    assert headline(ktrail, path, "--since", "10ms", "--until", "30ms").startswith("20.0ms")


# Exports


def export(ktrail, trace, *chosen):
    ktrail("export", "--to", "ktr", "-o", "part", save(ktrail, trace, per_chunk=3), *chosen)
    return "part"


@pytest.mark.parametrize("command", ["export --to ktr -o", "script empty.lua --save"])
def test_an_export_joins_no_halves_of_different_calls(ktrail, command):
    (ktrail.dir / "empty.lua").write_text("ktrail.on('syscalls', function() end)")
    trace = ktr.Trace()
    for at, cpu, next_cpu in (0, 0, 1), (SECOND, 1, 0):
        trace.add(at, "syscall.entry", cpu, syscall="sched_setaffinity")
        trace.add(at + 9, "syscall.return", next_cpu, syscall="sched_setaffinity", ret=0)
    part = "part"
    ktrail(*command.split(), part, "-i", save(ktrail, trace, per_chunk=1), "--cpu", "0")
    assert calls(ktrail, part) == [("sched_setaffinity", 9)]
    assert ktrail.row("info", part)["filtered"] == "--cpu 0"
    assert "filtered by --cpu 0" in headline(ktrail, part)
    assert "only what passed --cpu 0" in ktrail("report", part).stderr


def test_an_export_ends_no_function_by_its_inner_call(ktrail):
    trace = ktr.Trace()
    for at, event, cpu in (0, "entry", 0), (1, "entry", 1), (2, "return", 0), (9, "return", 0):
        trace.add(at, f"func.{event}", cpu, function="f")
    rows = ktrail.rows("report", export(ktrail, trace, "--cpu", "0"), "-e", "calls")
    assert column(rows, "duration") == [9]


def test_an_export_of_results_holds_their_events(ktrail):
    trace = steady().call(5, 50 * MS, "fsync", tid=7)
    part = export(ktrail, trace, "-e", "syscalls", "--where", "duration > 10ms", "--until", "1ms")
    assert calls(ktrail, part) == [("fsync", 50 * MS)]
    assert ktrail.row("info", part)["events"] == 2


def test_a_call_that_never_returns_is_slow(ktrail):
    trace = steady().add(5, "syscall.entry", tid=7, syscall="flock")
    rows = ktrail.rows("report", export(ktrail, trace, "--slower-than=50ms"), "--slower-than=50ms")
    assert [(row["event"], row["fields"]["syscall"]) for row in rows] == [("unfinished", "flock")]


def test_an_export_of_slow_ios_keeps_their_owners(ktrail):
    part = export(ktrail, Disk().busy(1).io(100 * MS, 8, d2c=300 * MS), "--slower-than", "100ms")
    row, = ktrail.rows("report", part, "-e", "ios")
    assert (row["comm"], row["fields"]["path"], row["fields"]["q2c"]) == ("db", "/db/log", 301 * MS)


# The wall clock


def minutes(ktrail, start, count, *args, zone="UTC0", steps=(), status=0):
    """The trace has one event each minute from `start`, in UTC. Gives the numbers selected."""
    trace = ktr.Trace(wall_start=calendar.timegm((*start, 0)) * SECOND, clock_steps=steps)
    for n in range(count):
        trace.add(n * 60 * SECOND, "page.fault", address=n)
    result = ktrail("report", save(ktrail, trace, per_chunk=50), "--format", "json", *args,
                    env={"TZ": zone}, status=status)
    return [row["time"] // (60 * SECOND) for row in result.rows()], result.stderr


PARIS = "CET-1CEST,M3.5.0,M10.5.0/3"


@pytest.mark.parametrize("since, until, zone", [
    ("23:58", "00:01", "UTC0"), ("23:57:00.5", "00:00:01", "UTC0"), ("00:58", "01:01", PARIS),
    ("23:58Z", "00:01 UTC", PARIS), ("18:58-05:00", "05:31 +0530", PARIS),
    ("00:58 CET", "2026-01-01 01:01:00 +0100", PARIS), ("2025-12-31T23:58:00Z", "00:01", "UTC0"),
    ("Dec 31 23:58:00", "Jan  1 00:01:00", "UTC0"), ("@1767225480", "11m", "UTC0"),
    ("8m", "00:01", "UTC0"), ("11:58pm", "12:01 AM", "UTC0"),
    ("Wed Dec 31 23:58:00 UTC 2025", "Thu Jan  1 01:01:00 CET 2026", PARIS)])
def test_ways_to_write_a_window_across_midnight(ktrail, since, until, zone):
    assert minutes(ktrail, (2025, 12, 31, 23, 50), 20, "--since", since, "--until", until,
                   zone=zone) == ([8, 9, 10], "")


def test_a_time_before_now(ktrail):
    trace = ktr.Trace(wall_start=time.time_ns() - 5 * 3600 * SECOND)
    for hour in range(5):
        trace.add(hour * 3600 * SECOND, "page.fault", address=hour)
    rows = ktrail.rows("report", save(ktrail, trace), "--since", "3.5h ago", "--until",
                       "90 minutes ago")
    assert column(rows, "time") == [2 * 3600 * SECOND, 3 * 3600 * SECOND]


def test_a_time_that_comes_twice_is_the_last_and_the_other_is_named(ktrail):
    start, window = (2026, 3, 1, 0, 0), ["--since", "02:55", "--until", "02:57"]
    found, said = minutes(ktrail, start, 2 * 1440, *window)
    assert found == [1440 + 175, 1440 + 176] and "give '2026-03-01 02:55:00 +0000'" in said
    assert minutes(ktrail, start, 1440 + 60, *window) == ([175, 176], "")


def test_a_time_in_a_trace_whose_end_is_not_known_yet(ktrail):
    minutes(ktrail, (2026, 3, 1, 14, 0), 20 * 60)
    result = ktrail("report", "-", "--since", "03:00", "--until", "03:01", "--format", "json",
                    input=(ktrail.dir / "t.ktr").read_bytes(), env={"TZ": "UTC0"})
    assert column(result.rows(), "time") == [13 * 3600 * SECOND]


def test_the_hours_that_summer_time_repeats_and_skips(ktrail):
    found, said = minutes(ktrail, (2026, 10, 25, 0, 0), 180, "--since", "02:30", "--until", "02:31",
                          zone=PARIS)
    assert found == [90] and "02:30:00 +0200" in said
    assert "no such time" in minutes(ktrail, (2026, 3, 29, 0, 0), 180, "--since",
                                     "2026-03-29 02:30", zone=PARIS, status=2)[1]


def test_a_window_follows_a_step_of_the_clock(ktrail):
    start = (2026, 3, 1, 0, 0)
    step = (5 * 60 * SECOND, (calendar.timegm((*start, 0)) + 3600) * SECOND)
    assert minutes(ktrail, start, 10, "--since", "01:02", steps=[step])[0] == [7, 8, 9]


def test_a_window_that_the_trace_misses_is_told(ktrail):
    start = (2026, 3, 1, 3, 0)
    for window in ["--since", "02:00", "--until", "02:10"], ["--since", "04:00"]:
        assert "ends at 2026-03-01 03:09:00" in minutes(ktrail, start, 10, *window, status=1)[1]
    found, said = minutes(ktrail, start, 10, "--since", "02:55", "--until", "03:02")
    assert found == [0, 1] and "does not cover all" in said
    assert "does not say when" in ktrail("report", DROPPED, "--since", "02:55", status=1).stderr
