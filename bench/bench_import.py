"""Reading other tools' files: a trace.dat beside trace-cmd, and crash dumps of two sizes."""

import shlex

from framework import KTRAIL, BenchError, benchmark

MEMORY_LIMIT = 128 << 20
# What a record takes in the kernel's buffer, with room to spare: nothing may be dropped.
BYTES_PER_EVENT = 100


def _record_in_guest(bench, name, events, options, work):
    """trace-cmd's default file, version 7 with zstd. All events may come on either CPU."""
    def make(path):
        kb = events * BYTES_PER_EVENT >> 11
        script = (f"trace-cmd start -b {kb} {options} >/dev/null && {work} && trace-cmd stop && "
                  f"trace-cmd extract -o {shlex.quote(str(path))}")
        with bench.guest("6.12", memory_mb=1024) as guest:
            done = guest.run(["bash", "-c", script], cwd=bench.dir)
        if done.returncode:
            raise BenchError(f"trace-cmd failed in the guest: {done.stderr}")
    return bench.input(name, make, keep=True)


@benchmark
def trace_dat(bench):
    events = bench.scaled(2_400_000)
    # Each block is a read and a write, and each of those an entry and a return.
    work = f"dd if=/dev/zero of=/dev/null bs=1 count={events // 8} status=none"
    path = _record_in_guest(bench, "syscalls.dat", events, "-e raw_syscalls -e sched",
                            f"{{ taskset 1 {work} & taskset 2 {work}; wait; }}")
    count = bench.info(path)["events"]
    if count < events:
        raise BenchError(f"{path} holds only {count:,} events")
    ours, theirs = bench.race([KTRAIL, "report", path], ["trace-cmd", "report", "-i", path], runs=2)
    bench.row("report of a trace.dat", ours.wall, "s", peer=("trace-cmd report", theirs.wall),
              times_faster=10, note=f"{count:,} events; {ours.cpu:.2f} s of CPU")
    bench.row("peak memory of report on a trace.dat", ours.rss, "B", at_most=MEMORY_LIMIT)


def _dump(bench, memory_mb):
    script = ("cd /sys/kernel/tracing; echo 1 >events/raw_syscalls/enable; "
              "dd if=/dev/zero of=/dev/null count=30000 status=none; echo c >/proc/sysrq-trigger")

    def make(path):
        with bench.guest("6.12", memory_mb=memory_mb, dumpable=True) as guest:
            guest.panic(["taskset", "1", "bash", "-c", script])
            guest.dump(path)
    return bench.input(f"vmcore-{memory_mb}", make)


@benchmark
def crash_dump(bench):
    sizes = 320, 320 + bench.scaled(2240)
    small, large = bench.race(*([KTRAIL, "report", _dump(bench, size)] for size in sizes), runs=9)
    peer = f"one of {sizes[0]} MiB"
    bench.row(f"report of a crash dump of {sizes[1]} MiB", large.wall, "s", peer=(peer, small.wall),
              ratio_at_most=1)
    bench.row("peak memory of that report", large.rss, "B", peer=(peer, small.rss),
              ratio_at_most=1)
