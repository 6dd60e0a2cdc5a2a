"""For random traces, chunk sizes, windows and filters, each command answers as a simple model does.

The model knows each call and I/O because it made them up. It never pairs events, and it has no
chunks. KTRAIL_SEEDS=500 tries more traces.
"""

import fnmatch
import gzip
import itertools
import os
import random
from collections import Counter
from types import SimpleNamespace as Thing

import ktr
import pytest

END = 100_000
DISKS = [(8, 0), (8, 16)]
NAMES = ["read", "pread64", "write", "fsync", "futex"]
FILE_EVENTS = {"read": "file.read", "pread64": "file.read", "write": "file.write",
               "fsync": "file.sync"}
KINDS = {"ret": ktr.RESULT, "error": ktr.RESULT, "duration": ktr.DURATION, "bytes": ktr.SIZE,
         "since": ktr.TIME, "count": ktr.UINT}
# Process 10 has two threads and starts 20, which starts 30.
TASKS = [Thing(tid=tid, pid=pid, comm=comm, cgroup=cgroup, parent=parent)
         for tid, pid, comm, cgroup, parent in [
             (10, 10, "db", "/db.service", 1), (11, 10, "db-writer", "/db.service", 1),
             (20, 20, "sh", "/db.service/jobs", 10), (30, 30, "gzip", "/db.service/jobs", 20),
             (40, 40, "web", "/web.service", 1)]]
WORKER = Thing(tid=50, pid=50, comm="kworker", cgroup="/", parent=2)
CONDITIONS = {
    "comm == db or comm == web": lambda thing: thing.who.comm in ("db", "web"),
    "pid != 10": lambda thing: thing.who.pid != 10,
    "not (tid < 20) and cpu != 1": lambda thing: thing.who.tid >= 20 and thing.cpu != 1,
    "ret < 0": lambda thing: thing.fields.get("ret", 0) < 0,
    "duration > 700ns": lambda thing: thing.fields.get("duration", 0) > 700,
}


class World:
    """What happened, as events and results, each with the task that it is for."""

    def __init__(self, dice):
        self.dice, self.numbers = dice, itertools.count(1)
        self.trace = ktr.Trace(end=2 * END, kinds=KINDS)
        self.events, self.results, self.taken = [], [], {0}
        self.gaps = [self.make_gap() for _ in range(dice.choice([0, 0, 1, 3]))]
        for task in TASKS:
            self.event(0, "process.snapshot", task, 0, ppid=task.parent)
            self.make_calls(task)
        for _ in range(40):
            self.make_io()
        self.events.sort(key=lambda event: event.time)

    def free(self, time):
        """Nothing else has this time, so the order of events is never in doubt."""
        while time in self.taken:
            time += 1
        self.taken.add(time)
        return time

    def event(self, time, name, who, cpu, ran=None, call=None, **fields):
        ran = ran or who
        self.trace.add(time, name, cpu, ran.tid, ran.pid, comm=ran.comm, cgroup=ran.cgroup,
                       fields=fields)
        self.events.append(Thing(time=time, name=name, who=who, cpu=cpu, fields=fields, call=call))

    def make_gap(self):
        since = self.dice.randrange(END)
        gap = Thing(since=since, time=self.free(since + self.dice.choice([10, 3000, 40_000])),
                    count=self.dice.randrange(1, 1000))
        self.trace.lost(gap.time, gap.count, since=since, cpu=3)
        return gap

    def is_broken(self, first, last):
        return any(first < gap.time < last for gap in self.gaps)

    def make_calls(self, who):
        dice, time = self.dice, 0
        while time < END:
            time = self.free(time + dice.randrange(1, 4000))
            end = self.free(time + dice.choice([5, 50, 500, 1000, 5000, 30_000]))
            name, ret, cpu = dice.choice(NAMES), dice.choice([0, 7, 512, -5]), dice.randrange(3)
            last_cpu, broken = dice.choice([cpu, cpu, 0]), self.is_broken(time, end)
            self.event(time, "syscall.entry", who, cpu, call=name, syscall=name)
            self.event(end, "syscall.return", who, last_cpu, call=name, syscall=name, ret=ret)
            if name in FILE_EVENTS and not broken:
                self.event(end, FILE_EVENTS[name], who, last_cpu, call=name, ret=ret,
                           path=dice.choice(["/a", "/b"]), duration=end - time)
            if not broken:
                self.results.append(Thing(time=time, name="syscalls", who=who, cpu=cpu, call=name,
                                          fields={"ret": ret, "duration": end - time}))
            time = end

    def make_io(self):
        dice, io, request = self.dice, next(self.numbers), next(self.numbers)
        who, cpu, op = dice.choice(TASKS), dice.randrange(3), dice.choice(["read", "write"])
        queued = self.free(dice.randrange(END))
        issued = self.free(queued + dice.choice([1, 100, 2000]))
        ended = self.free(issued + dice.choice([10, 1000, 20_000]))
        if self.is_broken(queued, ended):
            return
        ran, error = who if op == "read" else WORKER, dice.choice([0, 0, 0, -5])
        size = {"device": dice.choice(DISKS), "bytes": 4096 * dice.randrange(1, 9), "op": op}
        place = {**size, "sector": io * 1000, "rw": op[0].upper()}
        self.event(queued, "block.queue", who, cpu, ran, io=io, **place)
        self.event(queued, "block.extent", who, cpu, ran, io=io, kind="data", owner_task=who.tid,
                   owner_pid=who.pid, owner_tid=who.tid, owner_comm=who.comm,
                   owner_cgroup=who.cgroup, inode=5, path="/a", **size)
        self.event(queued, "block.getrq", who, cpu, ran, io=io, request=request, **place)
        self.event(issued, "block.issue", who, dice.randrange(3), WORKER, request=request, **place)
        self.event(ended, "block.complete", who, dice.randrange(3), dice.choice(TASKS),
                   request=request, error=error, last=True, **place)
        self.results.append(Thing(time=queued, name="ios", who=who, cpu=cpu, call=None,
                                  fields={"q2c": ended - queued, "error": error, **place}))


