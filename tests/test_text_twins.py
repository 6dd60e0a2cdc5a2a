"""Each tracer's own text of a recording gives the events and answers of its binary file."""

import collections
import gzip

import pytest
from blktrace_files import SAMPLES as BLKTRACE
from harness import ROOT, run
from twins import assert_same_calls, assert_twins, calls, events, names, unwarned

DAT = ROOT / "tests/samples/trace-dat"
# What only the column of flags tells, which trace-cmd and perf leave out.
BY_FLAGS = ("flags", "preempt", "context", "waker_task", "waker_tid", "waker_comm",
            "waker_context")
# Differences of times, which are rounded to microseconds.
ROUNDED = ("delay", "woken")


def report(ktrail, name, *options):
    binary, text = ktrail.dir / "trace.dat", ktrail.dir / "report.txt"
    binary.write_bytes(gzip.decompress((DAT / f"{name}.dat.gz").read_bytes()))
    text.write_text(run(["trace-cmd", "report", *options, "-i", binary]).stdout)
    return text, binary


@pytest.mark.parametrize("options", [["-t"], ["-t", "-N"], ["-t", "-l"], ["--ts-diff"]])
@pytest.mark.parametrize("name", ["syscalls-sched", "nvme-multipath", "function"])
def test_trace_cmd_report(ktrail, name, options):
    text, binary = report(ktrail, name, *options)
    # The plugin prints a function without its caller, and the latency format cuts names short.
    lacking = {"caller_offset", "address", "flags", *([] if "-N" in options else ["caller"]),
               *([] if "-l" in options else BY_FLAGS), *([] if "-t" in options else ROUNDED)}
    keys = ("event", "cpu", "tid", *([] if "-l" in options else ["comm"]))
    assert_twins(events(ktrail, text), events(ktrail, binary), 0 if "-t" in options else 1000,
                 lacking, keys)
    assert sorted(names(ktrail, text)) == sorted(names(ktrail, binary))
    assert unwarned(ktrail("report", text)) == ""


@pytest.mark.parametrize("name, question", [
    ("syscalls-sched", ["summary"]), ("nvme-multipath", ["io", "latency"]),
    ("syscalls-sched", ["report", "--since", "100ms", "--until", "300ms", "-e", "syscalls"]),
    ("syscalls-sched", ["report", "-e", "sched:sched_switch", "--where", "next_prio < 120"]),
    ("syscalls-sched", ["sql", "select syscall, sum(duration) from syscalls group by 1"])])
def test_answers_are_the_same(ktrail, name, question):
    text, binary = report(ktrail, name, "-t", "-N")
    ours, theirs = ([{**row, "task": None} for row in ktrail.rows(*question, path)]
                    for path in (text, binary))
    assert ours == theirs != []


def test_trace_cmds_dropped_events_are_the_same_loss(ktrail):
    text, binary = report(ktrail, "dropped", "-t")
    info = ktrail.row("info", text)
    assert (info["events"], info["lost"], info["gaps"]) == (11_324, 68_796, 43)
    assert events(ktrail, text, "-e", "trace.lost") == events(ktrail, binary, "-e", "trace.lost")


@pytest.mark.parametrize("options", [[], ["-t"], ["-O", "fgraph:tailprint"]])
def test_trace_cmds_function_graph(ktrail, options):
    text, binary = report(ktrail, "function-graph", *options)
    assert_same_calls(calls(ktrail, text), calls(ktrail, binary))
    assert len(events(ktrail, text)) == 1272


@pytest.mark.parametrize("options", [[], ["-t"]])
@pytest.mark.parametrize("name", ["merge", "split", "flush", "stack", "requeue", "mixed"])
def test_blkparse(ktrail, name, options):
    folder = BLKTRACE / name
    stems = sorted({path.name.split(".")[0] for path in folder.iterdir()})
    text = run(["blkparse", *options, *stems], cwd=folder).stdout
    if ") request " in text:
        pytest.skip("with -t, blkparse 1.3 writes pieces of its complaints among the events")
    (ktrail.dir / "text").write_text(text)
    ours, theirs = events(ktrail, "text"), events(ktrail, folder)
    # A line without bytes has no sector, and a completion no name.
    for row in ours + theirs:
        if not row["fields"].get("bytes"):
            row["fields"].pop("sector", None)
            row["fields"].pop("from_sector", None)
    assert_twins(ours, theirs, keys=("event", "cpu", "tid"), lacking=["cgroup_id"])
    assert ktrail.rows("io", "latency", "text") == ktrail.rows("io", "latency", folder)
    assert ktrail("report", "text").stderr == ""


