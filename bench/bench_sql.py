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


@benchmark
def sql(bench):
    trace, size = recording(bench)
    export = bench.run([KTRAIL, "export", "--to", "sqlite", "-o", "sql.db", trace])
    ours, peer = race_query(bench, trace, BY_SYSCALL, runs=5)
    bench.row("sql: group by system call", ours, "s", peer=peer, ratio_at_most=1.2, note=size)
    ours, peer = race_query(bench, trace, JOIN, runs=1)
    bench.row("sql: join of entries and returns", ours, "s", peer=peer)
    bench.row("export to SQLite", export.wall, "s")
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


@benchmark
def clickhouse(bench):
    trace, size = recording(bench)
    http, tcp = servers.free_ports(2)
    with tempfile.TemporaryDirectory() as folder, \
            servers.ClickHouse(Path(folder), http, tcp, [tcp]) as server:
        ours = bench.run(["env", *map("=".join, server.env.items()),
                          KTRAIL, "export", "--to", "clickhouse", trace])
    bench.row("export to ClickHouse", ours.wall, "s", note=size)
    bench.row("export to ClickHouse: memory", ours.rss, "B", at_most=MEMORY_LIMIT)
