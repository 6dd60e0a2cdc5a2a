"""Any tracepoint, and the built-in events from the ftrace engine."""

import collections

import pytest
from tracing import calls, noted, said, with_tracing

CALLS = 50_000


def test_tracepoints_by_glob_with_their_own_fields_and_stacks(kernel):
    kernel.sh("""
        while :; do known_calls read 777; done &
        ktrail record -e 'syscalls:sys_e*_read,sched:sched_process_exit' \\
            --stack sched:sched_process_exit -- sh -c 'known_calls read 4242; :'
    """)
    rows = kernel.ktrail.rows("report", "--comm", "known_calls")
    assert [(row["event"], row["fields"].get("count", row["fields"].get("ret")))
            for row in rows if row["event"].startswith("syscalls:")][-2:] == [
        ("syscalls:sys_enter_read", 4242), ("syscalls:sys_exit_read", 4242)]
    assert len({row["pid"] for row in rows}) == 1
    assert [row["event"] for row in rows].count("process.exit") == 1
    ending, = [row["fields"] for row in rows if row["event"] == "sched:sched_process_exit"]
    assert ending["comm"] == "known_calls" and "do_exit" in ending["stack"]


@pytest.mark.kernels("dev", "6.12")
def test_ftrace_engine_gives_the_built_in_events_and_says_what_it_lacks(kernel):
    done = kernel.sh("ktrail record --engine ftrace -e syscall,file "
                     "-- sh -c 'known_calls getppid 7 mkdir /no/place; exit 0'")
    assert "no file.* events" in done.stderr
    rows = [row for row in calls(kernel, "trace.ktr", "syscalls") if row["comm"] == "known_calls"]
    assert sum(row["syscall"] == "getppid" for row in rows) == 7
    assert [row["ret"] for row in rows if row["syscall"] == "mkdir"] == [-2]
    fork, = calls(kernel, "trace.ktr", "process.fork")
    assert {row["pid"] for row in rows} == {fork["child"]} and fork["comm"] == "sh"


@pytest.mark.kernels("dev")
def test_a_scope_in_a_pid_namespace_finds_its_tasks(kernel):
    kernel.sh("unshare --pid --fork --mount-proc "
              "ktrail record --engine ftrace -e syscall -- known_calls getppid 5")
    assert sum(row["syscall"] == "getppid" for row in calls(kernel, "trace.ktr", "syscalls")) == 5


@pytest.mark.kernels("dev")
def test_a_running_process_is_traced_with_its_children(kernel):
    kernel.sh("""
        mkfifo /dev/shm/go$$; trap "rm /dev/shm/go$$" EXIT
        sh -c "sh -c 'read _ </dev/shm/go$$; exec known_calls getppid 9'; :" &
        ktrail report --live -p $! -e syscalls:sys_enter_getppid,process.snapshot --format json |
            { read -r _; echo >/dev/shm/go$$; cat >rows; }
    """)
    assert sum('"known_calls"' in line for line in noted(kernel, "rows").splitlines()) == 9


@pytest.mark.kernels("dev", "6.1")
def test_overwritten_records_are_counted_exactly(kernel):
    """The shell makes a few such calls of its own, which the run without any others shows."""
    kernel.sh(f"""
        for calls in 0 {CALLS}; do
            ktrail record -o $calls.ktr --buffer 256K -e syscalls:sys_enter_getppid -- sh -c \\
                'kill -STOP $PPID; known_calls getppid $0; kill -CONT $PPID' $calls
        done
    """)
    few, many = (kernel.ktrail.row("info", f"{calls}.ktr") for calls in (0, CALLS))
    kept = [facts["counts"].get("syscalls:sys_enter_getppid", 0) for facts in (few, many)]
    assert many["lost"] > few["lost"] == 0 and kept[1] + many["lost"] == kept[0] + CALLS


@pytest.mark.kernels("dev")
def test_a_buffer_that_does_not_fit_is_refused(kernel):
    done = kernel.sh("ktrail record --engine ftrace --buffer 100000G -- true", status=125)
    assert "do not fit in memory" in done.stderr


@pytest.mark.kernels("dev")
def test_a_device_narrows_its_tracepoints(kernel):
    with_tracing(kernel, """
        new_disk 4M; other=$disk; new_disk 4M; number_of $disk >disk
        ktrail record -d $disk -e 'block:block_rq_*' -- sh -c "
            dd if=$other of=/dev/null bs=4k count=2 iflag=direct
            dd if=$disk of=/dev/null bs=28k count=3 iflag=direct"
    """)
    rows = calls(kernel, "trace.ktr", "block:block_rq_complete")
    assert {row["dev"] for row in rows} == {noted(kernel, "disk").strip()}
    assert sum(row["nr_sector"] == 56 for row in rows) == 3


@pytest.mark.kernels("6.1")
def test_ftrace_engine_follows_a_commands_io_and_leaves_the_recorder_out(kernel):
    with_tracing(kernel, """
        new_disk 4M
        (while :; do dd if=$disk of=/dev/null bs=4k skip=512 count=50 iflag=direct status=none
         done) &
        on_exit "kill $!"
        ktrail record --engine ftrace -e block -o own.ktr \\
            -- dd if=$disk of=/dev/null bs=28k count=5 iflag=direct
        ktrail record --engine ftrace -e syscall -a -o all.ktr -- known_calls getppid 3
    """)
    ios = calls(kernel, "own.ktr", "ios")
    assert [row["bytes"] for row in ios] == [28 << 10] * 5 and all(row["q2c"] for row in ios)
    assert len(calls(kernel, "own.ktr", "block.complete")) == 5
    snapshots = calls(kernel, "all.ktr", "process.snapshot")
    ours = {row["pid"]: row for row in snapshots if row["comm"] == "ktrail"}
    command, = [row for row in ours.values() if row["ppid"] in ours]
    by_pid = collections.Counter(row["pid"] for row in calls(kernel, "all.ktr", "syscall.entry"))
    assert by_pid[command["pid"]] > 3 and not by_pid[command["ppid"]]


@pytest.mark.kernels("dev", "6.12")
def test_another_tracers_buffer_is_read_and_not_consumed(kernel):
    """Where the kernel's memory is closed, as under lockdown, its text stands in."""
    with_tracing(kernel, """
        name=other$$; I=$T/instances/$name; mkdir $I; on_exit rmdir $I
        echo $$ >$I/set_event_pid; echo 1 >$I/options/event-fork
        echo 1 >$I/events/sched/sched_process_exec/enable
        known_calls; known_calls
        echo 0 >$I/events/sched/sched_process_exec/enable
        note rows ktrail export --kernel --instance $name --raw --to ktr -o saved.ktr
        grep -c sched_process_exec $I/trace >left
    """)
    rows = calls(kernel, "saved.ktr", "sched:sched_process_exec")
    assert len(rows) == int(noted(kernel, "left")) == 2
    field = "text" if "the kernel's text" in said(kernel, "rows") else "filename"
    assert all("known_calls" in row[field] for row in rows)
    assert field == "filename" or not kernel.is_guest


@pytest.mark.kernels("dev")
def test_list_events_has_the_kernels_tracepoints(kernel):
    rows = kernel.sh("ktrail list events 'sched:*_switch' --format json").rows()
    assert [row["event"] for row in rows] == ["sched:sched_switch"]
    assert "next_pid" in rows[0]["fields"]
