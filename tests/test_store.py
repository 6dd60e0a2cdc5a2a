"""The .ktr reader on damaged, unusual and foreign files."""

import gzip
import os
import subprocess

import pytest

import ktr
from harness import run


def numbered(count, **options):
    made = ktr.Trace(**options)
    for i in range(count):
        made.add(1000 * i, "page.fault", address=i)
    return made


def addresses(result):
    return [int(row["fields"]["address"], 16) for row in result.rows()
            if row["event"] == "page.fault"]


def report(ktrail, *args, **options):
    return ktrail("report", "--format", "json", *args, **options)


@pytest.fixture
def data():
    return numbered(40).to_bytes(per_chunk=10)


def event_chunks(data):
    return [offset for offset, kind, _ in ktr.chunks(data) if kind == b"EVTS"]


def test_info_counts_what_is_there(ktrail):
    numbered(5, end=9000).lost(2500, 7).lost(2600).write(ktrail.dir / "trace.ktr")
    row = ktrail.row("info")
    assert {key: row[key] for key in ["events", "lost", "complete", "start", "end", "cpus", "host",
                                      "counts"]} == {
        "events": 5, "lost": 7, "complete": True, "start": 0, "end": 9000, "cpus": 4,
        "host": "testhost", "counts": {"page.fault": 5, "trace.lost": 2}}


def test_a_cut_file_gives_its_finished_chunks(ktrail, data):
    result = report(ktrail, "-", input=data[:event_chunks(data)[2] + 30], status=3)
    assert addresses(result) == list(range(20))
    assert f"byte {event_chunks(data)[2]}" in result.stderr


def test_a_damaged_chunk_is_a_gap(ktrail, data):
    damaged = bytearray(data)
    damaged[event_chunks(data)[1] + 60] ^= 1
    (ktrail.dir / "trace.ktr").write_bytes(damaged)
    result = report(ktrail, status=3)
    assert addresses(result) == [*range(10), *range(20, 40)]
    assert result.rows()[10]["event"] == "trace.lost"
    info = ktrail("info", "--format", "json", status=3).rows()[0]
    assert (info["complete"], info["events"]) == (False, 30)


def test_a_missing_chunk_is_noticed(ktrail, data):
    first, second = event_chunks(data)[1:3]
    assert "missing" in report(ktrail, "-", input=data[:first] + data[second:], status=3).stderr


def test_unknown_chunks_are_skipped(ktrail, data):
    at = event_chunks(data)[1]
    (ktrail.dir / "trace.ktr").write_bytes(data[:at] + ktr.chunk(b"NEWS", b"later") + data[at:])
    assert addresses(report(ktrail)) == list(range(40))


def test_a_later_version_is_refused(ktrail):
    (ktrail.dir / "trace.ktr").write_bytes(ktr.chunk(b"HEAD", b"\x03"))
    assert "format version 3" in ktrail("info", status=1).stderr


def test_unrelated_files_are_refused(ktrail):
    numbered(1).write(ktrail.dir / "a")
    numbered(1, id=b"x" * 16).write(ktrail.dir / "b")
    assert "different recordings" in ktrail("info", "a", "b", status=1).stderr
    assert "the same part" in ktrail("info", "a", "a", status=1).stderr
    joined = (ktrail.dir / "a").read_bytes() + (ktrail.dir / "b").read_bytes()
    assert "different recording" in ktrail("info", "-", input=joined, status=1).stderr


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: run(["zstd"], input=data).data,
                                  lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:])])
def test_compressed_files_read_the_same(ktrail, data, pack):
    folder = ktrail.dir / "from a friend"
    folder.mkdir()
    (folder / "notes.txt").write_text("the stall is at noon\n")
    (folder / "any name").write_bytes(pack(data))
    assert addresses(report(ktrail, folder)) == list(range(40))
    assert addresses(report(ktrail, "-", input=pack(data))) == list(range(40))


def test_cut_compression_is_named(ktrail, data):
    assert "gzip" in report(ktrail, "-", input=gzip.compress(data)[:-40], status=3).stderr


@pytest.mark.parametrize("content, said", [
    (b"", "is empty"),
    (b"PERFILE2" + bytes(200), "perf.data"),
    (b"# tracer: nop\n#\n", "ftrace's text"),
    (b"\xfd7zXZ\0\0", "cannot be unpacked"),
    (b"hello\r\n", "is text"),
    (bytes(range(256)), "not a trace"),
])
def test_other_files_are_named(ktrail, content, said):
    (ktrail.dir / "file").write_bytes(content)
    assert said in ktrail("summary", "file", status=1).stderr


