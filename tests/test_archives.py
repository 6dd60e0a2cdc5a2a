"""Traces that are compressed or in archives, and the limits on unpacking them."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import pytest
from blktrace_files import SAMPLES, blkparse_folder, sample_files
from harness import ROOT, run

DAT = gzip.decompress((ROOT / "tests/samples/trace-dat/sched.dat.gz").read_bytes())
TEXT = (ROOT / "tests/samples/text/kernel-trace.txt").read_bytes()
KTR = (ROOT / "tests/samples/release-1.0/ftrace-engine.ktr").read_bytes()
NOISE = random.Random(1).randbytes(100_000)


def tar(members, compression=""):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def zip_of(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def with_bystanders(content):
    return {"report/": b"", "report/dmesg": b"[    0.000000] Linux version 6.1\n",
            "report/core": NOISE, "report/trace": content, "__MACOSX/._trace": b"\0\5\x16\7",
            "report/empty": b""}


PACKERS = {
    "xz": lzma.compress,
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "bzip2": bz2.compress,
    "lz4": lambda data: run(["lz4"], input=data).data,
    "gzip twice": lambda data: gzip.compress(gzip.compress(data)),
    "tar": lambda data: tar({"t": data}),
    "tar.gz": lambda data: tar(with_bystanders(data), "gz"),
    "tar.xz": lambda data: tar(with_bystanders(data), "xz"),
    "tar.zst": lambda data: run(["zstd"], input=tar({"t": data})).data,
    "zip": lambda data: zip_of(with_bystanders(data)),
    "gz in tar.bz2 in zip": lambda data: zip_of({"a": tar({"b": gzip.compress(data)}, "bz2")}),
}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("content", [DAT, TEXT, KTR], ids=["trace.dat", "text", "ktr"])
def test_a_packed_trace_reads_the_same(ktrail, packer, content):
    packed = PACKERS[packer](content)
    (ktrail.dir / "packed").write_bytes(packed)
    expected = ktrail("report", "-", input=content).stdout
    assert ktrail("report", "packed").stdout == expected != ""
    assert ktrail("report", "-", input=packed).stdout == expected


def test_the_files_of_one_recording_are_read_together_and_its_text_is_not(ktrail):
    members = {f"out/{path.name}": path.read_bytes() for path in sample_files("stack")}
    lines = blkparse_folder(SAMPLES / "stack")
    members["out/parsed.txt"] = "\n".join(lines).encode()
    (ktrail.dir / "all.tgz").write_bytes(tar(members, "gz"))
    assert ktrail("export", "--to", "blkparse", "all.tgz").lines == lines
    run(["tar", "xf", "all.tgz"], cwd=ktrail.dir)
    (ktrail.dir / "all.tgz").rename(ktrail.dir / "out/all.tgz")
    assert ktrail("export", "--to", "blkparse", "out").lines == lines


def test_no_member_reaches_the_disk_by_its_name(ktrail):
    (ktrail.dir / "tmp").mkdir()
    for name in "../escaped", str(ktrail.dir / "absolute"), "plain":
        assert len(ktrail("report", "-", input=tar({name: DAT}),
                          env={"TMPDIR": str(ktrail.dir / "tmp")}).lines) == 4
    assert [path.name for path in ktrail.dir.rglob("*")] == ["tmp"]
    assert not (ktrail.dir.parent / "escaped").exists()


@pytest.mark.parametrize("data, said", [
    (zip_of({"notes": b"hello\n"}), "holds no trace"),
    (tar({"a.dat": DAT, "b.dat": DAT}), "input/a.dat and standard input/b.dat are not one"),
    (lzma.compress(DAT)[:100], "cannot be unpacked"),
    (lzma.compress(b"hello\n"), "is text")], ids=["no trace", "two", "cut", "text"])
def test_what_cannot_be_read_is_named(ktrail, data, said):
    assert said in ktrail("info", "-", input=data, status=1).stderr


def test_a_cut_or_garbled_archive_is_never_whole(ktrail):
    packed = tar({"trace": TEXT, "more": NOISE}, "gz")
    assert len(ktrail("report", "-", input=packed[:50_000], status=3).lines) == 28
    bad_checksum = packed[:-8] + bytes(4) + packed[-4:]
    assert "gzip" in ktrail("report", "-", input=bad_checksum, status=3).stderr


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, lambda data: zip_of({"a": data})])
def test_five_layers_are_the_limit(ktrail, pack):
    data = DAT
    for _ in range(5):
        data = pack(data)
    assert len(ktrail("report", "-", input=data).lines) == 4
    assert "limit is 5 layers" in ktrail("report", "-", input=pack(data), status=1).stderr


@pytest.mark.parametrize("start", [TEXT, DAT], ids=["text", "trace.dat"])
def test_a_bomb_is_refused(ktrail, start):
    """64 GiB in 2 MB."""
    blanks = run(["zstd", "-c"], input=bytes(16 << 20)).data
    bomb = run(["zstd", "-c"], input=start).data + blanks * 4096
    assert "unpacks to more than the limit" in ktrail("info", "-", input=bomb, status=1).stderr
