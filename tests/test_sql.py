"""ktrail sql, on traces whose answers are known."""

import ctypes
import gzip
import os
import pty
import select
import sqlite3
import subprocess

import pytest

import ktr

START = 5_000_000_000


@pytest.fixture
def calls(ktrail):
    """Three threads make 100 calls each. Call n of all 300 takes n + 1 ns; every tenth fails."""
    trace = ktr.Trace(start=START)
    trace.add(START, "process.snapshot", tid=1, comm="sh", ppid=0, path="/bin/sh", cgroup="/")
    for n in range(300):
        trace.call(START + 1000 * (n + 1), n + 1, ["read", "write", "openat"][n % 3],
                   ret=-2 if n % 10 == 0 else n, tid=1 + n // 100, comm=f"t{1 + n // 100}")
    return trace.write(ktrail.dir / "trace.ktr", per_chunk=50)


def ask(ktrail, query, *more, **options):
    return [tuple(row.values()) for row in ktrail.rows("sql", query, *more, **options)]


def test_syscalls_agree_with_summary(ktrail, calls):
    summary = sorted((row["syscall"], row["calls"], row["errors"], row["total"], row["max"])
                     for row in ktrail.rows("summary") if row["section"] == "syscalls")
    assert summary[1] == ("read", 100, 10, sum(range(1, 301, 3)), 298)
    assert summary == ask(ktrail, "select syscall, count(*), sum(ret < 0), sum(duration), "
                                  "max(duration) from syscalls group by 1")


def test_row_counts_are_event_counts(ktrail, calls):
    info = ktrail.row("info")
    assert dict(ask(ktrail, "select event, count(*) from events group by 1")) == info["counts"]
    assert ask(ktrail, "select count(*) from syscall_return") == [(300,)]
    assert ask(ktrail, "select count(*) from block_issue") == [(0,)]
    row = ktrail.row("sql", "select * from trace_info")
    assert row.pop("trace_id") and row["events"] == 601
    assert row == {key: info[key] for key in row}


def test_a_return_has_its_entry_time(ktrail, calls):
    assert ktrail.row("sql", f"select * from syscall_return where time = {START + 2002}") == {
        "time": START + 2002, "cpu": 0, "task": 1, "pid": 1, "tid": 1, "comm": "t1",
        "event": "syscall.return", "syscall": "write", "ret": 1, "entry_time": START + 2000,
        "stack": None, "decoded": None, "cgroup": "/", "container": None}


def test_tasks(ktrail):
    trace = ktr.Trace()
    trace.add(1, "process.snapshot", tid=10, comm="sh", ppid=1, path="/bin/sh", cgroup="/a")
    trace.add(2, "process.fork", tid=10, child=11, child_pid=11, child_task=11, thread=False)
    trace.call(3, 1, "execve", tid=11, comm="sh")
    trace.add(5, "process.exec", tid=11, comm="ls", path="/bin/ls")
    trace.add(6, "process.exit", tid=11, code=2)
    trace.write(ktrail.dir / "trace.ktr")
    assert ask(ktrail, "select * from tasks") == [
        (10, 10, 10, "sh", 1, "/bin/sh", "/a", 2, 1, 2, None, None, None, None, None),
        (11, 11, 11, "ls", 10, "/bin/ls", "/a", 4, 3, 6, 2, None, None, None, None)]


def test_percentile(ktrail, calls):
    assert ask(ktrail,
               "select percentile(duration, 0), percentile(duration, 99), median(-duration),"
               " percentile(duration, 100), median(duration / -2.0), median(null),"
               " median(9223372036854775807 - duration) from syscalls") == [
        (1, 297, -151, 300, -75.5, None, 2**63 - 152)]
    assert "0 to 100" in ktrail("sql", "select percentile(ret, 101) from syscalls", status=1).stderr
    assert "numbers" in ktrail("sql", "select median(comm) from syscalls", status=1).stderr
    assert ask(ktrail, "select errno_name(-2), errno_name(2), signal_name(9)") == [
        ("ENOENT", None, "SIGKILL")]


SAME_AS_A_PLAIN_TABLE = [
    "select * from syscalls where time >= 5000100000 and time < 5000103000",
    "select * from syscalls where time > 5000100000.5 and time <= 5000103000.5",
    "select * from syscall_return where time between 5000100050 and 5000100100",
    "select count(*) from events where time < 17 or time > 5000300000",
    "select count(*) from events where time > 9 and time < 5",
    "select count(*) from events where time = '5000001000'",
    "select count(*) from events where time < 'x' and time > -9223372036854775808",
    "select count(*) from events where time > null",
    "select count(*) from events where time >= (select start + 150000 from trace_info)",
    "select count(*) from syscalls where syscall in ('read', 'write') and comm like 'T1'",
    "select e.time, r.ret from syscall_entry e join syscall_return r on r.entry_time = e.time",
    "select t.comm, count(*) from tasks t left join syscalls s using (task) group by 1",
    "select a.ret, b.ret from syscalls a, syscalls b where a.ret = b.duration and b.tid = 2",
    "select count(*) from syscalls a, syscalls b where a.ret + b.ret = 7",
    "select count(*) from syscalls a, syscalls b where a.syscall = upper(b.syscall) collate nocase",
    "select s.time, count(*) from syscalls s join events e"
    " on e.time between s.time and s.time + 10 * s.duration group by 1",
    "select a.time, b.time from syscalls a cross join syscalls b"
    " on b.time between a.time + 50000 and a.time + 52000 or b.duration = a.duration + 2",
    "select time, (select max(time) from syscall_return r where r.tid = e.tid and r.time < e.time)"
    " from syscall_entry e",
    "select time, (select ret from syscalls s where s.time < e.time order by time desc limit 1)"
    " from syscall_entry e",
    "select count(*) from syscalls a right join syscalls b on a.ret = b.duration + 100",
    "select max(comm), min(syscall), count(distinct comm) from syscalls",
    "select comm, syscall, count(*), sum(ret), max(rowid) from syscalls group by 1, 2",
    "select event, cpu, tid, max(comm), min(time) from events where tid > 1 group by 1, 2, 3",
    "select stack, syscall, count(arg0) from syscall_entry group by 1, 2 order by 2 desc limit 2",
    "select syscall, count(*) from syscalls group by syscall order by syscall limit 2",
    "select s.comm, count(*) from tasks t cross join syscalls s where t.tid + s.ret = 9 group by 1",
    "select count(*) from (select op from block_issue group by 1)",
    "select rowid, ret from syscalls where time between 5000200000 and 5000202000",
]


def test_every_plan_gives_what_a_plain_table_does(ktrail, calls):
    ktrail("export", "--to", "sqlite")
    with sqlite3.connect(ktrail.dir / "trace.db") as plain:
        for query in SAME_AS_A_PLAIN_TABLE:
            expected = plain.execute(query).fetchall()
            assert expected
            assert sorted(ask(ktrail, query), key=repr) == sorted(expected, key=repr), query


def test_a_join_reads_each_table_at_most_twice(ktrail, calls):
    """Every reading opens the file, and inotify sees each opening."""
    libc = ctypes.CDLL(None)
    opened, closed = 0x20, 0x10
    for query in [query for query in SAME_AS_A_PLAIN_TABLE if query.count(" syscall") > 1]:
        with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watch:
            libc.inotify_add_watch(watch.fileno(), bytes(calls), opened | closed)
            ktrail("sql", query)
            assert 2 <= len(watch.read(1 << 16)) // 16 <= 2 * 7, query


def test_a_limit_on_time_skips_the_other_chunks(ktrail, calls):
    data = bytearray(calls.read_bytes())
    offsets = [offset for offset, kind, _ in ktr.chunks(data) if kind == b"EVTS"]
    for offset in offsets[1], offsets[-2]:
        data[offset + 40] ^= 0xff
    calls.write_bytes(data)
    window = f"time between {START + 150_000} and {START + 160_000}"
    assert ask(ktrail, f"select count(*) from syscalls where {window}") == [(11,)]
    whole = ktrail("sql", "select count(*) from syscall_entry", "--format", "csv", status=3)
    assert whole.lines[1] == "250" and "trace.ktr" in whole.stderr


def test_the_shared_selection_applies(ktrail, calls):
    query = "select count(*), min(duration) from syscalls"
    assert ask(ktrail, query, "--comm", "t2") == [(100, 101)]
    assert ask(ktrail, query, "--since", "11us", "--until", "21us") == [(10, 11)]
    assert ask(ktrail, f"{query} where time > {START + 15_000}", "--until", "21us") == [(5, 16)]
    assert ask(ktrail, f"{query} where time > {START + 30_000}", "--until", "21us") == [(0, None)]
    assert ask(ktrail, "select tid from tasks", "--tid", "3") == [(3,)]


def test_a_pipe_or_a_compressed_file_can_be_joined(ktrail, calls):
    query = ("select count(*), (select trace_id from trace_info) from syscalls"
             " join tasks using (task) where tasks.comm = 't3'")
    (ktrail.dir / "my trace.gz").write_bytes(gzip.compress(calls.read_bytes()))
    expected = ask(ktrail, query)
    assert expected[0][0] == 100
    assert ask(ktrail, query, "-", input=calls.read_bytes()) == expected
    assert ask(ktrail, query, "my trace.gz") == expected


def test_loss_is_warned_of(ktrail):
    ktr.Trace().call(1, 1, "read").lost(9, 42).write(ktrail.dir / "trace.ktr")
    assert ktrail("sql", "select * from syscalls").stderr.count("42 events were lost") == 1
    assert ask(ktrail, "select events, lost from trace_info") == [(2, 42)]


def test_formats(ktrail, calls):
    query = "select 1 a, 0.1 + 0.2 a, '=x\033' \"b, c\", x'00ff' d, null e, -2.0 f"
    assert ktrail.row("sql", query) == {"a": 1, "a:1": 0.1 + 0.2, "b, c": "=x\033", "d": "0x00ff",
                                        "e": None, "f": -2.0}
    assert ktrail.csv("sql", query) == [{"a": "1", "a:1": "0.30000000000000004", "d": "0x00ff",
                                         "b, c": "'=x\\x1b", "e": "", "f": "-2.0"}]
    assert ktrail("sql", query).lines[1].split() == ["1", "0.3", "=x\\x1b", "0x00ff", "-", "-2.0"]


def test_statements_from_standard_input(ktrail, calls):
    script = ("\ufeffcreate view slow as select * from syscalls where duration > 290;\r\n"
              "-- two answers\r\nselect count(*) n from slow;\r\nselect min(ret) n from slow")
    assert ktrail.rows("sql", "trace.ktr", input=script) == [{"n": 10}, {"n": -2}]


def test_schema(ktrail, calls):
    rows = ktrail.rows("sql", "--schema", "trace.ktr")
    assert {"table": "ios", "column": "device", "type": "TEXT"} in rows
    assert {"events", "syscalls", "calls", "tasks", "trace_info"} < {row["table"] for row in rows}
    assert "time, cpu, task, pid, tid, comm, event, syscall" in ktrail("sql", "--schema").stdout


@pytest.mark.parametrize("query, message", [
    ("select * from syscals", "did you mean syscalls"),
    ("select s.duraton from syscalls s", "did you mean duration"),
    ("select * frm x", "syntax error"),
])
def test_a_wrong_query_is_explained(ktrail, calls, query, message):
    result = ktrail("sql", query, status=2)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def converse(ktrail, *steps):
    """Types each step's keys at a fresh prompt, and waits for its answer."""
    ours, theirs = pty.openpty()
    # libedit never frees the name of a function that is added to it.
    env = {"HOME": ktrail.dir, "TERM": "vt100", "ASAN_OPTIONS": "detect_leaks=0"}
    with subprocess.Popen([ktrail.path, "sql"], stdin=theirs, stdout=theirs, stderr=theirs,
                          cwd=ktrail.dir, env=env) as process:
        os.close(theirs)
        try:
            for keys, answer in ((b"", b".quit"), *steps):
                os.write(ours, keys)
                seen = b""
                while b"ktrail> " not in seen.partition(answer)[2]:
                    assert select.select([ours], [], [], 60)[0], seen
                    seen += os.read(ours, 4096)
            os.write(ours, b".quit\n")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)


