"""Holds each script in examples/ to the answer of the built-in command that does the same."""

import re

import pytest

from harness import ROOT
from slow_disk import MS, SECOND, Disk

LIVE = pytest.mark.kernels("dev")
USAGE = ("device", "kind", "read_bytes", "write_bytes")
OWNERS = (*USAGE, "task", "pid", "comm")
COUNTS = ("device", "action", "op", "rw", "count", "bytes")


def example(name):
    return "script", ROOT / f"examples/{name}.lua"


def table(rows, *keys):
    assert rows
    return sorted(([row[key] for key in keys] for row in rows), key=str)


@pytest.fixture(scope="module")
def recorded(module_kernel):
    """Cold reads of two files, and buffered writes by two programs, on a disk of its own."""
    module_kernel.sh("""
        truncate -s 64M image; mkfs.ext4 -q image; mkdir disk
        device=$(losetup -f --show image)
        trap 'umount disk; losetup -d $device' EXIT
        mount $device disk
        head -c 1M /dev/zero >disk/cold; head -c 64K /dev/zero >disk/direct
        umount disk; mount $device disk
        ktrail record -e file,block -d $device --sync -- sh -c '
            dd if=disk/cold of=disk/copy bs=16K status=none
            dd if=disk/direct of=/dev/null bs=16K iflag=direct status=none
            sleep 0.05; head -c 300K /dev/zero >disk/written'
    """)
    return module_kernel.ktrail


@LIVE
def test_countall(recorded):
    rows = recorded.rows(*example("countall"))
    assert table(rows, *COUNTS) == table(recorded.rows("io", "count"), *COUNTS)


@LIVE
def test_iotop(recorded):
    rows = recorded.rows(*example("iotop"))
    assert table(rows, *OWNERS) == table(recorded.rows("io", "top"), *OWNERS)
    assert (rows[0]["comm"], rows[0]["read_bytes"], rows[0]["write_bytes"]) == ("dd", 2**20, 2**20)
    rows = recorded.rows(*example("iotop"), "--arg", "interval=20ms")
    assert table(rows, *OWNERS) == table(recorded.rows("io", "top", "--interval", "20ms"), *OWNERS)


@LIVE
@pytest.mark.parametrize("comm", [None, "head"])
def test_topfile(recorded, comm):
    keys = *USAGE, "inode", "path"
    rows = recorded.rows(*example("topfile"), *(["--arg", f"comm={comm}"] if comm else []))
    builtin = recorded.rows("io", "files", *(["--comm", comm] if comm else []))
    assert table(rows, *keys) == table(builtin, *keys)
    assert [row["write_bytes"] for row in rows
            if str(row["path"]).endswith("/written")] == [300 * 1024]


@LIVE
@pytest.mark.parametrize("name", ["cold", "direct"])
def test_traceread(recorded, name):
    text = recorded(*example("traceread"), "--arg", f"file={name}", "--clock", "raw").stdout
    calls = re.findall(
        r"([\d.]+) +\S+  read dd\((\d+)\) \S+, offset (\d+), count (\d+)\n(.*?)  return (\d+)",
        text, re.DOTALL)
    ours = [(int(entry.replace(".", "")), int(tid), int(offset), int(count), int(ret),
             sorted(map(int, re.findall(r"block.queue sector (\d+)", steps))))
            for entry, tid, offset, count, steps, ret in calls]
    builtin = [(row["time"], row["tid"], row["offset"], row["count"], row["ret"],
                sorted(io["sector"] for io in row["ios"] if io["caused"]))
               for row in recorded.rows("io", "reads", "--file", name)]
    assert ours == builtin and ours[0][-1]
    assert all(step in calls[0][4] for step in ("block.issue", "block.complete", "q2c"))


@pytest.mark.parametrize("sample", ["mixed", "stack", "flush"])
def test_on_blktrace_files(ktrail, sample):
    files = ROOT / "tests/samples/blktrace" / sample
    for name, command, keys in (("countall", "count", COUNTS), ("iotop", "top", OWNERS)):
        rows = ktrail.rows(*example(name), "--arg", "top=100", files)
        assert table(rows, *keys) == table(ktrail.rows("io", command, files), *keys)


def test_spectest(ktrail):
    """watch stamps its hit when the limit passes, and the script when the I/O ends."""
    trace = Disk().busy(6).io(SECOND, 800, 200 * MS, 1300 * MS).io(3 * SECOND, 900, d2c=2 * SECOND)
    trace.write(ktrail.dir / "trace.ktr")
    cause, *events = ktrail(*example("spectest")).lines
    watched = ktrail("watch", "--when", "ios.q2c > 1s").stdout
    for fact in "sector 800 on 8,0", "at 1.000000000", "q2c 1.50s = q2d 200ms + d2c 1.30s":
        assert fact in cause and fact in watched
    assert events == ktrail("watch", "--when", "block.complete.sector == 800").lines[-15:]
    assert not ktrail(*example("spectest"), "--arg", "limit=3s").stdout
