"""Following I/O through its life: random histories with a known truth, and single odd cases."""

import collections
import struct

import pytest
from blktrace_files import PC, from_lines, pack
from block_history import History, op_of


def results(ktrail, name, source, *more):
    return [{**row, **row["fields"]} for row in ktrail.rows("report", "-e", name, source, *more)]


def label(device):
    return "%d,%d" % device


def since(start, end):
    return None if start is None or end is None else end - start


def assert_exact(ktrail, history, source):
    rows = results(ktrail, "ios", source)
    queued = {row["id"]: row["time"] for row in rows}
    assert len(queued) == len(rows)
    found = {row["time"]: (row["device"], row["op"], row["sector"], row["bytes"], row["tid"],
                           queued.get(row["parent"]), row["q2d"], row["d2c"], row["q2c"],
                           row["error"]) for row in rows}
    assert found == {
        io.queued: (label(io.device), op_of(io.rw, io.sectors), io.sector, io.sectors * 512, io.tid,
                    io.parent and io.parent.queued, since(io.queued, io.issued),
                    since(io.issued, io.ended), since(io.queued, io.ended),
                    io.error if io.ended else None) for io in history.ios}
    assert sorted((row["device"], row["d2c"]) for row in results(ktrail, "requests", source)) == \
        sorted((label(device), time) for device, time in history.d2c)


@pytest.mark.parametrize("seed", range(4))
def test_any_history_is_followed_exactly_by_position(ktrail, seed):
    history = History(seed, 300)
    assert_exact(ktrail, history, history.write_blktrace(ktrail.dir / "set"))


@pytest.mark.parametrize("seed", range(4, 8))
def test_identities_tell_apart_io_that_shares_sectors(ktrail, seed):
    history = History(seed, 300, crowded=True)
    assert_exact(ktrail, history, history.write_ktr(ktrail.dir / "trace.ktr"))


@pytest.mark.parametrize("seed", range(8, 12))
def test_totals_add_up_even_where_positions_are_ambiguous_or_events_are_lost(ktrail, seed):
    history = History(seed, 300, crowded=True)
    records = [record for record in history.records() if seed % 2 or history.random.random() > 0.01]
    (ktrail.dir / "all").write_bytes(pack(records))
    kept = {record.time for record in records}
    truth = collections.Counter()
    for io in history.ios:
        if io.queued in kept and op_of(io.rw, io.sectors) in ("read", "write"):
            truth[label(io.device), op_of(io.rw, io.sectors)] += io.sectors * 512
    ios, counted, top = (collections.Counter() for _ in range(3))
    for row in results(ktrail, "ios", "all"):
        ios[row["device"], row["op"]] += row["bytes"] * (row["op"] in ("read", "write"))
        assert row["d2c"] is None or row["q2c"] == row["q2d"] + row["d2c"]
    for row in ktrail.rows("io", "count", "all"):
        if row["action"] == "queue" and row["op"] in ("read", "write"):
            counted[row["device"], row["op"]] += row["bytes"]
    for row in ktrail.rows("io", "top", "--interval", "100us", "all"):
        top.update({(row["device"], op): row[op + "_bytes"] for op in ("read", "write")})
    assert +ios == counted == +top == truth


