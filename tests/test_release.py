"""Programs written against release 1.0 keep working, and all that it stored opens whole.

tests/samples/release-1.0 has what that release wrote, and in contract.json what it answered.
Today's build may add commands, flags, keys and tables, and columns after the old ones. It may not
remove, rename, reorder or retype anything.
"""

import json
import sqlite3

import pytest

import release_contract as contract
from harness.command import Ktrail

PROMISED = json.loads((contract.RELEASED / "contract.json").read_text())
VALUES = {"TIME": "1s", "SIZE": "64M", "N": "1", "PORT": "1", "PID": "1", "TID": "1", "CPUS": "0",
          "FORMAT": "ktr"}


@pytest.fixture(scope="module")
def ktrail(module_path):
    contract.unpack(module_path)
    return Ktrail(module_path)


def missing_words(promised, today):
    """Of {name: "word ..."}: the words that are gone, by name."""
    gone = {name: set(words.split()) - set(today.get(name, "").split())
            for name, words in promised.items()}
    return {name: sorted(words) for name, words in gone.items() if words}


def begins_with(columns, promised):
    return columns[:len(promised)] == promised


def with_values(flags):
    """A command line that uses each flag, and each of its choices."""
    words = []
    for flag, value in flags.items():
        if not value:
            words.append(flag)
        else:
            for choice in value.split("|"):
                words += [flag, VALUES.get(choice, choice)]
    return words


@pytest.mark.parametrize("command", PROMISED["commands"])
def test_command_takes_its_flags(ktrail, command):
    flags = PROMISED["commands"][command]
    shown = ktrail(*command.split(), *with_values(flags), "--help").stdout
    assert shown.startswith(f"usage: ktrail {command} ")
    assert set(flags) - set(contract.flags(shown)) == set()


@pytest.mark.parametrize("name, status", [("ktracer", 2), ("ktracedump", 2), ("lket-b2a", 255)])
def test_link_takes_its_flags(ktrail, name, status):
    """All options are parsed before any acts, so only the last word here is complained of."""
    flags = PROMISED["links"][name]
    assert set(flags) - set(contract.flags(ktrail.link(name)("--help").stdout)) == set()
    refusal = ktrail.link(name)(*with_values(flags), "--no-such-flag", status=status).stderr
    assert "unknown option --no-such-flag" in refusal


def test_export_formats_stay(ktrail):
    shown = ktrail("export", "--help").stdout
    assert [name for name in PROMISED["exports"] if f"--to {name} " not in shown] == []
    for name in set(PROMISED["exports"]) - {"mysql", "clickhouse"}:
        ktrail("export", "--to", name, "-o", f"exported.{name}", "groups.ktr")
        assert (ktrail.dir / f"exported.{name}").stat().st_size


@pytest.mark.parametrize("question", PROMISED["json"])
def test_json_keys_and_csv_columns_stay(ktrail, question):
    status = (0, 1) if question == "doctor" else 0
    shape = contract.json_shape(ktrail.rows(*question.split(), status=status))
    assert missing_words(PROMISED["json"][question], shape) == {}
    header = ktrail(*question.split(), "--format", "csv", status=status).lines[0].split(",")
    promised = PROMISED["csv"][question].split(",")
    assert header[:len(promised)] == promised


def test_events_keep_their_fields(ktrail):
    today = {row["event"]: row["fields"] for row in ktrail.rows("list", "events")}
    assert [event for event, fields in PROMISED["events"].items()
            if not begins_with(today.get(event, []), fields.split())] == []


def test_sql_tables_keep_their_columns(ktrail):
    today = contract.sql_columns(ktrail.rows("sql", "--schema", "groups.ktr"))
    assert {table: today.get(table) for table, columns in PROMISED["sql"].items()
            if not begins_with(today.get(table, "").split(), columns.split())} == {}
    row = ktrail.row("sql", "select percentile(1, 50) a, median(2) b, errno_name(-2) c,"
                     " signal_name(9) d", "groups.ktr")
    assert row == {"a": 1, "b": 2, "c": "ENOENT", "d": "SIGKILL"}


