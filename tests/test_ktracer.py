"""ktracer and ktracedump -D on real kernels."""

import pytest
from tracing import (by_cpu, calls, dump_rows, dumped_records, kernel_records, listed_functions,
                     mkdirat, noted, said, with_tracing)

pytestmark = [pytest.mark.guests, pytest.mark.without_bpf]

ON = "ON; Trace ACTIVE; Funcs INSTALLED; ALLOCATED;"
STOPPED = "OFF; Trace NOT active; Funcs INSTALLED; ALLOCATED;"
HALTED = "OFF; Trace NOT active; Funcs NOT installed; ALLOCATED;"
FREED = "OFF; Trace NOT active; Funcs NOT installed; NOT allocated;"


def with_ktracer(kernel, script):
    with_tracing(kernel, "K=$T/instances/ktracer; on_exit ktracer -f\n" + script)


@pytest.fixture(scope="module")
def session(module_kernel):
    with_ktracer(module_kernel, """
        start_other_tracer; other_tracer_state >before
        note begun ktracer -t -a vfs_read -a filp_close -r filp_close \\
            -a up_write -S $MKDIRAT --global jiffies,max_threads:4 -B -t
        # The ftrace engine would call the stop function, to make its instance.
        [[ $(uname -r) = 5.* ]] || ktrail record -o /dev/null -e syscall -- true 2>/dev/null
        cat /proc/sys/kernel/threads-max >threads
        known_calls read 4242 mkdir /tmp read 1111 & wait $!; echo $! >pid
        note stopped ktracer -t -h -t
        cut -d ' ' -f 1 $T/enabled_functions >hooked
        note first ktracedump -D -A -F
        note second ktracedump -D -A -F
        cp $K/trace text
        ktrail export --kernel --to ktr -o saved.ktr
        echo 2 >/proc/sys/kernel/kptr_restrict; on_exit sysctl -q kernel.kptr_restrict=0
        note hidden ktracedump -D -A
        echo 0 >/proc/sys/kernel/kptr_restrict
        note freed ktracer -f -t
        other_tracer_state >after
    """)
    return module_kernel


def test_stop_function_is_the_last_record_and_turns_tracing_off(session):
    assert noted(session, "begun").splitlines() == [FREED, ON]
    assert noted(session, "stopped").splitlines() == [STOPPED, HALTED]
    last = max(dump_rows(noted(session, "first")), key=lambda row: int(row["SeqNum"]))
    assert last["Function"] == mkdirat(session) and 'name="/tmp"' in last["Args"]
    assert last["PID"] == last["TID"] == noted(session, "pid").strip()


def test_halt_takes_the_trace_points_out(session):
    assert set(noted(session, "hooked").split()) == {"vfs_mkdir", "ksys_sync"}


def test_records_with_arguments_equal_the_kernels_text(session):
    records = kernel_records(noted(session, "text"))
    assert dumped_records(noted(session, "first")) == by_cpu(records)
    assert {record[3] for record in records} == {"vfs_read", "up_write", mkdirat(session)}


def test_columns_are_filled(session):
    read, = [row for row in dump_rows(noted(session, "first")) if row["arg2"] == hex(4242)]
    assert "count=4242" in read["Args"].split(",")
    assert (read["Caller"], read["Nargs"], read["arg4"]) == ("ksys_read", "4", "-")
    assert read["StkPtr"].startswith("0xffff") and read["PSR"].endswith("__I")
    assert int(read["global1"], 16) == int(noted(session, "threads"))
    assert read["global0"] != "-" and read["global2"] == read["TPR"] == "-"
    assert sorted(listed_functions(noted(session, "first"))) == [
        f"{mkdirat(session)} STOP", "up_write", "vfs_read"]


