"""Traces in text as people send them: quoted, wrapped, cut, and among prose."""

import os
import quopri
import select
import subprocess
import textwrap

import pytest
from harness import ROOT

SAMPLES = ROOT / "tests/samples/text"
# A leaf of a graph is one line for two events.
EVENTS = {"blkparse": 40, "console-dump": 20, "kernel-trace": 28, "perf-script": 20,
          "trace-cmd-graph": 53, "trace-cmd-report": 40}
PROSE = "Hello,\n\nsince 6.12.1 we see:\n1) stalls\n2) foo();\nstatic int f(void)\n{\n}\n\n"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


def wrapped(line):
    """As a mail program does it, but never within the columns that begin the line."""
    return line[:60] + "\n".join(textwrap.wrap(line[60:], 40, break_long_words=False,
                                               break_on_hyphens=False, drop_whitespace=False))


FORMS = {
    "quoted": each_line(lambda line: "> " + line),
    "quoted twice": each_line(lambda line: ">> >" + line),
    "indented": each_line(lambda line: "\t" + line),
    "blanks squeezed": each_line(lambda line: " ".join(line.split())),
    "no-break spaces": each_line(lambda line: line.replace("  ", "\u00a0 ")),
    "coloured": each_line(lambda line: f"\x1b[0;32m{line}\x1b[0m"),
    "in a journal": each_line(lambda line: "Dec 29 04:22:26 db-1 kernel: " + line),
    "double spaced": each_line(lambda line: line + "\r\r\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "prose": lambda text: (PROSE + text + "\nThanks,\n-- \nRen\xe9\n").encode("latin-1"),
    "a saved mail": lambda text: b"Subject: stall\nContent-Transfer-Encoding: quoted-printable\n\n"
    + quopri.encodestring(text.encode()),
}


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text()


def read(ktrail, text, *options, **more):
    data = text if isinstance(text, bytes) else text.encode()
    return ktrail("report", "--format", "json", "-", *options, input=data, **more)


@pytest.mark.parametrize("name", EVENTS)
def test_every_event_is_read(ktrail, name):
    info = ktrail.row("info", SAMPLES / f"{name}.txt")
    assert (info["events"], info["gaps"], info["complete"]) == (EVENTS[name], 0, True)


@pytest.mark.parametrize("name", EVENTS)
def test_a_text_reads_the_same_however_it_was_sent(ktrail, name):
    clean = read(ktrail, sample(name)).rows()
    for form, change in FORMS.items():
        assert read(ktrail, change(sample(name))).rows() == clean, form


def test_wrapped_lines_are_joined(ktrail):
    text = sample("kernel-trace")
    assert read(ktrail, each_line(wrapped)(text)).rows() == read(ktrail, text).rows()


def test_the_first_switch(ktrail):
    row = read(ktrail, sample("kernel-trace")).rows()[0]
    assert (row["time"], row["cpu"], row["tid"], row["comm"]) == (365_592_402_000, 0, 171, "bash")
    assert row["fields"].items() >= {"prev_state": "R", "next_tid": 396}.items()


def test_a_console_has_whole_names_where_a_switch_tells_them(ktrail):
    assert read(ktrail, sample("console-dump")).rows()[2]["comm"] == "rcu_preempt"


def test_a_dump_whose_beginning_has_left_the_log_is_told(ktrail):
    lines = [*sample("console-dump").splitlines(), "[  364.9] " + "-" * 33, ""]
    assert "end of a dump" not in read(ktrail, "\n".join(lines)).stderr
    assert "only the end of a dump" in read(ktrail, "\n".join(lines[5:])).stderr


def test_skipped_lines_are_counted_and_an_excerpt_is_told(ktrail):
    said = read(ktrail, PROSE + sample("kernel-trace")).stderr
    assert "7 lines are no events, and were skipped (the first is line 1)" in said
    assert "28 of the 128 entries" in said


@pytest.mark.parametrize("name, line, keep", [
    ("kernel-trace", 20, 100), ("kernel-trace", 20, 40), ("kernel-trace", 20, 55),
    ("console-dump", 9, 90), ("perf-script", 4, 70), ("blkparse", 6, 50), ("blkparse", 6, 25),
    ("trace-cmd-report", 7, 75), ("trace-cmd-graph", 4, 78)])
def test_a_cut_line_is_a_loss(ktrail, name, line, keep):
    lines = sample(name).splitlines()
    lines[line - 1] = lines[line - 1][:keep]
    result = read(ktrail, "\n".join(lines), status=3)
    assert f"line {line} looks like an event, but cannot be read" in result.stderr
    lost, = (row for row in result.rows() if row["event"] == "trace.lost")
    assert lost["fields"]["count"] == 1 and len(result.rows()) == EVENTS[name]


@pytest.mark.parametrize("mark, count", [
    ("[...]", None), ("  <snip>", None), ("CPU:0 [LOST 17 EVENTS]", 17),
    ("CPU:0 [LOST EVENTS]", None), ("** 5 printk messages dropped **", None)])
def test_nothing_pairs_across_missing_lines(ktrail, mark, count):
    lines = sample("perf-script").splitlines()
    text = "\n".join([*lines[:8], mark, *lines[16:]])
    assert [row["fields"]["syscall"] for row in read(ktrail, text, "-e", "syscalls").rows()
            if row["event"] == "syscalls"] == ["brk", "mmap", "access", "read"]
    lost, = read(ktrail, text, "-e", "trace.lost").rows()
    assert lost["fields"]["count"] == count


def test_a_buffer_that_has_wrapped_has_lost_events(ktrail):
    text = sample("kernel-trace").replace("128/128", "28/500")
    assert ktrail.row("info", "-", input=text.encode())["lost"] == 472


def test_a_trace_that_is_quoted_again_does_not_count_twice(ktrail):
    text = sample("trace-cmd-report")
    result = read(ktrail, text + "".join(f"> {line}\n" for line in text.splitlines()[:30]),
                  status=3)
    assert result.rows() == read(ktrail, text).rows() and "29 lines go back" in result.stderr


@pytest.mark.parametrize("head, comm, tid, pid, cpu", [
    ("     Web Content-4321  [003] ....  12.000001:", "Web Content", 4321, None, 3),
    ("    x-1 [0] 1: a-77    [003] d.h1. 12.000001:", "x-1 [0] 1: a", 77, None, 3),
    ("  [pango] FcInit-77    [003] d.h1. 12.000001:", "[pango] FcInit", 77, None, 3),
    (" kworker/u16:1-2-99    (   98) [003] d..2 12.000001:", "kworker/u16:1-2", 99, 98, 3),
    ("           <...>-99    (-------) [1023] 12.000001:", None, 99, None, 1023),
    ("disk:           cat-99    [003]    12.000001000:", "cat", 99, None, 3),
    ("     cat-99      3d...2.. 12000001us!:", "cat", 99, None, 3),
    ("[   77.1][ T12]      cat-99   3dNh1. 12000001us :", "cat", 99, None, 3)])
def test_heads(ktrail, head, comm, tid, pid, cpu):
    row, = read(ktrail, head + " softirq_entry: vec=3 [action=NET_RX]").rows()
    assert [row[key] for key in ("event", "time", "comm", "tid", "pid", "cpu")] == \
        ["irq.entry", 12_000_001_000, comm, tid, pid, cpu]


@pytest.mark.parametrize("body, event, fields", [
    ("hrtimer_start: hrtimer=00000000deadbeef function=tick_sched_timer expires=12 mode=ABS|PINNED",
     "timer:hrtimer_start", {"hrtimer": "0xdeadbeef", "function": "tick_sched_timer",
                             "expires": 12, "mode": "ABS|PINNED"}),
    ("sched_stat_runtime: comm=a b pid=7 runtime=1200 [ns]", "sched:sched_stat_runtime",
     {"comm": "a b", "pid": 7, "runtime": 1200}),
    ("ext4_sync_file_exit: dev 8,1 ino 12 ret 0", "ext4:ext4_sync_file_exit",
     {"text": "dev 8,1 ino 12 ret 0"}),
    ('sys_openat(dfd: 0xffffff9c, filename: 0x7f10 "/a, b: c", flags: 0, mode: 0)', "syscall.entry",
     {"syscall": "openat", "arg0": "0xffffff9c", "arg1": "0x7f10", "arg2": "0x0", "arg3": "0x0"}),
    ('sys_openat(dfd: 4294967196, filename: 4096 "/a", flags: O_RDONLY|O_CLOEXEC)', "syscall.entry",
     {"syscall": "openat", "arg0": "0xffffff9c", "arg1": "0x1000", "arg2": None}),
    ("sys_newfstat -> 0xfffffffffffffff7", "syscall.return", {"syscall": "fstat", "ret": -9}),
    ("ext4_sync_file+0x0/0x10 [ext4] <-vfs_fsync+0x4a/0x90", "func.entry",
     {"function": "ext4_sync_file", "caller": "vfs_fsync", "caller_offset": "0x4a"})])
def test_bodies(ktrail, body, event, fields):
    row, = read(ktrail, f"cat-9 [000] ..... 1.000000: {body}").rows()
    assert row["event"] == event and row["fields"].items() >= fields.items()


def test_raw_flags_after_the_cpu(ktrail):
    row, = read(ktrail, "disk:  cat-682   [001]-0x9   124.882631759: irq_handler_exit: irq=39 ret=1"
                ).rows()
    assert (row["time"], row["cpu"], row["tid"]) == (124882631759, 1, 682)


@pytest.mark.parametrize("first, call, name", [
    ("", "56 (ffffffffffffff9c, ffff9a2c1000, 0, 0, 0, 0)", "openat"),
    ("", "257 (ffffff9c, 1000, 0, 0, 0, 0)", "openat"),
    ("", "56 (1, 2, 3, 4, 5, 6)", "56"),
    ("# arch: x86_64", "56 (1, 2, 3, 4, 5, 6)", "clone")])
def test_calls_are_named_only_where_the_machine_can_be_told(ktrail, first, call, name):
    result = read(ktrail, f"{first}\ncat-9 [000] 1.000000: sys_enter: NR {call}")
    assert result.rows()[0]["fields"]["syscall"] == name
    assert ("does not name its machine" in result.stderr) == (not first)


def test_a_graph_without_times_or_tasks_keeps_its_durations_and_its_cpus_apart(ktrail):
    text = """
 0)               |  outer() {
 1)               |  other() {
 0)   1.500 us    |    leaf [xfs](); /* = -2 */
 0) + 20.000 us   |  }
 1) # 1500.25 us  |  }
 ------------------------------------------
 1)    cat-9     =>    sh-4
 ------------------------------------------

 1) $ 2000000 us  |  } /* schedule */
"""
    assert [(row["tid"], *(row["fields"][key] for key in ("function", "duration", "ret")))
            for row in read(ktrail, text, "-e", "calls").rows()] == [
        (None, "leaf", 1500, -2), (None, "outer", 20_000, None), (9, "other", 1_500_250, None),
        (4, "schedule", 2_000_000_000, None)]


def test_a_stack_goes_to_its_event_and_not_to_an_interrupts(ktrail):
    rows = read(ktrail, """
dd-7 [001] ..... 1.000001: block_bio_queue: 8,0 W 0 + 16 [dd]
dd-7 [001] d.h1. 1.000002: irq_handler_exit: irq=9 ret=handled
dd-7 [001] ..... 1.000003: <stack trace>
 => trace_event_raw_event_block_bio+0x117/0x160 <ffffffff86842157>
 => submit_bio+0x14e/0x1a0 <ffffffff86852d6e>
dd-7 [001] ..... 1.000004: tracing_mark_write+0xdf/0x280 <ffffffff8643803f>: a: b
""").rows()
    assert ["submit_bio" in str(row["fields"].get("stack")) for row in rows] == [True, False, False]
    assert rows[2]["fields"]["buf"] == "a: b"


def test_a_long_text_is_found_behind_a_boot_log_and_has_its_rare_events(ktrail):
    log = "[    1.000000] pci 0000:00:01.0: reg 0x10: [io  0xc000-0xc03f]\n" * 20_000
    lines = "".join(f"cat-9 [000] {n}.000000: sys_getpid()\n"
                    f"cat-9 [000] {n}.000002: sys_getpid -> 0x9\n" for n in range(1, 10_000))
    (ktrail.dir / "log").write_text(log + lines + "cat-9 [000] 10000.000000: ext4_rare: ino=5\n")
    row, = (row for row in ktrail.rows("summary", "log") if row["section"] == "syscalls")
    assert (row["calls"], row["total"]) == (9999, 9999 * 2000)
    assert ktrail.row("report", "-e", "ext4:*", "--where", "ino == 5", "log")["time"] == 10**13
    assert "no event matches" in ktrail("report", "-e", "ext4:typo", "log", status=2).stderr


def test_a_pipe_is_answered_before_it_ends(ktrail):
    with subprocess.Popen([ktrail.path, "report", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as reader:
        os.write(reader.stdin.fileno(), sample("console-dump").encode())
        ready, _, _ = select.select([reader.stdout], [], [], 60)
        reader.stdin.close()
        assert ready and len(reader.stdout.readlines()) == 20


def test_two_texts_are_not_one_recording(ktrail):
    assert "read alone" in ktrail("info", SAMPLES, status=1).stderr
