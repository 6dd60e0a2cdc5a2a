"""Writes the events of a made-up scheduler, and keeps what each thread truly did."""

import random
from collections import defaultdict

import ktr

MS = 10**6
WHOLE_SYSTEM = {"engine": "bpf", "scope": "system", "waits": "true"}
KINDS = {"delay": ktr.DURATION, "queued": ktr.DURATION, "duration": ktr.DURATION,
         "device": ktr.DEVICE, "address": ktr.HEX, "stack": ktr.STACK, "waker_stack": ktr.STACK,
         "work": ktr.SYMBOL}


class Scheduler:
    """Thread N is called tN, and is a process of its own unless `pids` says otherwise."""

    def __init__(self, end, facts=None, pids=None, cgroups=None):
        self.trace = ktr.Trace(end=end, facts=WHOLE_SYSTEM if facts is None else facts, kinds=KINDS)
        self.pids, self.cgroups = pids or {}, cgroups or {}
        self.current = defaultdict(int)
        self.changes = defaultdict(list)

    def add(self, time, event, tid, cpu=0, **fields):
        who = dict(comm=f"t{tid}", pid=self.pids.get(tid), cgroup=self.cgroups.get(tid))
        self.trace.add(time, event, cpu, tid, fields=fields, **(who if tid else {}))
        return self

    def switch(self, time, cpu, to, state="R", **fields):
        prev, self.current[cpu] = self.current[cpu], to
        self.changes[prev].append((time, "runnable" if state == "R" else "blocked", cpu))
        self.changes[to].append((time, "running", cpu))
        return self.add(time, "sched.switch", prev, cpu, prev_tid=prev, prev_state=state,
                        next_tid=to, next_comm=f"t{to}", **fields)

    def sleep(self, time, cpu, syscall=None, state="S", **fields):
        return self.switch(time, cpu, 0, state, syscall=syscall, **fields)

    def wake(self, time, target, cpu, by, **fields):
        """`by` is a tid or a context."""
        self.changes[target].append((time, "runnable", cpu, by))
        waker = by if isinstance(by, int) else None
        return self.add(time, "sched.wakeup", waker, cpu, target_tid=target, target_cpu=cpu,
                        target_comm=f"t{target}", context="task" if waker else by,
                        waker_task=waker, waker_tid=waker, **fields)

    def resume(self, time, target, cpu, by, **fields):
        return self.wake(time, target, cpu, by, **fields).switch(time, cpu, target)

    def describe(self, time, tid, stack, state="S", **fields):
        return self.add(time, "wait.state", tid, state=state, stack=stack, **fields)

    def last_change(self, tid, time):
        """Its time, the state and the CPU; and for a wake-up, who gave it."""
        return [change for change in self.changes[tid] if change[0] <= time][-1]

    def write(self, folder, **options):
        self.trace.write(folder / "trace.ktr", **options)


def simulate(seed, threads=6, cpus=2, steps=300):
    """Random but lawful scheduling. All threads begin asleep, and none acts twice at one time.

    Each writes before it sleeps, so that no sleep repeats the one before.
    """
    choose = random.Random(seed)
    scheduler = Scheduler(steps * 1000)
    states = dict.fromkeys(range(1, threads + 1), "blocked")
    for tid in states:
        scheduler.switch(0, 0, tid).sleep(0, 0, "read")
    for time in range(1000, steps * 1000, 1000):
        tid = choose.choice(list(states))
        running = [other for other in scheduler.current.values() if other]
        if states[tid] == "blocked":
            states[tid] = choose.randrange(cpus)
            waker = choose.choice(running * 3 + ["timer", "network"])
            scheduler.wake(time, tid, states[tid], waker)
        elif states[tid] == "running":
            cpu, = [cpu for cpu, other in scheduler.current.items() if other == tid]
            states[tid] = "blocked"
            scheduler.add(time, "syscall.entry", tid, cpu, syscall="write").sleep(time, cpu, "read")
        else:
            if scheduler.current[states[tid]]:
                states[scheduler.current[states[tid]]] = states[tid]
            scheduler.switch(time, states[tid], tid)
            states[tid] = "running"
    return scheduler
