"""What ends a sleep need not be what the thread waited for. Thread 1 is always the subject."""

import pytest

from explained import time_of, why
from scheduler import MS, Scheduler


class Story(Scheduler):
    """Thread N keeps to CPU N. Times are in milliseconds."""

    def __init__(self, end, *tids, **options):
        super().__init__(end * MS, **options)
        for tid in tids:
            self.switch(0, tid, tid)

    def calls(self, time, tid, call, argument=0):
        return self.add(time * MS, "syscall.entry", tid, tid, syscall=call, arg0=argument)

    def waits(self, time, tid, call, argument=0):
        return self.calls(time, tid, call, argument).sleep(time * MS, tid, call)

    def woken(self, time, tid, by):
        return self.resume(time * MS, tid, tid, by)

    def forks(self, time, parent, child):
        self.add(time * MS, "process.fork", parent, parent, child=child)
        return self.resume(time * MS, child, child, parent, first=True)

    def ends(self, time, tid, parent, **status):
        self.add(time * MS, "process.exit", tid, tid, **status)
        return self.woken(time, parent, tid).sleep(time * MS, tid, state="Z")


@pytest.fixture
def roots(ktrail):
    """The milliseconds that rest on each other thread or on a timer, and whether that is likely."""
    def of(story, *arguments):
        __tracebackhide__ = True
        story.write(ktrail.dir, per_chunk=50)
        found = {}
        for row in why(ktrail, "--tid", 1, *arguments):
            root = row["cause"] if row["root_tid"] == 1 else row["root_tid"]
            time, likely = found.get(root, (0, False))
            found[root] = time + row["duration"] // MS, likely or row["likely"]
        found.pop("running", None)
        return found

    return of


def shell(background_ends):
    return (Story(1000, 1).forks(0, 1, 2).forks(0, 1, 3).waits(0, 1, "wait4", 7)
            .ends(background_ends, 2, 1))


def test_a_background_job_delays_nothing(roots):
    story = shell(800).waits(800, 1, "wait4", 7).ends(1000, 3, 1)
    assert roots(story) == {3: (1000, True)}


@pytest.mark.parametrize("since, until", [(0, 500), (0, 800), (300, 700), (700, 900)])
def test_a_window_does_not_change_who_is_blamed(roots, since, until):
    story = shell(800).waits(800, 1, "wait4", 7).ends(1000, 3, 1)
    window = "--since", f"{since}ms", "--until", f"{until}ms"
    assert roots(story, *window) == {3: (until - since, True)}


def test_a_child_that_ends_long_after_the_window_is_in_doubt(roots):
    story = (Story(60_000, 1).forks(0, 1, 2).forks(0, 1, 3).waits(0, 1, "wait4", 7)
             .ends(40_000, 2, 1).waits(40_000, 1, "wait4", 7).ends(60_000, 3, 1))
    assert roots(story, "--until", "500ms") == {2: (500, True)}


def test_two_that_end_together_leave_doubt(roots):
    story = shell(995).waits(995, 1, "wait4", 7).ends(1000, 3, 1)
    assert roots(story) == {2: (995, True), 3: (5, False)}


def test_a_job_that_is_killed_held_nothing_up(roots):
    story = shell(800).calls(800, 1, "kill").waits(800, 1, "wait4", 7).ends(1000, 3, 1, signal=15)
    assert roots(story) == {2: (800, False), 3: (200, False)}


def test_children_in_turn_keep_their_own_time(roots):
    story = (Story(1000, 1).forks(0, 1, 2).waits(0, 1, "wait4").ends(600, 2, 1)
             .forks(600, 1, 3).waits(600, 1, "wait4").ends(1000, 3, 1))
    assert roots(story) == {2: (600, False), 3: (400, False)}


def jobs(long_one):
    story = Story(1000, 1).forks(0, 1, 2)
    for tid in 3, 4, 5:
        story.forks(tid * 200 - 600, 1, tid).waits(tid * 200 - 600, 1, "wait4")
        story.ends(tid * 200 - 400, tid, 1)
    long_one(story.waits(600, 1, "wait4", 2))
    return story


