"""LKET's files as input, and lket-b2a -f. The samples' expected.out is the original converter's."""

import gzip
import struct

import pytest

import ktr
import lket
from harness import ROOT

SAMPLES = ROOT / "tests/samples/lket"
each_sample = pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()),
                                      ids=lambda path: path.name)


def convert(ktrail, *arguments, **options):
    """The lines of events in lket.out."""
    ktrail.link("lket-b2a")("-f", *arguments, **options)
    return (ktrail.dir / "lket.out").read_bytes().decode("latin-1").split("\n")[9:]


@each_sample
def test_samples_give_the_original_text(ktrail, sample):
    (ktrail.dir / "lket.out").write_text("old" * 1000)
    convert(ktrail, *sorted(sample.glob("stpd_cpu*")))
    assert (ktrail.dir / "lket.out").read_bytes() == (sample / "expected.out").read_bytes()


@each_sample
def test_samples_have_one_write_with_its_true_time(ktrail, sample):
    """What the original shows as 19 microseconds of cycles is 19 milliseconds."""
    row, = [row for row in ktrail.rows("summary", sample) if row["section"] == "syscalls"]
    assert (row["syscall"], row["calls"]) == ("write", 1)
    assert row["total"] == (19_000_000 if sample.name == "d-cycles" else 19_000)
    last = ktrail.rows("report", sample)[-1]
    assert (last["event"], last["comm"], last["pid"]) == ("net.transmit", "sshd", 7203)
    assert last["fields"] == {"interface": "eth0", "bytes": 106, "protocol": 0x86dd,
                              "buff_size": 1880,
                              **({"mac_len": 14, "priority": 6} if "user" in sample.name else {})}


@pytest.mark.parametrize("layout", "DEF")
@pytest.mark.parametrize("order", "<>")
def test_events_become_built_in_ones(ktrail, layout, order):
    trace = lket.Trace(layout, order)
    trace.add(1, 3, 1, 20, 20, 1, "sh").add(2, 3, 5, 21, 21, 20, tid=20)
    trace.add(3, 5, 1, 20, 21, 2, tid=20, cpu=200)
    trace.add(4, 3, 3, *([21] if layout == "D" else [21, 21, 20]), "/bin/ls", tid=21)
    trace.add(5, 7, 1, -4096, 2, tid=21).add(6, 11, 1, 9, 1, 0, 20, tid=21, cpu=1)
    trace.add(7, 8, 1, "lo", 60, 8 if order == "<" else 0x800, 99, tid=0, cpu=1)
    trace.add(8, 9, 21, 3, -2**63, 1, tid=21).add(9, 9, 25, tid=21)
    trace.record(10, 99, 1, b"\1\xff", tid=21)
    rows = ktrail.rows("report", *reversed(trace.write(ktrail.dir)))
    assert [row["time"] for row in rows] == [(10**15 + n) * 1000 for n in range(1, 11)]
    assert rows[2]["cpu"] == 200 and rows[1]["fields"].pop("child_task") == rows[3]["task"]
    rows[3]["fields"].pop("ppid")
    assert [(row["event"], row["comm"], {k: v for k, v in row["fields"].items() if v is not None})
            for row in rows] == [
        ("process.snapshot", "sh", {"ppid": 1}),
        ("process.fork", "sh", {"child": 21, "child_pid": 21, "thread": False}),
        ("sched.switch", "sh",
         {"prev_tid": 20, "prev_state": "D", "next_tid": 21, "next_comm": "sh"}),
        ("process.exec", "ls", {"path": "/bin/ls"}),
        ("page.fault", "ls", {"address": "0xfffffffffffff000", "write": True}),
        ("signal.send", "ls", {"signal": 9, "target_tid": 20, "shared": 1, "send2queue": 0}),
        ("net.receive", "swapper/1",
         {"interface": "lo", "bytes": 60, "protocol": 0x800, "buff_size": 99}),
        ("lket.iosyscall.lseek.entry", "ls", {"fd": 3, "offset": -2**63, "whence": 1}),
        ("lket.iosyscall.sync.entry", "ls", {}),
        ("lket.99_1", "ls", {"payload": "0x01ff"})]


