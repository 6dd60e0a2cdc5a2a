"""A Lua handler's speed, what `watch` costs a workload, and how much the flight recorder holds."""

import contextlib
import os
import re
from pathlib import Path

from framework import KTRAIL, BenchError, benchmark
from recordings import KTRAIL_RECORD, into_pipe, real_syscalls, tree, whole_events

COUNTING = """
local counts = {}
ktrail.on("syscall", function(e)
  local name = e.syscall
  counts[name] = (counts[name] or 0) + 1
end)
ktrail.on("end", function()
  local total = 0
  for _, count in pairs(counts) do total = total + count end
  print(total)
end)
"""
NEVER = "syscalls.duration > 1h"
NO_HIT = 4
# The instance traces only this shell's pid, which the workload then takes over, and its children.
FTRACE = ('echo $$ >"$0/set_event_pid"; echo 1 >"$0/options/event-fork"; '
          'echo 1 >"$0/events/raw_syscalls/enable"; exec "$@"')


@benchmark
def counting_script(bench):
    files = real_syscalls(bench)
    (bench.dir / "count.lua").write_text(COUNTING)
    script = [KTRAIL, "script", "count.lua", files.ktr]
    counts = bench.info(files.ktr)["counts"]
    if int(bench.run(script, capture=True).stdout) != (counts["syscall.entry"]
                                                       + counts["syscall.return"]):
        raise BenchError("the script did not see every event")
    ours, perf = bench.race(script, ["perf", "script", "-i", files.perf])
    bench.row("a Lua handler that counts calls by name", ours.wall, "s",
              peer=("perf script", perf.wall * files.perf_share), times_faster=8,
              note=f"{files.events / ours.wall / 1e6:.1f} million events/s")


@benchmark
def watch_cost(bench):
    """Both have the same programs in the kernel, so the first row can differ only by noise."""
    loop = [bench.program("getppid_loop"), bench.scaled(1_000_000)]

    def under(tracer, status):
        usage = bench.run([*tracer, "--", *loop], capture=True, status=status)
        if re.search(r"were lost|[1-9][\d,]* lost", usage.stderr):
            raise BenchError(f"events were lost, so the comparison would be unfair: {usage.stderr}")
        usage.wall = float(usage.stdout.split()[1])
        return usage

    watch, record = bench.race(lambda: under([KTRAIL, "watch", "--when", NEVER], NO_HIT),
                               lambda: under([*KTRAIL_RECORD, "-o", "cost.ktr"], 0), runs=15)
    bench.row("a loop of system calls under watch", watch.wall, "s", peer=("record", record.wall),
              ratio_at_most=1)
    bench.row("CPU time of watch and that loop", watch.cpu, "s", peer=("record", record.cpu),
              ratio_at_most=1)


def record_ring(bench, size, work):
    """Only a ring that has wrapped shows how much it holds, and what it costs to keep going."""
    usage = bench.run(into_pipe([*KTRAIL_RECORD, "--ring", size, "-o", "ring.ktr", "--", *work]))
    if bench.scale >= 1 and not bench.info("ring.ktr")["wrapped"]:
        raise BenchError(f"the ring of {size} bytes did not wrap")
    return usage, whole_events(bench, "ring.ktr")


@contextlib.contextmanager
def ftrace_instance():
    instance = Path(f"/sys/kernel/tracing/instances/bench-{os.getpid()}")
    instance.mkdir()
    try:
        yield instance
    finally:
        instance.rmdir()


def ftrace_history(bench, size, work):
    """ftrace at its best: the workload stays on one CPU, whose buffer has the whole size."""
    cpu = min(os.sched_getaffinity(0))
    with ftrace_instance() as instance:
        (instance / f"per_cpu/cpu{cpu}/buffer_size_kb").write_text(str(size // 1024))
        bench.run(into_pipe(["taskset", "-c", cpu, "sh", "-ec", FTRACE, instance, *work]))
        stats = dict(re.findall(r"(.+): (\S+)", (instance / f"per_cpu/cpu{cpu}/stats").read_text()))
    if not int(stats["overrun"]):
        raise BenchError("the ftrace buffer did not fill")
    return int(stats["entries"])


def history_row(bench, what, size, ours, work):
    ftrace = ftrace_history(bench, size, work)
    bench.row(f"memory per event of history, --ring {size / 2**20:.3g}M, {what}", size / ours, "B",
              peer=("ftrace buffer", size / ftrace), ratio_at_most=1 / 8,
              note=f"{ours:,} events against {ftrace:,}")


@benchmark
def ring(bench):
    size = max(bench.scaled(4 << 20), 1 << 20)
    # A CPU's kernel buffer counts as ktrail's memory once it is used, so both runs use the same
    # one, and go round it at any scale.
    loop = ["taskset", "-c", min(os.sched_getaffinity(0)), bench.program("getppid_loop")]
    calls = max(bench.scaled(10_000_000), 1_000_000)
    short, long = [*loop, calls], [*loop, 5 * calls]
    early, _ = record_ring(bench, size, short)
    late, held = record_ring(bench, size, long)
    bench.row(f"memory of --ring {size / 2**20:.3g}M after {2 * long[-1]:,} events", late.rss, "B",
              peer=(f"after {2 * short[-1]:,}", early.rss), ratio_at_most=1)
    history_row(bench, "one call", size, held, short)


@benchmark
def ring_of_real_work(bench):
    size = 2 << 20 if bench.scale >= 1 else 1 << 20
    work = ["sh", "-c", f"tar cf - {tree(bench)}; find /usr -ls"]
    history_row(bench, "tar and find", size, record_ring(bench, size, work)[1], work)
