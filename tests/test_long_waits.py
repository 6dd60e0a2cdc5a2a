"""record -e wait --slower-than: long waits keep their chains, and short ones are summed."""

import pytest

from captured import info
from explained import chain, time_of, why

MS = 10**6
STATES = ("running", "runnable", "throttled", "blocked", "unknown")
pytestmark = [pytest.mark.kernels("dev", "6.12"), pytest.mark.slow("6.12", "6.12-rt", "6.18")]


@pytest.fixture(scope="module")
def both(module_kernel):
    """A second recorder, around the first, keeps every switch of the same run."""
    module_kernel.sh("""
        ktrail record -e wait -o whole.ktr -- ktrail record -e wait --slower-than 50ms -- \
            stalls chatter:5000 naps:300 mutex pipe computing chain:5 jobs
        """)
    return module_kernel


def test_the_file_has_no_switches_and_few_events(both):
    assert not both.ktrail.rows("report", "-e", "sched,wait.*")
    assert len(both.ktrail.rows("report", "--comm", "chatter")) < 500
    assert "--slower-than 50" in info(both, "trace.ktr")["filtered"]


@pytest.mark.parametrize("victim", ["chatter", "naps", "mutex"])
def test_times_are_those_of_the_whole_trace(both, victim):
    """The two recorders stamp each switch a moment apart."""
    summed, whole = (min(both.ktrail.rows("summary", name, "--section", "time", "--comm", victim),
                         key=lambda row: row["tid"]) for name in ("trace.ktr", "whole.ktr"))
    total = sum(whole[state] for state in STATES)
    assert sum(summed[state] for state in STATES) == pytest.approx(total, rel=0.01, abs=2 * MS)
    for state in STATES:
        assert summed[state] == pytest.approx(whole[state], abs=0.1 * total)


def test_short_waits_are_summed_by_cause(both):
    row = both.ktrail.row("sql", """select sum(waits) as waits, sum(timer) as timer
                                    from trace_summed where comm = 'naps'""")
    assert row["waits"] >= 500 and row["timer"] >= 250 * MS
    assert time_of(why(both.ktrail, "--comm", "naps"), cause="timer", likely=True) >= 290 * MS
    summed = [row for row in why(both.ktrail, "--comm", "chatter") if row["reason"] == "summed"]
    assert summed[0]["chain_length"] == 1 and all(row["likely"] for row in summed)


@pytest.mark.parametrize("victim, waits", [
    ("mutex", ["futex", "sleep"]), ("pipe", ["pipe", "sleep"]), ("jobs", ["child", "sleep"])])
def test_a_long_wait_keeps_its_chain(both, victim, waits):
    rows = why(both.ktrail, "--comm", victim)
    assert time_of(rows, cause="timer", root_comm="holder", waits=waits) >= 150 * MS


def test_a_slow_call_is_explained(both):
    first = why(both.ktrail, "--comm", "chain", "--slowest", 1)[0]
    assert (first["cause"], first["likely"], len(chain(first))) == ("timer", False, 7)
    assert first["duration"] >= 390 * MS
    rows = why(both.ktrail, "--comm", "computing")
    assert time_of(rows, cause="running", root_comm="holder") >= 150 * MS


@pytest.mark.kernels("dev")
def test_a_hang_shows_in_the_file_of_a_recorder_that_was_killed(kernel, ktrail):
    kernel.sh("""
        . $ROOT/tests/recording.sh
        mkfifo fifo
        cat 0<>fifo &
        start_recording trace.ktr -e wait --slower-than 50ms -p $!
        told() { { ktrail report -e trace.span 2>/dev/null || true; } | grep unfinished; }
        wait_until told
        kill -KILL $!
        """)
    assert time_of(why(ktrail, status=3), cause="blocked", waits=["pipe"]) >= 900 * MS


@pytest.mark.kernels("dev")
def test_naming_the_switches_keeps_them(kernel, ktrail):
    kernel.sh("ktrail record -e wait,sched --slower-than 50ms -- stalls naps:20")
    assert len(ktrail.rows("report", "-e", "waits", "--where", "wait == sleep")) == 20
