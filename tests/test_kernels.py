"""Tries every cell of the table in docs/kernels.md on its kernel, against a known workload.

Each check returns whether the feature works. If it does, the answer must be exact; if not, ktrail
must have said why.
"""

import datetime
import gzip
import re
import shutil

import pytest
from harness import ROOT
from tracing import calls, dump_rows, noted, said, with_tracing
from vm import KERNELS

pytestmark = [pytest.mark.core, pytest.mark.guests]

CALLS, READS, PAGE = 2000, 200, 4096
CHECKS = {}
# These need a guest of their own. On 6.1 and 6.12, other files test them in depth in every run.
OWN_GUEST = pytest.mark.slow("6.1", "6.12", "6.12-rt")


def read_table():
    text = (ROOT / "docs/kernels.md").read_text().partition("## What works where")[2]
    lines = re.search(r"(^\|.*\n)+", text, re.M)[0].splitlines()
    titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert titles[1:] == list(KERNELS)
    return {row[0]: dict(zip(KERNELS, row[1:], strict=True)) for row in rows}


TABLE = read_table()


def checks(feature, *marks):
    return lambda check: CHECKS.setdefault(feature, pytest.param(feature, check, marks=marks,
                                                                 id=check.__name__))


@pytest.fixture(scope="module")
def parameters(module_kernel):
    with_tracing(module_kernel, """
        on_exit ktracer -f
        note persistent ktracer --boot --persistent
        note parameters ktracer --boot --linear -a kernel_clone -a run_init_process
    """)
    return noted(module_kernel, "parameters").strip()


@pytest.fixture(scope="module")
def recorded(module_kernel):
    with_tracing(module_kernel, f"""
        new_module null_blk
        load='known_calls getppid {CALLS}; page_io reader direct-read /dev/nullb0 0 2 {READS}
            identities name-thread'
        number_of /dev/nullb0 >device
        record() {{ note $1 ktrail record -o $1.ktr "${{@:2}}"; }}
        record usual -- sh -c "$load"
        record ftrace --engine ftrace -- sh -c "$load"
        record faults -e page,process -- known_calls read 4242
        record functions -f vfs_read,c_start --args --returns --stack func --engine ftrace \\
            -- sh -c 'known_calls read 4242; head -n 1 /proc/cpuinfo; cat /proc/crypto' >/dev/null
        grep ' c_start$' /proc/kallsyms >copies
    """)
    return module_kernel


@pytest.fixture(scope="module")
def crashed(module_boot, parameters):
    """One guest is traced from its boot, then by ktracer, and so up to a panic."""
    kernel = module_boot(append=parameters, memory_mb=384, dumpable=True)
    with_tracing(kernel, """
        note boot ktracedump -D -J TID
        # The boot has filled the kernel's 128 names, and older tasks would take their places back.
        echo 1024 >$T/saved_cmdlines_size
        modprobe null_blk
        note global ktracer -f --global jiffies
        ktracer -A 30000 -a vfs_read -a null_queue_rq -a __handle_sysrq -B
        date +%s >before
        page_io reader direct-read /dev/nullb0 0 1 3
        known_calls read 4242
        date +%s >after
        note live ktracedump -D -J Args,Comm,global0
        TZ=UTC note wall ktrail report --kernel --clock wall --where 'arg2 == 4242'
    """)
    kernel.panic("echo c >/proc/sysrq-trigger")
    dump = kernel.dump()
    kernel.guest.close()
    yield kernel
    dump.unlink()


def assert_exact(kernel, name):
    noted(kernel, name)
    trace, device = f"{name}.ktr", noted(kernel, "device").strip()
    info = kernel.ktrail.row("info", trace)
    assert (info["lost"], info["gaps"], info["complete"]) == (0, 0, True)
    for comm, call, count in (("known_calls", "getppid", CALLS), ("reader", "pread64", READS)):
        assert [(row["calls"], row["errors"])
                for row in kernel.ktrail.rows("summary", "--comm", comm, trace)
                if row["section"] == "syscalls" and row["syscall"] == call] == [(count, 0)]
    counted = {row["action"]: (row["op"], row["count"], row["bytes"])
               for row in kernel.ktrail.rows("io", "count", trace)
               if row["device"] == device and row["bytes"]}
    for action in ("queue", "issue", "complete"):
        assert counted[action] == ("read", READS, READS * PAGE)
    return info["facts"]["engine"]


