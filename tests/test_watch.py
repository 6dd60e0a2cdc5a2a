"""ktrail watch, on traces with known content."""

import random

import pytest

import ktr
from slow_disk import MS, SECOND, Disk

SLOW = ("--when", "ios.q2c > 1s")


@pytest.fixture(params=[1, 4096], ids=["tiny batches", "one batch"])
def hits(request, ktrail):
    """Watches a trace. Where its batches end must make no difference."""
    def watch(trace, *arguments, **options):
        __tracebackhide__ = True
        trace.write(ktrail.dir / "trace.ktr", per_chunk=request.param * 7)
        return ktrail.rows("watch", *arguments, **options)

    return watch


def brief(found):
    return [(hit["time"], hit["cause"]["fields"]["sector"], hit["outstanding"]) for hit in found]


def test_stops_at_the_first_slow_io_with_its_cause_and_history(hits, ktrail):
    trace = Disk().busy(6).io(SECOND, 800, 200 * MS, 1300 * MS).io(3 * SECOND, 900, d2c=2 * SECOND)
    hit, = hits(trace, *SLOW)
    cause = hit["cause"]
    assert brief([hit]) == [(2 * SECOND, 800, False)]
    assert (cause["time"], cause["pid"], cause["comm"]) == (SECOND, 42, "db")
    assert [cause["fields"][key] for key in ("q2d", "d2c", "q2c", "path")] == [
        200 * MS, 1300 * MS, 1500 * MS, "/db/log"]
    before = [row for row in ktrail.rows("report") if row["time"] <= 2 * SECOND]
    assert hit["events"] == before[-15:]


def test_the_first_to_pass_the_limit_is_first_though_it_ends_last(hits):
    trace = Disk().busy(5).io(0, 800, d2c=4 * SECOND).io(100 * MS, 900, d2c=1100 * MS)
    found = hits(trace, *SLOW, "--count", "5")
    assert brief(found) == [(SECOND, 800, True), (1100 * MS, 900, False)]
    assert found[0]["cause"]["fields"]["q2c"] == 2 * SECOND
    assert found[0]["cause"]["fields"]["error"] is None


@pytest.mark.parametrize("condition, stages, time", [
    ("ios.q2c > 1s", (MS, None), 2 * SECOND), ("q2c >= 1000000000", (None, None), 2 * SECOND),
    ("ios.q2d > 1s", (None, None), 2 * SECOND), ("ios.d2c > 1s", (300 * MS, None), 2300 * MS),
    ("not ios.q2c <= 1s and ios.op == write", (MS, None), 2 * SECOND),
    ("ios.q2c > 3s or ios.q2c > 500ms and ios.sector == 800", (MS, None), 1500 * MS),
    ("ios.q2c > 1s and ios.q2d < 2ms", (MS, None), 2 * SECOND),
    ("ios.d2c > 1s", (None, None), None), ("ios.q2d > 1s", (MS, None), None),
    ("ios.q2c > 1s and ios.q2c < 9s", (MS, None), None),
    ("ios.q2c > 1s and ios.op == read", (MS, None), None),
    ("ios.q2c > 1s and ios.error != 0", (MS, None), None), ("ios.q2c > 4s", (MS, None), None),
])
def test_an_io_that_never_completes(hits, condition, stages, time):
    found = hits(Disk(end=5 * SECOND).busy(1).io(SECOND, 800, *stages), "--when", condition,
                 status=0 if time else 4)
    assert brief(found) == ([(time, 800, True)] if time else [])


def test_a_condition_that_needs_the_completion_waits_for_it(hits):
    trace = Disk().busy(4).io(0, 800, d2c=1499 * MS).io(SECOND, 900, d2c=1499 * MS, error=-5)
    assert brief(hits(trace, "--when", "q2c > 1s and error != 0")) == [(2500 * MS, 900, False)]
    assert brief(hits(trace, "--when", "q2c > 1s and q2c < 2s")) == [(1500 * MS, 800, False)]


def test_exactly_the_limit_is_not_past_it(hits):
    trace = Disk().busy(3).io(SECOND, 800, d2c=999 * MS)
    assert hits(trace, *SLOW, status=4) == []
    assert brief(hits(trace, "--when", "ios.q2c >= 1s")) == [(2 * SECOND, 800, False)]


@pytest.mark.parametrize("since, noticed, expected", [
    (100 * MS, 200 * MS, []), (100 * MS, 1500 * MS, []), (100 * MS, 4 * SECOND, []),
    (None, 1500 * MS, []), (1400 * MS, 1500 * MS, [(SECOND, 800, True)])])