def descends(pid, ancestor):
    return pid == ancestor or any(task.pid == pid and descends(task.parent, ancestor)
                                  for task in TASKS)


def duration(thing):
    return thing.fields.get("duration") or thing.fields.get("q2c") or 0


class Question:
    """Random options, and the test that they stand for."""

    def __init__(self, dice):
        self.args, self.tests = [], []
        self.since = dice.choice([0, dice.randrange(END)])
        self.until = dice.choice([3 * END, self.since + dice.choice([1, 500, 5000, 50_000])])
        if self.since:
            self.args += ["--since", f"{self.since}ns"]
        if self.until < 3 * END:
            self.args += ["--until", f"{self.until}ns"]
        for args, test in dice.sample(self.filters(dice), dice.choice([0, 1, 1, 2])):
            if args[0] not in self.args:
                self.args += map(str, args)
                self.tests.append(test)

    @staticmethod
    def filters(dice):
        task, cpu, name = dice.choice(TASKS), dice.randrange(3), dice.choice(NAMES)
        glob, disk = dice.choice(["db*", "db", "*z*"]), dice.choice(DISKS)
        condition = dice.choice(sorted(CONDITIONS))
        return [
            (["-p", task.pid], lambda thing: thing.who.pid == task.pid),
            (["-p", task.pid, "--descendants"], lambda thing: descends(thing.who.pid, task.pid)),
            (["--tid", task.tid], lambda thing: thing.who.tid == task.tid),
            (["--comm", glob], lambda thing: fnmatch.fnmatch(thing.who.comm, glob)),
            (["--cgroup", task.cgroup], lambda thing: thing.who.cgroup.startswith(task.cgroup)),
            (["--cpu", cpu], lambda thing: thing.cpu == cpu),
            (["-d", "%d,%d" % disk], lambda thing: thing.fields.get("device") == disk),
            (["--syscall", name], lambda thing: thing.call == name),
            (["--failed"], lambda thing: thing.fields.get("ret", thing.fields.get("error", 0)) < 0),
            (["--slower-than", "800ns"], lambda thing: duration(thing) > 800),
            (["--where", condition], CONDITIONS[condition]),
        ]

    def select(self, things, prefix=""):
        return [thing for thing in things if thing.name.startswith(prefix)
                and self.since <= thing.time < self.until
                and all(test(thing) for test in self.tests)]


def total(pairs):
    sums = Counter()
    for key, value in pairs:
        sums[key] += value
    return +sums


def reported(ktrail, result, field, *args):
    return sorted((row["time"], row["tid"], row["fields"][field])
                  for row in ktrail.rows("report", "-e", result, *args))


