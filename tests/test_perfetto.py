"""export --to perfetto, decoded by protoc and loaded into Perfetto's own trace processor."""

import random
from collections import Counter

import pytest

from harness import ROOT, run
from ktr import Trace
from pictured import HOSTILE, MS, add_io
from timeline import Timeline
from trace_processor import TraceProcessor, Unavailable

LOADED = {}


@pytest.fixture(scope="module", autouse=True)
def processor():
    """It holds the last export. None if it cannot be had, which the tests of its tables say."""
    try:
        with TraceProcessor() as LOADED["processor"]:
            yield LOADED["processor"]
    except Unavailable as reason:
        LOADED["absent"] = str(reason)
        yield None
    LOADED.clear()


@pytest.fixture
def ask(processor):
    return processor.rows if processor else pytest.skip(LOADED["absent"])


def export(ktrail, trace, *args):
    if isinstance(trace, Trace):
        trace = trace.write(ktrail.dir / "trace.ktr", per_chunk=100)
    data = ktrail("export", "--to", "perfetto", trace, *args).data
    if processor := LOADED.get("processor"):
        processor.load(data)
        assert processor.rows("select name, value from stats"
                              " where severity = 'error' and value") == []
    return Timeline(data)


def spans(slices):
    return [(item.name, item.begin, item.end) for item in slices]


def function(trace, begin, end, name, **who):
    trace.add(begin, "func.entry", function=name, **who)
    trace.add(end, "func.return", function=name, **who)


def switch(trace, time, prev, state, following, cpu=0):
    trace.add(time, "sched.switch", cpu, prev, comm=f"t{prev}", prev_tid=prev, prev_state=state,
              next_tid=following, next_comm=f"t{following}")


def switches(timeline):
    return [(event["time"], *(event["fields"].get(number) for number in (2, 4, 6)))
            for event in timeline.kernel_events("switch")]


def test_calls_are_slices_on_their_threads(ktrail):
    trace = Trace().call(1000, 500, "openat", ret=-2, pid=7, tid=7, comm="cat")
    trace.add(1100, "syscall.entry", pid=7, tid=8, comm="worker", syscall="read", arg0=3)
    trace.add(1900, "syscall.return", pid=7, tid=8, syscall="read", ret=12)
    trace.add(1900, "file.read", pid=7, tid=8, path="/etc/motd", ret=12, duration=800)
    timeline = export(ktrail, trace)
    opening, reading = timeline.slices
    assert spans(timeline.slices) == [("openat", 1000, 1500), ("read", 1100, 1900)]
    assert opening.details == {"ret": "-ENOENT"}
    assert reading.details == {"arg0": 3, "path": "/etc/motd", "ret": 12}
    assert {(track.name, track.pid, track.tid) for track in timeline.tracks.values()} == {
        ("cat", 7, None), ("cat", 7, 7), ("worker", 7, 8)}
    assert timeline.release == "6.1.0-test" and not timeline.instants


def test_functions_nest_under_their_call_even_at_equal_times(ktrail):
    trace = Trace().add(1000, "syscall.entry", syscall="read")
    for name in ("vfs_read", "ext4_read"):
        trace.add(1000, "func.entry", function=name)
    function(trace, 1000, 1000, "instant")
    for name, time in (("ext4_read", 2000), ("vfs_read", 3000)):
        trace.add(time, "func.return", function=name)
    trace.add(3000, "syscall.return", syscall="read", ret=0)
    slices = export(ktrail, trace).slices
    assert [(item.name, item.parent and item.parent.name) for item in slices] == [
        ("read", None), ("vfs_read", "read"), ("ext4_read", "vfs_read"), ("instant", "ext4_read")]
    assert [round(item.end, -2) for item in slices] == [3000, 3000, 2000, 1000]


def test_functions_that_straddle_a_calls_edges_are_cut_there(ktrail):
    trace = Trace().call(200, 600, "read")
    function(trace, 50, 1000, "do_syscall_64")
    function(trace, 100, 300, "trace_enter")
    function(trace, 700, 900, "exit_work")
    assert spans(export(ktrail, trace).slices) == [
        ("do_syscall_64", 50, 1000), ("trace_enter", 100, 200), ("read", 200, 800),
        ("exit_work", 801, 900)]


