"""Disk I/O by cgroup, against what the workload wrote and what the kernel's io.stat says."""

import re

import pytest
from captured import note, with_disks

pytestmark = [pytest.mark.guests, pytest.mark.slow]
PAGE = 4096
PAGES = {"/direct": 30, "/buffered": 70}


@pytest.fixture(scope="module")
def recorded(module_kernel):
    """The kernel charges a file's writeback to the group that first dirtied it, so that is new."""
    module_kernel.said = with_disks(module_kernel, """
        . $ROOT/tests/recording.sh
        new_disk 64M; mkfs.ext4 -qF -b 4096 -O ^has_journal -E lazy_itable_init=0 $disk
        mkdir $work/m; mount -o noatime $disk $work/m; on_exit umount $work/m; number_of $disk >disk
        page_io early direct-write $work/m/direct 0 1 100; sync -f $work/m
        new_cgroup direct; new_cgroup buffered
        within() { (echo 0 >/sys/fs/cgroup/$1/cgroup.procs; exec "${@:2}"); }
        start_recording all.ktr -a -e block; all=$!
        start_recording scope.ktr --cgroup /buffered -e block
        within direct page_io one direct-write $work/m/direct 0 1 30
        within buffered page_io two write $work/m/buffered 0 1 70; sync -f $work/m
        kill -INT $all $!; wait $all; wait $!
        for group in direct buffered; do
            grep "^$(tr , : <disk) " /sys/fs/cgroup/$group/io.stat >$group.stat
        done
    """).stderr
    return module_kernel


def io_stat(kernel, group):
    return int(re.search(r"wbytes=(\d+)", note(kernel, f"{group.strip('/')}.stat"))[1])


def test_data_bytes_by_cgroup_are_the_workloads_and_io_stats(recorded):
    disk = note(recorded, "disk")
    rows = recorded.ktrail.rows("io", "top", "all.ktr", "--by", "cgroup", "-d", disk)
    written = {row["cgroup"]: row["write_bytes"] for row in rows if row["kind"] == "data"}
    assert written == {group: pages * PAGE for group, pages in PAGES.items()}
    assert written == {group: io_stat(recorded, group) for group in PAGES}


def test_a_cgroups_recording_stores_io_stat_and_agrees_with_it(recorded):
    assert "counted" not in recorded.said
    info = recorded.ktrail("info", "scope.ktr").stdout
    disk, size = note(recorded, "disk"), PAGES["/buffered"] * PAGE
    assert re.search(rf"io_stat\.{disk} .* written 0 to {size}, traced {size};", info)
