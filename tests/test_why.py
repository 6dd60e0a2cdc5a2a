"""`why`, `waits` and the section `time` on traces whose every state is known."""

import random
from collections import Counter

import pytest

import ktr
from explained import chain, subjects, time_of, why
from harness import ROOT
from scheduler import MS, Scheduler, simulate

DISK = (8, 0)


@pytest.fixture
def explain(ktrail):
    def rows(scheduler, *arguments, per_chunk=4096):
        __tracebackhide__ = True
        scheduler.write(ktrail.dir, per_chunk=per_chunk)
        return why(ktrail, *arguments)

    return rows


def started(end, *tids, **options):
    """Each thread runs on the CPU of its place in the list."""
    scheduler = Scheduler(end, **options)
    for cpu, tid in enumerate(tids):
        scheduler.switch(0, cpu, tid)
    return scheduler


def brief(rows):
    return sorted((row["duration"], row["cause"], chain(row), row["culprit_comm"]) for row in rows)


def lock_behind_sleeper():
    return (started(100 * MS, 1, 2)
            .sleep(10 * MS, 0, "futex", blocked_on="lock", address=0x1000)
            .sleep(20 * MS, 1, "nanosleep")
            .switch(30 * MS, 1, 3)
            .wake(60 * MS, 2, 1, "timer")
            .switch(75 * MS, 1, 2)
            .wake(80 * MS, 1, 0, 2, delay=MS)
            .switch(82 * MS, 0, 1))


def test_a_wait_takes_over_what_its_waker_did(explain):
    assert brief(explain(lock_behind_sleeper(), "--tid", 1)) == [
        (3 * MS, "cpu", [("t1", "cpu")], None),
        (14 * MS, "running", [("t1", "futex"), ("t2", None)], None),
        (15 * MS, "cpu", [("t1", "futex"), ("t2", "cpu")], "t3"),
        (28 * MS, "running", [("t1", None)], None),
        (40 * MS, "timer", [("t1", "futex"), ("t2", "sleep")], None)]


def test_the_text(ktrail):
    lock_behind_sleeper().write(ktrail.dir)
    assert ktrail("why", "--tid", 1).lines == [
        "t1 (1): 100ms, from 0.000s",
        "  40%  40.0ms  waited for t2 (2) to release the lock at 0x1000",
        "                 which slept",
        "  28%  28.0ms  ran",
        "  15%  15.0ms  waited for t2 (2) to release the lock at 0x1000",
        "                 which waited for CPU 1, which t3 (3) had",
        "  14%  14.0ms  waited for t2 (2) to release the lock at 0x1000",
        "                 which ran",
        "   3%  3.00ms  waited for CPU 0"]


def test_waits_and_times(ktrail):
    lock_behind_sleeper().write(ktrail.dir)
    waits = ktrail.rows("report", "-e", "waits", "--tid", 1)
    assert [(row["time"], *row["fields"].values()) for row in waits] == [
        (10 * MS, 70 * MS, "blocked", "futex", "0x1000", "futex", 2, 2, "t2", "task"),
        (80 * MS, 2 * MS, "runnable", "cpu", None, None, None, None, None, None)]
    row, = ktrail.rows("summary", "--section", "time", "--tid", 2, "--since", "10ms",
                       "--until", "90ms")
    assert [row[key] // MS for key in ("running", "runnable", "blocked", "unknown")] == [
        25, 15, 40, 0]
    hit, = ktrail.rows("watch", "--when", "waits.duration > 50ms and state == 'blocked'", "--why")
    assert time_of(hit["why"], cause="timer", root_comm="t2") == 40 * MS


def test_time_in_a_gap_is_unknown(explain):
    """The gap is told late, when another CPU's events have gone by."""
    scheduler = lock_behind_sleeper()
    scheduler.trace.lost(70 * MS, 9, since=50 * MS)
    for tid in 1, 2:
        rows = explain(scheduler, "--tid", tid, "--since", "50ms", "--until", "70ms")
        assert {(row["cause"], row["reason"]) for row in rows} == {("unknown", "lost_events")}
    assert not time_of(explain(scheduler, "--tid", 1), cause="timer")


