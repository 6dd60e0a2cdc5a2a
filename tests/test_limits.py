"""Past a limit the refusal is quick and clear, even with little memory to do it in."""

import re
import struct

import pytest

import ktr
from harness import run


def limited(ktrail, *args, status, kib=200_000):
    """A sanitizer needs more address space than any limit worth testing."""
    return run(["bash", "-c", f'ulimit -v {kib}; exec "$@"', "-", ktrail.release.path, *args],
               cwd=ktrail.dir, status=status, timeout=60)


def events_chunk(count, rest):
    return ktr.chunk(b"EVTS", b"\0" + ktr.varint(count) + bytes(8) + rest)


HEAD = ktr.chunk(b"HEAD", ktr.Trace().header())


@pytest.mark.parametrize("chunk", [
    ktr.MARKER + b"EVTS" + struct.pack("<IQ", 2**32 - 1, 0),
    events_chunk(2**40, b""),
    events_chunk(1, ktr.varint(2**40) + ktr.sized(b"x")),
    events_chunk(1, ktr.stream([b"a:b\0\1" + ktr.varint(2**30)])),
    ktr.chunk(b"TYPE", b"".join(b"a:%d\0\0\0" % i for i in range(20000))),
], ids=["chunk size", "events", "stream size", "fields", "types"])
def test_absurd_sizes_in_a_ktr_file(ktrail, chunk):
    (ktrail.dir / "trace.ktr").write_bytes(HEAD + chunk)
    assert re.search(f"bytes? {len(HEAD)} ", limited(ktrail, "report", status=3).stderr)


@pytest.mark.parametrize("condition, said", [
    ("(" * 10000 + "ret < 0" + ")" * 10000, "nested more than 64 deep"),
    ("not " * 10000 + "ret < 0", "nested more than 64 deep"),
    (" or ".join(["ret < 0"] * 5000), "more than 4096 parts"),
], ids=["brackets", "nots", "parts"])
def test_absurd_conditions(ktrail, condition, said):
    ktr.Trace().write(ktrail.dir / "trace.ktr")
    assert said in limited(ktrail, "report", "--where", condition, status=2).stderr


def test_running_out_of_memory_is_one_line_and_leaves_no_part(ktrail):
    made = ktr.Trace()
    for i in range(1500):
        made.add(i, "file.read", path=str(i).ljust(60000, "x"), ret=1)
    made.write(ktrail.dir / "trace.ktr", per_chunk=50)
    result = limited(ktrail, "summary", "-o", "out", status=1, kib=80_000)
    assert result.stderr.startswith("ktrail: out of memory") and result.stderr.count("\n") == 1
    assert [path.name for path in ktrail.dir.iterdir()] == ["trace.ktr"]


def test_many_tasks_files_and_cpus(ktrail):
    made = ktr.Trace(cpus=1024)
    for i in range(20000):
        who = {"tid": i + 1, "comm": f"task{i}", "cpu": i % 1024}
        made.call(10 * i, 5, "read", 1, **who)
        made.add(10 * i + 5, "file.read", path=f"/{i}", ret=1, **who)
    made.write(ktrail.dir / "made.ktr")
    ktrail("export", "--to", "ktr", "made.ktr")
    sections = [row["section"] for row in ktrail.rows("summary")]
    assert (sections.count("tasks"), sections.count("files")) == (20000, 20000)
    assert [row["tid"] for row in ktrail.rows("report", "--cpu", "1023", "-e", "file")] == list(
        range(1024, 20001, 1024))
