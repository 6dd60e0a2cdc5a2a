"""The forms that blktrace files come in, whole and damaged."""

import dataclasses
import gzip
import os
import select
import shutil
import subprocess

import pytest
from blktrace_files import (FS, NOTE, PC, SAMPLES, Record, blkparse, blkparse_folder, btt,
                            from_lines, pack, process_note, sample_files, unpack)


def lines(ktrail, *args, **options):
    return ktrail("export", "--to", "blkparse", *args, **options).lines


@pytest.fixture(scope="module")
def truth():
    return {name: blkparse_folder(SAMPLES / name) for name in ("stack", "mixed", "split")}


def copy_of(ktrail, name):
    return shutil.copytree(SAMPLES / name, ktrail.dir / "my set")


@pytest.mark.parametrize("name", ["stack", "split"])
@pytest.mark.parametrize("order, version, cgroup", [
    (">", 1, None), ("<", 2, None), (">", 2, 77), ("<", 1, 77)])
def test_byte_orders_versions_and_cgroups(ktrail, truth, name, order, version, cgroup):
    folder = copy_of(ktrail, name)
    for path in folder.iterdir():
        path.write_bytes(pack(unpack(path.read_bytes()), order=order, version=version,
                              cgroup=cgroup))
    assert lines(ktrail, folder) == truth[name]
    rows = ktrail.rows("report", "-e", "block.queue", folder)
    assert {row["fields"].get("cgroup_id") for row in rows} == {cgroup}
    assert ktrail.row("info", folder)["wall_start"] == \
        ktrail.row("info", SAMPLES / name)["wall_start"] != 0


def test_files_in_any_order_renamed_and_compressed(ktrail, truth):
    first, second = (path.read_bytes() for path in sample_files("mixed"))
    (ktrail.dir / "a").write_bytes(gzip.compress(second, 1))
    (ktrail.dir / "vda.blktrace.7").write_bytes(first)
    assert lines(ktrail, "a", "vda.blktrace.7") == truth["mixed"]


def test_a_merged_dump(ktrail, truth):
    blkparse_folder(SAMPLES / "stack", "-O", "-d", ktrail.dir / "merged")
    assert lines(ktrail, "merged") == truth["stack"]
    assert lines(ktrail, "-", input=(ktrail.dir / "merged").read_bytes()) == truth["stack"]


def test_buffers_of_several_cpus_in_one_stream_are_put_in_order(ktrail, truth):
    first, second = (unpack(path.read_bytes()) for path in sample_files("mixed"))
    data = pack(second[:500] + first[:6000] + second[500:] + first[6000:])
    (ktrail.dir / "mixed").write_bytes(data)
    assert lines(ktrail, "mixed") == lines(ktrail, "-", input=data) == truth["mixed"]


