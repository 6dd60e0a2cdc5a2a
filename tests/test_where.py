"""The language of --where: each construct on known events, and random conditions against SQLite."""

import random
import sqlite3

import pytest

import ktr
from harness import Ktrail

START = 5 * 10**9


@pytest.fixture(scope="module")
def where(module_path):
    """Gives the numbers, from 0, of the events that meet a condition."""
    trace = ktr.Trace(start=START, facts={"device.8,16": "sdb"})
    events = [
        ("file.open", dict(comm="cat", path="/etc/passwd", ret=3, duration=1500)),
        ("file.open", dict(comm="cat", path="/etc/no such", ret=-2, duration=2 * 10**6)),
        ("file.read", dict(tid=7, pid=6, comm="a\"b'c", path="/tmp/*", ret=4096, duration=10**9)),
        ("file.read", dict(tid=7, pid=6, ret=-11, cpu=3)),
        ("block.issue", dict(tid=None, cpu=None, device=(8, 16), sector=2**63 + 5, bytes=2**20)),
        ("block.issue", dict(device=(253, 300), sector=0, bytes=512, op="read")),
        ("syscall.entry", dict(syscall="openat", arg0=2**64 - 100, arg1=255)),
        ("signal.send", dict(signal=9, target_tid=7)),
        ("page.fault", dict(address=0x1000, write=True, stack=["handle_mm_fault", "do_fault"])),
        ("sched:sched_waking", dict(fields={"pid": 7, "comm": "日本"})),
    ]
    for number, (event, values) in enumerate(events):
        trace.add(START + number * 10**8, event, **values)
    trace.write(module_path / "trace.ktr")
    ktrail = Ktrail(module_path)

    def numbers(condition):
        return [(row["time"] - START) // 10**8
                for row in ktrail.rows("report", "--where", condition)]

    numbers.refusal = lambda condition: ktrail("report", "--where", condition, status=2).stderr
    return numbers


@pytest.mark.parametrize("condition, expected", [
    ("ret == 3", [0]), ("ret=3", [0]), ("ret != 3", [1, 2, 3]), ("ret <> 3", [1, 2, 3]),
    ("ret<0", [1, 3]), ("ret <= -2", [1, 3]), ("ret > 3", [2]), ("ret>=3", [0, 2]),
    ("ret == -ENOENT", [1]), ("ret == ENOENT", [1]), ("ret in (3,4096, EAGAIN)", [0, 2, 3]),
    ("ret not in (3, -2)", [2, 3]), ("ret == 0x1000", [2]), ("ret == 4K", [2]),
    ("duration > 1us", [0, 1, 2]), ("duration == 1.5us", [0]), ("duration >= 2ms", [1, 2]),
    ("duration == 1500", [0]), ("duration < 1m", [0, 1, 2]), ("duration > 1s", []),
    ("bytes >= 1M", [4]), ("bytes == 0.5KiB", [5]),
    ("sector > 9223372036854775807", [4]), ("sector > -1", [4, 5]),
    ("arg0 == -100", [6]), ("arg0 == 0xffffffffffffff9c", [6]), ("arg1 == 0xff", [6]),
    ("signal == SIGKILL", [7]), ("signal == 9", [7]), ("write == true", [8]), ("write = false", []),
    ("device == 8,16", [4]), ("device == 8:16", [4]), ("device == sdb", [4]),
    ("device == /dev/sdb", [4]), ("device == '253,300'", [5]),
    ("device in (8:16, '253,300')", [4, 5]),
    ("time < 200ms", [0, 1]), (f"time == {START + 10**8}", [1]), ("time >= 0.9s", [9]),
])
def test_numbers(where, condition, expected):
    assert where(condition) == expected


@pytest.mark.parametrize("condition, expected", [
    ('path == "/etc/passwd"', [0]), ("path == /etc/passwd", [0]), ("path == '/etc/no such'", [1]),
    ("path == '/etc/*'", []), ("path ~ '/etc/*'", [0, 1]), ("path =~ '*pass??'", [0]),
    ("path glob '/[e]tc/p*'", [0]), ("path !~ '/etc/*'", [2]), (r"path ~ '*\*'", [2]),
    ("path == /ETC/passwd", []), ("path < /tmp", [0, 1]), (r'''comm == "a\"b'c"''', [2, 3]),
    ("path == ''", []), ("stack ~ '*do_fault*'", [8]), ("event == file.read", [2, 3]),
    ("event ~ 'block.*' and bytes < 1K", [5]), ("event in (signal.send, page.fault)", [7, 8]),
])
def test_text(where, condition, expected):
    assert where(condition) == expected