def test_a_file_over_4_gib(ktrail):
    """Chunks of an unknown kind, full of zeros, make it a sparse file."""
    made = numbered(20)
    parts = [(kind, body) for _, kind, body in ktr.chunks(made.to_bytes(per_chunk=10))]
    filler = ktr.chunk(b"FILL", bytes(16 << 20))
    index = ktr.sized(made.header()) + ktr.varint(2) * 2
    with open(ktrail.dir / "trace.ktr", "wb") as file:
        file.write(ktr.chunk(*parts[0]))
        for i in range(2):
            index += ktr.varint(file.tell()) + made.span(i, made.events[10 * i:10 * i + 10],
                                                         10000 * i + 9000)
            file.write(ktr.chunk(*parts[2 + i]))
            for _ in range(0 if i else 260):
                file.write(filler[:24])
                file.seek(len(filler) - 24, os.SEEK_CUR)
        offset = file.tell()
        file.write(ktr.chunk(b"INDX", index + made.describe("page.fault", 20)))
        file.write(ktr.chunk(b"TAIL", offset.to_bytes(8, "little")))
    assert offset > 4 << 30
    assert addresses(report(ktrail, "--since", "15us")) == list(range(15, 20))
    info = ktrail.row("info")
    assert (info["events"], info["verified"]) == (20, False)
    assert addresses(report(ktrail)) == list(range(20))
    # With the first events ruined, only a reader that seeks past them notices nothing.
    with open(ktrail.dir / "trace.ktr", "r+b") as file:
        file.seek(len(ktr.chunk(*parts[0])) + 30)
        file.write(b"ruined")
    assert addresses(report(ktrail, "--since", "15us")) == list(range(15, 20))
    ktrail("report", "--until", "5us", status=3)


def test_export_cuts_a_window_and_keeps_losses(ktrail):
    numbered(40).lost(15500, 2).write(ktrail.dir / "trace.ktr", per_chunk=10)
    ktrail("export", "--to=ktr", "-e", "page", "--since=10us", "--until=20us", "-o", "part")
    assert addresses(report(ktrail, "part")) == list(range(10, 20))
    assert ktrail.row("info", "part")["lost"] == 2
    assert (ktrail.dir / "part").stat().st_mode & 0o777 == 0o600


def test_a_closed_pipe_ends_quietly(ktrail):
    numbered(20000).write(ktrail.dir / "trace.ktr")
    with subprocess.Popen([ktrail.path, "report"], cwd=ktrail.dir, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as reader:
        assert b"page.fault" in reader.stdout.readline()
        reader.stdout.close()
        assert (reader.wait(), reader.stderr.read()) == (0, b"")


def test_output_is_never_written_through_a_link(ktrail, data):
    (ktrail.dir / "trace.ktr").write_bytes(data)
    (ktrail.dir / "precious").write_text("keep")
    (ktrail.dir / "out").symlink_to("precious")
    ktrail("report", "-o", "out")
    assert (ktrail.dir / "precious").read_text() == "keep"
    assert (ktrail.dir / "out").read_text().count("page.fault") == 40


def test_a_full_disk_is_an_error(ktrail, data):
    assert "No space left" in ktrail("report", "-", "-o", "/dev/full", input=data, status=1).stderr


@pytest.mark.parametrize("version", [1, 2])
def test_a_stack_reads_the_same_from_either_version(ktrail, version):
    made = ktr.Trace(version=version)
    for time in range(3):
        made.add(time, "page.fault", stack=["leaf", f"caller{time % 2}", "root"])
    made.write(ktrail.dir / "trace.ktr")
    ktrail("export", "--to=ktr", "-o", "copy")
    for path, written in ("trace.ktr", version), ("copy", 2):
        assert ktrail.row("info", path)["format_version"] == written
        assert [row["fields"]["stack"][1] for row in ktrail.rows("report", path)] == [
            "caller0", "caller1", "caller0"]
        assert ktrail.rows("sql", "select stack, count(*) n from page_fault group by 1", path) == [
            {"stack": "leaf\ncaller0\nroot", "n": 2}, {"stack": "leaf\ncaller1\nroot", "n": 1}]


def test_frames_lists_and_clock_steps_survive_a_copy(ktrail):
    frames = [ktr.Frame("two\nlines", "/bin/a", "0abc", "a.c", 12, 0x1000), "main", ktr.CUT]
    made = ktr.Trace(clock_steps=[(5, 1_800_000_000 * 10**9)])
    made.add(1, "process.exec", user_stack=frames, argv=["ls", "", "a b"])
    made.add(9, "process.exec", user_stack=[frames[0]._replace(address=0x1008), *frames[1:]])
    made.write(ktrail.dir / "trace.ktr")
    ktrail("export", "--to=ktr", "-o", "copy")
    fields = ktrail.rows("report", "copy")[0]["fields"]
    assert fields["user_stack"] == ["two\nlines (a.c:12)", "main", "[cut]"]
    assert fields["argv"] == ["ls", "", "a b"]
    query = "select json_extract(max(argv), '$[2]') a, count(*) n from process_exec group by "
    assert ktrail.rows("sql", query + "user_stack", "copy") == [{"a": "a b", "n": 2}]
    before, after = ktrail("report", "copy", "--clock=wall").stdout.splitlines()[-2:]
    assert (before[:7], after[:7]) == ("2023-11", "2027-01")
    assert 'argv=[ls "" "a b"]' in before
