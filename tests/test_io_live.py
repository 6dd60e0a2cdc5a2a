"""The io commands on real kernels, against workloads with known answers and /proc/diskstats."""

import json
import re

import pytest
from captured import events, info, note, pick, where, with_disks

PAGE = 4096
MIB = 1 << 20
SLOW_NS = 50_000_000


@pytest.fixture(scope="module")
def filesystem(module_kernel):
    """A recording of writes that merge, split and flush."""
    with_disks(module_kernel, """
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >device
        statistics_of $disk >before
        ktrail record -e block -d $disk -o all.ktr 2>/dev/null &
        until [ -s all.ktr ]; do kill -0 $!; sleep 0.05; done
        page_io writer write $work/m/file 0 1 256
        page_io syncer sync-write $work/m/small 0 1 10
        dd if=/dev/zero of=$work/m/large bs=6M count=1 oflag=direct status=none
        sync -f $work/m; mount -o remount,ro $work/m
        kill -INT $!; wait $!
        statistics_of $disk >after
        realpath $work/m/file >path
    """)
    return module_kernel


def test_requests_equal_diskstats_and_all_are_matched(filesystem):
    before, after = ([int(word) for word in note(filesystem, when).split()]
                     for when in ("before", "after"))
    requests = events(filesystem, "all.ktr", "-e", "requests")
    assert sum(row["bytes"] for row in where(requests, op="write")) == (after[6] - before[6]) * 512
    assert len(where(requests, op="flush")) == after[15] - before[15] >= 10
    assert filesystem.ktrail("io", "latency", "all.ktr").stderr == ""
    assert sum(row["write_bytes"] for row in filesystem.ktrail.rows("io", "top", "all.ktr")) == \
        (after[6] - before[6]) * 512


def test_positions_give_the_same_ios_as_the_kernels_identities(filesystem):
    filesystem.ktrail("export", "--to", "blktrace", "-o", "all.bin", "all.ktr")
    by_identity, by_position = (
        sorted(pick(events(filesystem, name, "-e", "ios"), "time", "sector", "bytes", "q2d", "q2c"))
        for name in ("all.ktr", "all.bin"))
    assert by_identity == by_position and len(by_identity) > 30


def test_files_are_those_of_the_writers(filesystem):
    rows = filesystem.ktrail.rows("io", "files", "--comm", "writer", "all.ktr")
    assert pick(rows, "path", "write_bytes") == [(note(filesystem, "path"), MIB)]


def live(kernel, command):
    """Runs `ktrail io COMMAND` with $file, which is 1 MiB on $disk and not in the cache."""
    with_disks(kernel, f"""
        new_disk 64M; new_filesystem ext4 $disk $work/m; file=$work/m/file
        page_io writer write $file 0 1 256; sync -f $file; uncache $file
        number_of $disk >device; realpath $file >path
        ktrail io {command} >answer
    """)
    return [json.loads(line) for line in note(kernel, "answer").splitlines()]


@pytest.mark.kernels("dev")
@pytest.mark.parametrize("engine", ["bpf", "ftrace"])
def test_latency_counts_each_direct_read(kernel, engine):
    rows = live(kernel, f"latency --format json --engine {engine} -d $disk -- "
                        "page_io me direct-read $file 0 4 50")
    stages = {row["stage"]: row for row in rows}
    assert pick([stages[name] for name in ("q2d", "d2c", "q2c")], "device", "count") == \
        [(note(kernel, "device"), 50)] * 3
    assert stages["q2c"]["mean"] == pytest.approx(stages["q2d"]["mean"] + stages["d2c"]["mean"],
                                                  abs=2)


@pytest.mark.kernels("dev")
def test_reads_cause_all_of_the_files_io_once(kernel):
    calls = live(kernel, "reads --format json --file file -- page_io me read $file 0 1 256")
    assert pick(calls, "path", "offset", "ret") == \
        [(note(kernel, "path"), page * PAGE, PAGE) for page in range(256)]
    caused = [io for call in calls for io in where(call["ios"], caused=True, kind="data")]
    assert sum(io["bytes"] for io in caused) == MIB
    assert where(calls[0]["ios"], caused=True, waited=True, offset=0)
    assert sum(not call["events"] for call in calls) > 200
    for call in calls:
        for event in call["events"]:
            assert 0 <= event["time"] - call["time"] <= call["duration"]


