"""`cgroup` and `container` in every output, from traces with known answers."""

import csv
import io
import sqlite3

import ktr
import pytest

WEB = "/machine.slice/libpod-1.scope"


@pytest.fixture
def moved(ktrail):
    """One task, which moves into a container during its second call, and one in no cgroup."""
    made = ktr.Trace()
    made.call(100, 10, "read", tid=7, cgroup="/")
    made.add(200, "syscall.entry", tid=7, syscall="write")
    made.add(210, "syscall.return", tid=7, syscall="write", ret=0, cgroup=WEB, container="web")
    made.call(300, 10, "close", tid=7)
    made.call(400, 10, "getpid", tid=8)
    made.write(ktrail.dir / "made.ktr", per_chunk=3)
    ktrail("export", "made.ktr", "--to=ktr", "-o", "trace.ktr")
    return [("/", None), ("/", None), (WEB, "web"), (None, None)]


def test_a_result_has_the_cgroup_of_its_moment(ktrail, moved):
    rows = ktrail.rows("report", "-e", "syscalls")
    assert [(row["cgroup"], row["container"]) for row in rows] == moved
    table = list(csv.reader(io.StringIO(ktrail("report", "-e", "syscalls", "--format=csv").stdout)))
    assert [row[-2:] for row in table] == [["cgroup", "container"],
                                           *([text or "" for text in row] for row in moved)]
    lines = ktrail("report", "-e", "syscalls").stdout.splitlines()[-4:]
    assert [line.endswith(" container=web") for line in lines] == [False, False, True, False]


def test_conditions_and_scripts_know_them(ktrail, moved):
    for condition in "container == web", 'cgroup ~ "/machine.slice/*"':
        row, = ktrail.rows("report", "-e", "syscalls", "--where", condition)
        assert row["fields"]["syscall"] == "close"
    (ktrail.dir / "a.lua").write_text(
        "ktrail.on('syscalls', function(e) print(e.cgroup, ktrail.copy(e).container) end)")
    assert ktrail("script", "a.lua").stdout.splitlines() == [
        f"{cgroup or 'nil'}\t{container or 'nil'}" for cgroup, container in moved]


def test_tables_end_with_them(ktrail, moved):
    query = "select cgroup, container from syscalls order by time"
    assert [tuple(row.values()) for row in ktrail.rows("sql", query)] == moved
    assert ktrail.rows("sql", "select container, count(*) n from events group by 1") == [
        {"container": None, "n": 5}, {"container": "web", "n": 3}]
    assert ktrail.row("sql", "select cgroup, container from tasks where tid = 7") == {
        "cgroup": WEB, "container": "web"}
    ktrail("export", "--to=sqlite", "-o", "trace.db")
    database = sqlite3.connect(ktrail.dir / "trace.db")
    assert [row[-2:] for row in database.execute("select * from syscalls order by time")] == moved
    assert [row[-1] for row in database.execute("select * from events")].count("web") == 3


def test_a_field_of_the_same_name_keeps_it(ktrail):
    made = ktr.Trace().add(1, "a:b", cgroup=WEB, container="web", fields={"cgroup": "its own"})
    made.write(ktrail.dir / "trace.ktr")
    row, = ktrail.rows("report", "--where", 'cgroup == "its own"')
    assert (row["fields"]["cgroup"], row["cgroup"]) == ("its own", WEB)
    row, = csv.DictReader(io.StringIO(ktrail("report", "--format=csv").stdout))
    assert (row["cgroup"], row["task_cgroup"], row["container"]) == ("its own", WEB, "web")
    assert ktrail.row("sql", "select cgroup, task_cgroup from a__b") == {
        "cgroup": "its own", "task_cgroup": WEB}
