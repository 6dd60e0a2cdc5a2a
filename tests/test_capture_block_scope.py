"""What a process scope keeps of a disk's I/O, and what becomes of its unwritten pages."""

import pytest
from captured import events, info, note, pick, total, where, with_disks

PAGE = 4096
MIB = 1 << 20


def writes(kernel, trace):
    rows = events(kernel, trace, "-e", "block.extent", "-d", note(kernel, "disk"))
    return [{**row, "name": (row["path"] or "").rpartition("/")[2]}
            for row in where(rows, op="write") if row["inode"]]


@pytest.fixture(scope="module")
def recorded(module_kernel):
    """The outsider is no descendant of the command, and takes its orders through a pipe."""
    with_disks(module_kernel, """
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk
        out=$PWD; cd $work/m; mkfifo ../orders ../done
        record() { ktrail record -e block -o $out/$1.ktr "${@:2}" 2>$out/$1.said; }
        record unwritten -- sh -c 'page_io w write a 0 1 256; page_io w write b 0 1 9; rm b'
        record synced --sync -- sh -c 'page_io w write c 0 1 300; page_io w write d 0 1 5; mv d e'
        (read <../orders
         page_io outsider write shared 2 1 1; page_io outsider write other 0 1 64; sync -f .
         echo >../done) &
        record outsider -- sh -c 'page_io w write shared 0 1 8; echo >../orders; read _ <../done'
    """)
    return module_kernel


def test_without_sync_the_unwritten_amount_is_told(recorded):
    assert "1.00MiB that the traced processes wrote was still unwritten" in note(
        recorded, "unwritten.said")
    assert not writes(recorded, "unwritten.ktr")


@pytest.mark.kernels("dev")
def test_thousands_of_deleted_files_leave_nothing_unwritten(kernel):
    """So many share the kernel programs' marks."""
    with_disks(kernel, """
        new_disk 256M; new_filesystem ext4 $disk $work/m
        load='for i in {1..4000}; do echo >$0/$i; done; rm $0/[0-9]*'
        ktrail record -e block -- bash -ec "$load" $work/m 2>deleted.said
    """)
    assert "unwritten" not in note(kernel, "deleted.said")


def test_sync_brings_the_commands_writeback_and_its_completions(recorded):
    assert "unwritten" not in note(recorded, "synced.said")
    assert total(writes(recorded, "synced.ktr"), "owner_comm", "name") == {
        ("w", "c"): 300 * PAGE, ("w", "d"): 5 * PAGE}
    rows = events(recorded, "synced.ktr", "-d", note(recorded, "disk"))
    assert total(where(rows, event="block.complete"), "op")["write"] >= 305 * PAGE
    assert "ktrail" not in {row["comm"] for row in rows}


def test_writeback_by_another_task_is_kept_but_that_tasks_own_io_is_not(recorded):
    assert total(writes(recorded, "outsider.ktr"), "owner_comm", "name") == {
        ("w", "shared"): 7 * PAGE, ("outsider", "shared"): PAGE}


@pytest.mark.kernels("6.1")
def test_io_that_a_read_waits_for_is_kept_from_its_queue_on(kernel):
    """An outsider's read is on the slow disk already when the command asks for the same page."""
    with_disks(kernel, """
        new_module null_blk irqmode=2 completion_nsec=700000000 nr_devices=1
        number_of /dev/nullb0 >disk; mkfifo $work/orders $work/done
        exec 7</dev/nullb0; on_exit "exec 7<&-"
        (read <$work/orders; page_io outsider read /dev/nullb0 5000 1 1
         page_io bystander read /dev/nullb0 9000 1 1; echo >$work/done) &
        ktrail record -e block,file.read -- bash -c "
            page_io waiter busy-read /dev/nullb0 5000 1 1 </sys/block/nullb0/inflight >$work/orders
            read <$work/done"
    """)
    rows = events(kernel, "trace.ktr")
    assert [row["time"] for row in rows] == sorted(row["time"] for row in rows)
    disk = where(rows, device=note(kernel, "disk"))
    assert [row["event"] for row in disk if row["event"] != "block.insert"] == [
        "block.queue", "block.extent", "block.getrq", "block.issue", "block.complete"]
    assert (disk[1]["owner_comm"], disk[1]["path"]) == ("outsider", "/dev/nullb0")
    read = where(rows, event="file.read", path="/dev/nullb0")[0]
    assert disk[0]["time"] < read["time"] - read["duration"] < disk[-1]["time"] <= read["time"]


@pytest.mark.kernels("dev", "6.12")
def test_pages_that_overflow_the_table_are_unknown_not_someone_elses(kernel):
    """This buffer gives the table 1,024 places, and pages this far apart take one each."""
    result = with_disks(kernel, """
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk
        ktrail record -e block.extent -d $disk --buffer 512K -- sh -ec "
            cd $work/m; page_io first write file 0 64 10
            page_io filler write filling 0 64 1024
            page_io second write file 512 64 5; rm filling; sync -f ."
    """)
    assert info(kernel, "trace.ktr")["lost"] == 0
    assert "the table of dirty pages overflowed" in result.stderr
    pages = sorted(pick(writes(kernel, "trace.ktr"), "offset", "kind", "owner_comm"))
    assert [page[1:] for page in pages] == (
        [("data", "first")] * 8 + [("data", "second")] * 2 + [("unknown", None)] * 3)


@pytest.mark.kernels("dev")
def test_others_writes_stay_out_of_the_buffers_however_many_files_the_scope_wrote(kernel):
    """The recorder is stopped while an outsider makes more calls than its buffers could hold."""
    with_disks(kernel, """
        . $ROOT/tests/recording.sh
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk; mkfifo $work/done
        start_recording trace.ktr -d $disk -e block --buffer 64M -- env -C $work/m sh -c '
            many_files deleted 100000; touch ../ready; read _ <../done'
        wait_until test -e $work/ready
        kill -STOP $!
        for file in {1..8}; do dd if=/dev/zero of=$work/m/$file bs=1 count=50000 status=none; done
        kill -CONT $!; echo >$work/done; wait $!
    """)
    assert info(kernel, "trace.ktr")["lost"] == 0
