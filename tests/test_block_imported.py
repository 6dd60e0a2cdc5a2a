"""Other tools' traces of storage that is more than one plain disk."""

import struct

import pytest
from blktrace_files import SAMPLES, device_number, from_lines, pack
from harness import ROOT

NAMESPACE, PATH = (259, 2), (259, 1)


def test_io_on_a_multipath_namespace_completes(ktrail):
    """dd wrote 32 blocks of 64 KiB and read 16, and trace-cmd recorded the block events."""
    trace = ROOT / "tests/samples/trace-dat/nvme-multipath.dat.gz"
    result = ktrail("report", "-e", "ios", "--format", "json", trace)
    ios = [row["fields"] for row in result.rows()]
    upper = {io["id"]: io for io in ios if io["device"] == "259,2"}
    lower = [io for io in ios if io["device"] == "259,1"]
    assert sorted(io["op"] for io in upper.values()) == ["read"] * 16 + ["write"] * 32
    assert sorted(io["parent"] for io in lower) == sorted(upper)
    assert all(io["q2c"] and upper[io["parent"]]["q2c"] for io in lower)
    assert "unmatched" not in ktrail("io", "latency", trace).stderr
    assert {(row["device"], row["op"]): row["bytes"] for row in ktrail.rows("io", "count", trace)
            if row["action"] == "complete"} == {
        (device, op): size for device in ("259,1", "259,2")
        for op, size in (("read", 1 << 20), ("write", 2 << 20))}


def test_bios_that_merge_on_a_path_all_complete(ktrail):
    """The kernel completes only the request's first bio on the namespace."""
    records = from_lines("""Q W 8 8
                            A W 8 8
                            G W 8 8
                            Q W 16 8
                            A W 16 8
                            M W 16 8
                            D W 8 16
                            C W 8 8
                            C W 8 16 -5""", device=PATH)
    for index in 0, 3, 7:
        records[index].device = device_number(NAMESPACE)
    for record in records[1], records[4]:
        record.payload = struct.pack(">IIQ", device_number(NAMESPACE), device_number(PATH),
                                     record.sector)
    for record in records:
        record.sequence = 1 + sum(other.device == record.device and other.time < record.time
                                  for other in records)
    (ktrail.dir / "both").write_bytes(pack(records))
    ios = [row["fields"] for row in ktrail.rows("report", "-e", "ios", "-d", "259,2", "both")]
    assert [(io["sector"], io["q2c"], io["error"]) for io in ios] == [(8, 7000, 0), (16, 5000, -5)]


def test_a_partition_of_the_traces_disk_stands_for_that_disk(ktrail):
    whole = ktrail("io", "count", "-d", "vdb", SAMPLES / "stack")
    part = ktrail("io", "count", "-d", "/dev/vdb1", SAMPLES / "stack")
    assert part.lines == whole.lines != [] and "whole disk" in part.stderr
    assert "is no device" in ktrail("io", "count", "-d", "dm-01", SAMPLES / "stack",
                                    status=2).stderr


@pytest.mark.kernels("dev")
def test_a_mounted_partition_is_found_again_in_its_recording(kernel):
    done = kernel.sh("""
        truncate -s 64M image; mkdir m
        disk=$(losetup -f -P --show image)
        trap 'umount m; losetup -d $disk' EXIT
        add_partition $disk 1 2048 100000
        read -r number </sys/class/block/${disk#/dev/}p1/dev
        mknod part b ${number/:/ }
        mkfs.ext4 -q part; mount part m
        ktrail record -d m -- dd if=/dev/zero of=m/x bs=1M count=2 conv=fsync status=none
        for name in m part; do ktrail io files trace.ktr -d $name --format json; done
    """)
    assert [row["write_bytes"] for row in done.rows()
            if str(row["path"]).endswith("/x")] == [2 << 20] * 2