def test_blkparse_1_3_begins_each_completion_of_a_split_at_its_first_part(ktrail):
    steps = ["Q R 0 + 256 [dd]", "X R 0 / 128 [dd]", "D R 0 + 128 [dd]", "D R 128 + 128 [dd]",
             "C R 0 + 128 [0]", "C R 0 + 256 [0]"]
    (ktrail.dir / "text").write_text("".join(
        f"254,0 0 {n} 0.00{n}000000 206 {step}\n" for n, step in enumerate(steps, 1)))
    assert [(row["fields"]["sector"], row["fields"]["bytes"], row["fields"]["d2c"])
            for row in events(ktrail, "text", "-e", "requests")] == [
                (0, 65536, 2000000), (128, 65536, 2000000)]


def test_blkparses_filter_is_no_loss_and_a_missing_line_is(ktrail):
    def info(lines):
        return ktrail.row("info", "-", input="\n".join(lines).encode())

    lines = run(["blkparse", "-q", "vda"], cwd=BLKTRACE / "mixed").lines
    assert info(lines[:100] + lines[103:])["lost"] == 3
    assert info([*lines, "  Total:  9000 events (dropped 12),  400 KiB data"])["lost"] == 12
    writes = run(["blkparse", "-q", "-a", "write", "vda"], cwd=BLKTRACE / "mixed").lines
    assert info(writes)["gaps"] == 0


LAYOUTS = {
    "plain": "",
    "noirq-info": "noirq-info",
    "tgid": "record-tgid",
    "latency": "latency-format",
    "verbose": "latency-format verbose",
    "symbols": "sym-offset sym-addr",
}
GRAPHS = {
    "plain": "",
    "times": "funcgraph-abstime funcgraph-proc",
    "all": "funcgraph-abstime funcgraph-proc funcgraph-tail latency-format",
}
RECORD = """
    modprobe null_blk irqmode=2
    T=/sys/kernel/tracing
    mountpoint -q $T || mount -t tracefs tracefs $T
    trap 'trace-cmd reset; rmmod null_blk' EXIT
    ip link set lo up
    # show NAME OPTION...: the top-level buffer's text with these options
    show() {
        for option in "${@:2}"; do echo $option >$T/trace_options; done
        cat $T/trace >$1.txt
        for option in "${@:2}"; do
            opposite=no$option
            echo ${opposite#nono} >$T/trace_options
        done
    }
    cat >work <<'END'
    dd if=/dev/zero of=/dev/nullb0 bs=8k count=2 oflag=direct status=none
    printf hello >/dev/udp/127.0.0.1/9
    trap : USR1
    kill -USR1 $$
END
    trace-cmd start -b 4096 -O record-tgid -e raw_syscalls -e sched -e block -e task -e signal \\
        -e irq -e 'timer:hrtimer_expire_*' -e net:netif_receive_skb \\
        -e net:net_dev_start_xmit -e exceptions:page_fault_user >/dev/null
    echo stacktrace >$T/events/block/block_rq_issue/trigger
    bash work
    echo 'a note: with = signs' >$T/trace_marker
    trace-cmd stop
    echo '!stacktrace' >$T/events/block/block_rq_issue/trigger
    show tgid record-tgid
    %(layouts)s
    trace-cmd extract -o events.dat >/dev/null 2>&1

    trace-cmd reset
    trace-cmd start -e syscalls -p function -l 'vfs_*' >/dev/null
    mkdir /tmp/twin; rmdir /tmp/twin
    trace-cmd stop
    show functions
    trace-cmd extract -o functions.dat >/dev/null 2>&1

    trace-cmd reset
    trace-cmd start -p function_graph -l 'vfs_*' -l 'security_*' -l '*nanosleep' -l schedule \\
        -e sched:sched_process_exec >/dev/null
    mkdir /tmp/twin; rmdir /tmp/twin; sleep 0.01
    trace-cmd stop
    %(graphs)s
    trace-cmd extract -o graph.dat >/dev/null 2>&1

    trace-cmd reset
    trace-cmd start -e sched:sched_switch >/dev/null
    sleep 0.05
    trace-cmd stop
    show before-dump
    dmesg -C; echo z >/proc/sysrq-trigger; dmesg >console.txt
""" % {"layouts": "\n".join(f"show {name} {options}" for name, options in LAYOUTS.items()
                            if name != "tgid"),
       "graphs": "\n".join(f"show graph-{name} {options}" for name, options in GRAPHS.items())}


