"""Recordings of system calls that several benchmarks read."""

import re
import shlex
import types

from framework import KTRAIL, BenchError

KTRAIL_RECORD = [KTRAIL, "record", "-e", "syscall"]
# perf at its best: ktrail's buffer size, and none of the side work that system calls don't need.
PERF_QUICK = ["perf", "record", "-q", "--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
PERF_RECORD = [*PERF_QUICK, "-m", "16M", "-e", "raw_syscalls:*"]


def tree(bench):
    """The folder that tar and find walk."""
    return "/usr" if bench.scale >= 1 else "/usr/share" if bench.scale >= 0.1 else "/usr/include"


def into_pipe(argv):
    """tar skips reading its files when it finds that it writes to /dev/null."""
    return shlex.join(map(str, argv)) + " | cat >/dev/null"


def whole_events(bench, trace):
    """The number of events in a .ktr file, which must have lost none."""
    info = bench.info(trace)
    if info["lost"]:
        raise BenchError(f"{trace} lost {info['lost']} events, so the comparison would be unfair")
    return info["events"]


def perf_events(bench, path):
    stats = bench.run(["perf", "report", "--stats", "-i", path], capture=True).stdout
    return int(re.search(r"SAMPLE events:\s*(\d+)", stats)[1])


def record_tar_and_find(bench, name, recorder, keep=False):
    work = ["sh", "-c", f"tar cf - {tree(bench)}; find {tree(bench)} -ls"]
    return bench.input(name, keep=keep,
                       make=lambda path: bench.run(into_pipe([*recorder, "-o", path, "--", *work])))


def real_syscalls(bench):
    """tar and find, as .ktr and .perf. perf's file is uncompressed, which it reads fastest.

    Two recordings differ a little in length: times on .perf are multiplied by .perf_share.
    """
    ktr = record_tar_and_find(bench, "real.ktr", KTRAIL_RECORD)
    perf = record_tar_and_find(bench, "real.perf", PERF_RECORD, keep=True)
    events = whole_events(bench, ktr)
    return types.SimpleNamespace(ktr=ktr, perf=perf, events=events,
                                 perf_share=events / perf_events(bench, perf))


def flood(bench, events, seconds=0):
    """A .ktr file of one core that does nothing but system calls, with the default buffers."""
    loop = [bench.program("getppid_loop"), bench.scaled(events // 2), seconds * bench.scale]
    return bench.input(f"flood-{events}-{seconds}.ktr",
                       lambda path: bench.run([*KTRAIL_RECORD, "-o", path, "--", *loop]))


def long_flood(bench):
    return flood(bench, 50_000_000, seconds=10)