def test_raw_keeps_names_and_fields(ktrail):
    files = lket.Trace("E").add(1, 3, 7, 3 << 8).add(2, 3, 7, 9, tid=8).write(ktrail.dir)
    assert [row["fields"] for row in ktrail.rows("report", *files)] == [
        {"code": 3, "signal": None}, {"code": None, "signal": 9}]
    assert ktrail.rows("sql", "select code from lket_process_exit_entry", "--raw", *files) == [
        {"code": 768}, {"code": 9}]


def test_a_change_of_frequency(ktrail):
    """Its total size swallows the next record, whose own stays 0."""
    trace = lket.Trace(timing=lket.CYCLES, khz=2_000_000)
    trace.add(4_000_000, 15, 1, 1_000_000, cpu=1, total=24 + 25)
    trace.add(7_000_000, 2, 1, "read", cpu=1, total=0).add(8_000_000, 2, 1, "open")
    files = trace.write(ktrail.dir)
    assert [(row["time"], row["cpu"]) for row in ktrail.rows("report", *files)] == [
        (2_000_000, 1), (4_000_000, 0), (5_000_000, 1)]
    assert [line.split()[0] for line in convert(ktrail, *files)] == ["0.2", "0.5", "0.4"]


def test_the_originals_oddities_are_kept(ktrail):
    trace = lket.Trace()
    trace.add(1, 3, 3, 9, b"/a,\\\xff").add(2, 3, 5, 10, 10, 9).add(3, 9, 25, tid=10, cpu=130)
    trace.record(3, 99, 1, b"\1raw", tid=10)
    (ktrail.dir / "empty").touch()
    assert convert(ktrail, "empty", *reversed(trace.write(ktrail.dir))) == [
        "0.1 APPNAME: /a,\\\xff PID:9 CPU:0 HOOKGRP:3 HOOKID:3 pid:9,pname:/a,\\\xff,",
        "0.2 APPNAME: /a,\\\xff PID:9 CPU:0 HOOKGRP:3 HOOKID:5 tid:10,pid:10,ppid:9,",
        "0.3 APPNAME: (null) PID:10 CPU:-126 HOOKGRP:9 HOOKID:25 ",
        "0.3 APPNAME: (null) PID:10 CPU:0 HOOKGRP:99 HOOKID:1 \1raw"]


def test_options_of_the_later_layouts(ktrail):
    trace = lket.Trace("E").add(1, 3, 1, 9, 9, 1, "sh").add(2, 3, 5, 10, 10, 9)
    files = trace.add(3, 2, 1, "read", tid=11, pid=10).write(ktrail.dir)
    start = "0.3 CPU:0 TID:11, PID:10, PPID:1, "
    assert convert(ktrail, "-n", "0", *files)[2] == start + "APPNAME:sh syscall:read,"
    assert convert(ktrail, "-a0", "-i1", *files)[2] == (
        start + "EVT_NAME:addevent.syscall.entry HOOKGRP:2 HOOKID:1 syscall:read,")
    assert convert(ktrail, "-n1", SAMPLES / "d-basic")[2] == (
        "10.24300 CPU:1 PID:7203 APPNAME:sshd EVT_NAME:addevent.syscall.entry syscall:write,")


@pytest.mark.parametrize("arguments", [["x"], ["-f"], ["-f", "-z", "x"], ["-f", "-n", "2", "x"]])
def test_bad_options(ktrail, arguments):
    assert "lket-b2a" in ktrail.link("lket-b2a")(*arguments, status=255).stderr


@pytest.mark.parametrize("layout", "DEF")
def test_a_cut_file_gives_its_intact_part(ktrail, layout):
    trace = lket.Trace(layout).add(1, 2, 1, "read", cpu=1)
    size = len(trace.files[1])
    files = trace.add(2, 2, 2, "read", cpu=1).add(3, 9, 25).write(ktrail.dir)
    whole = convert(ktrail, *files)
    for cut in size + 1, size + 21, 2 * size - 1:
        (ktrail.dir / "stpd_cpu1").write_bytes(trace.files[1][:cut])
        assert convert(ktrail, *files, status=3) == [whole[0], whole[2]]
    result = ktrail("sql", "select count(*) from events", *files, status=3)
    assert result.lines[1].strip() == "2" and result.stderr.count(f"at byte {size}") == 1
    (ktrail.dir / "stpd_cpu1").write_bytes(trace.files[1] + bytes(100))
    assert convert(ktrail, *files) == whole
    (ktrail.dir / "stpd_cpu1").write_bytes(trace.files[1] + bytes(100) + b"x")
    assert convert(ktrail, *files, status=3) == whole