def expected(things, field):
    return sorted((thing.time, thing.who.tid, thing.fields[field]) for thing in things)


def check_events(ktrail, world, question, args):
    # Under --slower-than a return is judged by its call, which check_calls covers.
    groups = ["file", "block"] + ["syscall"] * ("--slower-than" not in args)
    events = [event for event in question.select(world.events)
              if event.name.startswith(tuple(groups))]
    rows = ktrail.rows("report", "-e", ",".join(groups), *args)
    assert [(row["time"], row["event"]) for row in rows] == [(e.time, e.name) for e in events]
    assert ktrail.row("info", "-e", ",".join(groups), *args)["counts"] == Counter(
        event.name for event in events)


def check_calls(ktrail, world, question, args):
    calls = question.select(world.results, "syscalls")
    assert reported(ktrail, "syscalls", "duration", *args) == expected(calls, "duration")
    assert ktrail.row("sql", "select count(*) n, total(duration) t from syscalls", *args) == {
        "n": len(calls), "t": sum(map(duration, calls))}
    assert ktrail("script", "count.lua", *args).stdout.split() == [str(len(calls))]


def check_summary(ktrail, world, question, args):
    calls, files = question.select(world.results, "syscalls"), question.select(world.events, "file")
    rows = ktrail.rows("summary", *args)

    def found(section, key, measure):
        return total((row[key], row[measure]) for row in rows if row["section"] == section)

    assert found("syscalls", "syscall", "total") == total((c.call, duration(c)) for c in calls)
    assert found("tasks", "tid", "errors") == total((c.who.tid, c.fields["ret"] < 0) for c in calls)
    assert found("files", "path", "total") == total((f.fields["path"], duration(f)) for f in files)
    assert found("disks", "device", "write_bytes") == total(
        ("%d,%d" % io.fields["device"], io.fields["bytes"])
        for io in question.select(world.results, "ios") if io.fields["op"] == "write")


def check_ios(ktrail, world, question, args):
    ios = question.select(world.results, "ios")
    assert reported(ktrail, "ios", "q2c", *args) == expected(ios, "q2c")
    rows = ktrail.rows("io", "top", *args)
    assert total((row["task"], row["read_bytes"] + row["write_bytes"]) for row in rows) == total(
        (extent.who.tid, extent.fields["bytes"])
        for extent in question.select(world.events, "block.extent"))


def check_loss(ktrail, world, question, args):
    gaps = [gap for gap in world.gaps if gap.time >= question.since and gap.since < question.until]
    lost = sum(gap.count for gap in gaps)
    info = ktrail.row("info", *args)
    assert (info["gaps"], info["lost"]) == (len(gaps), lost)
    assert ktrail.row("sql", "select lost from trace_info", *args) == {"lost": lost}
    said = ktrail("summary", *args).lines[0]
    assert f"; {lost:,} events lost" in said if gaps else "events lost" not in said


def check_export(ktrail, world, question, args):
    """An export of events has only true calls, and one of results just those selected."""
    ktrail("export", "--to", "ktr", "-o", "part", *args)
    assert set(reported(ktrail, "syscalls", "duration", "part")) <= set(
        expected([call for call in world.results if call.name == "syscalls"], "duration"))
    ktrail("export", "--to", "ktr", "-e", "syscalls,ios", "-o", "part", *args)
    for result, field in ("syscalls", "duration"), ("ios", "q2c"):
        assert reported(ktrail, result, field, "part") == expected(
            question.select(world.results, result), field)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KTRAIL_SEEDS", 12))))
def test_every_command_answers_as_the_model(ktrail, seed):
    dice = random.Random(seed)
    world = World(dice)
    (ktrail.dir / "count.lua").write_text("""
        local n = 0
        ktrail.on("syscalls", function() n = n + 1 end)
        ktrail.on("end", function() print(n) end)""")
    for per_chunk in 1, dice.randrange(2, 30), 10**4:
        path = world.trace.write(ktrail.dir / f"{per_chunk}.ktr", per_chunk=per_chunk)
        question = Question(dice)
        if dice.random() < 0.3:
            path.write_bytes(gzip.compress(path.read_bytes()))
        print(path.name, *question.args)
        for check in check_events, check_calls, check_summary, check_ios, check_loss, check_export:
            check(ktrail, world, question, ["-i", path, *question.args])