def test_earlier_holders_of_a_lock_get_their_part(explain):
    """Thread 3 takes the lock without a wait of its own, and has slept before that."""
    lock = dict(blocked_on="lock", address=0x1000)
    scheduler = (started(100 * MS, 1, 2, 3, 4, pids={2: 1, 3: 1, 4: 1})
                 .sleep(0, 0, "futex", **lock).sleep(0, 3, "futex", **lock).sleep(0, 2, "nanosleep")
                 .resume(60 * MS, 4, 3, 2).resume(60 * MS, 3, 2, "timer")
                 .resume(100 * MS, 1, 0, 3))
    assert [(row["duration"], row["cause"], row["root_tid"], row["likely"])
            for row in explain(scheduler, "--tid", 1)] == [
        (60 * MS, "running", 2, True), (40 * MS, "running", 3, False)]


def test_before_its_birth_a_waker_is_its_parent(explain):
    scheduler = (started(100 * MS, 1, 2).sleep(0, 0, "read", blocked_on="pipe")
                 .resume(70 * MS, 3, 2, 2, first=True).resume(100 * MS, 1, 0, 3))
    assert [(row["duration"], row["root_tid"]) for row in explain(scheduler, "--tid", 1)] == [
        (70 * MS, 2), (30 * MS, 3)]


def test_time_goes_by_the_name_of_that_moment(explain):
    """No switch comes between the rename and the exit."""
    scheduler = started(100 * MS, 1)
    scheduler.add(10 * MS, "process.rename", 1, target_tid=1, new_comm="later")
    scheduler.trace.add(100 * MS, "process.exit", tid=1, comm="later")
    assert [(row["duration"], row["root_comm"]) for row in explain(scheduler)] == [
        (90 * MS, "later"), (10 * MS, "t1")]


def test_a_worker_leads_to_whoever_queued_its_work(explain):
    def ended_by_worker(**queuer):
        return (started(100 * MS, 1, 2, 3).sleep(0, 0, "fsync", "D", blocked_on="io")
                .resume(100 * MS, 1, 0, 2, queued=10 * MS, **queuer))

    assert brief(explain(ended_by_worker(queuer_context="disk", device=DISK), "--tid", 1)) == [
        (10 * MS, "running", [("t1", "page"), ("t2", None)], None),
        (90 * MS, "disk", [("t1", "page")], None)]


def test_swap_names_its_device(ktrail):
    (started(MS, 1).sleep(0, 0, state="D").describe(MS, 1, ["folio_wait_bit", "do_swap_page"], "D")
     .resume(MS, 1, 0, "disk", device=DISK).write(ktrail.dir))
    assert [(row["cause"], row["device"]) for row in why(ktrail)] == [("memory", "8,0")]


def test_a_throttle_holds_the_whole_group(explain):
    """Thread 2 is queued behind thread 1 when the limit is reached, and has no event of its own."""
    scheduler = (started(100 * MS, 2, cgroups={1: "/a/b", 2: "/a/c", 3: "/ab"})
                 .switch(5 * MS, 0, 3).switch(10 * MS, 0, 1)
                 .add(20 * MS, "wait.throttle", 1, target_cpu=0, duration=70 * MS, level=1)
                 .switch(20 * MS, 0, 4).switch(92 * MS, 0, 1).switch(95 * MS, 0, 2))
    for tid, held in (1, 70 * MS), (2, 70 * MS), (3, 0):
        assert time_of(explain(scheduler, "--tid", tid), cause="cpu_limit",
                       culprit_cgroup="/a") == held


