"""A filtered copy of a trace says nothing about a thread's time that the whole trace does not."""

import random
from collections import Counter

import ktr
import pytest
from explained import time_of, why
from scheduler import MS, WHOLE_SYSTEM, Scheduler, simulate

STATES = ("running", "runnable", "blocked", "unknown")
STEP, END = 1000, 300_000


@pytest.fixture(params=["export", "script"])
def copy(request, ktrail):
    """Makes copy.ktr in one of the two ways."""
    def make(*filters):
        (ktrail.dir / "nothing.lua").write_text("")
        how = (["export", "--to", "ktr", "-o"] if request.param == "export"
               else ["script", "nothing.lua", "--save"])
        ktrail(*how, "copy.ktr", "trace.ktr", *filters)

    return make


def times(ktrail, *arguments):
    rows = ktrail.rows("summary", "--section", "time", *arguments)
    return +Counter({(row["tid"], state): row[state] for row in rows for state in STATES})


def true_times(scheduler, starts, until):
    found = Counter()
    for tid, since in starts.items():
        for time in range(since, until, STEP):
            found[tid, scheduler.last_change(tid, time)[1]] += STEP
    return found


def random_case(ktrail, seed):
    scheduler, choose = simulate(seed), random.Random(seed)
    scheduler.write(ktrail.dir, per_chunk=choose.choice([1, 7, 4096]))
    since = choose.randrange(0, END // 3, STEP) + STEP
    until = choose.randrange(2 * END // 3, END, STEP)
    return scheduler, since, until, ["--since", f"{since}ns", "--until", f"{until}ns"]


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_of_some_threads_has_their_whole_time(ktrail, copy, seed):
    scheduler, since, until, window = random_case(ktrail, seed)
    tids = random.Random(seed).sample(range(1, 7), 2)
    copy("--tid", ",".join(map(str, tids)), *window)
    first_off_cpu = {tid: next(after[0] for before, after in zip(changes, changes[1:])
                               if before[1] == "running" and after[0] >= since)
                     for tid, changes in scheduler.changes.items() if tid in tids}
    assert times(ktrail, "copy.ktr") == true_times(scheduler, first_off_cpu, until)


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_of_a_window_infers_nothing_from_before_it(ktrail, copy, seed):
    scheduler, since, until, window = random_case(ktrail, seed)
    copy(*window)
    assert times(ktrail, "copy.ktr") == true_times(scheduler, dict.fromkeys(range(1, 7), since),
                                                   until)
    assert ktrail.row("info", "copy.ktr")["covered_since"] == since


@pytest.mark.parametrize("filters", [["--cpu", "0"], ["--where", "prev_state == S"],
                                     ["--syscall", "read"]])
def test_pieces_of_scheduling_give_no_states(ktrail, copy, filters):
    simulate(0).write(ktrail.dir)
    copy(*filters)
    assert ktrail.rows("report", "copy.ktr", "-e", "sched.switch")
    assert not times(ktrail, "copy.ktr") and not ktrail.rows("report", "copy.ktr", "-e", "waits")
    assert "only pieces of the scheduling" in ktrail("why", "copy.ktr").stderr


@pytest.mark.parametrize("filters", [["-e", "process,syscall"], ["--slower-than", "1ms"]])
def test_a_copy_without_switches_does_not_say_that_threads_ran(ktrail, copy, filters):
    (Scheduler(100 * MS).add(0, "process.exec", 1).add(MS, "syscall.entry", 1, syscall="nanosleep")
     .switch(MS, 0, 1).sleep(MS, 0, "nanosleep").resume(99 * MS, 1, 0, "timer")
     .add(99 * MS, "syscall.return", 1, syscall="nanosleep", ret=0).write(ktrail.dir))
    copy(*filters)
    assert not times(ktrail, "copy.ktr")
    assert time_of(why(ktrail, "copy.ktr"), cause="running") == 0


def test_without_wake_ups_blocked_time_has_a_warning(ktrail, copy):
    simulate(0).write(ktrail.dir)
    copy("-e", "sched.switch")
    assert "lacks the wake-ups" in ktrail("summary", "copy.ktr").stderr
    assert "lacks the wake-ups" not in ktrail("summary", "trace.ktr").stderr


def test_a_waker_that_is_not_in_the_copy_is_named_and_not_followed(ktrail, copy):
    (Scheduler(100 * MS).switch(0, 0, 1).switch(0, 1, 2).sleep(10 * MS, 0, "read")
     .sleep(20 * MS, 1, "nanosleep").resume(60 * MS, 2, 1, "timer").resume(70 * MS, 1, 0, 2)
     .write(ktrail.dir))
    copy("--tid", 1)
    rows = why(ktrail, "copy.ktr")
    assert {row["tid"] for row in rows} == {1}
    assert time_of(rows, cause="blocked", reason="waker_outside", culprit_comm="t2") == 60 * MS
    assert time_of(rows, cause="running") == 30 * MS
    said = ktrail("why", "copy.ktr")
    assert "outside this copy; try the whole trace" in said.stdout + said.stderr
    assert "--neighbours follows" not in said.stdout + said.stderr


def test_a_thread_that_is_no_longer_selected_does_not_run_on(ktrail, copy):
    scheduler = (Scheduler(100 * MS).switch(0, 0, 1).sleep(10 * MS, 0, "read")
                 .resume(30 * MS, 1, 0, "timer"))
    scheduler.trace.add(40 * MS, "sched.switch", 0, 1, comm="renamed", prev_tid=1, prev_state="S",
                        next_tid=0)
    scheduler.write(ktrail.dir)
    copy("--comm", "t1")
    assert times(ktrail, "copy.ktr") == {(1, "blocked"): 20 * MS, (1, "unknown"): 10 * MS}


def test_a_saved_hit_covers_only_its_own_time(ktrail):
    (Scheduler(1000 * MS).switch(0, 0, 1).sleep(10 * MS, 0, "read").resume(800 * MS, 1, 0, "timer")
     .add(900 * MS, "signal.send", 1).sleep(950 * MS, 0, "read").write(ktrail.dir))
    ktrail("watch", "-e", "sched,signal", "--when", "signal.send.time > 0", "--last", 1,
           "--after", "100ms", "--save", "hit.ktr")
    assert times(ktrail, "hit.ktr") == {(1, "running"): 50 * MS, (1, "blocked"): 50 * MS}
    assert "earlier events were dropped" in ktrail("summary", "hit.ktr").stdout


@pytest.fixture
def stored_spans(ktrail):
    """As `record -e wait --slower-than` stores them: each some time after its end."""
    trace = ktr.Trace(end=9000 * MS, facts={**WHOLE_SYSTEM, "short_waits": "summed"},
                      kinds={"since": ktr.TIME, "duration": ktr.DURATION})
    stretches = (0, 1000, "running"), (1000, 4000, "blocked"), (4000, 8000, "running")
    for since, until, state in stretches:
        for tid in 1, 2:
            trace.add((until + 500) * MS, "trace.span", tid=tid, since=since * MS, state=state,
                      duration=(until - since) * MS, in_scope=True)
    trace.write(ktrail.dir / "trace.ktr", per_chunk=1)


def test_a_copy_has_the_stored_spans_that_reach_into_its_window(ktrail, copy, stored_spans):
    copy("--since", "500ms", "--until", "2s", "--tid", 1)
    assert times(ktrail, "copy.ktr") == {(1, "running"): 500 * MS, (1, "blocked"): 1000 * MS}
    assert "late" not in ktrail("report", "copy.ktr").stderr


def test_a_whole_summary_has_the_time_of_stored_spans(ktrail, stored_spans):
    rows = [row for row in ktrail.rows("summary") if row["section"] == "time"]
    assert [(row["running"], row["blocked"]) for row in rows] == [(5000 * MS, 3000 * MS)] * 2


def test_a_profile_has_the_waits_of_stored_spans(ktrail, stored_spans):
    lines = ktrail("export", "--to", "folded", "-o", "-").stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == 6000 * MS


def test_a_gap_that_outlasts_the_window_does_not_lengthen_the_copy(ktrail, copy):
    trace = ktr.Trace(end=900 * MS, kinds={"since": ktr.TIME, "count": ktr.UINT})
    trace.call(0, 200 * MS, "wait4")
    trace.add(800 * MS, "trace.lost", tid=None, source="block", since=50 * MS, count=3)
    trace.write(ktrail.dir / "trace.ktr")
    copy("--until", "100ms")
    info = ktrail.row("info", "copy.ktr")
    assert (info["end"], info["lost"]) == (100 * MS, 3)
    calls = ktrail.rows("report", "-e", "unfinished", "copy.ktr")
    assert all(call["fields"]["duration"] <= 100 * MS for call in calls)
