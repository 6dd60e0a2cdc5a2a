"""ktrail sql beside sqlite3, and the exports to databases."""

import importlib
import sys
import tempfile
import time
from pathlib import Path

from framework import KTRAIL, ROOT, BenchError, benchmark
from recordings import KTRAIL_RECORD, record_tar_and_find, whole_events

sys.path.append(str(ROOT / "tests"))
servers = importlib.import_module("servers")

MEMORY_LIMIT = 256 << 20
BY_SYSCALL = "select syscall, count(*), sum(duration) from syscalls group by 1"
JOIN = ("select count(*), sum(r.ret < 0) from syscall_entry e join syscall_return r"
        " on r.tid = e.tid and r.entry_time = e.time")


def recording(bench):
    trace = record_tar_and_find(bench, "real.ktr", KTRAIL_RECORD)
    return trace, f"{whole_events(bench, trace):,} events"


def race_query(bench, trace, query, runs):
    ours, peer = bench.race(
        lambda: bench.run([KTRAIL, "sql", "--format", "csv", query, trace], capture=True),
        lambda: bench.run(["sqlite3", "-init", "/dev/null", "-csv", "sql.db", query], capture=True),
        runs=runs)
    if ours.stdout.split()[-1] != peer.stdout.split()[-1]:
        raise BenchError(f"ktrail and sqlite3 disagree on: {query}")
    return ours.wall, ("sqlite3, exported", peer.wall)


def time_sqlite_import(bench, database):
    """sqlite3's own way in: the same rows from CSV files, into the same tables."""
    def sqlite3(*words):
        return bench.run(["sqlite3", "-init", "/dev/null", *words], capture=True)

    tables = sqlite3(database, ".tables").stdout.split()
    for name in tables:
        sqlite3("-csv", database, f".output {name}.csv", f"select * from {name}")
    sqlite3("peer.db", sqlite3(database, ".schema").stdout)
    seconds = sqlite3("peer.db", "pragma journal_mode = off", "pragma synchronous = off",
                      *(f".import --csv {name}.csv {name}" for name in tables)).wall
    bench.run(["rm", "peer.db", *(f"{name}.csv" for name in tables)])
    return seconds


@benchmark
def sql(bench):
    trace, size = recording(bench)
    export = bench.run([KTRAIL, "export", "--to", "sqlite", "-o", "sql.db", trace])
    ours, peer = race_query(bench, trace, BY_SYSCALL, runs=5)
    bench.row("sql: group by system call", ours, "s", peer=peer, ratio_at_most=1.2, note=size)
    ours, peer = race_query(bench, trace, JOIN, runs=1)
    bench.row("sql: join of entries and returns", ours, "s", peer=peer, ratio_at_most=1.2)
    bench.row("export to SQLite", export.wall, "s",
              peer=("sqlite3 .import", time_sqlite_import(bench, "sql.db")), ratio_at_most=1)
    bench.row("export to SQLite: memory", export.rss, "B", at_most=MEMORY_LIMIT)
    (bench.dir / "sql.db").unlink()


def time_load_data(server, database):
    """The server's own best: whole files on its disk, into tables like the exported ones."""
    tables = [name for name, in server.query("show tables", database)]
    for name in tables:
        server.query(f"select * from {name} into outfile '{server.dir}/{name}.tsv'", database)
    load = "".join(f"create table {name} like {database}.{name}; load data infile"
                   f" '{server.dir}/{name}.tsv' into table {name};" for name in tables)
    start = time.perf_counter()
    server.query(f"create database peer; use peer; {load}")
    return time.perf_counter() - start


@benchmark
def mysql(bench):
    trace, size = recording(bench)
    with tempfile.TemporaryDirectory() as folder, servers.MariaDB(Path(folder)) as server:
        (server.dir / "my.cnf").write_text(f"[client]\nsocket={server.address}\n")
        ours = bench.run([KTRAIL, "export", "--to", "mysql", "--defaults-file",
                          server.dir / "my.cnf", "--database", "ours", trace])
        peer = time_load_data(server, "ours")
    bench.row("export to MySQL", ours.wall, "s", peer=("LOAD DATA", peer), ratio_at_most=2,
              note=size)
    bench.row("export to MySQL: memory", ours.rss, "B", at_most=MEMORY_LIMIT)


def time_insert_select(server):
    """The server's own best: copying the loaded tables, with nothing to send or parse."""
    tables = [name for name, in server.query("show tables from ktrail")]
    server.query("create database peer")
    for name in tables:
        server.query(f"create table peer.{name} as ktrail.{name}")
    start = time.perf_counter()
    for name in tables:
        server.query(f"insert into peer.{name} select * from ktrail.{name}")
    return time.perf_counter() - start


@benchmark
def clickhouse(bench):
    trace, size = recording(bench)
    http, tcp = servers.free_ports(2)
    with tempfile.TemporaryDirectory() as folder, \
            servers.ClickHouse(Path(folder), http, tcp, [tcp]) as server:
        ours = bench.run(["env", *map("=".join, server.env.items()),
                          KTRAIL, "export", "--to", "clickhouse", trace])
        peer = time_insert_select(server)
    bench.row("export to ClickHouse", ours.wall, "s", peer=("INSERT SELECT", peer),
              ratio_at_most=2, note=size)
    bench.row("export to ClickHouse: memory", ours.rss, "B", at_most=MEMORY_LIMIT)
