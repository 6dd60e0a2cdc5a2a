"""A trace is read by the tables of the machine that made it."""

import gzip
import re

import pytest
from harness import ROOT, run
from ring_pages import Machine
from test_trace_dat_format import SYS_ENTER, pages, write

# What arm64's own unistd.h asks of the generic table.
ARM64_WISHES = [f"-D__ARCH_WANT_{wish}" for wish in (
    "RENAMEAT", "NEW_STAT", "SET_GET_RLIMIT", "TIME32_SYSCALLS", "SYS_CLONE3", "MEMFD_SECRET")]


def calls_in_header(header, flags):
    """Number to name, from the kernel's headers for programs."""
    text = run(["gcc", "-E", "-dM", *flags, "-"], input=f"#include <{header}>\n").stdout
    macros = dict(re.findall(r"#define (__NR\w+) (\w+)", text))
    return {int(macros.get(value, value)): name.removeprefix("__NR_")
            for name, value in macros.items()
            if name.startswith("__NR_") and macros.get(value, value).isdigit()
            and name not in ("__NR_syscalls", "__NR_arch_specific_syscall")}


@pytest.mark.parametrize("name, long, header, flags", [
    ("x86_64", 8, "asm/unistd_64.h", []), ("i686", 4, "asm/unistd_32.h", []),
    ("aarch64", 8, "asm-generic/unistd.h", ARM64_WISHES)])
def test_call_names_are_those_of_the_kernels_headers(ktrail, name, long, header, flags):
    calls, machine = calls_in_header(header, flags), Machine(long=long)
    records = [SYS_ENTER.record(machine, 7, number, [0] * 6) for number in calls]
    path = write(ktrail, pages(machine, enumerate(records)), machine=machine,
                 uname=f"Linux box 6.1 {name}")
    assert len(calls) > 300
    assert [row["fields"]["syscall"] for row in ktrail.rows("report", path)] == list(calls.values())


def test_arm64_file_keeps_its_calls_when_converted(ktrail):
    packed = ROOT / "tests/samples/trace-dat/arm64.dat.gz"
    (ktrail.dir / "arm64.dat").write_bytes(gzip.decompress(packed.read_bytes()))
    ktrail("export", "--to", "ktr", "-o", "arm64.ktr", "arm64.dat")
    for name in ("arm64.dat", "arm64.ktr"):
        rows = ktrail.rows("report", "-e", "syscall.entry", name)
        assert [row["fields"]["syscall"] for row in rows] == ["openat", "read", "write", "close"]
        assert ktrail.row("info", name)["machine"] == "aarch64"
