"""System calls and tasks, recorded from programs whose every call is known."""

import os
from collections import defaultdict

import pytest
from captured import events, info, pick, where

FIRST_STAGE = 5_000_000
ODD_NAMES = [b"two words", b"\"quo'tes\"", b"new\nline", b"\x1b[31mred", b"bad\xff\xfe", b"=1+1"]


@pytest.fixture(scope="module")
def recorded(module_kernel):
    names = " ".join("$'" + "".join(f"\\x{byte:02x}" for byte in name) + "'" for name in ODD_NAMES)
    module_kernel.sh(f"""
        while :; do seeks 1 1 10; sleep 1; done &
        ktrail record -e syscall,file -- bash -c '
            seeks 3 3 300 hop; compat_calls32; identities exec; identities rename "$@"
            (exit 7); sh -c "kill -9 \\$\\$"; true' - {names}
    """)
    return module_kernel


@pytest.fixture(scope="module")
def trace(recorded):
    return events(recorded, "trace.ktr")


def stages(rows):
    calls = where(rows, event="syscall.entry", syscall="getsid")
    return [{**call, "stage": int(call["arg0"], 16) - FIRST_STAGE} for call in calls]


def test_every_call_of_every_thread_and_child_is_there_once(trace):
    calls = defaultdict(list)
    for row in where(trace, syscall="lseek", comm="seeks"):
        calls[row["task"]].append(int(row["arg1"], 16) if "arg1" in row else row["ret"])
    each_twice = [number for number in range(1, 301) for _ in range(2)]
    assert list(calls.values()) == [each_twice] * 9
    assert len({row["pid"] for row in where(trace, syscall="lseek", comm="seeks")}) == 3


def test_time_never_goes_backwards_and_nothing_is_lost(recorded, trace):
    times = [row["time"] for row in trace]
    assert times == sorted(times)
    assert info(recorded, "trace.ktr")["lost"] == 0


def test_the_scope_is_the_command_from_its_exec_and_its_descendants(trace):
    assert pick(trace[:1], "event", "comm") == [("process.exec", "bash")]
    assert trace[0]["path"].endswith("/bash") and trace[0]["cgroup"].startswith("/")
    forked = {row["child_task"] for row in where(trace, event="process.fork")}
    assert {row["task"] for row in trace} == forked | {trace[0]["task"]}
    assert "ktrail" not in {row["comm"] for row in trace}


def test_arguments_past_a_calls_own_are_null(trace):
    call = where(trace, event="syscall.entry", syscall="lseek")[0]
    assert call["arg2"] == "0x0" and call["arg3"] is None


def test_exit_gives_the_code_or_the_signal(trace):
    exits = pick(where(trace, event="process.exit"), "comm", "code", "signal")
    assert ("bash", 7, None) in exits and ("sh", None, 9) in exits


def test_32_bit_calls_have_their_own_names_and_arguments(trace):
    rows = where(trace, comm="compat_calls32")
    entries = where(rows, event="syscall.entry")
    assert [row["syscall"] for row in entries] == [
        "open", "getpid", "readv", "pread64", "4321", "exit"]
    returns = dict(pick(where(rows, event="syscall.return"), "syscall", "ret"))
    assert (returns["getpid"], returns["4321"], returns["execve"]) == (rows[0]["ns_pid"], -38, 0)
    reads = where(rows, event="file.read")
    assert pick(reads, "offset", "count", "ret") == [(0, 7, 7), (2**32 + 5, 16, 0)]


def test_a_thread_that_calls_exec_stays_its_task_under_the_leaders_tid(trace):
    leader, caller, after = stages(trace)[:3]
    assert pick([leader, caller, after], "stage", "comm") == [
        (0, "leader"), (1, "caller"), (2, "exe")]
    assert caller["tid"] != leader["tid"] == after["tid"]
    assert leader["task"] != caller["task"] == after["task"]
    assert where(trace, event="process.exec", comm="exe")[0]["old_tid"] == caller["tid"]


