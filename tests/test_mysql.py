"""export --to mysql and lket-b2a -m, against a real MariaDB server."""

import re

import pytest

import lket
import tables
from harness import ROOT, run
from servers import LOOPBACK, MariaDB

# Nothing here outlives the machine, so the server need not wait for the disk.
QUICK = ["--debug-no-sync", "--innodb-file-per-table=0", "--innodb-flush-method=nosync",
         "--innodb-log-file-size=16M"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("mariadb"), *QUICK) as server:
        yield server


def export(ktrail, server, database, *arguments, env=None, **options):
    return ktrail("export", "--to", "mysql", "--database", database, *arguments,
                  env={**server.env, **(env or {})}, **options)


def b2a(ktrail, server, *arguments, **options):
    """Returns a function that queries the new database."""
    result = ktrail.link("lket-b2a")("-m", *arguments, env=server.env, **options)
    name = re.search(r"\bDB\d{14}$", result.stderr, re.M)[0]
    return lambda sql, **more: server.query(sql, name, **more)


def test_no_row_is_lost_between_batches(ktrail, server):
    export(ktrail, server, "a `b", tables.calls(ktrail.dir / "t", 3001, padding=1000))
    assert server.query("select count(*), sum(duration), count(distinct ret) from syscalls;"
                        "select count(*) from events; select events, host from trace_info;"
                        "select count(*) from ios; show tables like 'incomplete%'", "a `b") == [
        ["3001", str(sum(range(3001))), "3001"], ["6002"], ["6002", "testhost"], ["0"]]


@pytest.mark.parametrize("local_files", [1, 0])
def test_odd_names_and_values_stay_data(ktrail, server, local_files):
    database = f"odd{local_files}"
    server.query(f"set global local_infile = {local_files},"
                 " global sql_mode = 'NO_BACKSLASH_ESCAPES'")
    try:
        export(ktrail, server, database, tables.hostile(ktrail.dir))
    finally:
        server.query("set global local_infile = 1, global sql_mode = default")
    assert server.query("select hex(text), hex(`blob`), number from odd__one order by time",
                        database) == [
        [text.hex().upper()] * 2 + ["NULL" if number is None else str(number)]
        for text, number in zip(tables.TEXTS, tables.signed_numbers())]
    columns = ", ".join("`" + name.replace("`", "``") + "`" for name in tables.NAMES.values())
    assert server.query(f"select {columns} from odd__one where time = 3", database) == [
        ["3"] * len(tables.NAMES)]


def test_an_existing_database_is_left_alone(ktrail, server):
    server.query("create database mine; create table mine.t select 7")
    result = export(ktrail, server, "mine", tables.calls(ktrail.dir / "t", 1), status=1)
    assert "already exists" in tables.one_line(result)
    assert server.query("show tables; select * from t", "mine") == [["t"], ["7"]]


def test_logging_in(ktrail, server):
    tables.calls(ktrail.dir / "trace.ktr", 1)
    server.query("create user ann@localhost identified by 'hush1';"
                 "grant all on *.* to ann@localhost")
    result = export(ktrail, server, "in", "--db-user", "ann", env={"MYSQL_PWD": "hush2"}, status=1)
    assert "Access denied" in tables.one_line(result) and "hush" not in result.stderr
    export(ktrail, server, "in1", "--db-user", "ann", env={"MYSQL_PWD": "hush1"})
    (ktrail.dir / ".my.cnf").write_text("[client]\nuser=ann\npassword=hush2\n")
    assert "'ann'" in export(ktrail, server, "in", env={"HOME": str(ktrail.dir)}, status=1).stderr
    (ktrail.dir / "cnf").write_text(
        f"[client]\nuser=ann\npassword=hush1\nsocket={server.address}\n")
    elsewhere = {"MYSQL_UNIX_PORT": str(ktrail.dir / "none")}
    export(ktrail, server, "in2", "--defaults-file", "cnf", env=elsewhere)
    result = export(ktrail, server, "in", env=elsewhere, status=1)
    assert "cannot connect" in tables.one_line(result) and "none" in result.stderr
    assert server.query("show databases like 'in_'") == [["in1"], ["in2"]]


