"""Who is charged for disk I/O, and for which file, on each file system."""

import pytest
from captured import events, info, note, total, where, with_disks

PAGE = 4096
MIB = 1 << 20

WORKLOAD = r"""
    big() { ln -sf /usr/bin/dd $work/$1; $work/$1 if=/dev/zero bs=1M status=none "${@:2}"; }
    big sixteen of=a/same count=16; big four of=b/same count=4
    big first of=shared count=16; big second of=shared count=4 seek=16 conv=notrunc
    big deleter of=gone count=8; rm gone
    page_io even write cached 0 2 512; page_io odd write cached 1 2 512
    page_io early write rewritten 0 1 8; page_io late write rewritten 2 1 2
    page_io syncer sync-write rewritten 7 1 1
    page_io mapper mmap-write mapped 0 1 1
    page_io direct direct-write direct 0 2 8; page_io aio aio-write direct 1 2 8
    page_io ring ring-read cold 0 1 4; page_io direct-reader direct-read cold 4 1 3
    page_io reader read cold 0 1 256; page_io faulter mmap-read colder 0 1 16
    page_io renamed write before 0 1 2; mv before after; page_io renamed write after 2 1 1
    page_io linked write link 0 1 1
    exec 5>orphan; page_io orphan write orphan 0 1 3; rm orphan; sync /proc/self/fd/5
    page_io kept write /proc/self/fd/8 0 1 1
    sync -f .
"""


@pytest.fixture(scope="module", params=[
    "ext4", "xfs", pytest.param("btrfs", marks=pytest.mark.kernels("dev", "6.12"))])
def filesystem(request):
    return request.param


@pytest.fixture(scope="module")
def recorded(module_kernel, filesystem):
    (module_kernel.dir / "workload").write_text(WORKLOAD)
    with_disks(module_kernel, f"""
        new_disk 320M; new_filesystem {filesystem} $disk $work/m
        out=$PWD; cd $work/m; echo $PWD >$out/folder; mkdir a b
        for file in cached:4M cold:1M colder:64K mapped:4K; do
            dd if=/dev/zero of=${{file%:*}} bs=${{file#*:}} count=1 status=none
        done
        touch target; ln target link; exec 8>early; on_exit "exec 8>&-"
        sync -f .; uncache cold; uncache colder
        work=$work ktrail record -e block -o $out/{filesystem}.ktr -- bash -e $out/workload
        number_of $disk >$out/disk
    """)
    return module_kernel


@pytest.fixture(scope="module")
def trace(recorded, filesystem):
    rows = events(recorded, f"{filesystem}.ktr", "-e", "block", "-d", note(recorded, "disk"))
    for row in rows:
        if row.get("path"):
            row["path"] = row["path"].removeprefix(note(recorded, "folder") + "/")
    return rows


@pytest.fixture(scope="module")
def written(trace):
    return total(where(trace, event="block.extent", op="write", kind="data"), "owner_comm", "path")


def charged(written, *owners):
    return {key: size for key, size in written.items() if key[0] in owners}


def test_writers_that_have_exited_are_charged_and_a_deleted_file_is_not(written):
    assert charged(written, "sixteen", "four", "first", "second", "deleter") == {
        ("sixteen", "a/same"): 16 * MIB, ("four", "b/same"): 4 * MIB,
        ("first", "shared"): 16 * MIB, ("second", "shared"): 4 * MIB}


def test_alternate_pages_of_large_folios_go_to_their_own_writers(written):
    assert charged(written, "even", "odd") == {
        ("even", "cached"): 2 * MIB, ("odd", "cached"): 2 * MIB}


def test_the_last_writer_before_writeback_wins(written):
    pages = {key[0]: size // PAGE
             for key, size in charged(written, "early", "late", "syncer").items()}
    assert pages == {"early": 5, "late": 2, "syncer": 1}


def test_mapped_and_direct_writes_belong_to_their_process_and_file(written, trace):
    assert charged(written, "mapper", "direct", "aio") == {
        ("mapper", "mapped"): PAGE, ("direct", "direct"): 8 * PAGE, ("aio", "direct"): 8 * PAGE}
    offsets = [row["offset"] for row in where(trace, event="block.extent", owner_comm="aio")]
    assert offsets == list(range(PAGE, 16 * PAGE, 2 * PAGE))


def test_reads_belong_to_their_process_and_file(trace):
    reads = where(trace, event="block.extent", op="read", kind="data")
    ring = [row for row in reads if row["owner_comm"].startswith("iou-wrk")]
    assert total(ring, "path") == {"cold": 4 * PAGE}
    assert total([row for row in reads if row not in ring], "owner_comm", "path") == {
        ("direct-reader", "cold"): 3 * PAGE, ("reader", "cold"): MIB,
        ("faulter", "colder"): 16 * PAGE}


def test_the_path_is_the_one_last_used_and_says_if_the_file_is_deleted(written):
    assert charged(written, "renamed", "linked", "orphan", "kept") == {
        ("renamed", "after"): 3 * PAGE, ("linked", "link"): PAGE,
        ("orphan", "orphan (deleted)"): 3 * PAGE, ("kept", "early"): PAGE}


def test_extents_add_up_and_every_kept_request_completes(trace, recorded, filesystem):
    queued = total(where(trace, event="block.queue"), "io")
    assert total(where(trace, event="block.extent"), "io") == {
        io: size for io, size in queued.items() if size}
    assert not where(trace, event="block.extent", kind="unknown")
    issued = {row["request"] for row in where(trace, event="block.issue")}
    assert issued <= {row["request"] for row in where(trace, event="block.complete", last=True)}
    assert info(recorded, f"{filesystem}.ktr")["lost"] == 0
    kinds = {row["kind"] for row in where(trace, event="block.extent")}
    assert ("metadata" if filesystem == "btrfs" else "journal") in kinds
