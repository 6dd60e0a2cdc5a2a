"""Real trace.dat files, whose workloads are known.

Those in samples/trace-dat were recorded by trace-cmd 3.1.6 on Linux 6.12. The kernel symbols that
no record uses were then taken out of them.
"""

import collections
import gzip
import os
import re

import pytest
from harness import ROOT, run
from public_samples import public_sample
from ring_pages import FUNCTION, Machine, pages
from trace_dat import TraceDat, assert_same_as_trace_cmd, trace_cmd_report

SAMPLES = ROOT / "tests/samples/trace-dat"
NAMES = ["syscalls-sched", "function", "function-graph", "dropped"]


def unpack(folder, name):
    path = folder / f"{name}.dat"
    path.write_bytes(gzip.decompress((SAMPLES / f"{name}.dat.gz").read_bytes()))
    return path


def convert(path, *options):
    # As root it mounts tracefs, and leaves it mounted.
    confined = [] if os.geteuid() else ["unshare", "--mount"]
    run([*confined, "trace-cmd", "convert", "-i", path, "-o", path.with_suffix(".new"), *options])
    return path.with_suffix(".new")


def identities(rows):
    return [(row["time"], row["cpu"], row["tid"]) for row in rows if row["event"] != "trace.lost"]


@pytest.mark.parametrize("name", NAMES)
def test_every_record_equals_trace_cmds(ktrail, name):
    path = unpack(ktrail.dir, name)
    raw = assert_same_as_trace_cmd(ktrail, path)
    assert identities(ktrail.rows("report", path)) == identities(raw)


@pytest.mark.parametrize("options", [["--file-version", "6"], ["--compression", "none"]])
def test_converted_file_reads_the_same(ktrail, options):
    path = unpack(ktrail.dir, "syscalls-sched")
    assert ktrail.rows("report", convert(path, *options)) == ktrail.rows("report", path)


def test_gzipped_and_piped_files_read_the_same(ktrail):
    path = unpack(ktrail.dir, "function")
    expected = ktrail("report", path).stdout
    assert ktrail("report", SAMPLES / "function.dat.gz").stdout == expected
    assert ktrail("report", "-", input=path.read_bytes()).stdout == expected


def test_summary_has_the_workloads_calls(ktrail):
    path = unpack(ktrail.dir, "syscalls-sched")
    calls = {row["syscall"]: row for row in ktrail.rows("summary", "--comm", "wl", path)
             if row["section"] == "syscalls"}
    assert {name: calls[name]["calls"] for name in calls.keys() - {"execve", "close"}} == \
        {"nanosleep": 10, "fsync": 20, "write": 200, "getppid": 1000, "openat": 8}
    assert round(calls["nanosleep"]["total"], -3) == 508_678_000
    assert round(calls["fsync"]["total"], -3) == 131_822_000
    assert calls["openat"]["errors"] == 7
    assert ktrail.rows("report", path)[0]["event"] == "syscall.return"


def test_scheduler_events_say_what_trace_cmd_prints(ktrail):
    path = unpack(ktrail.dir, "syscalls-sched")
    pattern = r"prev_pid=(\d+) .* prev_state=(\w).* next_comm=(.*) next_pid=(\d+)"
    theirs = [re.search(pattern, record["text"]).groups()
              for record in trace_cmd_report(path, "-N") if record["name"] == "sched_switch"]
    assert [tuple(str(row["fields"][key])
                  for key in ("prev_tid", "prev_state", "next_comm", "next_tid"))
            for row in ktrail.rows("report", "-e", "sched.switch", path)] == theirs
    assert {state for _, state, _, _ in theirs} >= set("RSD")


def test_named_tracepoint_keeps_the_kernels_fields(ktrail):
    path = unpack(ktrail.dir, "syscalls-sched")
    rows = ktrail.rows("report", "-e", "sched:sched_switch", path)
    assert len(rows) == 380 and rows[0]["fields"]["prev_prio"] == 120


def test_window_does_not_depend_on_the_events_chosen(ktrail):
    path = unpack(ktrail.dir, "syscalls-sched")
    window = ["report", "--since", "100ms", "--until", "300ms", path]
    assert ktrail.rows(*window, "-e", "sched.switch") == \
        [row for row in ktrail.rows(*window) if row["event"] == "sched.switch"] != []


def test_function_records(ktrail):
    path = unpack(ktrail.dir, "function")
    calls = [(row["fields"]["function"], row["fields"]["caller"])
             for row in ktrail.rows("report", path)]
    assert calls == [tuple(record["text"].split(" <-- "))
                     for record in trace_cmd_report(path, "-N")]
    assert [function for function, _ in calls].count("__do_sys_getppid") == 50


