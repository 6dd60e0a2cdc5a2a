"""watch on a running kernel, with disks that are slow at known sectors or hang."""

import json

import pytest

LIMIT = 500 * 10**6
WHEN = "ios.q2c > 500ms"
# With --after, the reads go on to the second slow sector, which must be no second hit.
WATCH_READS = f"""
    read_at() {{ dd if=$DISK of=/dev/null bs=4K skip=$(($1 / 8)) count=1 iflag=direct; }}
    export -f read_at reads
    ktrail watch --when '{WHEN}' --format json --save hit.ktr --after 1h -o live.json -- \\
        bash -c reads
"""


def live_hit(kernel):
    return json.loads((kernel.dir / "live.json").read_text())


def check_replay(kernel, hit):
    assert hit["time"] == hit["cause"]["time"] + LIMIT
    assert kernel.ktrail.row("watch", "--when", WHEN, "hit.ktr") == hit


def check_stops_at_first(kernel, first, second):
    hit = live_hit(kernel)
    assert (hit["cause"]["fields"]["sector"], hit["cause"]["comm"]) == (first, "dd")
    assert len(hit["events"]) == 15
    check_replay(kernel, hit)
    both = kernel.ktrail.rows("watch", "--when", WHEN, "--count", "0", "hit.ktr")
    assert [found["cause"]["fields"]["sector"] for found in both] == [first, second]
    return hit["cause"]["fields"]


@pytest.mark.guests
def test_slow_sector_on_scsi_debug(kernel):
    kernel.sh("""
        modprobe sd_mod
        modprobe scsi_debug dev_size_mb=8 delay=0
        trap 'rmmod scsi_debug' EXIT
        driver=/sys/bus/pseudo/drivers/scsi_debug
        until DISK=/dev/$(ls $driver/adapter0/host*/target*/*/block 2>/dev/null) &&
            head -c1 $DISK >/dev/null; do sleep 0.1; done
        export DISK driver
        # The driver refuses while a command is under way.
        delay_ms() { until echo $(($1 * 1000000)) >$driver/ndelay; do sleep 0.05; done; }
        export -f delay_ms
        reads() {
            delay_ms 1; for sector in 8 16 24 32; do read_at $sector; done
            delay_ms 700; read_at 4096
            delay_ms 1; read_at 40
            delay_ms 950; read_at 8192
        }
    """ + WATCH_READS)
    fields = check_stops_at_first(kernel, 4096, 8192)
    assert fields["q2c"] == fields["q2d"] + fields["d2c"] and fields["d2c"] > 690 * 10**6


@pytest.mark.guests
def test_slow_sector_through_dm_on_null_blk(kernel):
    slow_disk = kernel.sh("""
        modprobe -a configfs dm-mod
        modprobe null_blk nr_devices=0
        mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
        export DM_DISABLE_UDEV=1 DISK=/dev/mapper/uneven
        trap 'dmsetup remove uneven; rmdir /sys/kernel/config/nullb/*/; rmmod null_blk' EXIT
        number=0
        for ms in 5 700 950; do
            disk=/sys/kernel/config/nullb/nullb$((number++))
            mkdir $disk
            echo 2 >$disk/irqmode; echo $((ms * 1000000)) >$disk/completion_nsec
            echo 1 >$disk/power
        done
        printf '%s\\n' '0 4096 linear /dev/nullb0 0' '4096 8 linear /dev/nullb1 0' \\
            '4104 4088 linear /dev/nullb0 4104' '8192 8 linear /dev/nullb2 0' |
            dmsetup create uneven
        dmsetup mknodes
        tr : , </sys/block/nullb1/dev
        reads() { for sector in 8 16 24 4096 4104 8192; do read_at $sector; done; }
    """ + WATCH_READS).stdout.strip()
    fields = check_stops_at_first(kernel, 4096, 8192)
    assert fields["slow_device"] == slow_disk != fields["device"]
    assert fields["slow_time"] > 690 * 10**6


@pytest.mark.guests
def test_hung_disk_on_a_silent_system(kernel):
    """The disk is resumed only when watch has exited."""
    kernel.sh(f"""
        modprobe -a dm-mod dm-zero
        export DM_DISABLE_UDEV=1 DISK=/dev/mapper/hung
        dmsetup create hung --table '0 8192 zero'
        trap 'dmsetup resume hung; dmsetup remove --retry hung' EXIT
        dmsetup mknodes
        dmsetup suspend hung
        ktrail watch --when '{WHEN}' --format json --save hit.ktr -o live.json -d $DISK -- \\
            sh -c 'dd if=$DISK of=/dev/null bs=4K skip=9 count=1 iflag=direct & wait'
    """)
    hit = live_hit(kernel)
    assert hit["outstanding"] and hit["cause"]["fields"]["sector"] == 72
    check_replay(kernel, hit)


@pytest.mark.kernels("dev")
def test_slow_system_call(kernel):
    hit, = kernel.sh("""
        ktrail watch --when 'syscalls.duration > 150ms and syscalls.syscall ~ "*sleep"' \\
            --format json --save hit.ktr -- sh -c 'sleep 0.2; sleep 200'
    """).rows()
    assert hit["cause"]["comm"] == "sleep" and hit["cause"]["fields"]["duration"] >= 200 * 10**6
    assert kernel.ktrail.rows("report", "-e", "syscall", "hit.ktr")[-15:] == hit["events"]


@pytest.mark.kernels("6.12")
def test_slow_kernel_function(kernel):
    hit, = kernel.sh("""
        ktrail watch --when 'calls.duration > 150ms' -f hrtimer_nanosleep --format json -- sleep 0.2
    """).rows()
    assert hit["cause"]["fields"]["function"] == "hrtimer_nanosleep"


@pytest.mark.kernels("dev")
def test_no_hit_and_mistakes(kernel):
    kernel.sh("ktrail watch --when 'syscalls.duration > 1h' -- true", status=4)
    said = kernel.sh("ktrail watch --when 'ios.sectr > 1' -- touch ran", status=2).stderr
    assert "did you mean sector" in said
    said = kernel.sh("ktrail watch --when 'calls.duration > 5ms' -- touch ran", status=2).stderr
    assert "-f" in said and not (kernel.dir / "ran").exists()
