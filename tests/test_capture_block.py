"""Block events against the kernel's own statistics, on plain and stacked devices."""

import errno
import textwrap

import pytest
from captured import events, info, note, pick, total, where, with_disks

PAGE = 4096
MIB = 1 << 20

# Records one device while a script runs, with its statistics from before and after.
WATCH = """
    . $ROOT/tests/recording.sh
    watch() {
        statistics_of $2 >$1.before
        start_recording $1.ktr -d $2 "${@:4}"
        eval "$3"
        kill -INT $!; wait $!
        statistics_of $2 >$1.after; number_of $2 >$1.device
    }
"""


def watched(kernel, script):
    return with_disks(kernel, textwrap.dedent(WATCH) + textwrap.dedent(script))


def statistics(kernel, name):
    before, after = ([int(word) for word in note(kernel, f"{name}.{when}").split()]
                     for when in ("before", "after"))
    change = [new - old for old, new in zip(before, after)]
    return {"read": change[2] * 512, "write": change[6] * 512, "discard": change[13] * 512,
            "flushes": change[15]}


def traced(rows, event):
    rows = where(rows, event=event)
    sums = total(rows, "op")
    return {**{op: sums.get(op, 0) for op in ("read", "write", "discard")},
            "flushes": len(where(rows, op="flush"))}


def assert_all_paired(rows):
    started = {row["request"] for row in rows if row["event"] in ("block.getrq", "block.issue")}
    ended = [row["request"] for row in where(rows, event="block.complete", last=True)]
    ended += [row["absorbed"] for row in rows if row.get("absorbed")]
    assert sorted(started) == sorted(number for number in ended if number)


@pytest.mark.parametrize("scheduler", [
    pytest.param("none", marks=pytest.mark.kernels("dev", "6.12")),
    pytest.param("mq-deadline", marks=pytest.mark.kernels("dev", "6.1"))])
def test_totals_equal_diskstats(kernel, scheduler):
    watched(kernel, f"""
        new_disk 64M; queue=/sys/block/${{disk#/dev/}}/queue
        on_exit "echo $(grep -oP '\\[\\K[^]]+' $queue/scheduler) >$queue/scheduler"
        echo {scheduler} >$queue/scheduler; mkdir $work/m
        watch all $disk '
            blkdiscard -f -o 1M -l 2M $disk; fallocate -p -o 4M -l 3M $disk
            page_io back write $disk 100 -1 64; sync $disk
            mkfs.ext4 -qF -E lazy_journal_init=1 $disk; mount $disk $work/m
            page_io syncer sync-write $work/m/small 0 1 20
            dd if=/dev/zero of=$work/m/large bs=6M count=1 oflag=direct status=none
            page_io reader read $work/m/large 0 1 1536; umount $work/m'
    """)
    rows = events(kernel, "all.ktr", "-e", "block")
    truth = statistics(kernel, "all")
    assert min(truth.values()) > 0
    assert traced(rows, "block.complete") == traced(rows, "block.issue") == truth
    for event in ("block.queue", "block.extent"):
        assert {**traced(rows, event), "flushes": 0} == {**truth, "flushes": 0}
    assert {row["device"] for row in rows} == {note(kernel, "all.device")}
    assert_all_paired(rows)
    members = [row for row in rows if row["event"] in ("block.getrq", "block.backmerge",
                                                       "block.frontmerge") and row.get("io")]
    assert total(members, "io") == total(where(rows, event="block.queue"), "io")
    data = where(rows, event="block.extent", kind="data", op="write")
    assert total(data, "owner_comm")["fallocate"] == 3 * MIB
    assert total(data, "owner_comm")["back"] == 64 * PAGE
    assert where(rows, event="block.plug")
    if scheduler != "none":
        assert where(rows, event="block.insert") and where(rows, event="block.unplug", timer=False)


def test_a_second_partition_with_a_high_minor_number(kernel):
    watched(kernel, """
        new_disk 32M --partscan
        if %s; then
            mknod $work/high b 7 300; truncate -s 32M $work/image
            losetup --partscan $work/high $work/image; disk=/dev/loop300; on_exit losetup -d $disk
        fi
        add_partition $disk 1 2048 16384; add_partition $disk 2 20480 16384; number_of $disk >disk
        watch second ${disk}p2 '
            page_io one direct-write ${disk}p1 0 1 7; page_io two direct-write ${disk}p2 3 1 5'
    """ % str(kernel.is_guest).lower())
    rows = events(kernel, "second.ktr", "-e", "block")
    assert not kernel.is_guest or note(kernel, "disk") == "7,300"
    assert traced(rows, "block.complete") == statistics(kernel, "second")
    assert total(where(rows, event="block.extent"), "device", "owner_comm") == {
        (note(kernel, "disk"), "two"): 5 * PAGE}
    assert pick(where(rows, event="block.remap"), "from_device", "from_sector", "sector") == [
        (note(kernel, "second.device"), page * 8, 20480 + page * 8) for page in range(3, 8)]