def test_the_prompt_completes_and_remembers(ktrail, calls):
    converse(ktrail, (b"select nope;\n", b"no such column"), (b".schema io?\n", b"q2c"),
             (b"select sum(dura\t)\nfrom syscalls;\n", b"45150"))
    converse(ktrail, (b"\033[A\033[A\n", b"45150"))


@pytest.mark.kernels("dev")
def test_live(kernel, ktrail):
    kernel.sh("ktrail sql \"select count(*) n from syscalls join tasks t using (task)"
              " where syscall = 'write' and t.path like '%/dd'\" --format csv -o writes"
              " -- dd if=/dev/zero of=/dev/null count=77 status=none\n"
              "ktrail sql 'select count(*) > 0 from sched_switch, sched__sched_process_exit'"
              " --format csv -o switches -- sleep 0.01")
    assert (ktrail.dir / "writes").read_text() == "n\n77\n"
    assert (ktrail.dir / "switches").read_text().endswith("\n1\n")


def test_joins_compare_as_sqlite_does_on_an_export(ktrail):
    """Each operator, between columns and expressions of every type and affinity."""
    trace = ktr.Trace(kinds={"blob": ktr.BYTES})
    texts = ["7", "07", "7.0", " 7", "1e1", "10", "", "/bin/sh", "-1", "z", None]
    for n, text in enumerate(texts):
        trace.add(n, "a:b", tid=5 + n, text=text, word=f"/{n % 3}", number=[7, 10, -1, None][n % 4],
                  blob=text and text.encode())
    trace.write(ktrail.dir / "trace.ktr")
    ktrail("export", "--to", "sqlite")
    columns = ["text", "word", "number", "blob"]
    values = [*(f"o.{name}" for name in columns), "+o.number", "+o.text", "o.number / 2.0",
              "o.number * 1.0", "cast(o.text as real)", "cast(o.number as text)"]
    queries = [f"select count(*), total(o.time * 100 + i.time) from a__b o cross join a__b i"
               f" on i.{column} {operator} {value}"
               for column in columns for operator in ("=", "is", "<", ">=") for value in values]
    export = sqlite3.connect(ktrail.dir / "trace.db")
    ours = ask(ktrail, " union all ".join(queries))
    assert dict(zip(queries, ours)) == {query: export.execute(query).fetchone()
                                        for query in queries}
    export.close()
