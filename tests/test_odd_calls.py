"""Calls whose arguments or tracepoints say something other than what happens."""

import errno

from captured import events, note, pick, total, where, with_disks

MIB = 1 << 20


def test_calls_that_seccomp_denies_are_calls(kernel, ktrail):
    kernel.sh("ktrail record -e syscall,file -- odd_calls denied")
    calls = events(kernel, "trace.ktr", "-e", "syscalls")
    assert pick(where(calls, syscall="mkdirat"), "ret") == [(-errno.EPERM,)] * 100
    assert pick(where(calls, syscall="getppid"), "ret") == [(0,)]
    assert len(where(calls, syscall="clone")) == 1
    entries = where(events(kernel, "trace.ktr", "-e", "syscall.entry"), syscall="mkdirat")
    assert {int(str(entry["arg2"]), 0) for entry in entries} == {0o700}
    refused = where(events(kernel, "trace.ktr", "-e", "file.open"), ret=-errno.EACCES)
    assert pick(refused, "path") == [("/forbidden",)]
    assert "mkdirat" in ktrail("summary", "--top", "0").stdout


def test_iovecs_that_are_not_in_memory_at_the_entry_are_counted(kernel):
    kernel.sh("out=$PWD; cd $(mktemp -d); ktrail record -o $out/trace.ktr -e file -- "
              "odd_calls untouched; rm -r $PWD")
    rows = [row for row in events(kernel, "trace.ktr", "-e", "file.read,file.write")
            if row["path"].endswith("/out")]
    assert pick(rows, "offset", "count", "ret") == [(0, 300, 300), (250, 300, 50)]


def test_a_write_that_waits_for_a_shared_position_begins_where_the_other_ended(kernel):
    with_disks(kernel, """
        new_disk 64M; new_filesystem ext4 $disk $work/m; number_of $disk >disk
        ktrail record -e block,file.write -- env -C $work/m odd_calls queued
    """)
    assert sorted(pick(events(kernel, "trace.ktr", "-e", "file.write"), "comm", "offset")) == [
        ("first", 0), ("second", 8 * MIB)]
    extents = events(kernel, "trace.ktr", "-e", "block.extent", "-d", note(kernel, "disk"))
    assert total(where(extents, kind="data"), "owner_comm") == {"first": 8 * MIB, "second": 2 * MIB}


def test_reads_of_a_shared_position_have_their_own_offsets(kernel):
    """A reader that loses the CPU on its way out may leave a doubt, so a few may be off or null."""
    result = kernel.sh("out=$PWD; cd $(mktemp -d); ktrail record -o $out/trace.ktr -e file.read -- "
                       "odd_calls shared | cat; rm -r $PWD")
    truth = {tuple(map(int, line.split())) for line in result.lines}
    traced = set(pick(where(events(kernel, "trace.ktr", "-e", "file.read"), ret=2048),
                      "pid", "offset"))
    assert len(truth) == 512
    assert len(truth - traced) <= 16