def test_sqlite_export_holds_what_the_release_exported(ktrail):
    ktrail("export", "--to", "sqlite", "-o", "today.db", "groups.ktr")
    old, new = (sqlite3.connect(ktrail.dir / name) for name in ("groups.db", "today.db"))
    tables = [name for name, in old.execute("select name from sqlite_schema where type = 'table'")]
    assert {"syscalls", "calls", "ios", "requests", "tasks", "trace_info"} <= set(tables)
    for table in tables:
        columns = [row[1:3] for row in old.execute(f"pragma table_info({table})")]
        today = [row[1:3] for row in new.execute(f"pragma table_info({table})")]
        assert begins_with(today, columns)
        names = ", ".join(f'"{name}"' for name, _ in columns)
        before, after = (sorted(database.execute(f"select {names} from {table}"), key=repr)
                         for database in (old, new))
        assert after == before, table


def test_lua_names_stay(ktrail):
    today = contract.lua_names(ktrail("script", "survey.lua", "groups.ktr").stdout)
    assert missing_words(PROMISED["lua"], today) == {}


def test_lua_functions_behave(ktrail):
    (ktrail.dir / "api.lua").write_text("""
        local ring, sizes, ticks = ktrail.ring(2), ktrail.histogram("size"), 0
        ktrail.on("begin", function() print(ktrail.args[1], ktrail.args.top, arg[1]) end)
        ktrail.every("1ms", function() ticks = ticks + 1 end)
        ktrail.on("file.write", function(e)
          if e.path == "/mnt/big" then ring:add(ktrail.copy(e).offset) sizes:add(e.ret) end
        end)
        ktrail.on("end", function()
          print(#ring, table.concat(ring:items(), ","), ticks > 0)
          print(sizes:count(), sizes:sum(), sizes:min(), sizes:max(), sizes:buckets()[1].count)
          print(ktrail.duration("250ms"), ktrail.size("64K"), ktrail.error_name(-2))
          print(ktrail.format_duration(1250000), ktrail.format_size(1 << 24), ktrail.escape("a\\n"))
          ktrail.exit(7)
        end)""")
    lines = ktrail("script", "api.lua", "--arg", "top=5", "groups.ktr", status=7).lines
    assert [line.split("\t") for line in lines] == [
        ["top=5", "5", "top=5"], ["2", "131072,196608", "true"],
        ["4", "262144", "65536", "65536", "4"], ["250000000", "65536", "ENOENT"],
        ["1.25ms", "16.0MiB", "a\\n"]]


@pytest.mark.parametrize("trace", contract.TRACES)
def test_stored_file_opens_whole(ktrail, trace):
    info = dict(contract.leaves(ktrail.row("info", trace)))
    promised = dict(contract.leaves(PROMISED["info"][trace]))
    assert {key: info.get(key) for key in promised} == promised
    today = contract.digests(ktrail.rows("report", trace))
    assert missing_words(PROMISED["values"][trace], today) == {}


def test_stored_files_cover_every_kind():
    groups = {name.split(".")[0] for name in PROMISED["values"]["groups.ktr"]}
    assert groups >= set("syscall process sched file block page net signal irq func".split())
    assert "sched:sched_process_exit" in groups
    assert "stack=" in PROMISED["values"]["groups.ktr"]["file.sync"]
    assert PROMISED["info"]["ring.ktr"]["wrapped"]


@pytest.mark.parametrize("line, status", [
    ("info groups.ktr", 0),
    ("info absent.ktr", 1),
    ("sql --no-such-flag", 2),
    ("sql selec groups.ktr", 2),
    ("no-such-command", 2),
    ("report cut.ktr", 3),
    ("summary cut.ktr", 3),
    ("export --to sqlite -o cut.db cut.ktr", 3),
    ("watch --when syscalls.duration>1000s groups.ktr", 4),
    ("ktracedump -m absent", 1),
    ("lket-b2a -f groups.ktr", 0),
    ("lket-b2a -f absent", 1),
    ("lket-b2a -f cut.ktr", 3),
])
def test_exit_status(ktrail, line, status):
    whole = (ktrail.dir / "groups.ktr").read_bytes()
    (ktrail.dir / "cut.ktr").write_bytes(whole[:len(whole) * 3 // 4])
    first, *rest = line.split()
    if first in contract.LINKS:
        ktrail.link(first)(*rest, status=status)
    else:
        ktrail(first, *rest, status=status)


@pytest.mark.kernels("dev")
def test_record_passes_on_the_status(kernel):
    kernel.sh("ktrail record -e process -- sh -c 'exit 9'", status=9)
    kernel.sh("ktrail record -e process -o /no/such/folder/trace.ktr -- true", status=125)
    kernel.sh("touch plain; ktrail record -e process -- ./plain", status=126)
    kernel.sh("ktrail record -e process -- ./absent", status=127)
    kernel.sh("ktrail record -e process --duration 50ms -- sleep 100", status=0)
