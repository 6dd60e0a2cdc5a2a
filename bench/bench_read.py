"""How fast a recording of system calls is read, and in how much memory."""

from framework import KTRAIL, benchmark
from recordings import flood, long_flood, real_syscalls

MEMORY_LIMIT = 128 << 20


def _against_perf(bench, command, measure, peer, times_faster, runs):
    files = real_syscalls(bench)
    ours, perf = bench.race([KTRAIL, command, files.ktr], [*peer.split(), "-i", files.perf],
                            runs=runs)
    bench.row(measure, ours.wall, "s", peer=(peer, perf.wall * files.perf_share),
              times_faster=times_faster, note=f"{files.events:,} events; {ours.cpu:.2f} s of CPU")


@benchmark
def report(bench):
    _against_perf(bench, "report", "report to text", "perf script", 30, runs=2)


@benchmark
def summary(bench):
    _against_perf(bench, "summary", "summary", "perf trace -s", 35, runs=3)


@benchmark
def seek(bench):
    trace = long_flood(bench)
    facts = bench.info(trace)
    middle_us = (facts["end"] - facts["start"]) // 2000
    full, info, window = bench.race(
        [KTRAIL, "summary", trace], [KTRAIL, "info", trace],
        [KTRAIL, "report", "--since", f"{middle_us}us", "--until", f"{middle_us + 1000}us", trace])
    for measure, usage in (("info", info), ("report of a 1 ms window", window)):
        bench.row(measure, usage.wall, "s", peer=("a full summary", full.wall), ratio_at_most=0.02,
                  note=f"{facts['events']:,} events")


@benchmark
def memory(bench):
    for command in ("summary", "report"):
        short, long = bench.race([KTRAIL, command, flood(bench, 5_000_000)],
                                 [KTRAIL, command, long_flood(bench)], runs=3)
        bench.row(f"peak memory of {command}", long.rss, "B", at_most=MEMORY_LIMIT)
        bench.row(f"peak memory of {command}, 10 times the events", long.rss, "B",
                  peer=("on the short trace", short.rss), ratio_at_most=1)
