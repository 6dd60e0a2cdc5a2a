"""The file behind disk I/O that no read or write call names, or that changes under the recorder."""

import pytest
from captured import events, note, total, where, with_disks

KIB = 1 << 10
MIB = 1 << 20


@pytest.fixture(scope="module")
def recorded(module_kernel):
    with_disks(module_kernel, r"""
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk
        out=$PWD; cd $work/m; echo $work >$out/folder
        mkdir -p dir bound lower/bin upper spare ../root ../view
        head -c 64K /dev/zero | tee dir/data >bound/data; head -c 1M /dev/zero >lower/big
        cp /usr/bin/true dir/program; cp /usr/bin/true lower/bin/inside
        mkdir lower/usr; ln -s usr/lib usr/lib64 lower
        [ -d /sys/module/overlay ] || modprobe overlay
        mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=spare ../root
        on_exit umount $work/root
        mount --bind /usr ../root/usr; on_exit umount $work/root/usr
        sync -f .
        for file in dir/* bound/data lower/big lower/bin/inside; do uncache $file; done
        ktrail record -e block,file.write -o $out/paths.ktr -- bash -ec '
            dir/program; ring_open dir/data; chroot ../root /bin/inside
            unshare -m sh -ec "mount --bind bound ../view; cd ..; umount -l m; ring_open view/data"
            echo >>../root/big; many_files unnamed 40; sync -f .'
    """)
    return module_kernel


def data(kernel, trace, op):
    rows = events(kernel, trace, "-e", "block.extent", "-d", note(kernel, "disk"))
    return [{**row, "path": row["path"].removeprefix(note(kernel, "folder"))}
            for row in where(rows, op=op, kind="data")]


def test_a_program_and_a_file_of_io_uring_have_the_path_that_the_process_saw(recorded):
    read = total(data(recorded, "paths.ktr", "read"), "path")
    assert set(read) == {"/m/dir/program", "/m/dir/data", "/view/data", "/bin/inside", "/root/big"}
    assert read["/m/dir/data"] == read["/view/data"] == 64 * KIB


def test_both_halves_of_a_copy_up_are_of_the_overlays_file(recorded):
    assert total(data(recorded, "paths.ktr", "read"), "path")["/root/big"] == MIB
    written = [row for row in data(recorded, "paths.ktr", "write") if row["owner_comm"] == "bash"]
    assert total(written, "path") == {"/root/big": MIB + 4 * KIB}


def test_each_unnamed_file_is_called_after_its_own_inode(recorded):
    calls = where(events(recorded, "paths.ktr", "-e", "file.write"), comm="many_files")
    extents = where(data(recorded, "paths.ktr", "write"), owner_comm="many_files")
    assert len(calls) == len(extents) == 40
    for row in calls + extents:
        assert row["path"].removesuffix(" (deleted)").endswith(f"/m/#{row['inode']}")


@pytest.mark.kernels("dev")
@pytest.mark.parametrize("filesystem", ["ext4", "btrfs"])
def test_a_file_keeps_its_row_when_its_inode_leaves_memory(kernel, ktrail, filesystem):
    with_disks(kernel, f"""
        new_disk 128M; new_filesystem {filesystem} $disk $work/m
        ktrail record -d $disk -- sh -ec "for round in 1 2 3; do
            dd if=/dev/zero of=$work/m/file bs=1M count=1 conv=fsync,notrunc status=none
            umount $work/m; mount $disk $work/m; done"
    """)
    assert [row["write_bytes"] for row in ktrail.rows("io", "files")
            if (row["path"] or "").endswith("/file")] == [3 * MIB]


@pytest.mark.kernels("dev")
def test_a_mapped_file_has_its_path_after_more_files_than_the_recorder_remembers(kernel, ktrail):
    with_disks(kernel, """
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk; echo $work >folder
        head -c 4K /dev/zero >$work/m/table; sync -f $work/m
        ktrail record -e block -- env -C $work/m many_files empty 70000 table
    """)
    assert total(data(kernel, "trace.ktr", "write"), "path") == {"/m/table": 4 * KIB}


@pytest.mark.kernels("dev", "6.1")
def test_a_device_names_a_file_that_was_opened_before_the_start(kernel):
    with_disks(kernel, """
        . $ROOT/tests/recording.sh
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk; echo $work >folder
        head -c 64K /dev/zero >$work/m/first; ln $work/m/first $work/m/second; sync -f $work/m
        uncache $work/m/first; exec 7<$work/m/first 8<$work/m/second; on_exit "exec 7<&- 8<&-"
        start_recording trace.ktr -d $disk
        cksum <&7; kill -INT $!; wait $!
    """)
    assert total(data(kernel, "trace.ktr", "read"), "owner_comm", "path") == {
        ("cksum", "/m/first"): 64 * KIB}