def test_a_lost_completion_is_no_hang(hits, since, noticed, expected):
    trace = Disk().busy(6).io(0, 800, d2c=None).lost(noticed, 3, since=since)
    assert brief(hits(trace, *SLOW, status=0 if expected else 4)) == expected


@pytest.mark.parametrize("options, slow", [
    (dict(d2c=1500 * MS), "8,0"), (dict(above=1500 * MS), "253,0"), (dict(d2c=None), "8,0")])
def test_a_stack_is_one_hit_that_names_the_slow_layer(hits, options, slow):
    hit, = hits(Disk().busy(5).stacked(SECOND, 800, **options), *SLOW, "--count", "0")
    assert (hit["time"], hit["cause"]["fields"]["device"]) == (2 * SECOND, "253,0")
    assert hit["cause"]["fields"]["slow_device"] == slow


def test_a_failure_is_one_hit_on_the_layer_that_failed(hits):
    trace = Disk().stacked(0, 8).stacked(SECOND, 800, error=-5)
    hit, = hits(trace, "--when", "ios.error != 0", "--count", "0")
    assert (hit["cause"]["fields"]["device"], hit["cause"]["fields"]["error"]) == ("8,0", -5)
    assert hit["events"][-1]["event"] == "block.complete"
    assert hit["events"][-1]["time"] == hit["time"]


def test_filters_choose_among_hits(hits):
    trace = Disk().busy(5).io(0, 700, d2c=None, owner="other").stacked(SECOND, 800, d2c=1500 * MS)
    assert brief(hits(trace, *SLOW, "--comm", "db")) == [(2 * SECOND, 800, False)]
    hit, = hits(trace, *SLOW, "--since", "1s", "-d", "sda")
    assert brief([hit]) == [(2001 * MS, 2848, False)]
    assert {event["fields"]["device"] for event in hit["events"]} == {"8,0"}


def test_random_latencies_give_every_hit_in_order(hits, ktrail):
    chance, trace, expected = random.Random(1), Disk(end=40 * SECOND), []
    for number in range(300):
        time = number * 100 * MS + number
        d2c = chance.choice([None, *range(MS, 3 * SECOND, 301 * MS)])
        trace.io(time, 8 * number, d2c=d2c)
        if d2c is None or d2c > SECOND:
            expected.append((time + SECOND, 8 * number, d2c is None or d2c > 2 * SECOND))
    found = hits(trace, *SLOW, "--count", "0", "--last", "40")
    assert brief(found) == expected
    events = ktrail.rows("report")
    for hit in found:
        assert hit["events"] == [row for row in events if row["time"] <= hit["time"]][-40:]


def test_text_explains_an_io(ktrail):
    Disk(start=-SECOND).io(0, 800, 200 * MS, 1300 * MS, -5, owner="d\x1bb").stacked(
        2 * SECOND, 16, d2c=None).io(9 * SECOND, 8).write(ktrail.dir / "trace.ktr")
    first, second = ktrail("watch", *SLOW, "--count", "2", "--last", "2").stdout.split("\n\nhit 2")
    assert first.split("\n")[:8] == [
        "hit 1 at 2.000000000 (raw 1.000000000): ios.q2c > 1s",
        "  I/O         write of 4.00KiB at sector 800 on 8,0 (sda)",
        "  queued      at 1.000000000, and completed at 2.500000000 with -EIO",
        "  latency     q2c 1.50s = q2d 200ms + d2c 1.30s",
        r"  owner       d\x1bb, pid 42", "  file        /db/log", "", "the last 2 events:"]
    assert first.split("\n")[-1].split()[0] == "1.200000000"
    assert "sector=800" in first.split("\n")[-1]
    assert "still outstanding at 5.000000000" in second and "slow layer  8,0 (sda)" in second


@pytest.fixture
def calls():
    trace = ktr.Trace(kinds={"function": ktr.SYMBOL})
    for number in range(100):
        trace.call(number * SECOND, 200 * MS if number % 30 == 20 else 10,
                   "fsync" if number >= 50 else "read", ret=-2 if number == 3 else 0)
        trace.add(number * SECOND + 500 * MS, "signal.send", signal=number)
    trace.add(7 * SECOND + 20, "func.entry", function="vfs_read")
    return trace.add(7 * SECOND + 6 * MS + 20, "func.return", function="vfs_read")


