"""ktrail record -f and list functions, on real kernels."""

import collections
import json
import re

import pytest
from tracing import calls, mkdirat, noted, said, with_tracing

pytestmark = pytest.mark.without_bpf

TICK = "__sysvec_apic_timer_interrupt"
SLEEPERS = 4400  # more than a return probe has room for


@pytest.fixture(scope="module")
def traced(module_kernel):
    with_tracing(module_kernel, f"""
        start_other_tracer; other_tracer_state >before
        record() {{ note $1 ktrail record -o $1.ktr "${{@:2}}"; }}
        cp $T/available_filter_functions kernel_list
        note listed ktrail list functions --format json

        record plain -f 'vfs_re*,/^(do|filename)_mk(dir|nod)at$/' \\
            -f '!vfs_readv,vmlinux:__*_getppid' -f {TICK} -e syscalls:sys_enter_getppid \\
            -- sh -c 'known_calls getppid 3 read 4242 mkdir /tmp; :'
        record full --engine ftrace -f vfs_read,rw_verify_area,$MKDIRAT,fd_install \\
            --args --returns --stack func -- known_calls read 4242 mkdir '/no/such place'
        record stopped --engine ftrace -f '*mkdir*,*getppid' --stop-at $MKDIRAT \\
            -- sh -c 'known_calls getppid 2 mkdir /tmp getppid 5; exec sleep 600'

        mkfifo $work/ready
        ktrail record --engine ftrace -o killed.ktr -f vfs_read --returns \\
            -- sh -c "echo \\$\\$ >$work/ready; exec sleep 600" &
        read -r sleeper <$work/ready; kill -KILL $! $sleeper; wait $! || true
        other_tracer_state >killed
        cat $T/instances/ktrail_*/tracing_on >left_on
        record next -e syscall -- true
        other_tracer_state >after
    """)
    return module_kernel


@pytest.mark.guests
def test_list_has_every_function_of_the_kernel_at_its_own_address(traced):
    rows = [json.loads(line) for line in noted(traced, "listed").splitlines()]
    lines = noted(traced, "kernel_list").splitlines()
    assert [row["function"] + (f" [{row['module']}]" if row["module"] else "") for row in rows] == [
        line for line in lines if "__ftrace_invalid" not in line]
    addresses = [row["address"] for row in rows if row["address"]]
    assert len(set(addresses)) == len(addresses) > 30000
    # 5.10 lists an overridden weak function under its neighbour's name.
    assert len(addresses) == len(rows) or traced.name == "5.10"


@pytest.mark.guests
def test_patterns_choose_the_functions_and_the_scope_follows_children(traced):
    assert "warning" not in said(traced, "plain").replace("warning: using the ftrace engine", "")
    rows = calls(traced, "plain.ktr")
    counts = collections.Counter(row["function"] for row in rows if row["comm"] == "known_calls")
    assert counts.pop("vfs_read") >= 1 and counts.pop(TICK) >= 1
    assert counts.pop(mkdirat(traced)) == 1
    assert list(counts.values()) == [3] and "getppid" in next(iter(counts))
    assert {row["comm"] for row in rows} <= {"ktrail", "sh", "known_calls"}
    # On 5.10 the call's own function jumps to it.
    assert {row["caller"] for row in rows if row["function"] == mkdirat(traced)} == {
        "do_syscall_64" if traced.name == "5.10" else "__x64_sys_mkdir"}


@pytest.mark.guests
def test_functions_tracepoints_and_bpf_events_are_in_one_order(traced):
    rows = traced.ktrail.rows("report", "plain.ktr", "--comm", "known_calls")
    steps = [row["event"] for row in rows
             if "getppid" in row["event"] + row["fields"].get("function", "")
             or row["event"] in ("process.exec", "process.exit")]
    assert steps == ["process.exec", *["syscalls:sys_enter_getppid", "func.entry"] * 3,
                     "process.exit"]


