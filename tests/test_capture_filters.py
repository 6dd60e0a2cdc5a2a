"""--syscall, --slower-than and --failed while recording. mixed_calls.c lists the known calls."""

from collections import Counter

import pytest
from captured import events, info, note, total, where, with_disks

FLOOD = 10_000
MS = 1_000_000
FILTERS = {
    "named": "--syscall nanosleep,cl?se",
    "slow": "--slower-than 100ms",
    "failed": "--failed",
    "all": "--syscall rt_sigtimedwait,close --failed --slower-than 100ms",
}
ENGINES = {"bpf": "--buffer 256K", "ftrace": "--engine ftrace -e syscall"}
MADE = {"getppid": 2 * FLOOD, "readv": 2 * FLOOD, "nanosleep": 4, "rt_sigtimedwait": 1}

each_engine = pytest.mark.parametrize("engine", ENGINES)
pytestmark = [pytest.mark.kernels("dev", "6.12"), pytest.mark.slow("6.12")]


@pytest.fixture(scope="module")
def recorded(module_kernel):
    """The BPF buffer would hold a twentieth of the flood, so only a filter in the kernel copes."""
    module_kernel.sh("\n".join(
        f"ktrail record {options} {chosen} -o {name}-{engine}.ktr -- mixed_calls {FLOOD}"
        for name, chosen in FILTERS.items() for engine, options in ENGINES.items()
        if engine == "bpf" or not module_kernel.is_guest), timeout=300)
    return module_kernel


def trace_of(kernel, name, engine):
    return f"{name}-{'bpf' if kernel.is_guest else engine}.ktr"


def calls(kernel, trace):
    return events(kernel, trace, "-e", "syscalls")


def summary(kernel, trace, *options):
    rows = kernel.ktrail.rows("summary", trace, "--top", "0", *options)
    return {row["syscall"]: row for row in where(rows, section="syscalls")}, rows


@each_engine
@pytest.mark.parametrize("name", FILTERS)
def test_summary_counts_every_call_whatever_is_kept(recorded, name, engine):
    trace = trace_of(recorded, name, engine)
    by_name, rows = summary(recorded, trace)
    assert {call: by_name[call]["calls"] for call in MADE} == MADE
    assert by_name["close"]["errors"] == 20 and by_name["rt_sigtimedwait"]["errors"] == 1
    tasks = where(rows, section="tasks", comm="mixed_calls")
    assert sum(row["calls"] > 2 * FLOOD for row in tasks) == 2
    assert sum(row["calls"] for row in tasks) == sum(row["calls"] for row in by_name.values())
    about = info(recorded, trace)
    assert (about["lost"], about["filtered"]) == (0, FILTERS[name])
    assert about["events"] < 1000


@each_engine
def test_only_the_named_calls_are_kept_and_the_others_have_no_time(recorded, engine):
    trace = trace_of(recorded, "named", engine)
    kept = Counter(row["syscall"] for row in calls(recorded, trace))
    assert set(kept) == {"nanosleep", "close"} and kept["nanosleep"] == 4
    assert not events(recorded, trace, "-e", "file")
    by_name, _ = summary(recorded, trace)
    assert [by_name["getppid"][key] for key in ("total", "mean", "max")] == [None] * 3
    assert by_name["nanosleep"]["total"] >= 1060 * MS


@each_engine
def test_slow_calls_are_kept_whole_and_in_time_order(recorded, engine):
    trace = trace_of(recorded, "slow", engine)
    kept = calls(recorded, trace)
    assert all(row["duration"] > 100 * MS for row in kept)
    naps = [row["duration"] for row in where(kept, syscall="nanosleep")]
    assert len(naps) == 4 and min(naps) >= 120 * MS and naps[3] >= 700 * MS
    times = [row["time"] for row in events(recorded, trace)]
    assert times == sorted(times)
    entries = where(events(recorded, trace, "-e", "syscall.entry"), syscall="nanosleep")
    assert [int(row["arg0"], 16) > 0 and row["arg1"] == "0x0" for row in entries] == [True] * 4


@each_engine
def test_fast_calls_keep_their_time(recorded, engine):
    row = summary(recorded, trace_of(recorded, "slow", engine))[0]["getppid"]
    assert 2 * FLOOD * 10 < row["total"] and row["mean"] <= row["max"] <= row["total"]


