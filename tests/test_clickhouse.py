"""export --to clickhouse, against two real servers that form a cluster."""

import socket

import pytest

import ktr
import tables
from harness import ROOT
from servers import LOOPBACK, ClickHouse, free_ports


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    ports = free_ports(4)
    first, second = (ClickHouse(tmp_path_factory.mktemp("clickhouse"), http, tcp, ports[2:])
                     for http, tcp in zip(ports[:2], ports[2:]))
    with first, second:
        yield first, second


@pytest.fixture
def server(shards):
    return shards[0]


def export(ktrail, server, *arguments, env=None, **options):
    return ktrail("export", "--to", "clickhouse", *arguments, env={**server.env, **(env or {})},
                  **options)


def test_two_hosts_on_two_shards(ktrail, shards):
    hosts = [host for host, in shards[0].query(
        "select min(concat('web', toString(number)) as host) from numbers(20)"
        " group by cityHash64(host) % 2 as shard order by shard")]
    traces = [tables.calls(ktrail.dir / host, count, host) for host, count in zip(hosts, (40, 100))]
    for shard in shards:
        export(ktrail, shard, "--database", "shard", "--tables-only", traces[0])
    export(ktrail, shards[0], "--database", "fleet", "--cluster", "both", "--shard-database",
           "shard",
           traces[0])
    assert not export(ktrail, shards[0], "--database", "fleet", traces[1]).stderr
    for trace in traces:
        assert "already loaded" in export(ktrail, shards[0], "--database", "fleet", trace).stderr
    assert shards[0].query("select host, uniqExact(trace_id), count(), sum(duration)"
                           " from fleet.syscalls group by host order by count()") == [
        (hosts[0], 1, 40, 780), (hosts[1], 1, 100, 4950)]
    assert [shard.query("select count() from shard.events") for shard in shards] == [
        [(80,)], [(200,)]]


def test_odd_names_and_values_stay_data(ktrail, server):
    export(ktrail, server, "--trace-host", "it's\\", tables.hostile(ktrail.dir))
    assert "already" in export(ktrail, server, "--trace-host", "it's\\", "hostile.ktr").stderr
    assert server.query("select host, hex(text), hex(blob), number"
                        " from ktrail.odd__one order by time") == [
        ("it's\\", text.hex().upper(), text.hex().upper(), number)
        for text, number in zip(tables.TEXTS, tables.signed_numbers())]
    columns = ", ".join("`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
                        for name in {**tables.NAMES, "host": "field_host"}.values())
    assert server.query(f"select {columns} from ktrail.odd__one where time = 3") == [
        (3,) * len(tables.NAMES)]


def test_a_foreign_trace_is_known_again(ktrail, server):
    files = sorted((ROOT / "tests/samples/lket/d-basic").glob("stpd*"))
    assert "--trace-host" in export(ktrail, server, "--database", "old", *files).stderr
    assert "already" in export(ktrail, server, "--database", "old", files[1], "-",
                               input=files[0].read_bytes()).stderr
    export(ktrail, server, "--database", "old", ROOT / "tests/samples/lket/d-cycles")
    assert server.query("select count() from old.events group by trace_id") == [(5,), (5,)]


def test_tables_gain_columns_but_keep_their_types(ktrail, server):
    for status, fields in (0, {"a": 1}), (0, {"b": "x", "a": 2}), (1, {"a": "text"}):
        ktr.Trace().add(len(str(fields)), "k:t", **fields).write(ktrail.dir / "trace.ktr")
        result = export(ktrail, server, "--database", "grown", status=status)
    assert "column a Nullable(String)" in tables.one_line(result)
    assert server.query("select a, b from grown.k__t order by a") == [(1, None), (2, "x")]


def test_logging_in(ktrail, server):
    tables.calls(ktrail.dir / "trace.ktr", 1)
    result = export(ktrail, server, "--db-user", "loader", env={"CLICKHOUSE_PASSWORD": "hush"},
                    status=1)
    assert "password" in tables.one_line(result) and "hush" not in result.stderr
    result = export(ktrail, server, "--url", server.url.replace("//", "//loader:hush@"), status=2)
    assert "CLICKHOUSE_PASSWORD" in tables.one_line(result) and "hush" not in result.stderr
    export(ktrail, server, "--trace-host", "a",
           env={"CLICKHOUSE_USER": "loader", "CLICKHOUSE_PASSWORD": server.PASSWORD})
    (ktrail.dir / ".netrc").write_text(f"machine {LOOPBACK} login loader password hush\n")
    assert "loader" in export(ktrail, server, env={"HOME": str(ktrail.dir)}, status=1).stderr
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        result = export(ktrail, server, "--host", LOOPBACK, "--port", deaf.getsockname()[1],
                        status=1)
    assert "cannot connect" in tables.one_line(result)


def test_a_load_that_was_cut_off_is_finished_by_the_next(ktrail, server):
    tables.calls(ktrail.dir / "trace.ktr", 3000, padding=4000)
    with server.dying_after(36 << 20) as port:
        result = export(ktrail, server, "--database", "cut", "--host", LOOPBACK, "--port", port,
                        status=1)
    assert "not in trace_info" in tables.one_line(result)
    assert not server.query("select * from cut.trace_info")
    assert 0 < server.query("select count() from cut.events")[0][0] < 6000
    export(ktrail, server, "--database", "cut")
    for table, count in ("events", 6000), ("syscall_entry", 3000), ("syscalls",
                                                                    3000), ("trace_info", 1):
        assert server.query(f"select count(), uniqExact(trace_row) from cut.{table}") == [(count,
                                                                                           count)]
    assert server.query("select sum(duration) from cut.syscalls") == [(sum(range(3000)),)]