@pytest.mark.parametrize("condition, causes", [
    ('syscalls.duration > 100ms and syscalls.syscall == "fsync"',
     [("syscalls", 50200 * MS), ("syscalls", 80200 * MS)]),
    ("calls.duration > 5ms", [("calls", 7006 * MS + 20)]),
    ("signal == SIGKILL", [("signal.send", 9500 * MS)]),
    ("ret < 0", [("syscalls", 3 * SECOND + 10)]),
    ("syscall.return.ret == ENOENT or signal == 1",
     [("signal.send", 1500 * MS), ("syscall.return", 3 * SECOND + 10)]),
])
def test_any_event_or_result_can_be_the_cause(hits, calls, condition, causes):
    found = hits(calls, "--when", condition, "--count", "9")
    assert [(hit["cause"]["event"], hit["time"]) for hit in found] == causes
    assert all(hit["events"][-1]["time"] == hit["time"] for hit in found)


def test_last_and_e_choose_the_history(hits, calls, ktrail):
    when = ("--when", "syscalls.duration > 100ms")
    for last, shown in (0, 0), (3, 3), (1000, 42):
        assert len(hits(calls, *when, "--last", last)[0]["events"]) == shown
    hit, = hits(calls, *when, "-e", "signal", "--last", "2")
    assert [event["fields"]["signal"] for event in hit["events"]] == [18, 19]
    rows = ktrail.csv("watch", *when, "--last", "1")
    keys = "hit", "hit_time", "role", "event", "duration"
    assert [tuple(row[key] for key in keys) for row in rows] == [
        ("1", str(20200 * MS), "cause", "syscalls", str(200 * MS)),
        ("1", str(20200 * MS), "event", "syscall.return", "")]


def test_a_long_history_is_whole(ktrail):
    trace = ktr.Trace()
    for number in range(12000):
        trace.add(number, "page.fault", address=number)
    trace.write(ktrail.dir / "trace.ktr", per_chunk=900)
    hit = ktrail.row("watch", "--when", "address == 11000", "--last", "5000", "--save", "hit.ktr")
    assert [event["time"] for event in hit["events"]] == list(range(6001, 11001))
    assert ktrail.rows("report", "hit.ktr") == hit["events"]


@pytest.mark.parametrize("d2c, after, end", [(1499 * MS, "0", 3500 * MS), (None, "0", 4 * SECOND),
                                             (1499 * MS, "2s", 5 * SECOND)])
def test_the_saved_history_gives_the_same_hit(hits, ktrail, d2c, after, end):
    trace = Disk().busy(8).io(2 * SECOND, 800, d2c=d2c)
    hit, = hits(trace, *SLOW, "--save", "hit.ktr", "--after", after)
    info = ktrail.row("info", "hit.ktr")
    assert info["complete"] and info["lost"] == 0 and info["end"] == end
    assert ktrail.rows("report", "hit.ktr") == [row for row in ktrail.rows("report")
                                                if 2 * SECOND <= row["time"] <= end]
    assert ktrail.row("watch", *SLOW, "hit.ktr") == hit


def test_the_gap_between_saved_hits_is_marked(hits, calls, ktrail):
    when = ("--when", "syscalls.duration > 100ms", "--count", "2", "--last", "2")
    found = hits(calls, *when, "--save", "hits.ktr")
    saved = ktrail.rows("report", "hits.ktr")
    assert saved[:2] + saved[3:] == found[0]["events"] + found[1]["events"]
    assert (saved[2]["event"], saved[2]["fields"]["source"]) == ("trace.lost", "watch")


def test_no_hit_says_so(calls, ktrail):
    calls.write(ktrail.dir / "trace.ktr")
    result = ktrail("watch", "--when", "syscalls.duration > 1h", "--save", "hit.ktr", status=4)
    assert "no hit" in result.stderr and not result.stdout
    assert [path.name for path in ktrail.dir.iterdir()] == ["trace.ktr"]


@pytest.mark.parametrize("arguments, said", [
    ((), "--when"), (("--when", "ios.q2x > 1s"), "did you mean q2"),
    (("--when", "syscals.duration > 1s"), "syscalls"),
    (("--when", "event == block.isue"), "block.issue"),
    (("--when", "ios.q2c > 1s and syscalls.ret < 0"), "no single event"),
    ((*SLOW, "--after", "1s"), "--save"), ((*SLOW, "--last", "2000000"), "1,000,000"),
    ((*SLOW, "--save", "trace.ktr"), "input"), ((*SLOW, "--save", "-"), "own output"),
])
def test_wrong_usage(calls, ktrail, arguments, said):
    calls.write(ktrail.dir / "trace.ktr")
    assert said in ktrail("watch", *arguments, status=2).stderr
