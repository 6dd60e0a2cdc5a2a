"""A field that a kernel's tracepoint lacks costs only what needs it, and ktrail says so."""

import pytest
from ring_pages import SYS_ENTER, Format, pages
from test_trace_dat_format import M, write

CLONE_THREAD, PRCTL, WRITE, GETSID = 0x10000, 157, 1, 124
NEW_TASK = Format(70, "task", "task_newtask", [
    ("pid_t", "pid", "i"), ("char", "comm[16]", "16s"), ("unsigned long", "clone_flags", "L")])
# As from Linux 6.14 to 6.18.
RENAME = Format(71, "task", "task_rename", [
    ("char", "oldcomm[16]", "16s"), ("char", "newcomm[16]", "16s")])
SIGNAL_WITHOUT_PID = Format(72, "signal", "signal_generate", [("int", "sig", "i")])


def report(ktrail, *records):
    path = write(ktrail, pages(M, enumerate(records)),
                 formats=[SYS_ENTER, NEW_TASK, RENAME, SIGNAL_WITHOUT_PID])
    return ktrail("report", "--format", "json", path)


def call(tid, number):
    return SYS_ENTER.record(M, tid, number, [0] * 6)


def test_a_tracepoint_without_a_needed_field_keeps_the_kernels_name(ktrail):
    done = report(ktrail, SIGNAL_WITHOUT_PID.record(M, 7, 9), SIGNAL_WITHOUT_PID.record(M, 7, 15),
                  call(7, GETSID))
    assert [(row["event"], row["fields"].get("sig")) for row in done.rows()] == [
        ("signal:signal_generate", 9), ("signal:signal_generate", 15), ("syscall.entry", None)]
    line, = done.stderr.splitlines()
    assert "signal_generate has no field 'pid', so it gives no signal.send events" in line


@pytest.mark.parametrize("threads, by, certain", [
    (1, [], True), (1, [WRITE], True), (2, [PRCTL], True), (2, [WRITE], False), (2, [], False)])
def test_a_rename_without_a_pid_is_the_callers_only_where_that_is_certain(ktrail, threads, by,
                                                                          certain):
    done = report(ktrail, NEW_TASK.record(M, 7, 8, b"old", 0),
                  *[NEW_TASK.record(M, 8, 9, b"old", CLONE_THREAD)] * (threads - 1),
                  *(call(8, number) for number in by),
                  RENAME.record(M, 8, b"old", b"new"), call(8, GETSID))
    rename, after = done.rows()[-2:]
    assert (rename["fields"]["target_tid"], after["comm"]) == (
        (8, "new") if certain else (None, "old"))
    assert ("does not say which thread" in done.stderr) == (not certain)
