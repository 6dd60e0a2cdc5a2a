"""What the tests of the timeline and of the HTML report both put in their traces."""

from ktr import Trace

MS = 10**6
HOSTILE = "</script><img src=x onerror=alert(1)>"


def add_io(trace, number, time, duration, op="read", size=4096, path=None, device=(8, 0), error=0,
           kind="data", **who):
    """One I/O in one request, as live capture records it. It is issued after 1 µs."""
    where = dict(device=device, sector=number << 12, bytes=size, op=op, rw=op[0].upper())
    tid = who.get("tid", 100)
    owner = dict(owner_task=tid, owner_pid=who.get("pid", tid), owner_tid=tid,
                 owner_comm=who.get("comm", trace.comms.get(tid, "test"))) if kind == "data" else {}
    trace.add(time, "block.queue", io=number, **where, **who)
    trace.add(time, "block.extent", device=device, io=number, bytes=size, op=op, kind=kind,
              path=path, inode=path and sum(path.encode()), **owner, **who)
    request = 2**32 + number
    trace.add(time, "block.getrq", io=number, request=request, **where, **who)
    trace.add(time + 1000, "block.issue", request=request, **where, **who)
    trace.add(time + duration, "block.complete", tid=0, request=request, error=error, last=True,
              **where)


def add_sleep(trace, cpu, who, asleep, woken, running, waker=None, **switch):
    """`who` leaves its own CPU, and is woken by `waker` or else by a timer."""
    tid = who["tid"]
    trace.add(asleep, "sched.switch", cpu, prev_tid=tid, prev_state="S", next_tid=0, **who,
              **switch)
    source = dict(context="timer", tid=None)
    if waker:
        source = dict(context="task", waker_task=waker["tid"], waker_tid=waker["tid"],
                      waker_comm=waker["comm"], **waker)
    trace.add(woken, "sched.wakeup", target_tid=tid, target_cpu=cpu, target_comm=who["comm"],
              **source)
    trace.add(running, "sched.switch", cpu, tid=0, comm="swapper", prev_tid=0, prev_state="R",
              next_tid=tid, next_comm=who["comm"])


def locked_trace(nap_ms=600):
    """In one second, `db` waits in flock from 100 ms on, until `backup` is done sleeping."""
    db, backup = dict(tid=7, comm="db"), dict(tid=8, comm="backup")
    trace, awake = Trace(end=1000 * MS), (100 + nap_ms) * MS
    for cpu, who in (1, db), (0, backup):
        trace.add(0, "sched.switch", cpu, tid=0, comm="swapper", prev_tid=0, prev_state="R",
                  next_tid=who["tid"], next_comm=who["comm"])
    trace.call(100 * MS - 1, nap_ms * MS + 2, "nanosleep", **backup)
    add_sleep(trace, 0, backup, 100 * MS, awake, awake)
    trace.call(100 * MS - 1, (nap_ms + 11) * MS + 2, "flock", cpu=1, **db)
    add_sleep(trace, 1, db, 100 * MS, awake + MS, awake + 11 * MS, waker=backup,
              stack=["schedule", "locks_lock_inode_wait", "__do_sys_flock"])
    return trace