def test_reading_consumes_nothing(session):
    assert noted(session, "first") == noted(session, "second")
    assert said(session, "first") == ""
    assert [(row["cpu"], (row["time"] + 500) // 1000, row["tid"], row["function"], row["caller"])
            for row in calls(session, "saved.ktr")] == kernel_records(noted(session, "text"))


def test_hidden_addresses_give_a_warning_and_no_wrong_name(session):
    assert "hides its symbol addresses" in said(session, "hidden")
    assert dumped_records(noted(session, "hidden")) == dumped_records(noted(session, "first"))


def test_free_leaves_nothing_and_another_tracer_is_unchanged(session):
    assert noted(session, "freed").strip() == FREED
    assert noted(session, "after") == noted(session, "before")


def test_the_manuals_first_example_and_a_stop_among_all_functions(kernel):
    with_ktracer(kernel, """
        ktracer -R -h 2>said; note list ktracedump -DNF
        grep -vc __ftrace_invalid $T/available_filter_functions >count
        ktracer -S $MKDIRAT -B 2>said; known_calls mkdir /tmp; ktracer -h
        note report ktracedump -D -J AbsTime,TID,Caller; cp $K/trace text
    """)
    assert len(listed_functions(noted(kernel, "list"))) == int(noted(kernel, "count"))
    assert "\nT " not in noted(kernel, "list")
    records = kernel_records(noted(kernel, "text"))
    stop, = [record for record in records if record[3] == mkdirat(kernel)]
    later = [record[3] for record in records[records.index(stop) + 1:] if record[0] == stop[0]]
    # An interrupt can come between the record and the stop, and 5.10 traces its own clock.
    assert later[:1] in ([], ["irq_enter_rcu"], ["ktime_get_mono_fast_ns"])
    assert "copy_from_kernel_nofault" not in later
    # The kernel's text leaves its trampolines as addresses, though kallsyms names them.
    records = [(*record[:4], "ftrace_trampoline") if record[4].startswith("0x") else record
               for record in records]
    assert len(records) > 2048 and dumped_records(noted(kernel, "report")) == by_cpu(records)
    assert {row["SymArg0"] for row in dump_rows(noted(kernel, "report"))} == {"-"}


def test_an_unloaded_module_drops_out_and_its_records_keep_their_names(kernel):
    """The second example of the manual. Another module then takes the first one's addresses."""
    with_ktracer(kernel, """
        modprobe null_blk
        note begun ktracer --no-args -m null_blk -m 'nfs*' -a $MKDIRAT -B -t
        dd if=/dev/nullb0 of=/dev/null count=3 iflag=direct status=none
        cp $K/trace text
        rmmod null_blk; new_module scsi_debug; new_module brd
        known_calls mkdir /tmp
        note ended ktracer -t -h
        note report ktracedump -D -F -J AbsTime,TID,Caller -S SeqNum
    """)
    assert noted(kernel, "begun").strip() == noted(kernel, "ended").strip() == ON
    before = kernel_records(noted(kernel, "text"))
    records = dumped_records(noted(kernel, "report"))
    assert records[:len(before)] == before and records[-1][3] == mkdirat(kernel)
    assert "* [nfsd]" in listed_functions(noted(kernel, "report"))
    assert sum(record[3] == "null_queue_rq" for record in before) == 3
    assert not any("null_blk" in line for line in listed_functions(noted(kernel, "report")))


def test_records_outlast_a_report_while_tracing_and_a_halt(kernel):
    with_ktracer(kernel, """
        ktracer --no-args -a $MKDIRAT -B
        known_calls mkdir /tmp; note first ktracedump -D
        known_calls mkdir /tmp; note second ktracedump -D
        ktracer -h; known_calls mkdir /tmp
        echo traceon:1 >>$K/events/task/task_rename/trigger; /bin/true; echo 0 >$K/tracing_on
        note resumed ktracer -b -t
        known_calls mkdir /tmp; note third ktracedump -D
    """)
    assert noted(kernel, "resumed").strip() == ON
    assert [len(dump_rows(noted(kernel, name))) for name in ("first", "second", "third")] == [
        1, 2, 3]


def test_states_follow_the_manual_and_an_empty_list_traces_nothing(kernel):
    with_ktracer(kernel, """
        note states ktracer --no-args -a vfs_read -I -t -A 100 -t -b -t -A 200 -t -b -U -t \\
            -b -a vfs_write -t -b -Z -t -b -z -t -Z -B -t
        known_calls read 1; cat $T/enabled_functions >hooked; grep -v '^#' $K/trace >text || true
        note huge ktracer -A 99999999999
        note after ktracer -t
    """)
    assert noted(kernel, "states").splitlines() == [
        "OFF; Trace NOT active; Funcs INSTALLED; NOT allocated;",
        STOPPED, ON, STOPPED, HALTED, HALTED, HALTED, HALTED, ON]
    assert "the function list is empty" in said(kernel, "states")
    assert noted(kernel, "hooked") == noted(kernel, "text") == ""
    noted(kernel, "huge", status=1)
    assert "do not fit in memory" in said(kernel, "huge") and noted(kernel, "after").strip() == ON


@pytest.mark.kernels("6.12")
def test_linear_keeps_the_oldest_and_circular_the_newest(kernel):
    with_ktracer(kernel, """
        load='taskset 1 known_calls mkdir /tmp getppid 5000 read 4242'
        note circular ktracer -A 100 -e "^($MKDIRAT|read_zero|__do_sys_getppid)$" \\
            --no-args -w "$load"
        note linear ktracer --linear -D '-j PSR' -w "$load"
    """)
    circular, linear = ([row for row in dump_rows(noted(kernel, name)) if row["Cpu"] == "0"]
                        for name in ("circular", "linear"))
    assert 100 <= len(circular) < 5000 and 100 <= len(linear) < 5000
    assert "getppid" in circular[0]["Function"] and circular[-1]["Function"] == "read_zero"
    # The shell that starts the workload calls getppid too, on either CPU.
    assert mkdirat(kernel) in [row["Function"] for row in linear[:2]]
    assert "getppid" in linear[-1]["Function"]
    assert "PSR" in circular[0] and "PSR" not in linear[0]
    assert noted(kernel, "linear").count("ktracer: INFO: workload") == 2


@pytest.mark.kernels("6.1")
def test_light_list_for_one_process_and_a_report_while_it_runs(kernel):
    with_ktracer(kernel, """
        mkfifo $work/go
        (read -r _ <$work/go; exec known_calls getppid 4) & echo $! >pid
        ktracer -p $! -L; known_calls getppid 9; echo >$work/go; wait $!
        note report ktracer -D '-J TID' -t
    """)
    rows = dump_rows(noted(kernel, "report"))
    assert sum("getppid" in row["SymArg0"] + row["Function"] for row in rows) == 4
    assert {row["TID"] for row in rows if "x64_sys_" in row["Function"]} == {
        noted(kernel, "pid").strip()}
    assert "tracing is on" in said(kernel, "report") and noted(kernel, "report").endswith(ON + "\n")


@pytest.mark.kernels("6.12")
def test_a_subsystem_has_arguments_and_its_hooks_can_be_lifted(kernel):
    with_ktracer(kernel, """
        note first ktracer -l vfs -l net -r vfs_write -D -a -w 'known_calls read 4242'
        cut -d ' ' -f 1 $T/enabled_functions >hooked
        note second ktracer -D '-N -F' -g 0.01
    """)
    assert said(kernel, "first") == ""
    rows = dump_rows(noted(kernel, "first"))
    assert [row["Function"] for row in rows if "count=4242" in row["Args"]] == [
        "ksys_read", "vfs_read"]
    # Newer kernels take a disabled probe out of their code.
    assert noted(kernel, "hooked").split() in ([], ["run_init_process"])
    functions = listed_functions(noted(kernel, "second"))
    assert len(functions) > 1000 and "tcp_sendmsg" in functions and "vfs_write" not in functions
