"""export --to sqlite, read back by Python's own SQLite."""

import sqlite3

import tables
from harness import run


def test_tables_are_those_of_sql(ktrail):
    tables.calls(ktrail.dir / "trace.ktr", 100)
    ktrail("export", "--to", "sqlite")
    db = sqlite3.connect(ktrail.dir / "trace.db")
    columns = "select t.name, c.name, c.type from sqlite_master t, pragma_table_info(t.name) c"
    assert db.execute(columns).fetchall() == [
        tuple(row.values()) for row in ktrail.rows("sql", "--schema")]
    assert db.execute("select count(*), sum(duration), (select count(*) from events) from syscalls"
                      ).fetchall() == [(100, 4950, 200)]


def test_odd_names_and_values_stay_data(ktrail):
    trace = tables.hostile(ktrail.dir)
    ktrail("export", "--to", "sqlite", "-o", "file:odd.db", trace)
    db = sqlite3.connect(ktrail.dir / "file:odd.db")
    db.text_factory, db.row_factory = bytes, sqlite3.Row
    rows = db.execute("select * from odd__one").fetchall()
    assert [row["text"] for row in rows] == [row["blob"] for row in rows] == tables.TEXTS
    assert [row["number"] for row in rows] == tables.signed_numbers()
    assert {rows[3][column] for column in tables.NAMES.values()} == {3} and rows[3]["pid"] == 100
    asked = ktrail.rows("sql", "select *, hex(text) h from odd__one", trace)
    assert [bytes.fromhex(row["h"]) for row in asked] == tables.TEXTS
    assert [row["number"] for row in asked] == tables.signed_numbers()
    assert {asked[3][column] for column in tables.NAMES.values()} == {3}


def test_nothing_is_overwritten(ktrail):
    tables.calls(ktrail.dir / "trace.ktr", 1)
    (ktrail.dir / "trace.db").write_text("mine")
    assert "already exists" in tables.one_line(ktrail("export", "--to", "sqlite", status=1))
    assert (ktrail.dir / "trace.db").read_text() == "mine"


def test_a_failed_write_leaves_no_file(ktrail):
    tables.calls(ktrail.dir / "trace.ktr", 1000)
    result = run(["prlimit", "--fsize=100000", ktrail.path, "export", "--to", "sqlite"],
                 cwd=ktrail.dir, status=1)
    assert "cannot write trace.db" in tables.one_line(result)
    assert [path.name for path in ktrail.dir.iterdir()] == ["trace.ktr"]
