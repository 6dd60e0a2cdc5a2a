"""report, its filters and its three formats, on traces with known content."""

import json
import re

import pytest

import ktr

HOSTILE = [b"two words", b'quo"te', b"line\nbreak", b"\x1b[2Jwipe", b"\xff\xfebad", b"=1+1",
           b"+SUM(A1)", b"@cmd", b"-2+3", b" =pad", b"a,b", b"a;=b", b"back\\slash", b"\xc2\x9b31m",
           "right\u202eleft".encode(), b"tab\there", b"\r", "日本語".encode()]


@pytest.fixture
def trace(ktrail):
    made = ktr.Trace(start=10**9, facts={"device.8,0": "sda"})
    made.add(10**9 + 5, "syscall.entry", tid=11, pid=10, comm="cat", syscall="openat",
             arg0=2**64 - 100, arg1=0)
    made.add(10**9 + 1505, "syscall.return", tid=11, pid=10, syscall="openat", ret=-2)
    made.add(2 * 10**9, "signal.send", cpu=1, tid=20, comm="sh", signal=9, target_tid=11)
    made.add(3 * 10**9, "block.issue", cpu=2, tid=20, device=(8, 0), sector=64, bytes=4096)
    made.add(4 * 10**9, "sched:sched_waking", cpu=3, tid=30, comm="ksoftirqd", fields={"pid": 20},
             stack=["try_to_wake_up", "do_idle"])
    return made.write(ktrail.dir / "trace.ktr")


def events(ktrail, *args):
    return [row["event"] for row in ktrail.rows("report", *args)]


def test_text_names_errors_and_signals(ktrail, trace):
    lines = [line.split() for line in ktrail("report").lines]
    assert lines[0] == ["0.000000005", "0", "cat", "10/11", "syscall.entry", "openat",
                        "arg0=0xffffffffffffff9c", "arg1=0x0"]
    assert lines[1][0] == "0.000001505" and lines[1][-1] == "ret=-ENOENT"
    assert lines[2] == ["1.000000000", "1", "sh", "20", "signal.send", "signal=SIGKILL",
                        "target_tid=11"]
    assert lines[4][-1] == "stack=try_to_wake_up<do_idle"


def test_json_has_raw_times_nulls_and_hex(ktrail, trace):
    rows = ktrail.rows("report")
    assert rows[0] == {"time": 10**9 + 5, "cpu": 0, "task": 11, "pid": 10, "tid": 11, "comm": "cat",
                       "event": "syscall.entry", "cgroup": None, "container": None,
                       "fields": {"syscall": "openat", "arg0": "0xffffffffffffff9c", "arg1": "0x0",
                                  "arg2": None, "arg3": None, "arg4": None, "arg5": None}}
    assert rows[3]["fields"]["device"] == "8,0"
    assert rows[4]["fields"] == {"pid": 20, "stack": ["try_to_wake_up", "do_idle"]}


def test_csv_has_a_column_for_each_field(ktrail, trace):
    rows = ktrail.csv("report")
    assert (rows[1]["ret"], rows[1]["arg0"], rows[3]["device"]) == ("-2", "", "8,0")
    assert (rows[4]["pid"], rows[4]["field_pid"]) == ("30", "20")


@pytest.mark.parametrize("clock, first", [("raw", "1.000000005"),
                                          ("wall", "2023-11-14T22:13:20.000000005")])
def test_clocks(ktrail, trace, clock, first):
    assert ktrail("report", "--clock", clock, env={"TZ": "UTC"}).stdout.split()[0] == first