@checks("system calls, processes and disk I/O")
def usual_engine(use):
    kernel = use("recorded")
    engine = assert_exact(kernel, "usual")
    assert ("ftrace engine" in said(kernel, "usual")) == (engine == "ftrace")
    return True


@checks("the same with `--engine ftrace`")
def ftrace_engine(use):
    return assert_exact(use("recorded"), "ftrace") == "ftrace"


@checks("paths of files, and owners of I/O")
def paths_and_owners(use):
    kernel = use("recorded")
    if "block.extent" not in kernel.ktrail.row("info", "usual.ktr")["counts"]:
        assert "no file.* or block.extent" in said(kernel, "usual")
        return False
    reads = calls(kernel, "usual.ktr", "file.read")
    assert sum(row["path"] == "/dev/nullb0" for row in reads) == READS
    assert {row["comm"] for row in calls(kernel, "usual.ktr", "ios")} == {"reader"}
    return True


@checks("page faults")
def page_faults(use):
    kernel = use("recorded")
    noted(kernel, "faults")
    counts = kernel.ktrail.row("info", "faults.ktr")["counts"]
    assert counts["process.exit"] == 1
    assert ("page_fault_user" in said(kernel, "faults")) == ("page.fault" not in counts)
    return "page.fault" in counts


@checks("functions, with arguments, results and stacks")
def functions(use):
    kernel = use("recorded")
    noted(kernel, "functions")
    read, = [row for row in calls(kernel, "functions.ktr") if row.get("arg2") == hex(4242)]
    assert re.fullmatch(r"file=0xffff\w+ buf=0x\w+ count=4242 pos=0x\w+", read["args"])
    assert (read["function"], read["caller"]) == ("vfs_read", "ksys_read")
    assert read["stack"][0] in ("vfs_read", "ksys_read") and "address" not in read
    assert 4242 in {row["ret"] for row in calls(kernel, "functions.ktr", "calls")}
    return True


@checks("arguments of more than 256 functions", pytest.mark.slow)
def many_arguments(use):
    """test_functions.py holds both answers against a recording, which takes a minute."""
    doctor = use("module_kernel").sh("ktrail doctor", status=None, timeout=900).stdout
    assert "--args and --returns, for" in doctor
    return "for any number of functions" in doctor


@checks("ktracer and ktracedump", OWN_GUEST)
def ktracer(use):
    kernel = use("crashed")
    rows = dump_rows(noted(kernel, "live"))
    assert [row["Function"] for row in rows].count("null_queue_rq") == 3
    assert [row["Comm"] for row in rows
            if re.search(r"\bcount=4242\b", row["Args"])] == ["known_calls"]
    assert "kernel's text" not in said(kernel, "live")
    return True


@checks("`ktracer --global`", OWN_GUEST)
def global_variables(use):
    kernel = use("crashed")
    values = {row["global0"] for row in dump_rows(noted(kernel, "live"))}
    assert values
    if values == {"-"}:
        assert "CONFIG_KALLSYMS_ALL" in said(kernel, "global")
        return False
    return len(values) > 1 and "-" not in values


@checks("tracing a boot", OWN_GUEST)
def boot_path(use):
    records = [(row["Function"], row["TID"]) for row in dump_rows(noted(use("crashed"), "boot"))]
    return records[0] == ("kernel_clone", "0") and ("run_init_process", "1") in records


@checks("a buffer that survives a reset", OWN_GUEST)
def persistent_buffer(use):
    """test_ktracer_boot.py boots with these parameters and resets."""
    use("parameters")
    kernel = use("module_kernel")
    if "cannot keep a trace buffer" in said(kernel, "persistent"):
        return False
    return "trace_instance=ktracer@" in noted(kernel, "persistent")