@pytest.mark.kernels("6.12")
def test_reads_keep_their_events_while_the_history_turns_over(kernel):
    """In a guest, since a shared machine's kernel may skip a few of this many completions."""
    with_disks(kernel, """
        new_module null_blk irqmode=0 gb=1
        ktrail record -e file,block --buffer 128M -- \\
            dd if=/dev/nullb0 of=/dev/null bs=512 count=81920 iflag=direct status=none
    """)
    assert info(kernel, "trace.ktr")["lost"] == 0
    text = kernel.ktrail("io", "reads", "--file", "/dev/nullb0").stdout
    assert len(re.findall(" complete .*q2c=.*caused, waited for", text)) == 81920


@pytest.mark.kernels("dev")
def test_live_top_has_intervals(kernel):
    rows = live(kernel, "top --format json -d $disk -- page_io reader read $file 0 1 256")
    assert sum(row["read_bytes"] for row in where(rows, comm="reader")) == MIB
    assert all(0 < row["end"] - row["start"] <= 5 * 10**9 for row in rows)


@pytest.mark.guests
def test_a_slow_disk_under_dm_is_the_slow_layer_and_its_readahead_is_waited_for(kernel):
    with_disks(kernel, f"""
        new_module null_blk irqmode=2 completion_nsec={SLOW_NS} memory_backed=1 gb=1
        new_mapping upper 0 131072 linear /dev/nullb0 2048
        new_filesystem ext4 /dev/mapper/upper $work/m
        page_io writer write $work/m/file 0 1 256; sync $work/m/file; uncache $work/m/file
        number_of /dev/nullb0 >disk; number_of /dev/mapper/upper >mapper
        ktrail record -e file,block -- page_io reader read $work/m/file 0 1 256
    """)
    disk, mapper = note(kernel, "disk"), note(kernel, "mapper")
    stages = {(row["device"], row["stage"]): row for row in kernel.ktrail.rows("io", "latency")}
    assert (mapper, "d2c") not in stages and (mapper, "q2d") not in stages
    assert stages[mapper, "q2c"]["min"] > stages[disk, "d2c"]["min"] >= SLOW_NS
    uppers = events(kernel, "trace.ktr", "-e", "ios", "-d", mapper)
    assert {row["slow_device"] for row in uppers} == {disk}
    calls = kernel.ktrail.rows("io", "reads", "--file", "file")
    for device in (disk, mapper):
        ios = [io for call in calls for io in where(call["ios"], device=device, kind="data")]
        assert sum(io["bytes"] for io in where(ios, caused=True)) == MIB
        assert where(ios, caused=False, waited=True)


@pytest.mark.kernels("6.12")
def test_a_failed_read_shows_its_errors_name(kernel):
    """scsi_debug fails sector 0x1234."""
    with_disks(kernel, """
        modprobe sd_mod; new_module scsi_debug opts=2 dev_size_mb=8
        until disk=/dev/$(ls /sys/bus/pseudo/drivers/scsi_debug/*/host*/target*/*/block 2>&-) &&
            [ -b $disk ]; do sleep 0.05; done
        ktrail record -e file,block -- sh -c "
            dd if=$disk of=/dev/null bs=512 skip=4660 count=1 iflag=direct 2>&- || true"
    """)
    call, = (row for row in kernel.ktrail.rows("io", "reads") if row["ret"] < 0)
    io, = call["ios"]
    assert (io["sector"], io["caused"], io["waited"]) == (0x1234, True, True) and io["error"] < 0
    assert "error=-E" in kernel.ktrail("io", "reads", "--where", "ret < 0").stdout
    assert "1 failed" in kernel.ktrail("io", "latency").stdout
