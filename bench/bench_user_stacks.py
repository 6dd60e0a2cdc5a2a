"""What a user stack on every system call costs, with its names, beside strace and perf."""

import os
import shlex

from framework import KTRAIL, BenchError, benchmark
from recordings import PERF_QUICK, whole_events


@benchmark
def user_stacks(bench):
    work = ["find", "/usr/include" if bench.scale >= 0.1 else "/usr/include/linux", "-size", "+1G"]
    # perf takes the size of one buffer, and ktrail that of all.
    buffers = f"{64 * os.cpu_count()}M"
    ours = [[KTRAIL, "record", "-e", "syscall", "--user-stack", "syscall", "--buffer", buffers,
             "-o", "stacks.ktr", "--", *work],
            [KTRAIL, "report", "stacks.ktr", "-e", "syscall.entry", "-o", "stacks.txt"]]
    perf = [[*PERF_QUICK, "-m", "64M", "-e", "raw_syscalls:sys_enter", "--call-graph", "dwarf",
             "-o", "stacks.perf", "--", *work], ["perf", "script", "-i", "stacks.perf"]]

    def line(commands):
        return " && ".join(shlex.join(map(str, command)) for command in commands) + " >perf.txt"

    ktrail, strace, perf = bench.race(line(ours), ["strace", "-k", "-o", "strace.txt", *work],
                                      line(perf), runs=2)
    events = whole_events(bench, "stacks.ktr")
    if "[cut]" in (bench.dir / "stacks.txt").read_text():
        raise BenchError("some stacks were cut, so the comparison would be unfair")
    measure = "find with a user stack on every call, as text"
    bench.row(measure, ktrail.wall, "s", peer=("strace -k", strace.wall), times_faster=10,
              note=f"{events // 2:,} calls")
    bench.row(measure, ktrail.wall, "s", times_faster=5,
              peer=("perf record --call-graph dwarf, and perf script", perf.wall))
    bench.row("size of that trace", (bench.dir / "stacks.ktr").stat().st_size, "B",
              peer=("perf's", (bench.dir / "stacks.perf").stat().st_size), ratio_at_most=0.02)