def followed(ktrail, lines, *keys):
    """One tuple for each I/O, with its times in microseconds, which are line numbers."""
    (ktrail.dir / "one").write_bytes(pack(from_lines(lines)))
    return [tuple(row[key] // 1000 if key[1] == "2" and row[key] else row[key] for key in keys)
            for row in sorted(results(ktrail, "ios", "one"), key=lambda row: row["time"])]


def test_a_trace_of_only_queues_issues_and_completions_still_shows_merges(ktrail):
    assert followed(ktrail, """
        Q W 8 8
        Q W 16 8
        Q W 0 8
        D W 0 24
        C W 0 24
    """, "q2d", "q2c") == [(3, 4), (2, 3), (1, 2)]


def test_a_read_and_a_write_of_one_sector_are_not_confused(ktrail):
    assert followed(ktrail, """
        Q W 8 8
        Q R 8 8
        D R 8 8
        C R 8 8 -5
        D W 8 8
        C W 8 8
    """, "op", "q2c", "error") == [("write", 5, 0), ("read", 2, -5)]


def test_a_scsi_completion_of_no_bytes_ends_nothing(ktrail):
    assert followed(ktrail, """
        Q FWS 0 0
        G FWS 0 0
        Q R 64 8
        G R 64 8
        D R 64 8
        C N 64 0
        C R 64 8 -61
    """, "op", "q2c", "error") == [("flush", None, None), ("read", 4, -61)]


def test_one_flush_serves_all_that_wait_for_it(ktrail):
    assert followed(ktrail, """
        Q FWS 0 0
        G FWS 0 0
        Q FWS 0 0
        G FWS 0 0
        D FN 0 0
        C FN 0 0
        C WS 0 0
        C WS 0 0
    """, "q2d", "q2c") == [(4, 6), (2, 5)]


def test_a_device_with_fua_has_no_flush_sequence(ktrail):
    assert followed(ktrail, """
        Q WFS 8 8
        G WFS 8 8
        D WFS 8 8
        C WFS 8 8
    """, "q2c") == [(3,)]


def test_an_old_kernels_second_queue_of_a_split_io_is_the_same_io(ktrail):
    assert followed(ktrail, """
        Q R 0 256
        X R 0 128
        Q R 128 128
        G R 0 128
        G R 128 128
        D R 0 128
        D R 128 128
        C R 128 128
        C R 0 128
    """, "bytes", "q2d", "q2c") == [(131072, 5, 8)]


def test_an_io_that_joins_a_request_older_than_the_trace_completes(ktrail):
    assert followed(ktrail, """
        Q W 16 8
        M W 16 8
        D W 0 24
        C W 0 24
    """, "q2m", "q2c") == [(1, 3)]


def test_the_flush_that_dm_sends_ahead_of_a_write_is_that_writes_child(ktrail):
    upper = from_lines("Q FWS 64 8\nA FWS 0 0\nQ FWS 0 0\nC FWS 0 0\nC WS 64 8", device=(253, 0))
    for sequence, record in enumerate(upper[1:4], 1):
        record.sequence, record.device = sequence, 8 << 20
    upper[1].payload = struct.pack(">IIQ", 253 << 20, 8 << 20, 0)
    upper[4].sequence = 2
    (ktrail.dir / "one").write_bytes(pack(upper))
    flush, write = results(ktrail, "ios", "one")
    assert (flush["parent"], flush["q2c"], write["q2c"]) == (write["id"], 1000, 4000)


def test_a_drivers_own_command_is_no_io_and_nothing_unmatched(ktrail):
    records = from_lines("D R 0 1\nC R 0 1")
    for record in records:
        record.action |= PC
    (ktrail.dir / "one").write_bytes(pack(records))
    result = ktrail("io", "latency", "--format", "json", "one")
    assert [(row["stage"], row["count"]) for row in result.rows()] == [("d2c", 1)]
    assert result.stderr == ""


def test_nothing_is_paired_across_a_loss(ktrail):
    records = from_lines("Q R 8 8\nD R 8 8\nQ R 99 8\nC R 8 8\nQ R 8 8\nD R 8 8\nC R 8 8")
    (ktrail.dir / "one").write_bytes(pack(records[:2] + records[3:]))
    assert [(row["q2d"], row["q2c"]) for row in results(ktrail, "ios", "one")] == \
        [(1000, None), (1000, 2000)]
    stderr = ktrail("io", "latency", "one").stderr
    assert "lost in 1 gap" in stderr
    assert "unmatched on 8,0: 1 I/O without a completion" in stderr
    assert "1 event of I/O whose beginning is not in the trace" in stderr


def test_a_request_without_its_queue_has_only_d2c(ktrail):
    (ktrail.dir / "one").write_bytes(pack(from_lines("D R 8 8\nC R 8 8")))
    result = ktrail("io", "latency", "--format", "json", "one")
    assert [(row["stage"], row["max"]) for row in result.rows()] == [("d2c", 1000)]
    assert "1 request without a queued I/O" in result.stderr


def test_very_many_ios_at_one_sector_are_matched_in_order(ktrail):
    count = 30_000
    lines = "".join(f"{letter} R 8 8\n" * count for letter in "QGDC")
    (ktrail.dir / "one").write_bytes(pack(from_lines(lines)))
    q2c, = (row for row in ktrail.rows("io", "latency", "one") if row["stage"] == "q2c")
    assert (q2c["count"], q2c["min"], q2c["max"]) == (count, 3000 * count, 3000 * count)