@pytest.mark.parametrize("condition, expected", [
    ("file.read.ret < 0", [3]), ("file.ret < 0", [1, 3]), ("not file.read.ret < 0", [2]),
    ("file.open.comm == cat", [0, 1]), ("pid == 6", [2, 3]), ("tid == 7", [2, 3]), ("cpu > 0", [3]),
    ("sched:sched_waking.pid == 7", [9]), ("sched:sched_waking.comm == 日本", [9]), ("pid == 7", []),
    ("cpu is null", [4]), ("comm is null", [4]), ("file.path is null", [3]),
    ("path is not null", [0, 1, 2]), ("not path == x", [0, 1, 2]),
    ("path == x or not path == x", [0, 1, 2]), ("ret < 0 or bytes > 0", [1, 3, 4, 5]),
    ("ret < 0 and bytes > 0", []), ("not (ret > 0 and duration > 0)", [1, 3]),
])
def test_keys_names_and_absent_values(where, condition, expected):
    assert where(condition) == expected


@pytest.mark.parametrize("condition, expected", [
    ("ret == 3 or ret == -2 and duration > 1s", [0]),
    ("(ret == 3 or ret == -2) and duration > 1ms", [1]),
    ("not ret == 3 and ret > 0", [2]), ("not not ret == 3", [0]),
    ("ret==3||!(ret>-5)&&cpu==3", [0, 3]),
    ("ret == 3 OR NOT ret IS NOT NULL", [0]), ("\tret\n==\r\n3 ", [0]),
    ("(" * 60 + "ret == 3" + ")" * 60, [0]),
    ("ret in (" + ",".join(map(str, range(2000))) + ")", [0]),
], ids=lambda value: str(value)[:40])
def test_precedence_and_spelling(where, condition, expected):
    assert where(condition) == expected


@pytest.mark.parametrize("condition, said", [
    ("", "expected a field's name"), ("ret", "expected one of"), ("ret ==", "expected a value"),
    ("ret == 3 and", "at the end"), ("ret == 3 ret == 4", "'and' or 'or' at 'ret == 4'"),
    ("(ret == 3", "')'"), ("ret == 3)", "at ')'"), ("path == 'open", "closing quote"),
    ("ret in 3", "'('"), ("ret in (3", "',' or ')'"), ("ret in ()", "a value"),
    ("ret is 3", "'null'"),
    ("durration > 1s", "did you mean duration"), ("ios.q2x > 1s", "q2c"),
    ("file.raed.ret < 0", "file.read"), ("file.read.sector > 0", "file.read has no field 'sector'"),
    ("event == file.raed", "file.read"), ("ret == ENOSUCH", "ENOSUCH"),
    ("ret ~ 3", "~ is for text"),
    ("duration > 5parsecs", "5parsecs"), ("ret > 1.5", "whole number"),
    ("sector > 99999999999999999999999", "99999999999999999999999"),
    ("device == nodisk", "no device"), ("(" * 100 + "ret == 3" + ")" * 100, "64 deep"),
    ("not " * 30000 + "ret == 3", "64 deep"), (" or ".join(["cpu=1"] * 3000), "4096 parts"),
], ids=lambda value: str(value)[:40])
def test_mistakes_are_refused_in_one_line(where, condition, said):
    refusal = where.refusal(condition)
    assert said in refusal and "--where" in refusal and refusal.count("\n") == 1


VALUES = {"ret": [-2, 0, 1, 2**63 - 1], "offset": [-2**63, 0, 4096], "cpu": [0, 1, 2],
          "path": ["/a", "/a/b", "/b", "é"], "comm": ["cat", "cc1", "dd"]}


def random_condition(chance, depth):
    """In the part of the language that SQL shares."""
    if depth and chance.random() < 0.8:
        left, right = (random_condition(chance, depth - 1) for _ in range(2))
        return chance.choice([f"{left} and {right}", f"{left} or {right}", f"not {left}",
                              f"({left} or {right})", f"not ({left} and {right})"])
    name = chance.choice(list(VALUES))
    first, second = (repr(chance.choice(VALUES[name])) for _ in range(2))
    tests = [f"{operator} {first}" for operator in ("==", "!=", "<", "<=", ">", ">=")]
    tests += ["is null", "is not null", f"in ({first}, {second})", f"not in ({first}, {second})"]
    tests += ["glob '/a*'", "glob 'c[a-c]?'"] if name in ("path", "comm") else []
    return f"{name} {chance.choice(tests)}"


def test_random_conditions_agree_with_sqlite(ktrail):
    chance, trace = random.Random(1), ktr.Trace()
    database = sqlite3.connect(":memory:")
    database.execute(f"create table events (time, {', '.join(VALUES)})")
    for time in range(200):
        row = {name: chance.choice([None, *values]) for name, values in VALUES.items()}
        trace.add(time, chance.choice(["file.read", "file.write"]),
                  **{**row, "comm": row["comm"] or ""})
        database.execute("insert into events values (?, ?, ?, ?, ?, ?)", [time, *row.values()])
    trace.write(ktrail.dir / "trace.ktr", per_chunk=64)
    for _ in range(60):
        condition = random_condition(chance, 3)
        expected = [
            time for time, in database.execute(f"select time from events where {condition}")
        ]
        assert [row["time"]
                for row in ktrail.rows("report", "--where", condition)] == expected, condition