def test_each_event_has_the_name_of_its_moment(recorded, trace):
    marks = stages(trace)[3:]
    assert len({mark["task"] for mark in marks}) == 1
    for mark, name in zip(marks, ODD_NAMES, strict=True):
        assert mark["comm"] == name.decode() if name.isascii() else mark["comm"].startswith("bad")
    renames = where(trace, event="process.rename", task=marks[0]["task"])
    assert pick(renames[:2], "old_comm", "new_comm") == [
        ("identities", "two words"), ("two words", "\"quo'tes\"")]
    text = recorded.ktrail("report", "--tid", str(marks[0]["tid"])).data
    assert text.count(b"\n") == len(where(trace, tid=marks[0]["tid"])) and b"\x1b" not in text


@pytest.mark.guests
def test_a_reused_pid_is_two_tasks(kernel):
    kernel.sh("ktrail record -e syscall.entry -- identities reuse")
    first, second = stages(events(kernel, "trace.ktr"))
    assert first["pid"] == second["pid"] and first["task"] != second["task"]
    assert (first["comm"], second["comm"]) == ("first", "second")


def test_a_running_process_is_followed_with_its_children_old_and_new(kernel):
    kernel.sh("""
        . $ROOT/tests/recording.sh
        mkfifo /tmp/gate.$$; trap 'rm /tmp/gate.$$' EXIT
        exec 3<>/tmp/gate.$$
        bash -c '(read -u 3; seeks 1 2 5) & echo $! >child; wait; seeks 1 1 7' &
        target=$!
        wait_until test -s child
        start_recording trace.ktr -e syscall -p $target
        echo >&3; wait; echo $target >target
    """)
    rows = events(kernel, "trace.ktr")
    snapshots = where(rows, event="process.snapshot")
    pids = {int((kernel.dir / name).read_text()) for name in ("target", "child")}
    assert {row["ns_pid"] for row in snapshots} == pids
    assert {os.path.basename(row["path"]) for row in snapshots} == {"bash"}
    assert len(where(rows, event="syscall.return", syscall="lseek", comm="seeks")) == 2 * 5 + 7


def test_tracing_from_inside_other_namespaces(kernel):
    kernel.sh("""
        unshare --pid --fork --time --monotonic 100000 ktrail record -e syscall -- seeks 2 1 10
    """)
    rows = events(kernel, "trace.ktr")
    assert len(where(rows, event="syscall.return", syscall="lseek")) == 20
    assert rows[0]["ns_pid"] < 10 < rows[0]["pid"]
    about = info(kernel, "trace.ktr")
    assert 10**14 < about["start"] <= rows[0]["time"] < rows[-1]["time"] <= about["end"]


@pytest.mark.guests
def test_the_whole_system_but_not_ktrail_with_a_cpu_that_comes_online(kernel):
    kernel.sh("""
        online=/sys/devices/system/cpu/cpu1/online
        trap 'echo 1 >$online' EXIT
        echo 0 >$online
        ktrail record -a -e syscall,sched.switch,irq -- sh -c "
            echo 1 >$online; taskset 2 seeks 1 1 20; echo 0 >$online; seeks 1 1 30"
    """)
    rows = events(kernel, "trace.ktr")
    seeks = where(rows, event="syscall.return", syscall="lseek", comm="seeks")
    assert [row["cpu"] for row in seeks] == [1] * 20 + [0] * 30
    assert {1, 2} <= {row["pid"] for row in where(rows, event="process.snapshot")}
    recorder = where(rows, event="process.exec", comm="sh")[0]["ppid"]
    assert not where(rows, pid=recorder) and not where(rows, comm="ktrail")
    assert None not in {row["comm"] for row in rows if row["task"] is not None}
    assert where(rows, event="irq.entry", soft=False) and where(rows, event="irq.return", soft=True)