@each_engine
def test_a_call_that_never_returns_is_slow(recorded, engine):
    hung = events(recorded, trace_of(recorded, "slow", engine), "-e", "unfinished")
    assert [row["syscall"] for row in hung] == ["pselect6"] and hung[0]["duration"] > 1000 * MS


@each_engine
def test_failures_are_kept_however_long_they_take(recorded, engine):
    kept = calls(recorded, trace_of(recorded, "failed", engine))
    assert all(row["ret"] < 0 for row in kept) and len(where(kept, syscall="close")) == 20
    assert [row["duration"] >= 600 * MS for row in where(kept, syscall="rt_sigtimedwait")] == [True]


@each_engine
def test_a_call_must_pass_every_filter(recorded, engine):
    kept = calls(recorded, trace_of(recorded, "all", engine))
    assert [row["syscall"] for row in kept if row["syscall"] != "close"] == ["rt_sigtimedwait"]
    assert all(row["duration"] > 100 * MS and row["ret"] < 0 for row in kept)


def test_readers_filters_apply_to_the_totals_or_leave_them_out(recorded):
    def counts(*options):
        rows = summary(recorded, "slow-bpf.ktr", *options)[0]
        return {call: row["calls"] for call, row in rows.items()}

    assert counts("--syscall", "getppid") == {"getppid": 2 * FLOOD}
    assert counts("-e", "syscall")["readv"] == 2 * FLOOD
    assert counts("--slower-than", "100ms").get("getppid", 0) < 100
    assert counts("--comm", "nobody") == {}


def test_a_partial_answer_says_so(recorded):
    for command in (["report"], ["summary"], ["sql", "select count(*) from syscalls", "-i"]):
        done = recorded.ktrail(*command, "slow-bpf.ktr")
        assert "--slower-than 100ms" in done.stdout + done.stderr


@pytest.mark.kernels("dev", "6.1", "7.3")
@pytest.mark.slow("7.3")
def test_disk_io_keeps_its_owner_when_the_writes_are_left_out(kernel):
    with_disks(kernel, """
        new_disk 64M; new_filesystem ext4 $disk $work/m; echo $work >work
        ktrail record --slower-than 500ms -- mixed_calls 10 $work/m/data
    """)
    data = where(events(kernel, "trace.ktr", "-e", "block.extent"), kind="data")
    path = note(kernel, "work") + "/m/data"
    assert total(data, "owner_comm", "path") == {("mixed_calls", path): 409600}
    assert summary(kernel, "trace.ktr")[0]["pwrite64"]["calls"] == 100
    assert len(where(calls(kernel, "trace.ktr"), syscall="pwrite64")) < 10


@pytest.mark.kernels("dev")
def test_short_processes_and_threads_are_counted_exactly(kernel):
    kernel.sh("""
        ktrail record --syscall execve -- sh -c '
            for i in $(seq 100); do known_calls getppid 3 sleepers 20; done'
    """)
    by_name, _ = summary(kernel, "trace.ktr", "--comm", "known_calls")
    assert by_name["getppid"]["calls"] == 300 and by_name["pipe2"]["calls"] == 100


@pytest.mark.kernels("dev")
def test_a_misspelt_call_is_refused_before_the_command_runs(kernel):
    done = kernel.sh("ktrail record --syscall fsynk -- touch ran", status=2)
    assert "fsync" in done.stderr and not (kernel.dir / "ran").exists()


@pytest.mark.kernels("dev")
def test_entries_keep_their_user_stacks_in_a_flood_and_in_a_long_call(kernel):
    kernel.sh("""
        record() { ktrail record -e syscall --user-stack syscall.entry "$@"; }
        record -o flood.ktr --syscall getppid -- known_calls getppid 200
        record -o long.ktr --slower-than 100ms -- sleep 1
    """)
    flood = events(kernel, "flood.ktr", "-e", "syscall.entry")
    assert [bool(row.get("user_stack")) for row in flood] == [True] * 200
    sleep, = where(events(kernel, "long.ktr", "-e", "syscall.entry"), syscall="clock_nanosleep")
    assert sleep["user_stack"]
