"""What it costs a program to have its calls printed with their arguments."""

from framework import KTRAIL, benchmark
from framework.measure import BenchError

TREES = ["/usr/share", "/usr/include"]


@benchmark
def syscalls_of_find(bench):
    find = ["find", *(TREES if bench.scale >= 1 else ["/usr/include/linux"]), "-name", "*.none"]

    def under_ktrail():
        usage = bench.run([KTRAIL, "syscalls", "-o", "ktrail.txt", "--", *find])
        if "lost" in usage.stderr:
            raise BenchError(usage.stderr)
        return usage

    plain, ours, strace, perf = bench.race(
        find, under_ktrail, ["strace", "-fTy", "-o", "strace.txt", *find],
        ["perf", "trace", "-o", "perf.txt", "--", *find])
    lines = (bench.dir / "ktrail.txt").read_bytes().count(b"\n")
    for peer, usage, target in ("strace -fTy", strace, 0.05), ("perf trace", perf, 0.4):
        bench.row("time added to find by live syscalls into a file", ours.wall - plain.wall, "s",
                  peer=(peer, usage.wall - plain.wall), ratio_at_most=target,
                  note=f"untraced {plain.wall:.2f} s; {lines:,} lines, nothing lost")
