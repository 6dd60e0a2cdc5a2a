"""What recording costs: per system call, on a real workload, on disk and at start-up."""

import os
from pathlib import Path

from framework import KTRAIL, benchmark
from recordings import (KTRAIL_RECORD, PERF_QUICK, PERF_RECORD, into_pipe, long_flood, perf_events,
                        real_syscalls, record_tar_and_find, tree, whole_events)

# The instance traces only this shell's pid, which the workload then takes over.
FTRACE = 'echo $$ >"$0/set_event_pid" && echo 1 >"$0/events/raw_syscalls/enable" && exec "$@"'


@benchmark
def syscall_cost(bench):
    loop = [bench.program("getppid_loop"), bench.scaled(300_000)]

    def seconds_per_call(*tracer):
        calls, seconds = bench.run([*tracer, *loop], capture=True).stdout.split()
        return float(seconds) / int(calls)

    def under_ktrail():
        cost = seconds_per_call(*KTRAIL_RECORD, "-o", "cost.ktr", "--")
        whole_events(bench, "cost.ktr")
        return cost

    def under_ftrace():
        instance = Path(f"/sys/kernel/tracing/instances/bench-{os.getpid()}")
        instance.mkdir()
        try:
            return seconds_per_call("sh", "-ec", FTRACE, instance)
        finally:
            instance.rmdir()

    plain, ours, ftrace, perf = bench.race(
        seconds_per_call, under_ktrail, under_ftrace,
        lambda: seconds_per_call(*PERF_RECORD, "-o", "cost.perf", "--"), runs=15)
    for peer, cost, target in (("ftrace instance", ftrace, 0.45), ("perf record", perf, 0.3)):
        bench.row("added cost of a traced system call", ours - plain, "s",
                  peer=(peer, cost - plain), ratio_at_most=target,
                  note=f"untraced {plain * 1e9:.0f} ns")


@benchmark
def tar_cpu(bench):
    tar = ["tar", "cf", "-", tree(bench)]
    plain, ours, perf = bench.race(
        into_pipe(tar),
        into_pipe([KTRAIL, "record", "-o", "tar.ktr", "--", *tar]),
        into_pipe([*PERF_RECORD, "-z", "-o", "tar.perf", "--", *tar]))
    events = whole_events(bench, "tar.ktr")
    bench.row(f"extra CPU time of tar over {tree(bench)}, default events", ours.cpu - plain.cpu,
              "s", peer=("perf record -z", perf.cpu - plain.cpu), ratio_at_most=0.5,
              note=f"untraced {plain.cpu:.1f} s; {events:,} events")


@benchmark
def loss(bench):
    info = bench.info(long_flood(bench))
    bench.row("lost while one core only makes system calls", info["lost"], "events", at_most=0,
              note=f"{info['events']:,} kept in {(info['end'] - info['start']) / 1e9:.1f} s")


@benchmark
def file_size(bench):
    files = real_syscalls(bench)
    packed = record_tar_and_find(bench, "real-z.perf", [*PERF_RECORD, "-z"], keep=True)
    bench.row("file size per system call event", files.ktr.stat().st_size / files.events, "B",
              peer=("perf record -z", packed.stat().st_size / perf_events(bench, packed)),
              ratio_at_most=0.5)


@benchmark
def start_up(bench):
    ours, perf, quick = bench.race(
        [KTRAIL, "record", "-o", "true.ktr", "--", "true"],
        ["perf", "record", "-q", "--no-buildid-cache", "-o", "true.perf", "--", "true"],
        [*PERF_QUICK, "-o", "true.perf", "--", "true"], runs=5)
    bench.row("record -- true", ours.wall, "s", peer=("perf record", perf.wall), ratio_at_most=1)
    bench.row("record -- true", ours.wall, "s", peer=("perf record -B --no-bpf-event", quick.wall),
              ratio_at_most=1)