def test_random_call_trees_come_back_the_same(ktrail):
    chance, trace, expected = random.Random(8), Trace(), Counter()
    stacks, time = {tid: [] for tid in (1, 2, 3)}, 1000
    for number in range(2000):
        tid, stack = chance.choice(list(stacks.items()))
        time += chance.choice([0, 0, 1, 50])
        if stack and chance.random() < 0.5:
            trace.add(time, "func.return", tid=tid, function=stack.pop())
        else:
            expected[tid, f"f_{number}", stack[-1] if stack else None] += 1
            stack.append(f"f_{number}")
            trace.add(time, "func.entry", tid=tid, function=stack[-1])
    slices = export(ktrail, trace).slices
    assert Counter((item.track.tid, item.name, item.parent and item.parent.name)
                   for item in slices) == expected
    assert sum("unfinished" in item.details for item in slices) == sum(map(len, stacks.values()))


def test_calls_without_a_return(ktrail):
    trace = Trace(end=9000).call(100, 10, "getppid", tid=1)
    trace.add(200, "syscall.entry", tid=1, syscall="exit_group").add(300, "process.exit", tid=1)
    trace.add(400, "syscall.entry", tid=2, syscall="fsync")
    trace.add(500, "func.entry", tid=3, function="schedule")
    timeline = export(ktrail, trace)
    assert spans(timeline.slices) == [("getppid", 100, 110), ("fsync", 400, 9000)]
    assert timeline.slices[1].details == {"unfinished": 1}
    assert [item.name for item in timeline.instants] == ["exit_group", "process.exit", "schedule"]


def test_loss_is_marked_and_nothing_spans_it(ktrail):
    trace = Trace().call(100, 900, "read").lost(600, count=42, since=300).call(2000, 5, "close")
    switch(trace, 3000, 100, "S", 0)
    timeline = export(ktrail, trace)
    loss, = timeline.on("Lost events")
    assert (loss.begin, loss.end, loss.details) == (300, 600, {"source": "bpf", "count": 42})
    assert spans(timeline.on("test")) == [("close", 2000, 2005)]
    assert timeline.lossy_cpus == [0]


def test_a_cut_trace_says_so_on_the_timeline(ktrail):
    data = Trace().call(100, 900, "read").to_bytes()
    result = ktrail("export", "--to", "perfetto", "-", input=data[:-40], status=3)
    assert spans(Timeline(result.data).on("Lost events")) == [("cut short or damaged", 0, 1000)]


def test_scheduling_becomes_ftrace_events(ktrail):
    trace = Trace()
    for number, state in enumerate(["S", "D", "R", "R+", "I", "Z"]):
        switch(trace, 100 * (number + 1), 10 + number, state, 11 + number, cpu=2)
    trace.add(250, "sched.wakeup", 1, 50, target_tid=10, target_cpu=2, target_comm="t10",
              context="task", waker_tid=50)
    trace.add(260, "irq.entry", 1, 50, irq=9, name="nvme0q1", soft=False)
    trace.add(270, "irq.return", 1, 50, irq=3, soft=True)
    trace.add(280, "process.fork", 1, 50, child=51, thread=True)
    trace.add(900, "sched.wakeup", 1500, 50, target_tid=10)
    timeline = export(ktrail, trace)
    assert switches(timeline) == [(100, 10, 1, 11), (200, 11, 2, 12), (300, 12, 0, 13),
                                  (400, 13, 0x100, 14), (500, 14, 0x80, 15), (600, 15, 0x20, 16),
                                  (900, 16, 0, 0)]
    waking, = timeline.kernel_events("waking")
    assert (waking["cpu"], waking["tid"]) == (1, 50)
    assert (waking["fields"].get(2), waking["fields"].get(5)) == (10, 2)
    assert timeline.kernel_events("irq_entry")[0]["fields"].text(2) == "nvme0q1"
    assert timeline.kernel_events("softirq_exit")[0]["fields"].get(1) == 3
    assert timeline.kernel_events("newtask")[0]["fields"].get(3) == 0x10000
    assert timeline.instants[-1].name == "sched.wakeup", "Perfetto has no CPU 1500"


def test_a_filter_by_task_keeps_its_running_time_and_blanks_the_rest(ktrail):
    trace = Trace()
    for time, prev, following in [(100, 5, 6), (200, 6, 7), (300, 7, 5), (400, 5, 6)]:
        switch(trace, time, prev, "S", following)
    assert switches(export(ktrail, trace, "-p", "5")) == [
        (100, 5, 1, 0), (300, 0, 0, 5), (400, 5, 1, 0)]


def test_filters_cut_a_window_and_select_after_pairing(ktrail):
    trace = Trace()
    for number in range(300):
        trace.call(number * MS, 1000 + number, "read")
    window = export(ktrail, trace, "--since", "100ms", "--until", "103ms")
    assert [item.begin for item in window.slices] == [100 * MS, 101 * MS, 102 * MS]
    slow = export(ktrail, trace, "--where", "duration >= 1298ns")
    assert [item.end - item.begin for item in slow.slices] == [1298, 1299]