def add_io(scheduler, tid, start, end, size, op="write"):
    where = dict(device=DISK, sector=start // 1000 + tid * 10**7, bytes=size, op=op)
    scheduler.add(start, "block.queue", tid, **where).add(start, "block.issue", tid, **where)
    if end:
        scheduler.add(end, "block.complete", None, error=0, **where)


@pytest.mark.parametrize("others_bytes, others_end, culprit", [
    (64 << 20, 90 * MS, "t2"), (64 << 20, None, "t2"), (4096, 90 * MS, None)])
def test_only_io_that_outweighs_its_own_is_a_culprit(explain, others_bytes, others_end, culprit):
    scheduler = started(100 * MS, 1, 2, 3)
    add_io(scheduler, 2, 0, others_end, others_bytes)
    add_io(scheduler, 1, 0, 100 * MS, 4096, "read")
    scheduler.sleep(0, 0, "pread64", "D", blocked_on="io")
    scheduler.resume(100 * MS, 1, 0, "disk", device=DISK)
    row, = explain(scheduler, "--tid", 1)
    assert (row["cause"], row["culprit_comm"], row["likely"]) == ("disk", culprit, bool(culprit))


@pytest.mark.parametrize("stack, context, wait, cause", [
    (["balance_dirty_pages", "vfs_write"], "timer", "other", "dirty_limit"),
    (["folio_wait_bit_common", "do_swap_page"], "disk", "page", "memory"),
    (["blk_mq_get_tag", "submit_bio"], "interrupt", "disk", "disk"),
    (["sk_wait_data", "tcp_recvmsg"], "network", "socket", "network"),
    (["n_tty_read"], "interrupt", "other", "device"),
    (["ep_poll"], "timer", "poll", "timer"),
    (["get_signal", "arch_do_signal_or_restart"], "timer", "stopped", "timer"),
    (["vfs_coredump", "get_signal"], "timer", "other", "timer"),
])
def test_a_stack_and_a_context_give_the_cause(explain, stack, context, wait, cause):
    scheduler = (started(MS, 1).sleep(0, 0).describe(MS, 1, stack).resume(MS, 1, 0, context))
    row, = explain(scheduler)
    assert (row["cause"], chain(row), row["chain"][0]["stack"]) == (cause, [("t1", wait)], stack)


def test_a_waker_outside_the_trace_is_named_and_not_followed(ktrail):
    scheduler = Scheduler(100 * MS, {"engine": "bpf", "scope": "tasks", "waits": "true"})
    scheduler.add(0, "process.snapshot", 1).resume(90 * MS, 1, 0, 2).write(ktrail.dir)
    assert time_of(why(ktrail), cause="blocked", culprit_comm="t2") == 90 * MS
    assert "--neighbours" in ktrail("why").stderr


@pytest.mark.parametrize("state, culprits", [("I", {"t2": 90}), ("R", {"t2": 10, "t3": 80})])
def test_a_kernel_thread_that_hands_the_cpu_back_did_not_have_it_all_along(ktrail, state, culprits):
    scheduler = Scheduler(100 * MS, {"engine": "bpf", "scope": "tasks", "waits": "true"})
    scheduler.add(0, "process.snapshot", 1).switch(0, 0, 1)
    scheduler.switch(5 * MS, 0, 2, in_scope=True).switch(15 * MS, 0, 1)
    scheduler.switch(20 * MS, 0, 2, in_scope=True)
    scheduler.current[0] = 3
    scheduler.switch(100 * MS, 0, 1, state).write(ktrail.dir)
    rows = [row for row in why(ktrail) if row["cause"] == "cpu"]
    assert {row["culprit_comm"]: row["duration"] // MS for row in rows} == culprits
    assert all(row["likely"] for row in rows)


def test_no_two_sentences_read_the_same(ktrail):
    scheduler = started(100 * MS, 1)
    for start, end, stack in (0, 60, "blk_mq_get_tag"), (60, 100, "folio_wait_writeback"):
        scheduler.sleep(start * MS, 0, "fsync", "D").describe(end * MS, 1, [stack], "D")
        scheduler.resume(end * MS, 1, 0, "disk")
    scheduler.write(ktrail.dir)
    assert [row["chain"][0]["wait"] for row in why(ktrail)] == ["disk", "page"]
    assert ktrail("why").lines[1:] == [" 100%   100ms  waited for a disk"]


def test_slowest_calls_are_subjects(ktrail):
    scheduler = started(100 * MS, 1, 2)
    scheduler.add(0, "syscall.entry", 2, syscall="epoll_wait").sleep(0, 1, "epoll_wait")
    for start, length in (10 * MS, 20 * MS), (40 * MS, 30 * MS), (80 * MS, 5 * MS):
        scheduler.add(start, "syscall.entry", 1, syscall="fsync").sleep(start, 0, "fsync", "D")
        scheduler.resume(start + length, 1, 0, "disk")
        scheduler.add(start + length, "syscall.return", 1, syscall="fsync", ret=0)
    scheduler.write(ktrail.dir)

    def calls(*arguments):
        return [(rows[0]["syscall"], rows[0]["start"] // MS, rows[0]["cause"])
                for rows in subjects(why(ktrail, *arguments))]

    assert calls("--slowest", 2) == [("epoll_wait", 0, "blocked"), ("fsync", 40, "disk")]
    assert calls("--slowest", 2, "--busy") == [("fsync", 40, "disk"), ("fsync", 10, "disk")]
    assert calls("--where", "syscalls.duration < 25ms") == [("fsync", 10, "disk"),
                                                            ("fsync", 80, "disk")]
    assert "fsync took 30.0ms" in ktrail("why", "--slowest", 1).stdout
    assert "--slowest must be" in ktrail("why", "--slowest", 0, status=2).stderr


def test_rows_merge_as_asked(explain):
    scheduler = started(30 * MS, 1, cgroups={2: "/g", 3: "/g", 4: "/g"}, pids={3: 2})
    for turn, tid in enumerate([2, 3, 4, 1]):
        scheduler.switch(turn * 10 * MS, 0, tid)

    def culprits(by):
        return [(row["duration"] // MS, row["culprit_pid"], row["culprit_cgroup"])
                for row in explain(scheduler, "--tid", 1, "--by", by)]

    assert sorted(culprits("task")) == [(10, 2, "/g"), (10, 2, "/g"), (10, 4, "/g")]
    assert culprits("cgroup") == [(30, None, "/g")]


def test_names_stay_text(ktrail):
    scheduler = started(MS, 1).sleep(0, 0, "flock")
    scheduler.describe(MS, 1, ["flock_lock_inode"], path="/a\n\x1b[2J$w[").write(ktrail.dir)
    assert "the lock on /a\\n\\x1b[2J$w[ when" in ktrail("why").stdout


def test_a_cycle_ends(explain):
    scheduler = started(10 * MS, 1, 2).sleep(0, 0).sleep(0, 1)
    scheduler.resume(10 * MS, 1, 0, 2).resume(10 * MS, 2, 1, 1)
    assert {row["cause"] for row in explain(scheduler)} == {"unknown"}


def relay(count):
    """Each thread wakes the one before it, and the last sleeps."""
    scheduler = Scheduler(1000 * MS + count)
    for tid in range(1, count + 1):
        scheduler.switch(0, 0, tid).sleep(0, 0, "read" if tid < count else "nanosleep")
    scheduler.resume(1000 * MS, count, 0, "timer")
    for tid in range(count - 1, 0, -1):
        time = 1000 * MS + count - tid
        scheduler.wake(time, tid, 0, tid + 1).switch(time, 0, tid, "X")
    return scheduler


def test_a_chain_a_thousand_deep(ktrail, explain):
    first = explain(relay(1000), "--tid", 1)[0]
    assert (first["duration"], first["cause"], first["root_tid"]) == (1000 * MS, "timer", 1000)
    assert [link["tid"] for link in first["chain"]] == list(range(1, 1001))
    assert "through 991 more threads" in ktrail("why", "--tid", 1).stdout


def test_ten_thousand_threads(explain):
    scheduler = Scheduler(100 * MS)
    for tid in range(2, 10002):
        scheduler.switch(0, 0, tid).sleep(0, 0, "futex", address=8)
    scheduler.switch(0, 0, 1)
    for tid in range(2, 10002):
        scheduler.wake(100 * MS, tid, 1, 1)
    assert time_of(explain(scheduler), cause="running", root_tid=1) == 10001 * 100 * MS


def test_a_cut_file_is_explained_as_far_as_it_goes(ktrail):
    lock_behind_sleeper().write(ktrail.dir, per_chunk=2)
    whole = (ktrail.dir / "trace.ktr").read_bytes()
    (ktrail.dir / "trace.ktr").write_bytes(whole[:len(whole) * 2 // 3])
    assert why(ktrail, status=3)


def test_release_one_has_only_calls_to_go_by(ktrail):
    """Its wake-ups are stamped with whichever task they ran in, here a bystander."""
    trace = ktr.Trace(end=100 * MS, facts={"engine": "bpf"})
    for tid in 1, 2, 3:
        trace.add(0, "process.snapshot", tid=tid, comm=f"t{tid}")
    for tid, call, end, ret in (1, "read", 90 * MS, 1), (2, "poll", 80 * MS, 0):
        trace.call(0, end, call, ret, tid=tid)
        trace.add(1, "sched.switch", tid, tid, prev_tid=tid, prev_state="S", next_tid=0)
        trace.add(end - 1, "sched.wakeup", 3, 3, target_tid=tid, target_cpu=tid)
        trace.add(end - 1, "sched.switch", tid, 0, prev_tid=0, prev_state="R", next_tid=tid)
    trace.call(89 * MS, 1000, "write", 1, tid=2).write(ktrail.dir / "trace.ktr")
    rows = why(ktrail, "--tid", 1)
    assert (rows[0]["cause"], rows[0]["root_comm"], rows[0]["likely"]) == ("timer", "t2", True)
    assert not time_of(rows, root_comm="t3")
    assert "-e wait" in ktrail("why").stderr


@pytest.mark.parametrize("path, root", [("/data/table", "t1"), ("/dev/pts/0", "t2")])
def test_a_read_of_a_file_is_not_put_on_whoever_wrote_just_then(ktrail, path, root):
    trace = ktr.Trace(end=90 * MS, facts={"engine": "bpf"})
    for tid in 1, 2:
        trace.add(0, "process.snapshot", tid=tid, comm=f"t{tid}")
    trace.call(0, 90 * MS, "read", 1, tid=1).call(89 * MS, 1000, "write", 1, tid=2)
    trace.add(90 * MS, "file.read", tid=1, path=path, ret=1).write(ktrail.dir / "trace.ktr")
    assert why(ktrail, "--slowest", 1)[0]["root_comm"] == root


def test_a_file_that_release_one_wrote(ktrail):
    for sample in (ROOT / "tests/samples").glob("**/*.ktr"):
        assert ktrail.rows("why", sample, status=(0, 3)) is not None
        subjects(ktrail.rows("why", sample, "--slowest", 5, status=(0, 3)))


def model(scheduler, tid, time, above=()):
    """The chain, the cause and the culprit of one moment."""
    def state(thread):
        return scheduler.last_change(thread, time)

    _, now, cpu, *_ = state(tid)
    path = (*above, tid)
    if now == "running":
        return path, "running", None
    if now == "runnable":
        return path, "cpu", next((other for other in scheduler.changes
                                  if other and state(other)[1:3] == ("running", cpu)), None)
    waker = next((change[3] for change in scheduler.changes[tid] if change[0] > time), "blocked")
    return model(scheduler, waker, time, path) if isinstance(waker, int) else (path, waker, None)


@pytest.mark.parametrize("seed", range(8))
def test_random_schedules_agree_with_a_model(explain, seed):
    scheduler, choose = simulate(seed), random.Random(seed)
    since, until = sorted(choose.sample(range(0, 300_001, 1000), 2))
    rows = explain(scheduler, "--since", f"{since}ns", "--until", f"{until}ns",
                   per_chunk=choose.choice([1, 7, 4096]))
    found, expected = Counter(), Counter()
    for row in rows:
        path = tuple(link["tid"] for link in row["chain"])
        found[path, row["cause"], row["culprit_pid"]] += row["duration"]
    for time in range(since, until, 1000):
        for tid in range(1, 7):
            expected[model(scheduler, tid, time)] += 1000
    assert found == expected


@pytest.mark.parametrize("seed", range(4))
def test_intervals_divide_each_threads_time(ktrail, seed):
    scheduler, choose = simulate(seed), random.Random(seed)
    since, until = sorted(choose.sample(range(0, 300_001, 1000), 2))
    length = choose.choice([1000, 7000, 50_000])
    scheduler.write(ktrail.dir, per_chunk=choose.choice([1, 7, 4096]))
    rows = ktrail.rows("summary", "--section", "time", "--interval", f"{length}ns",
                       "--since", f"{since}ns", "--until", f"{until}ns")
    expected = Counter()
    for time in range(since, until, 1000):
        for tid in range(1, 7):
            start = time - (time - since) % length
            expected[start, tid, scheduler.last_change(tid, time)[1]] += 1000
    assert expected == +Counter({(row["start"], row["tid"], state): row[state] for row in rows
                                 for state in ("running", "runnable", "blocked", "unknown")})


def test_too_many_intervals_of_time_are_refused(ktrail):
    started(10_000 * MS, 1).write(ktrail.dir)
    said = ktrail("summary", "--section", "time", "--interval", "1us", status=2).stderr
    assert "at most 1,000,000" in said
