"""A recording's totals against /proc/diskstats, which it stores and compares by itself."""

import re

import pytest
from captured import note, with_disks

KIB = 1 << 10


def stored_check(ktrail, trace, device):
    """The numbers of the fact: start, end and traced of reads, the same of writes, the margin."""
    line = re.search(rf"^diskstats\.{device} +(.*)", ktrail("info", trace).stdout, re.M)
    return [int(number) for number in re.findall(r"\d+", line[1])]


@pytest.mark.kernels("dev")
def test_the_counters_are_stored_and_a_whole_trace_agrees_with_them(kernel, ktrail):
    result = with_disks(kernel, """
        . $ROOT/tests/recording.sh
        new_disk 32M --partscan; add_partition $disk 1 2048 16384; add_partition $disk 2 20480 16384
        number_of $disk >disk
        for device in $disk ${disk}p2; do
            name=$([ $device = $disk ] && echo whole || echo part)
            statistics_of $device >$name.before; start_recording $name.ktr -d $device
            page_io one direct-write ${disk}p1 0 1 7; page_io two direct-read ${disk}p2 0 1 5
            kill -INT $!; wait $!; statistics_of $device >$name.after
        done
    """)
    assert "warning" not in result.stderr
    for name, written in (("whole", 28 * KIB), ("part", 0)):
        before, after = ([int(word) * 512 for word in note(kernel, f"{name}.{when}").split()]
                         for when in ("before", "after"))
        assert stored_check(ktrail, f"{name}.ktr", note(kernel, "disk")) == [
            before[2], after[2], 20 * KIB, before[6], after[6], written, 0]
        assert not ktrail("io", "top", f"{name}.ktr").stderr


@pytest.mark.kernels("dev")
def test_a_trace_that_lacks_io_says_how_much(kernel, ktrail):
    result = with_disks(kernel, """
        . $ROOT/tests/recording.sh
        new_disk 32M; basename $disk >name; start_recording trace.ktr -d $disk --buffer 64K
        kill -STOP $!; page_io flood direct-read $disk 0 1 2048; kill -CONT $!
        kill -INT $!; wait $!
    """)
    warning = f"/proc/diskstats counted 8.00MiB read from {note(kernel, 'name')} during"
    assert result.stderr.count(warning) == 1
    for command in ("info", "io top", "io files", "io latency", "io count", "io reads"):
        assert ktrail(*command.split()).stderr.count(warning) == 1, command
    assert warning not in ktrail("report", "-e", "process").stderr


@pytest.mark.kernels("dev")
def test_io_that_runs_across_both_ends_raises_no_doubt(kernel):
    result = with_disks(kernel, """
        new_disk 32M
        for reader in 1 2 3; do
            page_io busy direct-read $disk 0 0 100000000 & on_exit "kill $!; wait $!"
        done
        ktrail record -d $disk -e block.extent --buffer 256M --duration 100ms
    """)
    assert "diskstats" not in result.stderr