@pytest.mark.parametrize("args, expected", [
    (["-e", "syscall"], ["syscall.entry", "syscall.return"]),
    (["-e", "*.return,signal"], ["syscall.return", "signal.send"]),
    (["-e", "sched:*"], ["sched:sched_waking"]),
    (["-e", "syscalls"], ["syscalls"]),
    (["-e", "syscalls,syscall"], ["syscall.entry", "syscall.return", "syscalls"]),
    (["-p", "10"], ["syscall.entry", "syscall.return"]),
    (["--tid", "10"], []),
    (["--comm", "ksoft*"], ["sched:sched_waking"]),
    (["--cpu", "1-2"], ["signal.send", "block.issue"]),
    (["-d", "sda"], ["block.issue"]),
    (["-d", "8:1"], []),
    (["--since", "1s", "--until", "3s"], ["signal.send", "block.issue"]),
    (["--until", "1s"], ["syscall.entry", "syscall.return"]),
    (["--where", "ret < 0"], ["syscall.return"]),
])
def test_filters(ktrail, trace, args, expected):
    assert events(ktrail, *args) == expected


@pytest.mark.parametrize("args, said", [
    (["-e", "sycall"], "did you mean syscall"),
    (["--where", "rett < 0"], "did you mean ret"),
    (["--since", "soon"], "'soon' is not a time"),
    (["--since", "2s", "--until", "1s"], "--until is before --since"),
    (["--format", "xml"], "text, json, csv"),
    (["--fromat", "json"], "did you mean --format"),
    (["--cpu", "x"], "not a number"),
    (["--duration", "1s"], "live input"),
    (["-o", "trace.ktr"], "both the input and the output"),
])
def test_wrong_usage_is_one_line(ktrail, trace, args, said):
    result = ktrail("report", *args, status=2)
    assert said in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


@pytest.fixture
def hostile(ktrail):
    made = ktr.Trace()
    for i, name in enumerate(HOSTILE):
        made.call(10 * i, 1, name, tid=i + 1, comm=name)
        made.add(10 * i + 2, "file.read", tid=i + 1, path=name, ret=1)
        made.add(10 * i + 3, b"x:" + name, tid=i + 1, fields={name: name})
    return made.write(ktrail.dir / "trace.ktr")


@pytest.mark.parametrize("command", [["report"], ["summary", "--top", "99"], ["info"]])
@pytest.mark.parametrize("format", ["text", "json", "csv"])
def test_no_text_acts_on_a_terminal(ktrail, hostile, command, format):
    text = ktrail(*command, "--format", format).data.decode()
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text)
    if command == ["report"]:
        assert text.count("\n") == 4 * len(HOSTILE) + (format == "csv")


def test_json_keeps_hostile_names(ktrail, hostile):
    comms = [row["comm"] for row in ktrail.rows("report", "-e", "file")]
    assert comms == [name.decode(errors="backslashreplace") for name in HOSTILE]


@pytest.mark.parametrize("command", ["report", "summary"])
def test_no_csv_cell_is_a_formula(ktrail, hostile, command):
    rows = ktrail.csv(command)
    cells = [cell for row in rows for pair in row.items() for cell in pair]
    assert "'=1+1" in cells and all(None not in row for row in rows)
    assert not [cell for cell in cells if cell.lstrip()[:1] in tuple("=+-@")]


def test_fields_without_a_column_go_in_other(ktrail):
    data = ktr.Trace().add(1, "a:b", late="x,y").to_bytes()
    piped = b"".join(ktr.chunk(kind, body) for _, kind, body in ktr.chunks(data) if kind != b"TYPE")
    row, = ktrail("report", "-", "--format", "csv", input=piped).csv()
    assert json.loads(row["other"]) == {"late": "x,y"}


def test_tree_nests_calls_and_marks_interrupts(ktrail):
    made = ktr.Trace(kinds={"args": ktr.TEXT})
    made.add(0, "func.entry", function="vfs_read", args="count=4242")
    made.add(100, "func.entry", function="tick", flags=8).add(300, "func.return", function="tick")
    made.add(2000, "func.return", function="vfs_read", ret=-5).write(ktrail.dir / "trace.ktr")
    lines = [line.split("|") for line in ktrail("report", "--tree").lines]
    assert [line[1] for line in lines] == [" vfs_read(count=4242) {", "   tick()",
                                           " } vfs_read = -EIO"]
    assert [line[0].split()[4:] for line in lines] == [[], ["200ns", "irq"], ["2.00us"]]