def test_the_longest_of_parallel_jobs_takes_the_time(roots):
    assert roots(jobs(lambda story: story.ends(1000, 2, 1))) == {2: (1000, True)}


def test_a_child_that_polls_may_have_waited_for_the_others(roots):
    def poll(story):
        for time in 0, 500:
            story.waits(time, 2, "nanosleep").woken(time + 500, 2, "timer")
        story.ends(1000, 2, 1)

    assert roots(jobs(poll)) == {2: (400, False), 3: (200, False), 4: (200, False), 5: (200, True)}


def test_a_wait_that_outlasts_the_trace_is_for_the_child_that_lives(roots):
    assert roots(jobs(lambda story: None)) == {2: (1000, True)}


def timed_out_twice(between):
    story = Story(250, 1, 2)
    for time in 0, 100:
        between(story.waits(time, 1, "poll", 8).woken(time + 100, 1, "timer"), time + 100)
    return story.waits(200, 1, "poll", 8).woken(250, 1, 2)


def test_time_outs_that_change_nothing_are_one_wait(roots):
    story = timed_out_twice(lambda story, time: story.calls(time, 1, "clock_gettime"))
    assert roots(story) == {2: (250, True)}


@pytest.mark.parametrize("act", [
    lambda story, time: story.calls(time, 1, "sendto"),
    lambda story, time: story.wake(time * MS, 9, 9, 1),
])
def test_a_time_out_that_leads_to_a_new_try_is_the_cause(roots, act):
    assert roots(timed_out_twice(act)) == {"timer": (200, False), 2: (50, False)}


def test_a_sleep_in_select_is_no_wait_for_a_descriptor(roots):
    story = (Story(250, 1, 2).waits(0, 1, "select", 0).woken(200, 1, "timer")
             .waits(200, 1, "select", 4).woken(250, 1, 2))
    assert roots(story) == {"timer": (200, False), 2: (50, False)}


def test_work_between_two_waits_keeps_them_apart(roots):
    story = (Story(400, 1, 2, 3).waits(0, 1, "read").woken(100, 1, 2)
             .waits(200, 1, "read").woken(400, 1, 3))
    assert roots(story) == {2: (100, False), 3: (200, False)}


def test_a_workers_earlier_jobs_are_not_what_was_waited_for(roots):
    story = Story(500, 1, 2, 3).waits(0, 1, "read").sleep(0, 2, state="I")
    story.woken(300, 2, "timer").sleep(301 * MS, 2, state="I").woken(499, 2, 3).woken(500, 1, 2)
    assert roots(story) == {2: (2, False), 3: (498, True)}


def event_loop(answered_by):
    """Server 2 passes the question on to 3, and answers another client, 4, meanwhile."""
    story = Story(500, 1, 2, 3, 4).waits(0, 3, "recvfrom").waits(0, 1, "recvfrom")
    story.calls(10, 2, "sendto").woken(10, 3, 2).waits(10, 2, "epoll_wait")
    story.woken(400, 2, 4).calls(400, 2, "sendto").waits(400, 2, "epoll_wait")
    return story.woken(499, 2, answered_by).woken(500, 1, 2)


def test_an_event_loop_waits_for_whom_it_asked(roots):
    assert roots(event_loop(3)) == {2: (11, False), 3: (489, True)}


def test_another_client_of_an_event_loop_is_never_certain(ktrail, roots):
    assert roots(event_loop("network"))[4] == (390, True)
    assert time_of(why(ktrail, "--tid", 1), cause="network", likely=False) == 99 * MS


def test_a_long_run_of_repeats_is_followed_to_its_end(roots):
    """A search from each of them would use up all the steps."""
    story = Story(6001, 1, 2)
    for time in range(6000):
        story.waits(time, 1, "poll").woken(time + 1, 1, "timer")
    assert roots(story.waits(6000, 1, "poll").woken(6001, 1, 2)) == {2: (6001, True)}
