"""The owner of I/O that the kernel holds back, rewrites, or submits on someone's behalf."""

import pytest
from captured import events, note, total, where, with_disks

pytestmark = [pytest.mark.slow("6.12")]

KIB = 1 << 10
MIB = 1 << 20
PAGE = 4 * KIB


def extents(kernel, trace, device="disk"):
    return events(kernel, trace, "-e", "block.extent", "-d", note(kernel, device))


LIMITED = r"""
    echo $$ >$pod/cgroup.procs
    big() { ln -sf /usr/bin/dd $work/$1; $work/$1 bs=64K count=4 status=none "${@:2}"; }
    big reader if=$work/m/file of=/dev/null iflag=direct
    big writer if=/dev/zero of=$work/m/file oflag=direct conv=notrunc
    big cached if=$work/m/file of=/dev/null
    big buffered if=/dev/zero of=$work/m/new conv=fsync
    page_io aio aio-write $work/m/file 0 1 4
    big raw if=$raw of=/dev/null iflag=direct
    page_io raw-aio aio-write $raw 0 1 4
    page_io raw-ring ring-read $raw 0 1 4
"""


@pytest.fixture(scope="module")
def limited(module_kernel):
    """Each I/O is more than the group's allowance for one of the throttle's slices."""
    (module_kernel.dir / "workload").write_text(LIMITED)
    with_disks(module_kernel, """
        new_disk 16M; raw=$disk; new_disk 64M; new_filesystem ext4 $disk $work/m
        number_of $disk >disk; number_of $raw >raw; echo $work/m >folder
        head -c 256K /dev/zero >$work/m/file; sync -f $work/m
        new_cgroup pod; export pod=$cgroup work raw
        for device in $disk $raw; do
            echo $(number_of $device | tr , :) {r,w}bps=524288 {r,w}iops=9 >$pod/io.max
        done
        for scope in command system; do
            uncache $work/m/file; rm -f $work/m/new
            ktrail record $([ $scope = command ] || echo -a) -e block,file -o $scope.ktr -- \\
                bash -e workload
        done
    """)
    return module_kernel


@pytest.mark.guests
@pytest.mark.parametrize("trace", ["command.ktr", "system.ktr"])
def test_io_that_a_limit_held_keeps_its_owner_and_file(limited, trace):
    file, new = (note(limited, "folder") + name for name in ("/file", "/new"))
    rows = extents(limited, trace)
    assert not where(rows, kind="unknown")
    assert total(where(rows, kind="data"), "owner_comm", "op", "path") == {
        ("reader", "read", file): 256 * KIB, ("writer", "write", file): 256 * KIB,
        ("cached", "read", file): 256 * KIB, ("buffered", "write", new): 256 * KIB,
        ("aio", "write", file): 4 * PAGE}
    assert [row["offset"] for row in where(rows, owner_comm="reader", kind="data")] == [
        0, 64 * KIB, 128 * KIB, 192 * KIB]
    raw = extents(limited, trace, "raw")
    ring = [row for row in raw if (row["owner_comm"] or "").startswith(("iou-wrk", "raw-ring"))]
    assert total(ring, "op") == {"read": 4 * PAGE}
    assert total([row for row in raw if row not in ring], "owner_comm") == {
        "raw": 256 * KIB, "raw-aio": 4 * PAGE}


@pytest.mark.guests
def test_the_time_held_lies_within_the_call_and_is_most_of_it(limited):
    ios = events(limited, "command.ktr", "-e", "ios")
    calls = events(limited, "command.ktr", "-e", "file.read,file.write")
    for comm in ("reader", "writer", "raw"):
        held = where(ios, comm=comm, limited=True)
        assert len(held) >= 2
        for io in held:
            call = next(call for call in where(calls, comm=comm) if call["time"] > io["time"])
            assert call["time"] - call["duration"] <= io["time"] - io["throttled"]
        assert max(io["throttled"] for io in held) > 50e6
    assert all(io["throttled"] > 0 for io in where(ios, comm="cached", limited=True))
    written_back = where(ios, comm="buffered", limited=True)
    assert written_back and all(io.get("throttled") is None for io in written_back)
    assert not where(ios, kind="journal", limited=True)


@pytest.mark.kernels("dev", "6.1")
def test_what_a_kernel_thread_moves_is_neither_its_own_nor_an_earlier_writers(kernel, ktrail):
    with_disks(kernel, """
        . $ROOT/tests/recording.sh
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk
        start_recording trace.ktr -d $disk
        page_io early write $work/m/image 0 1 64; sync $work/m/image; uncache $work/m/image
        inner=$(losetup --find --show $work/m/image); on_exit losetup -d $inner
        dd if=$inner of=/dev/null bs=256K iflag=direct status=none
        for round in 1 2; do
            dd if=/dev/zero of=$inner bs=256K count=1 oflag=direct conv=fsync status=none
        done
        kill -INT $!; wait $!
    """)
    rows = [row for row in extents(kernel, "trace.ktr") if row["inode"]]
    assert total(rows, "op", "kind", "owner_comm", "reason") == {
        ("write", "data", "early", None): 256 * KIB,
        ("read", "unknown", None, "kernel_thread"): 256 * KIB,
        ("write", "unknown", None, "kernel_thread"): 512 * KIB}
    assert "kernel_thread" in ktrail("io", "top").stdout


