"""What the tests of the timeline and of the HTML report both put in their traces."""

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