@checks("crash dumps", OWN_GUEST)
def crash_dumps(use):
    kernel = use("crashed")
    done = kernel.ktrail("report", "--format", "json", "vmcore")
    rows = [{**row, **row["fields"]} for row in done.rows()]
    assert (rows[-1]["function"], rows[-1]["caller"], rows[-1]["comm"], rows[-1]["pid"]) == (
        "__handle_sysrq", "write_sysrq_trigger", "bash", rows[-1]["tid"])
    assert [row["comm"] for row in rows if row.get("arg2") == hex(4242)] == ["known_calls"]
    assert [row["function"] for row in rows].count("null_queue_rq") == 3
    info = kernel.ktrail.row("info", "vmcore")
    assert (info["host"], info["cpus"], done.stderr) == ("guest", 2, "")
    assert info["machine"] == ("aarch64" if kernel.name == "arm64" else "x86_64")
    listed = kernel.ktrail.link("ktracedump")("-m", "-F", "-N", "vmcore").lines
    return [line[2:] for line in listed if line.startswith("L ")] == [
        "__handle_sysrq", "null_queue_rq", "vfs_read"]


def test_every_row_has_a_check():
    assert list(TABLE) == list(CHECKS)


@pytest.mark.parametrize("feature, check", CHECKS.values())
def test_cell(request, kernel_name, feature, check):
    works = check(request.getfixturevalue)
    assert TABLE[feature][kernel_name] == ("yes" if works else "no")


def test_functions_that_share_a_name_have_their_own_addresses(recorded):
    """One c_start serves /proc/cpuinfo, and another /proc/crypto."""
    seen = {(row["comm"], int(row["address"], 16)) for row in calls(recorded, "functions.ktr")
            if row["function"] == "c_start"}
    copies = {int(line.split()[0], 16) for line in noted(recorded, "copies").splitlines()}
    assert sorted(comm for comm, _ in seen) == ["cat", "head"]
    assert len(copies & {address for _, address in seen}) == 2


@pytest.mark.parametrize("name", ["usual", "ftrace"])
def test_a_thread_that_names_another_keeps_its_own_name(recorded, name):
    marks = [row for row in calls(recorded, f"{name}.ktr", "syscall.entry")
             if row["syscall"] == "getsid"]
    renames = {row["new_comm"]: row.get("target_tid")
               for row in calls(recorded, f"{name}.ktr", "process.rename")}
    assert [row["comm"] for row in marks[:2]] == ["namer", "namer"]
    assert renames["namer"] == marks[0]["tid"]
    if renames["named"] is None:
        assert "does not say which thread" in said(recorded, name)
    else:
        assert (renames["named"], marks[2]["comm"]) == (marks[2]["tid"], "named")


@OWN_GUEST
def test_the_kernels_buffers_have_wall_clock_times(crashed):
    line, = noted(crashed, "wall").splitlines()
    moment = datetime.datetime.fromisoformat(line[:19] + "+00:00").timestamp()
    assert int(noted(crashed, "before")) <= moment <= int(noted(crashed, "after"))


@pytest.mark.kernels("arm64")
def test_a_trace_reads_the_same_on_the_other_machine(recorded):
    samples = ROOT / "tests/samples"
    shutil.copy(samples / "release-1.0/groups.ktr", recorded.dir / "x86.ktr")
    for name in ("arm64", "syscalls-sched"):
        packed = (samples / f"trace-dat/{name}.dat.gz").read_bytes()
        (recorded.dir / f"{name}.dat").write_bytes(gzip.decompress(packed))
    questions = [f"{command} {trace}" for command in ("report --format json", "summary", "report")
                 for trace in ("usual.ktr", "functions.ktr", "x86.ktr", "arm64.dat",
                               "syscalls-sched.dat")]
    recorded.sh("\n".join(f"ktrail {question} >answer{number}"
                          for number, question in enumerate(questions)))
    for number, question in enumerate(questions):
        assert noted(recorded, f"answer{number}") == recorded.ktrail(*question.split()).stdout
