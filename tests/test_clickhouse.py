"""export --to clickhouse, against two real servers that form a cluster."""

import concurrent.futures
import http.client
import http.server
import socket
import subprocess
import threading
import urllib.parse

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


def test_a_column_that_a_shard_lacks_is_never_dropped(ktrail, shards):
    def on_shards(chosen):
        for shard in chosen:
            export(ktrail, shard, "--database", "part", "--tables-only")

    cluster = ["--database", "whole", "--cluster", "both", "--shard-database", "part"]
    ktr.Trace().add(1, "k:t", a=1).write(ktrail.dir / "trace.ktr")
    on_shards(shards)
    export(ktrail, shards[0], *cluster)
    ktr.Trace().add(2, "k:t", a=2, b="new").write(ktrail.dir / "trace.ktr")
    on_shards(shards[:1])
    assert "--tables-only" in tables.one_line(export(ktrail, shards[0], *cluster, status=1))
    assert len(shards[0].query("select * from whole.k__t")) == 1
    shards[0].query("alter table whole.k__t add column b Nullable(String)")
    assert "--tables-only" in export(ktrail, shards[0], "--database", "whole", status=1).stderr
    shards[0].query("alter table whole.k__t drop column b")
    on_shards(shards[1:])
    export(ktrail, shards[0], *cluster)
    assert shards[0].query("select a, b from whole.k__t order by a") == [(1, None), (2, "new")]


def test_loads_at_once_store_each_row_once(ktrail, server):
    tables.calls(ktrail.dir / "trace.ktr", 500)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: export(ktrail, server, "--database", "raced"), range(3)))
    assert sum("already loaded" in result.stderr for result in results) == 2
    for table, count in ("events", 1000), ("syscalls", 500), ("trace_info", 1):
        assert server.query(f"select count() from raced.{table}") == [(count,)]


def test_a_claim_from_elsewhere_is_waited_for_until_it_ends_or_runs_out(ktrail, server):
    def claim(loader, number, age):
        server.query(f"insert into waited.trace_loads select 'testhost', '{trace_id}', {number},"
                     f" toInt64(toUInt32(now())) - {age}, '{loader}'")

    trace = tables.calls(ktrail.dir / "trace.ktr", 1)
    trace_id = ktrail.row("sql", "select trace_id from trace_info")["trace_id"]
    export(ktrail, server, "--database", "waited", "--tables-only")
    claim("killed", 0, 1000)
    claim("busy", 0, 0)
    with subprocess.Popen([ktrail.path, "export", "--to", "clickhouse", "--database", "waited",
                           trace], env=server.env, stderr=subprocess.PIPE, text=True) as load:
        assert "waiting" in load.stderr.readline()
        assert server.query("select * from waited.events") == []
        claim("busy", -1, 0)
    assert load.returncode == 0 and server.query("select count() from waited.events") == [(2,)]


def test_rows_are_neither_deduplicated_nor_inserted_later(ktrail, server):
    """This server is older than async_insert, so a relay adds that to its settings."""
    inserts = []

    class Relay(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            settings = urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query)
            if "query" in settings:
                inserts.append((settings.get("async_insert"), settings.get("insert_deduplicate")))
            onward = http.client.HTTPConnection(*server.address)
            onward.request("POST", self.path.replace("&async_insert=0", ""), body)
            answer = onward.getresponse()
            data = answer.read() + b"\x0casync_insert\x011" * (b"system.settings" in body)
            onward.close()
            self.send_response_only(answer.status)
            self.end_headers()
            self.wfile.write(data)

    with http.server.HTTPServer((LOOPBACK, 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        export(ktrail, server, "--database", "relayed", "--host", LOOPBACK, "--port",
               relay.server_port, tables.calls(ktrail.dir / "t", 1))
        relay.shutdown()
    assert inserts and all(settings == (["0"], ["0"]) for settings in inserts)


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