def test_other_events_are_instants_with_their_fields_as_text(ktrail):
    trace = Trace().add(5, "sched:sched_migrate_task", comm=HOSTILE, to=-3,
                        why=b"\xff\x1b" + b"x" * 300)
    instant, = export(ktrail, trace).instants
    assert (instant.name, instant.track.name) == ("sched:sched_migrate_task", HOSTILE)
    assert instant.details == {"to": -3, "why": "\\xff\\x1b" + "x" * 300}


def test_overlapping_ios_get_tracks_of_their_own(ktrail):
    chance, trace = random.Random(3), Trace(facts={"device.8,0": "sda"})
    times = [(chance.randrange(1, 50 * MS), chance.randrange(2000, 5 * MS)) for _ in range(300)]
    for number, (begin, length) in enumerate(times, 1):
        add_io(trace, number, begin, length, op="write", path=f"/data/{number}", tid=9, comm="db")
    timeline = export(ktrail, trace)
    ios = timeline.on("I/O")
    assert sorted((item.begin, item.end - item.begin) for item in ios) == sorted(times)
    assert len(timeline.on("Requests")) == len(times)
    assert not any(item.parent for item in timeline.slices)
    assert {tuple(item.details[key] for key in ("owner", "owner_pid", "path")) for item in ios} == {
        ("db", 9, f"/data/{number}") for number in range(1, 301)}

    depths = timeline.counter("Queue depth", "Disk sda (8,0)")
    for time, depth in dict(depths).items():
        assert depth == sum(begin <= time < begin + length for begin, length in times)
    assert len({id(item.track) for item in ios}) <= 2 * max(depth for _, depth in depths)
    rates = timeline.counter("Write throughput", "Disk sda (8,0)")
    area = sum(rate * (end - begin) for (begin, rate), (end, _) in zip(rates, rates[1:]))
    assert area == 300 * 4096 * 10**9


@pytest.mark.parametrize("call", ["read", "file.read"])
def test_arrows_lead_from_a_read_to_each_of_its_ios(ktrail, call):
    trace = Trace()
    if call == "read":
        trace.call(1000, 9000, "read", tid=9)
    trace.add(10000, "file.read", tid=9, path="/data/a", ret=4096, duration=9000)
    add_io(trace, 1, 2000, 5000, tid=9)
    add_io(trace, 2, 2100, 50000, tid=9)  # readahead, which outlasts the call
    add_io(trace, 3, 2200, 5000, tid=10)
    add_io(trace, 4, 20000, 5000, tid=9)
    arrows = export(ktrail, trace).arrows
    assert [(start.name, end.details["id"]) for start, end in arrows] == [(call, 1), (call, 2)]


def test_foreign_files_give_their_known_counts(ktrail):
    calls = export(ktrail, ROOT / "tests/samples/trace-dat/syscalls-sched.dat.gz")
    names = Counter(item.name for item in calls.slices if item.track.name == "wl")
    assert (names["getppid"], names["fsync"], names["write"]) == (1000, 20, 200)

    split = export(ktrail, ROOT / "tests/samples/blktrace/split")
    assert (len(split.on("I/O")), len(split.on("Requests"))) == (16, 256)
    assert not any(item.parent for item in split.slices)


def test_recorded_command(kernel, ktrail):
    kernel.sh("ktrail record -e syscall,file,sched -- sh -c 'sleep 0.01; cat /proc/version'")
    timeline = export(ktrail, "trace.ktr")
    finished = Counter(item.name for item in timeline.slices if "unfinished" not in item.details
                       and not item.track.name.startswith("Waits"))
    assert finished == {row["syscall"]: row["calls"] for row in ktrail.rows("summary")
                        if row["section"] == "syscalls"}
    assert len(timeline.kernel_events("switch")) >= ktrail.row("info")["counts"]["sched.switch"]
    assert any(item.details.get("path") == "/proc/version" for item in timeline.on("cat"))


RUN_TIME = ("select tid, sum(dur) from sched join thread using (utid)"
            " where tid and dur > 0 group by 1")


def running(ktrail, trace):
    return {row["tid"]: row["running"] for row in ktrail.rows("summary", trace)
            if row["section"] == "time" and row["running"]}


@pytest.mark.may_skip
def test_perfettos_run_times_and_waits_for_the_cpu(ktrail, ask):
    """alpha ran for 50 ms and waited 10 ms for the CPU, in which beta ran."""
    trace = ROOT / "tests/samples/trace-dat/sched.dat.gz"
    export(ktrail, trace)
    assert dict(ask(RUN_TIME)) == running(ktrail, trace) == {7: 50 * MS, 8: 10 * MS}
    assert ask("select tid, dur from thread_state join thread using (utid)"
               " where state like 'R%' and state != 'Running' and tid") == [(7, 10 * MS)]