@pytest.mark.guests
def test_arguments_are_named_and_typed(traced):
    rows = calls(traced, "full.ktr")
    read, = [row for row in rows if row["function"] == "vfs_read" and row["arg2"] == hex(4242)]
    assert re.fullmatch(r"file=0xffff\w+ buf=0x\w+ count=4242 pos=0x\w+", read["args"])
    assert read["caller"] == "ksys_read" and "ksys_read" in read["stack"]
    name = "pathname" if traced.name == "5.10" else "name"
    assert [row["args"] for row in rows if row["function"] == mkdirat(traced)] == [
        f'dfd=-100 {name}="/no/such place" mode={0o751:#x}']


@pytest.mark.guests
def test_returns_have_the_functions_own_type(traced):
    results = collections.defaultdict(list)
    for row in calls(traced, "full.ktr", "calls"):
        results[row["function"]].append(row["ret"])
        assert row["duration"] >= row["own"] > 0
    assert results["vfs_read"][-1] == 4242
    assert results[mkdirat(traced)] == [-2]
    assert set(results["fd_install"]) == {None}


@pytest.mark.guests
def test_tree_nests_calls_and_summary_ranks_them(traced):
    tree = traced.ktrail("report", "--tree", "full.ktr").stdout
    assert re.search(r"\| vfs_read\(.* count=4242 .*\) \{\n"
                     r".*\|   rw_verify_area\(.*count=4242\)", tree)
    assert re.search(r"\| (\} \w+_mkdirat|\w+_mkdirat\(.*\)) = -ENOENT\n", tree)
    plain = traced.ktrail("report", "--tree", "-e", "func", "plain.ktr").lines[1:]
    assert {(TICK in line, " irq  | " in line) for line in plain} == {(True, True), (False, False)}
    paired = [row for row in calls(traced, "full.ktr", "calls") if row["function"] == "vfs_read"]
    ranked, = [row for row in traced.ktrail.rows("summary", "full.ktr")
               if row["section"] == "functions" and row["function"] == "vfs_read"]
    assert ranked["total"] == sum(row["duration"] for row in paired) > ranked["own"]


@pytest.mark.guests
def test_stop_function_is_the_last_call_and_ends_the_recording(traced):
    noted(traced, "stopped")
    names = [row["function"] for row in calls(traced, "stopped.ktr") if row["comm"] != "sh"]
    assert names == [names[0], names[0], "__x64_sys_mkdir", mkdirat(traced)]
    assert "getppid" in names[0]


@pytest.mark.guests
def test_next_run_sweeps_what_a_killed_one_left_and_spares_another_tracer(traced):
    assert "ktrail_" in noted(traced, "killed") and noted(traced, "left_on") == "0\n"
    noted(traced, "next")
    assert noted(traced, "after") == noted(traced, "before")


@pytest.mark.kernels("6.12")
def test_untraceable_names_get_the_reason(kernel):
    """ktracer goes on after each, so one reading of the kernel's list serves them all."""
    with_tracing(kernel, """
        on_exit ktracer -f
        note bad ktracer -a vfs_raed -a __schedule -a jiffies -a 0x1000 -m no_such -e 'a(' -l vsf
    """)
    noted(kernel, "bad", status=1)
    reasons = ("did you mean vfs_read", "no tracing hook", "a variable", "no function is at",
               "no loaded module", "/a(/", "-l takes block")
    lines = said(kernel, "bad").splitlines()
    assert len(lines) == len(reasons)
    assert all(reason in line for reason, line in zip(reasons, lines)), lines


@pytest.mark.kernels("6.1")
def test_past_the_limit_what_is_left_out_is_told(kernel):
    with_tracing(kernel, """
        grep -c '^tcp_' $T/available_filter_functions >count
        note many ktrail record --engine ftrace \\
            -f 'tcp_*,vfs_read' --args -- known_calls read 4242
    """)
    told = re.search(r"at most 256 functions .* so (\d+) .* without arguments: tcp",
                     said(kernel, "many"))
    assert int(told[1]) == int(noted(kernel, "count")) + 1 - 256
    assert "count=4242" in calls(kernel, "trace.ktr")[-1]["args"]