def test_option_files_are_read_as_by_the_client(ktrail, server):
    tables.calls(ktrail.dir / "trace.ktr", 1)
    server.query("create user cat@localhost identified by 'a #b';"
                 "grant all on *.* to cat@localhost")
    (ktrail.dir / "conf.d").mkdir()
    (ktrail.dir / "conf.d/a.cnf").write_text(
        '[mariadb-client] # ours\r\nloose_user = cat # and no other\r\npassword = "a #b"\r\n')
    (ktrail.dir / "cnf").write_text(f"[client]\nuser=nobody\nsocket={server.address}\n"
                                    f"!includedir {ktrail.dir}/conf.d\n[mysqld]\nuser=mysql\n")
    assert run(["mariadb", f"--defaults-file={ktrail.dir}/cnf", "--skip-ssl", "-Ne",
                "select user()"]).lines == ["cat@localhost"]
    server.query("set global userstat = 1")
    export(ktrail, server, "grouped", "--defaults-file", "cnf")
    assert ["cat"] in server.query("select user from information_schema.user_statistics")


def test_a_server_that_demands_primary_keys(ktrail, server):
    server.query("set global innodb_force_primary_key = 1")
    try:
        export(ktrail, server, "keyed", tables.calls(ktrail.dir / "t", 3))
    finally:
        server.query("set global innodb_force_primary_key = 0")
    heading, *rows = server.query("select * from syscalls", "keyed", heading=True)
    assert heading == list(ktrail.rows("sql", "select * from syscalls", "t")[0]) and len(rows) == 3


@pytest.fixture(scope="module")
def tls_server(tmp_path_factory):
    """Its user `safe` is let in only over TLS. other.pem did not sign its certificate."""
    folder = tmp_path_factory.mktemp("tls")
    for name in "server", "other":
        run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", "/CN=localhost", "-keyout", f"{name}.key", "-out", f"{name}.pem"],
            cwd=folder)
    with MariaDB(folder, *QUICK, f"--ssl-cert={folder}/server.pem",
                 f"--ssl-key={folder}/server.key") as server:
        server.query("create user safe@localhost require ssl; grant all on *.* to safe@localhost")
        yield server


def export_with(ktrail, server, settings, status):
    (ktrail.dir / "cnf").write_text(f"[client]\nsocket={server.address}\n{settings}\n")
    server.query("drop database if exists tls")
    result = export(ktrail, server, "tls", "--defaults-file", "cnf",
                    tables.calls(ktrail.dir / "t", 1), status=status)
    assert bool(server.query("show databases like 'tls'")) == (status == 0)
    return result.stderr


@pytest.mark.parametrize("settings", ["ssl", "ssl=on", "ssl_mode = required",
                                      "[mariadb-client]\nssl-verify-server-cert\nssl-ca={pem}",
                                      "ssl-mode=VERIFY_CA\nssl-ca={pem}"])
def test_tls_that_is_asked_for_is_used_or_nothing_is_sent(ktrail, server, tls_server, settings):
    settings = settings.format(pem=tls_server.dir / "server.pem")
    export_with(ktrail, tls_server, f"user=safe\n{settings}", 0)
    assert re.search("TLS|SSL", export_with(ktrail, server, settings, 1))


def test_tls_is_verified_and_can_be_turned_off(ktrail, server, tls_server):
    for settings in ("ssl-verify-server-cert\nssl-ca={other}",
                     "ssl-mode=VERIFY_IDENTITY\nssl-ca={other}"):
        settings = settings.format(other=tls_server.dir / "other.pem")
        assert re.search("TLS|SSL", export_with(ktrail, tls_server, settings, 1))
    assert "Access denied" in export_with(ktrail, tls_server, "user=safe\nssl\nskip-ssl", 1)
    assert "none of" in export_with(ktrail, server, "ssl-mode=REQUIRE", 1)
    export_with(ktrail, server, "ssl-mode=PREFERRED", 0)


def test_a_failed_load_is_taken_back(ktrail, server):
    server.query("create user bob@localhost; grant create, drop on *.* to bob@localhost")
    result = export(ktrail, server, "denied", "--db-user", "bob", tables.calls(ktrail.dir / "t", 1),
                    status=1)
    assert "INSERT command denied" in tables.one_line(result)
    assert not server.query("show databases like 'denied'")


