"""One known workload on each kind of storage in the table of docs/disk-io.md."""

import pytest
from captured import events, note, total, where, with_disks

pytestmark = [pytest.mark.guests, pytest.mark.slow]

PAGE = 4096
PAGES = 32
BYTES = PAGES * PAGE

SETUP = r"""
    . $ROOT/tests/recording.sh
    name() { echo "$1 $(number_of $2)" >>names; }
    part() { new_disk $2; name $1 $disk; }
    top() { name $1 $2; tops+=($2); }
    modprobe -a raid1 raid10 dm-thin-pool dm-snapshot bcache fuse nfsd nfsv4

    part mirror0 8M; first=$disk; part mirror1 8M
    new_array --level 1 --metadata 1.2 $first $disk; top raid1 $array
    members=(); for number in 0 1 2 3; do part stripe$number 8M; members+=($disk); done
    new_array --level 10 --chunk 64 "${members[@]}"; top raid10 $array

    part pool_metadata 8M; metadata=$disk; part pool_data 16M
    new_mapping pool 0 32768 thin-pool $metadata $disk 128 0
    dmsetup message pool 0 create_thin 0; new_mapping thin 0 16384 thin /dev/mapper/pool 0
    top thin /dev/mapper/thin

    part origin_data 8M; origin=$disk; part exceptions 8M
    new_mapping snapshot 0 16384 snapshot $origin $disk P 8
    new_mapping origin 0 16384 snapshot-origin $origin; top origin /dev/mapper/origin

    part backing 16M; backing=$disk; part cache 256M
    make-bcache --bucket 128k -B $backing -C $disk >/dev/null
    for device in $backing $disk; do echo $device >/sys/fs/bcache/register; done
    until [ -e /dev/bcache0 ]; do sleep 0.1; done
    on_exit "echo 1 | tee /sys/block/bcache0/bcache/stop /sys/fs/bcache/*/stop >/dev/null
             while [ -e /dev/bcache0 ] || ls -d /sys/fs/bcache/*/; do sleep 0.1; done &>/dev/null"
    top bcache /dev/bcache0

    new_module zram; echo 8M >/sys/block/zram0/disksize; top zram /dev/zram0
    new_module null_blk nr_devices=1 zoned=1 zone_size=4 gb=1 memory_backed=1
    name zoned /dev/nullb0
    part swap 8M; mkswap -q $disk; swapon $disk; on_exit swapoff $disk

    part exported 16M; new_filesystem ext4 $disk $work/exported
    mkdir $work/nfs; ip link set lo up
    mkdir -p /var/lib/nfs/v4recovery
    touch /var/lib/nfs/etab; mount -t nfsd none /proc/fs/nfsd; on_exit umount /proc/fs/nfsd
    echo 10 | tee /proc/fs/nfsd/nfsv4{lease,grace}time >/dev/null
    exportfs -i -o rw,no_root_squash,fsid=0 127.0.0.1:$work/exported; on_exit exportfs -ua
    rpc.mountd -F -N 3 2>/dev/null & on_exit "kill $!"
    rpc.nfsd -N 3 -p 2049 -H 127.0.0.1 1; on_exit rpc.nfsd 0
    mount -i -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1 \
        127.0.0.1:/ $work/nfs; on_exit umount $work/nfs; touch $work/nfs/file

    part under_fuse 16M; mkfs.ext4 -qF -b 4096 -O ^has_journal $disk; mkdir $work/fuse
    fuse2fs $disk $work/fuse -o fakeroot >/dev/null; on_exit umount $work/fuse
"""

WORKLOAD = rf"""
    # The first open of an array reads its partition table.
    for device in "${{tops[@]}}"; do : <$device; done
    sync; start_recording trace.ktr -a -e block,file.write; cat /proc/diskstats >before
    for device in "${{tops[@]}}"; do
        page_io direct direct-write $device 0 1 {PAGES}
        page_io buffered write $device 256 1 {PAGES}; sync $device
        page_io reader direct-read $device 0 1 {PAGES}
    done
    page_io direct direct-write /dev/nullb0 0 1 {PAGES}
    page_io reader direct-read /dev/nullb0 0 1 {PAGES}
    page_io swapper swap /usr/bin/bash 0 1 {PAGES}
    for client in nfs fuse; do
        page_io $client write $work/$client/file 0 1 {PAGES}; sync $work/$client/file
    done
    sync; cat /proc/diskstats >after; kill -INT $!; wait $!
"""