@pytest.mark.kernels("6.12")
def test_globs_have_no_limit_where_the_kernel_has_fprobes(kernel):
    with_tracing(kernel, """
        tracing_state >before
        note many ktrail record --engine ftrace \\
            -f 'tcp_*,vfs_*,security_*,!security_file_permission' \\
            --args --returns -- known_calls read 4242 mkdir /tmp/globbed
        tracing_state >after
    """)
    assert "warning" not in said(kernel, "many")
    entries = {row["function"]: row for row in calls(kernel, "trace.ktr")}
    results = {row["function"]: row["ret"] for row in calls(kernel, "trace.ktr", "calls")}
    assert "count=4242" in entries["vfs_read"]["args"] and results["vfs_read"] == 4242
    assert entries["vfs_read"]["caller"] == "ksys_read"
    assert entries["security_path_mkdir"]["args"].endswith(f"mode={0o751:#x}")
    assert results["security_file_free"] is None
    assert "security_file_permission" not in entries | results
    assert noted(kernel, "after") == noted(kernel, "before")


@pytest.mark.kernels("6.1")
def test_missed_returns_count_as_loss(kernel):
    done = kernel.sh(f"ktrail record -f pipe_read --returns -- known_calls sleepers {SLEEPERS}")
    assert "no buffer was full" in done.stderr
    facts = kernel.ktrail.row("info")
    assert facts["counts"]["func.entry"] == SLEEPERS
    assert facts["lost"] >= SLEEPERS - facts["counts"]["func.return"] > 0


@pytest.mark.kernels("6.12")
def test_one_copy_by_address_and_modules_that_come_and_go(kernel):
    """c_start serves /proc/cpuinfo, /proc/crypto and others; the first is the architecture's."""
    with_tracing(kernel, """
        modprobe -r null_blk; modprobe -a configfs brd; on_exit modprobe -r null_blk
        note module ktrail record -f 'null_blk:*,brd:*' -o module.ktr -- sh -ec '
            dd if=/dev/ram0 of=/dev/null count=1 iflag=direct; modprobe null_blk; rmmod brd
            dd if=/dev/nullb0 of=/dev/null count=1 iflag=direct'
        both='head -n 1 /proc/cpuinfo; cat /proc/crypto'
        note one ktrail record --engine ftrace \\
            -f "$(awk '$3 == "c_start" { print $1; exit }' /proc/kallsyms)" \\
            -o one.ktr -- sh -c "$both"
        note all ktrail record --engine ftrace \\
            -f c_start --returns -o all.ktr -- sh -c "$both"
    """)
    assert "not loaded" in said(kernel, "module")
    assert {"brd_submit_bio", "null_queue_rq"} < {
        row["function"] for row in calls(kernel, "module.ktr")}
    assert {(row["function"], row["comm"]) for row in calls(kernel, "one.ktr")} == {
        ("c_start", "head")}
    assert {row["comm"] for row in calls(kernel, "all.ktr", "calls")} == {"head", "cat"}


@pytest.mark.kernels("dev")
@pytest.mark.may_skip("dev")
def test_a_kernel_that_refuses_function_tracing_gets_one_line(kernel):
    if kernel.sh("head -c 1 /sys/kernel/tracing/available_filter_functions || :").stdout:
        pytest.skip("this kernel allows function tracing")
    for command, status in (("ktrail record -f vfs_read -- touch ran", 125),
                            ("ktrail list functions", 1), ("ktracer -R", 1)):
        line, = kernel.sh(command, status=status).stderr.splitlines()
        assert "the kernel refuses function tracing" in line
    assert not (kernel.dir / "ran").exists()
    checks = {row["feature"]: row["works"] for row in kernel.sh(
        "ktrail doctor --format json", status=None).rows()}
    assert checks["tracepoints"] and not checks["functions"]