def test_the_manuals_queries(ktrail, server):
    ask = b2a(ktrail, server, "-f", *sorted((ROOT / "tests/samples/lket/d-basic").glob("stpd*")))
    assert (ktrail.dir / "lket.out").exists()
    assert sorted(sum(ask("show tables"), [])) == ["2_1", "2_2", "3_1", "8_3", "appNameMap",
                                                   "table_desc", "trace_header"]
    assert ask("select * from trace_header", heading=True) == [
        ["Major_Ver", "Minor_Ver", "Big_Endian", "Timing_Method", "Bits_Width"],
        ["1", "1", "2", "do_gettimeofday", "64"]]
    assert ask("select * from appNameMap", heading=True) == [
        ["pid", "pname"], ["20936", "systemtap/0"], ["7203", "sshd"]]
    assert ask("select * from table_desc", heading=True)[:3] == [
        ["table_name", "table_desc"], ["3_1", "process_snapshot"],
        ["2_1", "addevent.syscall.entry"]]
    assert ask("select * from 2_2 limit 4", heading=True) == [
        ["groupid", "hookid", "usec", "process_id", "cpu_id", "entry_usec", "syscall"],
        ["2", "2", "10024319", "7203", "0", "10024300", "write"]]


def test_b2a_has_none_of_the_originals_bugs(ktrail, server):
    trace = lket.Trace("E", timing=lket.CYCLES, khz=1000)
    trace.register(9, 22, ["STRING", "INT64"], ["usec", "it's`"], user=True)
    text = b"' \\ \xff" + b"x" * 100
    for n in range(1, 251):
        trace.add(10 * n, 9, 21, 3, n, 0, tid=7, pid=6)
        trace.add(10 * n + 3, 9, 22, -n, user=(text, -2**63), tid=7, pid=6, cpu=200)
    trace.add(5000, 9, 22, 0, tid=7).add(5001, 9, 22, 1, tid=8).add(5002, 4, 3, "cfq")
    ask = b2a(ktrail, server, *trace.write(ktrail.dir))
    assert ask("select * from 9_22 where `return` = 0", heading=True)[0] == [
        "groupid", "hookid", "usec", "thread_id", "process_id", "parentprocess_id", "cpu_id",
        "entry_usec", "return", "field_usec", "it's`"]
    assert ask("select count(*), usec - entry_usec, thread_id, process_id, cpu_id, hex(field_usec),"
               " `it's``` from 9_22 where `return` < 0 group by 2, 3, 4, 5, 6, 7") == [
        ["250", "3", "7", "6", "200", text.hex().upper(), str(-2**63)]]
    assert ask("select usec, entry_usec from 9_22 where `return` >= 0") == [["5000", "0"],
                                                                            ["5001", "0"]]
    assert ask("select table_desc from table_desc where table_name = '4_3'") == [
        ["addevent.ioscheduler.elv_next_request.entry"]]


@pytest.mark.kernels("dev")
def test_b2a_on_todays_kernel(kernel, ktrail, server):
    kernel.sh("ktrail record -e syscall,file,page"
              " -- dd if=/dev/zero of=/dev/null count=55 status=none")
    ask, counts = b2a(ktrail, server, "trace.ktr"), ktrail.row("info")["counts"]
    described = {description: name for name, description in ask("select * from table_desc")}
    assert sum(int(ask(f"select count(*) from {name}")[0][0])
               for name in described.values()) == sum(counts.values())
    assert described["addevent.pagefault"] == "7_1" and described["file.open"].startswith("20_")
    assert ask("select count(*) from 2_2 join appNameMap on process_id = pid"
               " where syscall = 'write' and pname like '%/dd'"
               " and entry_usec between 1 and usec") == [["55"]]


def test_a_server_that_dies(ktrail, server):
    tables.calls(ktrail.dir / "trace.ktr", 3000, padding=1000)
    with server.dying_after(5 << 20) as port:
        result = export(ktrail, server, "cut", "--host", LOOPBACK, "--port", port, status=1)
    assert "incomplete" in tables.one_line(result)
    left = server.query("show tables", "cut")
    assert left and all(name.startswith("incomplete_") for name, in left)
