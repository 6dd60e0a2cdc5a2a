"""The static builds record and answer with nothing around them, and say what they leave out."""

import gzip
import shutil

import pytest
from fake_dump import FakeKernel
from harness import ROOT, Ktrail, run

EXAMPLE = ROOT / "examples/demo.ktr"


def build(machine):
    return run([ROOT / "tools/static", machine], timeout=1800).lines[-1]


@pytest.fixture(scope="module")
def x86_64():
    return build("x86_64")


@pytest.fixture
def static(x86_64, tmp_path):
    return Ktrail(tmp_path, x86_64)


@pytest.mark.kernels("dev", "5.10", "arm64")
def test_records_and_answers_in_an_empty_root(kernel):
    """There is no /dev, /tmp or /etc, and tracefs is not mounted. The command is ktrail itself."""
    shutil.copy(build("aarch64" if kernel.name == "arm64" else "x86_64"), kernel.dir / "ktrail")
    shutil.copy(EXAMPLE, kernel.dir / "demo.ktr")
    assert (kernel.dir / "ktrail").stat().st_size < 10 << 20
    kernel.sh("""
        mkdir root; mount -t tmpfs none root; trap 'umount -R root' EXIT
        mkdir root/{proc,sys}; mount -t proc proc root/proc; mount -t sysfs sysfs root/sys
        cp ktrail demo.ktr root
        chroot root /ktrail record -- /ktrail info demo.ktr
        chroot root /ktrail summary --format json >summary
        chroot root /ktrail sql --format csv 'select comm from process_exit' >sql
        chroot root /ktrail export --to html -o page.html
        cp root/trace.ktr .
    """)
    assert (kernel.dir / "summary").read_text() == kernel.ktrail("summary", "--format=json").stdout
    assert (kernel.dir / "sql").read_text().split() == ["comm", "ktrail"]
    info = kernel.ktrail.row("info")
    assert info["lost"] == 0 and info["counts"]["syscall.entry"] > 5


@pytest.mark.parametrize("question", [
    ["report"], ["summary"], ["io", "latency"], ["export", "--to", "perfetto", "-o", "-"],
    ["sql", "select comm, percentile(duration, 99) from syscalls group by 1"],
], ids=lambda question: question[0])
def test_answers_equal_those_of_the_usual_build(static, ktrail, question):
    assert static(*question, EXAMPLE).data == ktrail(*question, EXAMPLE).data != b""


def test_compressed_input_is_read(static, ktrail):
    (static.dir / "demo.gz").write_bytes(gzip.compress(EXAMPLE.read_bytes()))
    assert static("report", "demo.gz").data == ktrail("report", EXAMPLE).data


def test_utf16_is_refused_with_the_reason(static):
    (static.dir / "trace.txt").write_text("# tracer: nop\n", encoding="utf-16")
    assert "this build cannot convert" in static("report", "trace.txt", status=1).stderr


def test_a_dump_is_refused_with_the_reason(static):
    dead = FakeKernel()
    dead.add_instance("ktracer", [[1]])
    line, = static("report", dead.write(static.dir / "vmcore"), status=1).stderr.splitlines()
    assert "static build of ktrail leaves out libkdumpfile" in line


@pytest.mark.parametrize("database", ["mysql", "clickhouse"])
def test_a_database_is_refused_with_the_reason(static, database):
    said = static("export", "--to", database, "--database", "trace", EXAMPLE, status=1).stderr
    assert "static build of ktrail leaves out" in said
