"""Tracing the boot path, and buffers that survive a reset."""

import pytest
from tracing import (by_cpu, dump_rows, dumped_records, kernel_records, listed_functions, mkdirat,
                     noted, said, with_tracing)

pytestmark = [pytest.mark.guests, pytest.mark.without_bpf]


def test_the_usual_commands_report_on_a_traced_boot(kernel, boot):
    with_tracing(kernel, """
        on_exit ktracer -f
        note parameters ktracer --boot --linear -a kernel_clone -a run_init_process -m 9p
    """)
    assert "functions of modules" in said(kernel, "parameters")
    booted = boot(append=noted(kernel, "parameters").strip(), memory_mb=512)
    with_tracing(booted, """
        note status ktracer -t -h -t
        note report ktracedump -D -F -J AbsTime,TID,Caller; cp $T/trace text
        note freed ktracer -f -t; cat $T/current_tracer >tracer
    """)
    assert [line.split(";")[0] for line in noted(booted, "status").splitlines()] == ["ON", "OFF"]
    records = kernel_records(noted(booted, "text"))
    assert dumped_records(noted(booted, "report")) == by_cpu(records)
    assert records[0][2:4] == (0, "kernel_clone")
    assert (1, "run_init_process") in {record[2:4] for record in records}
    assert sorted(listed_functions(noted(booted, "report"))) == ["kernel_clone", "run_init_process"]
    assert "NOT allocated" in noted(booted, "freed") and noted(booted, "tracer") == "nop\n"


@pytest.mark.kernels("6.12")
def test_a_buffer_survives_a_reset_with_its_names(kernel, boot):
    with_tracing(kernel, "note parameters ktracer --boot --persistent")
    labelled = "reserve_mem=4M:4096:spare trace_instance=other@spare,sched:sched_process_exec "
    booted = boot(append=labelled + noted(kernel, "parameters").strip(), memory_mb=512,
                  reboots=True)
    with_tracing(booted, """
        note other ktrail report --kernel --instance other
        ktracer -a vfs_mkdir -e sysrq -a emergency_restart -B
    """)
    assert "ktrail" in noted(booted, "other").splitlines()[-1]
    assert "kernel's text" not in said(booted, "other")
    booted.restart("""taskset 2 known_calls mkdir /tmp/last
                      taskset 1 sh -c 'echo b >/proc/sysrq-trigger'""")
    with_tracing(booted, """
        note report ktracedump -D -J Caller,Comm -S SeqNum
        note again ktracer -a vfs_rmdir -w 'rmdir /tmp/none' -f -t
    """)
    rows = dump_rows(noted(booted, "report"))
    assert (rows[0]["Function"], rows[0]["Caller"]) == ("vfs_mkdir", mkdirat(kernel))
    assert rows[-1]["Function"] == "emergency_restart"
    assert "from before the last reset" in noted(booted, "report") and said(booted, "report") == ""
    assert "emergency_restart" not in noted(booted, "again")


@pytest.mark.kernels("6.1")
def test_an_older_kernel_cannot_keep_a_buffer(kernel):
    assert "Linux 6.12" in kernel.sh("ktracer --boot --persistent", status=1).stderr