@pytest.fixture(scope="module")
def recorded(module_boot):
    """A dump to the console turns tracing off for good, so the guest is this module's own."""
    kernel = module_boot(append="log_buf_len=4M")
    kernel.sh(RECORD, timeout=600)
    return kernel.dir


@pytest.mark.slow
@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_kernels_trace_file(ktrail, recorded, layout):
    text, binary = recorded / f"{layout}.txt", recorded / "events.dat"
    # A task's number counts tasks as they are met, and only one layout has thread groups.
    lacking = ["child_task", "waker_task", "child_pid", *ROUNDED]
    lacking += [*BY_FLAGS, "device", "stack"] * (layout == "noirq-info")
    keys = ("event", "cpu", "tid", *["comm"] * (layout != "latency"))
    lacking += ["waker_comm"] * (layout == "latency")
    ours = events(ktrail, text)
    assert_twins(ours, events(ktrail, binary), 2000, lacking, keys)
    assert {row["event"].split(".")[0] for row in ours} == \
        {"syscall", "process", "sched", "block", "page", "net", "signal", "irq"}
    assert any(row["fields"].get("stack") for row in ours)
    assert collections.Counter(names(ktrail, text)) == collections.Counter(names(ktrail, binary))
    assert ktrail.row("report", "-e", "ftrace:print", text)["fields"]["buf"] == \
        "a note: with = signs"
    assert unwarned(ktrail("report", text)) == ""
    if layout == "tgid":
        assert all(row["pid"] == row["tid"] for row in ours if row["comm"] == "bash")


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_the_kernels_functions_and_named_system_calls(ktrail, recorded):
    text, binary = (events(ktrail, recorded / f"functions.{form}") for form in ("txt", "dat"))
    # Where the kernel prints the flags of openat by name, the text has no number from there on.
    if "flags: O_" in (recorded / "functions.txt").read_text():
        for row in binary:
            if (row["event"], row["fields"].get("syscall")) == ("syscall.entry", "openat"):
                row["fields"].update(arg2=None, arg3=None)
    assert_twins(text, binary, 2000, ["caller_offset", "address"])


@pytest.mark.slow
@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("layout", GRAPHS)
def test_the_kernels_function_graph(ktrail, recorded, layout):
    text = recorded / f"graph-{layout}.txt"
    assert_same_calls(*(sorted(calls(ktrail, path)) for path in (text, recorded / "graph.dat")))
    assert {row["fields"]["path"].rpartition("/")[2] for row in
            events(ktrail, text, "-e", "process.exec")} >= {"mkdir", "rmdir", "sleep"}
    said = ktrail("report", text).stderr
    assert "laid end to end" in said if layout == "plain" else said == ""


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_a_dump_on_the_console(ktrail, recorded):
    assert_twins(events(ktrail, recorded / "console.txt"),
                 events(ktrail, recorded / "before-dump.txt"), 2000, ROUNDED,
                 keys=("event", "cpu", "tid"))


@pytest.mark.kernels("dev")
@pytest.mark.parametrize("recording, fields", [("", "-F +pid"), ("-g", "--ns --header")])
def test_perf_script(kernel, ktrail, recording, fields):
    kernel.sh(f"""
        perf record -q --no-buildid --no-buildid-cache --no-bpf-event {recording} \\
            -e 'raw_syscalls:*' -e sched:sched_switch -e syscalls:sys_enter_clock_nanosleep \\
            -o perf.data -- sh -c 'dd if=/dev/zero of=/dev/null bs=777 count=25; sleep 0.02'
        perf script -i perf.data {fields} >script.txt
        perf script -i perf.data -F event >names.txt
    """)
    rows = ktrail.rows("report", "script.txt")
    assert len(rows) == len((kernel.dir / "names.txt").read_text().splitlines())
    assert collections.Counter(
        (row["comm"], row["fields"]["syscall"]) for row in ktrail.rows(
            "report", "-e", "syscalls", "--where", "ret == 777", "script.txt")
    ) == {("dd", "read"): 25, ("dd", "write"): 25}
    sleep, = ktrail.rows("report", "-e", "syscalls", "--where", "syscall == clock_nanosleep",
                         "script.txt")
    assert sleep["fields"]["duration"] >= 19_990_000
    switch = [row for row in rows if row["event"] == "sched.switch" and row["comm"] == "sleep"
              and row["fields"]["prev_state"] == "S"][-1]
    assert ("do_nanosleep" in str(switch["fields"].get("stack"))) == bool(recording)
    assert unwarned(ktrail("report", "script.txt")) == ""
