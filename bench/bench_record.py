"""What recording costs: per system call, on a real workload, on disk and at start-up."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from framework import KTRAIL, ROOT, BenchError, benchmark
from recordings import (KTRAIL_RECORD, PERF_QUICK, PERF_RECORD, into_pipe, long_flood, perf_events,
                        real_syscalls, record_tar_and_find, tree, whole_events)

# The instance traces only this shell's pid, which the workload then takes over.
FTRACE = 'echo $$ >"$0/set_event_pid" && echo 1 >"$0/events/raw_syscalls/enable" && exec "$@"'
RELEASE_1_0 = "70b4772"


def added_costs(bench, contestants, rounds):
    """What each contestant adds to a call, and a note on each. None is the untraced call.

    Two tracers cannot be attached at once, so they take turns, in short runs of many slices. A run
    counts by its median slice, and a contestant by its best run.
    """
    runs = {name: [] for name in contestants}
    for _ in range(rounds if bench.scale >= 1 else 2):
        for name, run in contestants.items():
            runs[name].append(statistics.median(map(float, run().split())))
    plain = min(runs[None])
    spreads = {name: f"{(min(costs) - plain) * 1e9:.0f} to {(max(costs) - plain) * 1e9:.0f} ns"
               for name, costs in runs.items()}
    return {name: min(costs) - plain for name, costs in runs.items()}, spreads, plain


@benchmark
def syscall_cost(bench):
    loop = [bench.program("getppid_slices"), max(bench.scaled(100), 10)]

    def slices(*tracer, hooked=()):
        return bench.run([*tracer, *loop, *hooked], capture=True).stdout

    def under_ktrail(*options):
        def run():
            printed = slices(*KTRAIL_RECORD, *options, "-o", "cost.ktr", "--")
            whole_events(bench, "cost.ktr")
            return printed
        return run

    def under_ftrace():
        instance = Path(f"/sys/kernel/tracing/instances/bench-{os.getpid()}")
        instance.mkdir()
        try:
            return slices("sh", "-ec", FTRACE, instance)
        finally:
            instance.rmdir()

    added, spreads, plain = added_costs(bench, {
        None: slices,
        "traced": under_ktrail(),
        "ftrace instance": under_ftrace,
        "fallback": under_ktrail("--engine", "ftrace"),
        "left out": under_ktrail("--syscall", "fsync"),
        "empty BPF programs": lambda: slices(hooked=["hooked"]),
        "summed": under_ktrail("--slower-than", "50ms"),
        "perf record": lambda: slices(*PERF_RECORD, "-o", "cost.perf", "--"),
    }, rounds=15)
    for measure, ours, peer, target in (
            ("a traced system call", "traced", "ftrace instance", 0.45),
            ("a traced system call", "traced", "perf record", 0.3),
            ("a call under the ftrace engine", "fallback", "ftrace instance", 1.1),
            ("a call that --syscall leaves out", "left out", "empty BPF programs", 1.15),
            ("a call that --slower-than sums", "summed", "ftrace instance", 0.45)):
        bench.row(f"added cost of {measure}", added[ours], "s", peer=(peer, added[peer]),
                  ratio_at_most=target,
                  note=f"untraced {plain * 1e9:.0f} ns; runs add {spreads[ours]}, "
                       f"the peer's {spreads[peer]}")


def cpu_seconds(process):
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) * 1e-9


def recorder_cpu_during(bench, build, options, script):
    """The CPU time of a recorder, without its start, while a shell runs a script."""
    trace = bench.dir / "during.ktr"
    trace.unlink(missing_ok=True)
    with subprocess.Popen(["sh", "-c", f"read go; {script} >/dev/null; echo; read end"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell, \
            subprocess.Popen([build, "record", *options, "-o", trace, "-p", str(shell.pid)],
                             stderr=subprocess.DEVNULL) as recorder:
        try:
            while not trace.exists():
                if recorder.poll() is not None:
                    raise BenchError(f"{build} record did not start")
                time.sleep(0.05)
            time.sleep(0.3)
            before = cpu_seconds(recorder)
            shell.stdin.write(b"\n")
            shell.stdout.readline()
            time.sleep(0.1)
            spent = cpu_seconds(recorder) - before
        finally:
            shell.stdin.close()
    return spent, whole_events(bench, trace)


def release_1_0(bench):
    """Built from this repository's history, unless KTRAIL_1_0 names a binary."""
    def build(path):
        bench.run(f"mkdir 1.0; git -C {ROOT} archive {RELEASE_1_0} | tar x -C 1.0; "
                  f"1.0/tools/build; cp 1.0/build/ktrail {path}")

    return os.environ.get("KTRAIL_1_0") or bench.input("ktrail-1.0", build, keep=True)


@benchmark
def recorder_cpu(bench):
    flood = f"{bench.program('getppid_loop')} {bench.scaled(2_000_000)}"
    runs = {KTRAIL: [], release_1_0(bench): []}
    for _ in range(7 if bench.scale >= 1 else 1):
        for build, costs in runs.items():
            spent, events = recorder_cpu_during(bench, build, ["-e", "syscall"], flood)
            costs.append(spent / events)
    ours, before = runs.values()
    bench.row("the recorder's CPU for one event", min(ours), "s", peer=("release 1.0", min(before)),
              ratio_at_most=0.6,
              note=f"runs take up to {max(ours) * 1e9:.0f} and {max(before) * 1e9:.0f} ns")


@benchmark
def idle_recorder(bench):
    seconds = max(bench.scaled(10), 1)
    for options in ([], ["--slower-than", "50ms"]):
        spent, _ = recorder_cpu_during(bench, KTRAIL, options, f"sleep {seconds}")
        bench.row(" ".join(["an idle recorder", *options]), 100 * spent / seconds, "% of a core",
                  at_most=0.1)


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