def test_a_bad_format_loses_no_bytes(ktrail):
    trace = lket.Trace()
    trace.register(30, 1, ["UINT8"], ["x"])
    trace.record(1, 30, 1, b"\7")
    result = ktrail("report", *trace.write(ktrail.dir), status=3)
    assert "unknown type 'UINT8'" in result.stderr and "payload=0x07" in result.stdout


SHORT_HEADER = struct.pack("<IH4B", 0xAEFCDB6B, 4, 1, 1, 2, 64)
C_RECORD = struct.pack("<HHqQ", 18, 18, 10**15, 9 << 32 | 1 << 24 | 1 << 16) + b"\2\1"


@pytest.mark.parametrize("layout, data", [
    ("A", SHORT_HEADER + struct.pack("<BHBB5iB", 1, 26, 1, 1, 10**9, 5, 9, 1, 9, 0)),
    ("B", SHORT_HEADER + struct.pack("<HHBB5iB", 27, 27, 1, 1, 10**9, 5, 9, 1, 9, 0)),
    ("C", SHORT_HEADER + C_RECORD),
    ("C", lket.Trace().files[0][:15] + C_RECORD),
], ids=["A", "B", "C", "late C"])
def test_older_layouts_are_named(ktrail, layout, data):
    (ktrail.dir / "old").write_bytes(data)
    assert f"layout {layout}" in ktrail("summary", "old", status=1).stderr
    assert f"layout {layout}" in ktrail.link("lket-b2a")("-f", "old", status=1).stderr
    assert not (ktrail.dir / "lket.out").exists()


@pytest.mark.parametrize("files, message", [
    (["d-basic/stpd_cpu1"], "give all of the stpd_cpu files"),
    (["d-basic/stpd_cpu0", "e-basic/stpd_cpu0"], "not one recording"),
    (["d-basic/stpd_cpu0", "d-basic/expected.out"], "not part of"),
    (["d-basic/stpd_cpu9"], "No such file"),
])
def test_files_that_are_no_recording(ktrail, files, message):
    result = ktrail.link("lket-b2a")("-f", *(SAMPLES / name for name in files), status=1)
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_compressed_renamed_and_piped_files(ktrail):
    first, second = (path.read_bytes() for path in sorted((SAMPLES / "f-basic").glob("stpd*")))
    (ktrail.dir / "a b").write_bytes(gzip.compress(second))
    assert convert(ktrail, "a b", "-", input=first) == convert(ktrail, SAMPLES / "f-basic")
    assert ktrail.row("sql", "select format, duration from trace_info, syscalls", "a b", "-",
                      input=first) == {"format": "lket", "duration": 19_000}


def test_a_recording_of_ktrails(ktrail):
    trace = ktr.Trace(start=1000).call(3000, 2000, "read", tid=7, comm="a\nb")
    trace.add(6000, "block.issue", tid=7, device=(8, 1), op="write", request=5)
    trace.add(7000, "sched.switch", tid=7, prev_tid=7, prev_state="D", next_tid=8)
    trace.add(8000, "x:y", tid=7, dev=(8, 1), text="t")
    lines = convert(ktrail, trace.write(ktrail.dir / "trace.ktr"))
    assert lines[1] == "0.4 APPNAME: a\\nb PID:7 CPU:0 HOOKGRP:2 HOOKID:2 syscall:read,"
    assert lines[2].endswith("HOOKGRP:4 HOOKID:4 major:8,minor:1,req_addr:5,req_flags:1,")
    assert lines[3].endswith("HOOKGRP:5 HOOKID:1 prev_pid:7,next_pid:8,prev_state:2,")
    assert "HOOKGRP:20 " in lines[4] and lines[4].endswith(" dev_major:8,dev_minor:1,text:t,")