def test_function_graph_gives_two_trees(ktrail):
    lines = ktrail("report", "--tree", unpack(ktrail.dir, "function-graph")).lines
    assert [match[1] for line in lines if (match := re.search(r"\| (\w+)\(\) \{", line))] == \
        ["do_sys_openat2", "do_mkdirat"]


def test_dropped_events_are_counted(ktrail):
    info = ktrail.row("info", unpack(ktrail.dir, "dropped"))
    assert (info["events"], info["lost"], info["gaps"]) == (11_324, 68_796, 43)
    assert info["complete"]


@pytest.mark.parametrize("compression", ["zstd", "none"])
@pytest.mark.parametrize("cut", [1, 100, 150, 300, 6000])
def test_cut_file_gives_what_is_intact(ktrail, compression, cut):
    path = unpack(ktrail.dir, "syscalls-sched")
    whole = identities(ktrail.rows("report", path))
    if compression == "none":
        path = convert(path, "--compression", "none")
    path.write_bytes(path.read_bytes()[:-cut])
    done = ktrail("report", "--format", "json", path, status=3)
    assert "cut short" in done.stderr
    kept = identities(done.rows())
    assert not collections.Counter(kept) - collections.Counter(whole)
    assert len(kept) == len(whole) if cut <= 150 else len(kept) > len(whole) / 3


def test_cpu_without_records_is_not_miscounted_in_a_cut_file(ktrail):
    path = unpack(ktrail.dir, "function-graph")
    path.write_bytes(path.read_bytes()[:-190])
    done = ktrail("report", "--format", "json", path, status=3)
    assert "inferred" in done.stderr
    assert [row["cpu"] for row in done.rows()] == [1] * 1272


@pytest.mark.may_skip
@pytest.mark.parametrize("name, long, count", [("raw_trace.dat", 8, 757), ("trace.dat", 4, 525)])
def test_arm_recordings_of_the_trappy_project(ktrail, name, long, count):
    """These belong to github.com/ARM-software/trappy, so they are not in this repository."""
    path = public_sample(f"trappy/{name}")
    assert len(assert_same_as_trace_cmd(ktrail, path, Machine(long=long))) == count


@pytest.mark.parametrize("name, function, durations", [
    ("graph-threshold", "vfs_read", [387_865, 518_440, 217_768]),
    ("graph-nosleep", "do_nanosleep", [951_371])])
def test_a_graph_has_the_durations_that_trace_cmd_prints(ktrail, name, function, durations):
    """With tracing_thresh there are no entries, and with nosleep-time a sleep does not count."""
    path = unpack(ktrail.dir, name)
    assert [(row["fields"]["function"], row["fields"]["duration"])
            for row in ktrail.rows("report", "-e", "calls", path)] == \
        [(function, duration) for duration in durations]
    row, = (row for row in ktrail.rows("summary", path) if row["section"] == "functions")
    assert (row["calls"], row["total"]) == (len(durations), sum(durations))
    assert f"{round(durations[-1] / 1000)}us" in ktrail("report", "--tree", path).lines[-1]


def test_the_last_boots_addresses_get_the_right_names(ktrail):
    row = ktrail.row("report", unpack(ktrail.dir, "lastboot"))
    assert (row["fields"]["function"], row["fields"]["caller"]) == ("panic", "die")


def test_the_last_boots_modules_have_moved_too_and_two_boots_are_not_mixed(ktrail):
    machine = Machine()
    symbols = {0x1000000: "_text", 0x1001000: "panic", 0x1201000: "wrong",
               0x9000100: "xfs_end_io\t[xfs]", 0x9100100: "unloaded\t[zram]"}

    def buffer(*calls):
        return [pages(machine, [(1000, FUNCTION.record(machine, 7, *call)) for call in calls])]

    dat = TraceDat({"": buffer((0x1201000, 0x1001000)),
                    "boot": buffer((0x1201000, 0x8000100), (0x9100100, 0x1201000))},
                   symbols=symbols, comms={7: "of-this-boot"},
                   options=[(24, b"boot:1200000\t[kernel]\n8000000\txfs\n\0")],
                   modules=b"xfs 4096 1 - Live 0x9000000\nzram 4096 0 - Live 0x9100000\n")
    path = dat.write(ktrail.dir / "trace.dat")
    assert [(row["comm"], row["fields"]["function"], row["fields"]["caller"])
            for row in ktrail.rows("report", "--instance", "boot", path)] == \
        [(None, "panic", "xfs_end_io"), (None, "0x9100100", "panic")]
    result = ktrail("report", path)
    assert len(result.lines) == 1 and "from the boot before" in result.stderr