@pytest.mark.guests
def test_the_owner_is_carried_down_through_dm_crypt_over_dm_linear(kernel):
    watched(kernel, """
        new_disk 64M; modprobe -a dm-crypt ecb
        new_mapping linear 0 65536 linear $disk 4096
        new_mapping crypt 0 65536 crypt aes-ecb $(printf %032d 1) 0 /dev/mapper/linear 0
        new_filesystem ext4 /dev/mapper/crypt $work/m
        number_of /dev/mapper/crypt >top; number_of /dev/mapper/linear >middle
        echo $work/m >folder
        load='page_io a write $work/m/a 0 1 300; page_io b write $work/m/b 0 1 50; sync -f $work/m
              page_io c direct-read $work/m/a 0 1 4'
        watch bottom $disk "$load"
        work=$work ktrail record -e block -o layers.ktr -- bash -c "$load"
    """)
    folder = note(kernel, "folder")
    truth = {("a", f"{folder}/a"): 300 * PAGE, ("b", f"{folder}/b"): 50 * PAGE,
             ("c", f"{folder}/a"): 4 * PAGE}
    bottom = events(kernel, "bottom.ktr", "-e", "block")
    assert {row["device"] for row in bottom} == {note(kernel, "bottom.device")}
    assert traced(bottom, "block.complete") == statistics(kernel, "bottom")
    assert total(where(bottom, event="block.extent", kind="data"), "owner_comm", "path") == truth
    layers = events(kernel, "layers.ktr", "-e", "block")
    queued = {row["io"]: row for row in where(layers, event="block.queue")}
    above = None
    for device in (note(kernel, name) for name in ("top", "middle", "bottom.device")):
        rows = where(layers, device=device)
        assert total(where(rows, event="block.extent", kind="data"), "owner_comm", "path") == truth
        assert traced(rows, "block.complete")["write"] == traced(rows, "block.queue")["write"]
        assert {queued[row["parent"]]["device"] if above else row.get("parent")
                for row in where(rows, event="block.queue")} == {above}
        above = device


@pytest.mark.kernels("6.1")
def test_md_swap_and_pages_from_before_the_start(kernel):
    watched(kernel, """
        new_disk 16M; swap=$disk; mkswap -q $swap; swapon $swap; on_exit swapoff $swap
        new_disk 32M; left=$disk; new_disk 32M; right=$disk
        modprobe raid0; mdadm -q --build /dev/md0 --level 0 --chunk 64 -n 2 $left $right
        on_exit mdadm -q --stop /dev/md0
        new_filesystem ext4 /dev/md0 $work/m; echo $work/m >folder; number_of $swap >swap
        page_io early write $work/m/old 0 1 6
        watch left $left '
            page_io striped write $work/m/new 0 1 256; sync -f $work/m
            page_io swapper swap $work/m/new 0 1 8; page_io elsewhere write $work/other 0 1 1
        ' -d $right -d $swap -e block,file.write
    """)
    rows = events(kernel, "left.ktr")
    written = where(rows, event="block.extent", op="write")
    striped = total(where(written, owner_comm="striped"), "device", "path")
    assert list(striped.values()) == [MIB // 2] * 2
    assert {path for _, path in striped} == {note(kernel, "folder") + "/new"}
    assert total(where(written, kind="unknown"), "path", "owner_comm") == {
        ("?/old", None): 6 * PAGE}
    assert {row["kind"] for row in where(written, device=note(kernel, "swap"))} == {"swap"}
    assert pick(where(rows, event="file.write"), "comm") == [("striped",)] * 256


@pytest.mark.kernels("6.12")
def test_failed_reads_and_requeues(kernel):
    watched(kernel, """
        modprobe sd_mod; new_module scsi_debug dev_size_mb=8 delay=0
        options=/sys/bus/pseudo/drivers/scsi_debug
        until disk=$(ls $options/adapter0/host*/target*/*/block) && head -c 1 /dev/$disk; do
            sleep 0.1
        done &>/dev/null
        watch errors /dev/$disk '
            echo 2 >$options/opts
            ! page_io failing direct-read /dev/$disk 582 1 1 2>/dev/null
            echo 0x8000 >$options/opts; echo 4 >$options/every_nth
            page_io busy direct-read /dev/$disk 0 1 12; echo 0 >$options/opts'
    """)
    rows = events(kernel, "errors.ktr", "-e", "block")
    failed = [row for row in where(rows, event="block.complete") if row["error"]]
    assert failed and {row["error"] for row in failed} <= {-errno.EIO, -errno.ENODATA}
    assert errno.errorcode[-failed[0]["error"]] in kernel.ktrail("report", "errors.ktr").stdout
    assert where(rows, event="block.requeue")
    assert_all_paired(rows)


@pytest.mark.guests
def test_no_completion_is_missed_when_one_disk_interrupts_anothers(kernel):
    """Both disks complete on CPU 0: one in timer interrupts, the other in softirqs."""
    with_disks(kernel, """
        new_module null_blk irqmode=2 completion_nsec=30000 nr_devices=1; new_disk 16M
        for device in /dev/nullb0 $disk; do number_of $device; done >devices
        ktrail record -e block.issue,block.complete -- taskset 1 sh -c "
            page_io a direct-read /dev/nullb0 0 0 3000 &
            page_io b direct-read $disk 0 0 3000; wait"
    """)
    rows = events(kernel, "trace.ktr", "-e", "block")
    for device in note(kernel, "devices").split():
        assert len(where(rows, event="block.complete", device=device)) == 3000
    assert_all_paired(rows)
    assert info(kernel, "trace.ktr")["lost"] == 0


def test_a_path_that_is_on_no_disk_is_refused(kernel):
    result = kernel.sh("ktrail record -d /proc --duration 1ms", status=(1, 125))
    assert result.stderr == "ktrail: /proc is not a block device, nor on one\n"