def test_a_pipe_is_answered_before_it_ends(ktrail):
    with subprocess.Popen([ktrail.path, "export", "--to", "blkparse", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as reader:
        os.write(reader.stdin.fileno(), pack(from_lines("Q R 8 8\nD R 8 8")))
        ready, _, _ = select.select([reader.stdout], [], [], 60)
        reader.stdin.close()
        assert ready and len(reader.stdout.readlines()) == 2


def test_a_missing_cpus_file_is_told(ktrail):
    for given, missing in (sample_files("mixed"), sample_files("mixed")[::-1]):
        result = ktrail("io", "count", given)
        assert f"{missing} is not among the inputs" in result.stderr and result.lines


def test_files_of_two_recordings_are_refused(ktrail):
    for other in ("merge", "split"):
        result = ktrail("info", SAMPLES / "merge", SAMPLES / other, status=1)
        assert "not one recording" in result.stderr
    (ktrail.dir / "notes").write_text("some words")
    assert "not a blktrace file" in ktrail("info", SAMPLES / "merge", "notes", status=1).stderr


def test_a_gap_in_the_numbers_is_a_loss_and_stays_one_in_an_export(ktrail):
    records = from_lines("Q R 8 8\n" * 10)
    (ktrail.dir / "gap").write_bytes(pack(records[:3] + records[7:]))
    lost, = ktrail.rows("report", "-e", "trace.lost", "gap")
    assert (lost["time"], lost["cpu"], lost["fields"]) == \
        (8000, 0, {"source": "blktrace", "since": 3000, "count": 4})
    ktrail("export", "--to", "blktrace", "-o", "again", "gap")
    assert ktrail.row("info", "again")["lost"] == 4


def test_numbers_that_wrap_are_no_loss(ktrail):
    records = from_lines("Q R 8 8\n" * 4)
    for record in records:
        record.sequence = (record.sequence - 3) % 2**32
    (ktrail.dir / "wraps").write_bytes(pack(records))
    assert ktrail.row("info", "wraps")["lost"] == 0


@pytest.mark.parametrize("cut", [1, 20, 47])
def test_a_file_cut_short_gives_its_intact_part(ktrail, cut):
    (ktrail.dir / "cut").write_bytes(pack(from_lines("Q R 8 8\n" * 10))[:5 * 48 + cut])
    result = ktrail("export", "--to", "blkparse", "cut", status=3)
    assert len(result.lines) == 5 and "byte 240 is cut short" in result.stderr


@pytest.mark.parametrize("record", [0, 4])
def test_reading_goes_on_after_damage(ktrail, record):
    data = bytearray(pack(from_lines("Q R 8 8\n" * 10)))
    data[48 * record:48 * record + 60] = b"\xff" * 60
    (ktrail.dir / "sda.blktrace.0").write_bytes(data)
    result = ktrail("export", "--to", "blkparse", "sda.blktrace.0", status=3)
    assert [int(line.split()[2]) for line in result.lines] == \
        [number + 1 for number in range(10) if number not in (record, record + 1)]
    assert f"byte {48 * record}; reading on at byte {48 * record + 96}" in result.stderr


def test_rare_records_print_as_in_blkparse(ktrail):
    records = from_lines("""
        S W 8 8
        B W 8 8
        F RAM 8 8
        C R 8 8 -5
        R WFS 8 8 -16
        D R 0 1
        C R 0 1
        D N 0 0
        I W 0 2
    """, device=(259, 70000))
    for record, command in zip(records[5:], [b"\x12\0\x01\0\0\0", b"\x12\x34", b"", b"\0\0"]):
        record.action, record.payload = record.action & ~FS | PC, command
    records[1].pid = 12345678
    message = dataclasses.replace(records[-1], sequence=0, time=99_000, action=NOTE | 2, pid=0,
                                  sector=0, bytes=0, payload=b"bfq: idle")
    data = pack([process_note(7, b"two words"), *records, message])
    (ktrail.dir / "sda.blktrace.0").write_bytes(data)
    assert lines(ktrail, "sda.blktrace.0") == blkparse_folder(ktrail.dir)
    assert blkparse("-i", "-", input=ktrail("export", "--to", "blktrace", "sda.blktrace.0").data) \
        == blkparse("-i", "-", input=data)


def test_a_message_with_a_cgroup_is_kept(ktrail):
    (ktrail.dir / "one").write_bytes(Record(action=NOTE | 2, payload=b"hello").pack(cgroup=1))
    assert ktrail.row("report", "one")["fields"] == {"device": "8,0", "text": "hello"}


def test_a_reused_pid_is_another_task_and_its_name_stays_text(ktrail):
    first, second = from_lines("Q R 8 8\nQ R 16 8")
    (ktrail.dir / "sda.blktrace.0").write_bytes(pack([
        process_note(7, b"old"), first, process_note(7, b"\x1b[2J\nnew", time=1500), second]))
    rows = ktrail.rows("io", "top", "sda.blktrace.0")
    assert [(row["pid"], row["comm"]) for row in rows] == [(7, "old"), (7, "\x1b[2J\nnew")]
    assert rows[0]["task"] != rows[1]["task"]
    assert lines(ktrail, "sda.blktrace.0")[1].endswith(r"[\x1b[2J\nnew]")


def test_records_that_the_kernel_dropped_are_a_loss_of_unknown_size(ktrail):
    """blktrace said of this capture that 2,112 records were dropped."""
    info = ktrail.row("info", SAMPLES / "dropped")
    assert (info["events"], info["lost"], info["gaps"]) == (528, 0, 1)
    result = ktrail("summary", SAMPLES / "dropped")
    assert "has dropped records" in result.stderr and "nothing lost" not in result.stdout


@pytest.mark.parametrize("name", ["mixed", "requeue", "split", "stack", "flush", "merge"])
def test_a_whole_capture_has_no_loss(ktrail, name):
    assert ktrail.row("info", SAMPLES / name)["gaps"] == 0


def test_requests_from_before_the_trace_are_no_loss(ktrail):
    """A queue of 64 is full when the trace begins, stays full, and drains newest first."""
    steady = [f"C R {8 * (n + 32)} 8\nD R {8 * (n + 64)} 8" for n in range(200)]
    drain = [f"C R {8 * n} 8" for n in [*range(263, 231, -1), *range(32)]]
    (ktrail.dir / "busy").write_bytes(pack(from_lines("\n".join(steady + drain))))
    assert ktrail.row("info", "busy")["gaps"] == 0


@pytest.mark.parametrize("piped", [False, True])
def test_a_dump_that_blkparse_filtered_has_btts_latencies(ktrail, piped):
    dump = ktrail.dir / "writes.bin"
    blkparse_folder(SAMPLES / "mixed", "-a", "write", "-O", "-d", dump)
    source = {"input": dump.read_bytes()} if piped else {}
    result = ktrail("io", "latency", "--format", "json", "-" if piped else dump, **source)
    q2c, = (row for row in result.rows() if row["stage"] == "q2c")
    assert [q2c[key] for key in ("min", "mean", "max", "count")] == \
        pytest.approx(btt(dump.name, ktrail.dir)["q2c"], abs=1)
    assert q2c["count"] == 738 and "filtered" in result.stderr