def test_encrypted_and_compressed_writes_are_their_writers(kernel):
    """The text shrinks to a fraction, so the truth is what Btrfs says that it has stored."""
    result = with_disks(kernel, """
        new_disk 64M
        mkfs.ext4 -qF -b 4096 -O encrypt -E lazy_itable_init=0,lazy_journal_init=0 $disk
        mkdir $work/e; mount $disk $work/e; on_exit umount $work/e; number_of $disk >encrypted
        [ ! -e /lib/modules/$(uname -r) ] || modprobe -a xts ecb cts cbc
        key=$(head -c 64 /dev/urandom | xfs_io -c add_enckey $work/e | awk '{print $NF}')
        mkdir $work/e/secret; xfs_io -c "set_encpolicy $key" $work/e/secret
        new_disk 128M; new_filesystem btrfs $disk $work/b compress=lzo; number_of $disk >compressed
        ktrail record --sync -e block -- sh -ec "
            page_io hider write $work/e/secret/file 0 1 100
            page_io packer write $work/b/one 0 1 64; page_io other write $work/b/two 0 1 32"
        sync -f $work/b
        btrfs inspect-internal dump-tree -t fs $disk |
            awk '/extent data disk byte/ { sum += $NF } END { print sum }' >stored
    """)
    assert "warning" not in result.stderr
    hidden = where(extents(kernel, "trace.ktr", "encrypted"), op="write", kind="data")
    assert total(hidden, "owner_comm") == {"hider": 100 * PAGE}
    assert hidden[0]["offset"] == 0 and hidden[0]["path"].endswith("/secret/file")
    packed = where(extents(kernel, "trace.ktr", "compressed"), op="write", kind="data")
    stored = int(note(kernel, "stored"))
    assert stored < 48 * PAGE
    assert total(packed, "owner_comm") == {"packer": stored * 2 // 3, "other": stored // 3}


@pytest.mark.kernels("dev")
def test_a_file_that_is_kept_in_the_metadata_is_not_called_unwritten(kernel):
    result = with_disks(kernel, """
        new_disk 128M; new_filesystem btrfs $disk $work/b
        ktrail record --sync -e block -- sh -c "echo small >$work/b/file"
    """)
    assert "unwritten" not in result.stderr and "in its metadata or journal" in result.stderr


@pytest.mark.guests
def test_parity_is_the_writers_and_the_superblock_is_metadata(kernel):
    with_disks(kernel, """
        modprobe raid456
        for member in 0 1 2; do new_disk 16M; members+=($disk); number_of $disk >member$member; done
        new_array --level 5 --chunk 64 "${members[@]}"
        load="dd if=/dev/zero of=$array bs=128K count=4 oflag=direct status=none
              page_io part direct-write $array 1000 1 1"
        ktrail record -e block -o command.ktr -- sh -ec "$load"
        echo clean >/sys/block/${array#/dev/}/md/array_state
        ktrail record -e block -o system.ktr -a -- sh -ec "$load"
    """)
    for trace in ("command.ktr", "system.ktr"):
        members = [extents(kernel, trace, f"member{number}") for number in range(3)]
        for rows in members:
            assert total(where(rows, owner_comm="dd"), "op")["write"] == 256 * KIB
            assert {row["kind"] for row in rows} <= {"data", "metadata"}
        assert total(where(sum(members, []), owner_comm="part"), "op")["write"] == 2 * PAGE
    assert all(where(rows, kind="metadata", op="write") for rows in members)


@pytest.mark.guests
@pytest.mark.slow
def test_io_on_a_multipath_namespace_ends_with_its_io_on_the_path(boot, ktrail):
    image = ktrail.dir / "namespace"
    image.write_bytes(bytes(16 * MIB))
    kernel = boot(qemu=f"""
        -device nvme-subsys,id=s0,nqn=s0 -device nvme,serial=a,subsys=s0,id=c0
        -device nvme,serial=a,subsys=s0,id=c1 -drive file={image},if=none,id=d0,format=raw
        -device nvme-ns,drive=d0,bus=c0,nsid=1,shared=on""".split())
    with_disks(kernel, """
        modprobe nvme
        until disk=$(ls /dev/nvme?n1) && head -c 1 $disk; do sleep 0.1; done &>/dev/null
        number_of $disk >disk
        ktrail record -d $disk -e block -- sh -ec "
            dd if=/dev/zero of=$disk bs=64K count=8 oflag=direct status=none
            dd if=/dev/zero of=$disk bs=4M count=1 oflag=direct status=none
            page_io merged write $disk 0 1 16"
    """)
    ios = [io for io in events(kernel, "trace.ktr", "-e", "ios") if io["bytes"]]
    above = where(ios, device=note(kernel, "disk"))
    below = [io for io in ios if io not in above]
    assert total(above, "comm") == total(below, "comm") == {
        "dd": 4 * MIB + 512 * KIB, "merged": 16 * PAGE}
    for io in above:
        ends = [part["time"] + part["q2c"] for part in where(below, parent=io["id"])]
        assert io["time"] + io["q2c"] == max(ends)
    assert "c0n1" in ktrail("io", "latency").stdout.replace("c1n1", "c0n1")