@pytest.mark.may_skip
def test_perfettos_tables_of_a_trace_dat(ktrail, ask):
    trace = ROOT / "tests/samples/trace-dat/syscalls-sched.dat.gz"
    export(ktrail, trace)
    switches = ktrail.rows("report", "-e", "sched:sched_switch", trace)
    assert set(ask("select tid, priority from sched join thread using (utid) where tid")) <= \
        {(row["fields"]["next_pid"], row["fields"]["next_prio"]) for row in switches}
    assert dict(ask(RUN_TIME)) == running(ktrail, trace)
    assert {name: calls for name, calls in ask(
        "select s.name, count(*) from slice s join thread_track t on t.id = track_id"
        " join thread using (utid) where thread.name = 'wl' and dur > 0 group by 1")
        if name in ("fsync", "getppid", "write")} == {"fsync": 20, "getppid": 1000, "write": 200}


@pytest.mark.may_skip
def test_perfetto_counts_the_loss(ktrail, ask):
    export(ktrail, ROOT / "tests/samples/trace-dat/dropped.dat.gz")
    assert ask("select sum(value) from stats where name = 'ftrace_cpu_overrun_delta'") == \
        [(68_796,)]
    assert ask("select count(*) from stats where severity = 'data_loss' and value") != [(0,)]


@pytest.mark.may_skip
def test_nothing_runs_in_a_gap_and_interrupts_are_as_recorded(ktrail, ask):
    trace = Trace(end=2000).lost(800, count=3, since=300)
    switch(trace, 100, 0, "R", 5)
    switch(trace, 900, 5, "S", 6)
    for time, handled in (1000, True), (1100, False):
        trace.add(time, "irq.entry", 0, 6, irq=9, name="nvme0q1", soft=False)
        trace.add(time + 5, "irq.return", 0, 6, irq=9, soft=False, handled=handled)
    export(ktrail, trace)
    assert dict(ask(RUN_TIME)) == running(ktrail, "trace.ktr") and dict(ask(RUN_TIME))[5] <= 300
    assert ask("select extract_arg(arg_set_id, 'ret') from slice where name like 'IRQ%'") == \
        [("handled",), ("unhandled",)]


@pytest.mark.may_skip
@pytest.mark.kernels("dev")
def test_perfettos_tables_of_a_recording(kernel, ktrail, ask):
    """cat waits for the pipe until sleep has ended, and echo writes."""
    kernel.sh("ktrail record -e wait,sched -- sh -c '(nice -n 5 sleep 0.3; /bin/echo) | cat'")
    export(ktrail, "trace.ktr")
    names = dict(ask("select name, pid from process"))
    assert names.keys() >= {"sh", "sleep", "cat"}
    assert dict(ask(RUN_TIME)) == running(ktrail, "trace.ktr")
    priorities = dict(ask("select tid, max(priority) from sched join thread using (utid)"
                          " group by 1"))
    assert priorities[names["sleep"]] == min(priorities[names["cat"]] + 5, 139) > 100
    writer = names["echo"]
    assert (writer,) in ask(f"""select waker.tid from thread_state s
        join thread sleeper using (utid) join thread waker on waker.utid = s.waker_utid
        where sleeper.tid = {names["cat"]}""")
    assert ("pipe", writer) in ask(f"""select wait.name, tid from flow
        join slice wait on wait.id = slice_out join track on track.id = wait.track_id
        join slice wake on wake.id = slice_in join thread_track t on t.id = wake.track_id
        join thread using (utid) where track.name = 'Waits of {names["cat"]}'""")


def test_empty_trace_is_a_valid_file(ktrail):
    timeline = export(ktrail, Trace())
    assert timeline.release and not timeline.tracks


@pytest.mark.parametrize("to", ["perfetto", "html"])
def test_failed_export_leaves_no_file_and_keeps_the_old_one(ktrail, to):
    trace = Trace()
    for number in range(2000):
        trace.call(number * 1000, 10, "read")
    trace.write(ktrail.dir / "trace.ktr")
    (ktrail.dir / "old").write_text("kept")
    for name in ("new", "old"):
        limited = f'ulimit -f 8; exec "$0" export --to {to} -o {name}'
        failed = run(["bash", "-c", limited, ktrail.path], cwd=ktrail.dir, status=1)
        assert "too large" in failed.stderr
    assert sorted(path.name for path in ktrail.dir.iterdir()) == ["old", "trace.ktr"]
    assert (ktrail.dir / "old").read_text() == "kept"
