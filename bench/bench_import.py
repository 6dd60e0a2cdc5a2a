"""Reading other tools' files: a trace.dat beside trace-cmd, crash dumps, and text."""

import math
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


def trace_dat_of_calls(bench):
    """Its path, and its number of events."""
    events = bench.scaled(2_400_000)
    # Each block is a read and a write, and each of those an entry and a return.
    work = f"dd if=/dev/zero of=/dev/null bs=1 count={events // 8} status=none"
    path = _record_in_guest(bench, "syscalls.dat", events, "-e raw_syscalls -e sched",
                            f"{{ taskset 1 {work} & taskset 2 {work}; wait; }}")
    count = bench.info(path)["events"]
    if count < events:
        raise BenchError(f"{path} holds only {count:,} events")
    return path, count


@benchmark
def trace_dat(bench):
    path, count = trace_dat_of_calls(bench)
    ours, theirs = bench.race([KTRAIL, "report", path], ["trace-cmd", "report", "-i", path], runs=2)
    bench.row("report of a trace.dat", ours.wall, "s", peer=("trace-cmd report", theirs.wall),
              times_faster=10, note=f"{count:,} events; {ours.cpu:.2f} s of CPU")
    bench.row("peak memory of report on a trace.dat", ours.rss, "B", at_most=MEMORY_LIMIT)


def dump_of_calls(bench, memory_mb):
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
    small, large = bench.race(*([KTRAIL, "report", dump_of_calls(bench, size)] for size in sizes),
                              runs=9)
    peer = f"one of {sizes[0]} MiB"
    bench.row(f"report of a crash dump of {sizes[1]} MiB", large.wall, "s", peer=(peer, small.wall),
              ratio_at_most=1)
    bench.row("peak memory of that report", large.rss, "B", peer=(peer, small.rss),
              ratio_at_most=1)


TASK, IDLE = "        postgres-{tid}    [{cpu:03}]", "          <idle>-0       [{cpu:03}]"
TEXT_LINES = "".join(line + "\n" for line in [
    TASK + " ..... {time}01: sys_enter: NR 17 (5, 7ffd051c0580, 2000, {n:x}, 0, 0)",
    TASK + " ..... {time}02: block_bio_queue: 8,0 R {n} + 16 [postgres]",
    TASK + " ..... {time}03: block_rq_issue: 8,0 R 8192 () {n} + 16 be,0,4 [postgres]",
    TASK + " d..2. {time}04: sched_switch: prev_comm=postgres prev_pid={tid} prev_prio=120 "
    "prev_state=D ==> next_comm=swapper/{cpu} next_pid=0 next_prio=120",
    IDLE + " d.h1. {time}50: block_rq_complete: 8,0 R () {n} + 16 be,0,4 [0]",
    IDLE + " dNh3. {time}51: sched_wakeup: comm=postgres pid={tid} prio=120 target_cpu={cpu:03}",
    IDLE + " d..2. {time}52: sched_switch: prev_comm=swapper/{cpu} prev_pid=0 prev_prio=120 "
    "prev_state=R ==> next_comm=postgres next_pid={tid} next_prio=120",
    TASK + " ..... {time}53: sys_exit: NR 17 = 8192"])


@benchmark
def text(bench):
    """The kernel's text of 200 processes that read from a disk: calls, scheduling and block I/O."""
    def make(path):
        block = "".join(TEXT_LINES.format(tid=1000 + n % 200, cpu=n % 8, time=f"@.{n:04}", n=16 * n)
                        for n in range(10_000))
        with open(path, "w") as file:
            for second in range(100, 100 + math.ceil(bench.scaled(10**9) / len(block))):
                file.write(block.replace("@", str(second)))

    path = bench.input("trace.txt", make)
    if bench.info(path)["gaps"]:
        raise BenchError(f"lines of {path} were not read")
    ours, peer = bench.race([KTRAIL, "summary", path], ["env", "LC_ALL=C", "wc", "-w", path],
                            runs=2)
    bench.row("summary of a trace in text", ours.wall, "s", peer=("wc -w", peer.wall),
              ratio_at_most=3, note=f"{path.stat().st_size / 1e9:.2f} GB")
    bench.row("peak memory of that summary", ours.rss, "B", at_most=32 << 20)
    path.unlink()