@pytest.fixture(scope="module")
def recorded(module_kernel):
    module_kernel.said = with_disks(module_kernel, SETUP + WORKLOAD).stderr
    return module_kernel


@pytest.fixture(scope="module")
def on(recorded):
    """The extents on each device, by the name that the script gave it."""
    rows = events(recorded, "trace.ktr", "-e", "block.extent")
    return {name: where(rows, device=number)
            for name, number in map(str.split, note(recorded, "names").splitlines())}


def owned(rows):
    return total(where(rows, kind="data"), "owner_comm", "op")


WHOLE = {("direct", "write"): BYTES, ("buffered", "write"): BYTES, ("reader", "read"): BYTES}


def test_every_device_agrees_with_diskstats(recorded, on):
    """Layers write their own metadata a moment later, which only the stored counters can catch."""
    def counted(name):
        return {",".join(words[:2]): {"read": int(words[5]) * 512, "write": int(words[9]) * 512}
                for words in map(str.split, note(recorded, name).splitlines())}

    before, after = counted("before"), counted("after")
    assert "diskstats" not in recorded.said
    for name in ("raid1", "raid10", "thin", "origin", "bcache", "zram", "zoned", "pool_data"):
        device = on[name][0]["device"]
        assert total(on[name], "op") == {
            op: after[device][op] - before[device][op] for op in ("read", "write")}, name


@pytest.mark.parametrize("name", ["raid1", "raid10", "thin", "origin", "bcache", "zram"])
def test_the_top_of_each_stack_is_exact(on, name):
    assert owned(on[name]) == WHOLE
    assert total(on[name], "kind") == {"data": 3 * BYTES}


@pytest.mark.parametrize("members", [["mirror0", "mirror1"], [f"stripe{n}" for n in range(4)]])
def test_md_writes_two_copies_and_reads_one(on, members):
    rows = [row for member in members for row in on[member]]
    assert owned(rows) == {**{key: 2 * BYTES for key in WHOLE}, ("reader", "read"): BYTES}
    assert {row["kind"] for row in rows} == {"data", "metadata"}


def test_a_thin_pool_says_which_io_is_its_own(on):
    assert owned(on["pool_data"]) == WHOLE
    assert on["pool_metadata"] and not owned(on["pool_metadata"])
    unknown = where(on["pool_data"] + on["pool_metadata"], kind="unknown")
    assert {row["reason"] for row in unknown} == {"kernel_pages"}


def test_a_direct_write_that_waits_for_a_snapshots_copy_is_unknown_below(on):
    assert owned(on["origin_data"]) == {("buffered", "write"): BYTES, ("reader", "read"): BYTES}
    assert total(where(on["origin_data"], kind="unknown"), "op")["write"] == BYTES
    assert on["exceptions"] and not owned(on["exceptions"])


def test_bcache_passes_the_owners_of_writes_to_its_backing_device(on):
    writes = where(on["backing"], op="write")
    assert owned(writes) == {("direct", "write"): BYTES, ("buffered", "write"): BYTES}
    assert {owner for owner, _ in owned(on["cache"])} <= {"direct", "buffered", "reader"}


def test_a_zoned_disk_and_swap(on):
    assert owned(on["zoned"]) == {("direct", "write"): BYTES, ("reader", "read"): BYTES}
    assert set(total(on["swap"], "kind")) == {"swap"}


def test_the_disk_of_a_server_is_not_charged_to_its_threads_but_a_daemons_is(on):
    served = [row for row in where(on["exported"], op="write") if row["inode"]]
    assert total(served, "kind", "reason") == {("unknown", "kernel_thread"): BYTES}
    assert {owner for owner, _ in owned(on["under_fuse"])} == {"fuse2fs"}


@pytest.mark.parametrize("client", ["nfs", "fuse"])
def test_io_files_points_to_the_calls_where_no_disk_is_reached(recorded, client):
    answer = recorded.ktrail("io", "files", "trace.ktr", "--comm", client)
    assert "ktrail summary --section files" in answer.stderr
    calls = recorded.ktrail.rows("summary", "trace.ktr", "--section", "files", "--comm", client)
    written = [row["write_bytes"] for row in calls if row["path"].endswith(f"/{client}/file")]
    assert written == [BYTES]
