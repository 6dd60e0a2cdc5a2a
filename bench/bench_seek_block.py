"""How much of a long recording with block I/O a short window reads."""

import shlex

from bench_block_capture import disk_in_memory
from framework import KTRAIL, BenchError, benchmark
from recordings import whole_events

SECONDS = 10


def calls_and_ios(bench):
    """A flood of system calls, beside 20,000 direct I/Os a second at a depth of 32."""
    def record(path):
        seconds = SECONDS * bench.scale
        calls = [bench.program("getppid_loop"), bench.scaled(25_000_000), seconds]
        with disk_in_memory(bench) as disk:
            ios = ["fio", "--name=bench", f"--filename={disk}", "--direct=1", "--rw=randrw",
                   "--bs=4k", "--ioengine=libaio", "--iodepth=32", "--rate_iops=10000",
                   "--norandommap", "--io_size=1T", "--output=/dev/null"]
            script = f"{shlex.join(ios)} & {shlex.join(map(str, calls))}; kill $!; wait"
            bench.run([KTRAIL, "record", "--buffer", "256M", "-o", path, "--", "sh", "-c", script])
    return bench.input("calls-and-ios.ktr", record)


@benchmark
def seek_with_block_io(bench):
    trace = calls_and_ios(bench)
    facts = bench.info(trace)
    if not facts["counts"].get("block.complete"):
        raise BenchError("the recording has no block I/O")
    middle_us = (facts["end"] - facts["start"]) // 2000
    window = ["--since", f"{middle_us}us", "--until", f"{middle_us + 1000}us", trace]
    commands = ["summary", "io latency", "report --comm fio"]
    full, *windows = bench.race([KTRAIL, "summary", trace],
                                *([KTRAIL, *command.split(), *window] for command in commands))
    for command, usage in zip(commands, windows):
        bench.row(f"{command} of a 1 ms window, with block I/O", usage.wall, "s",
                  peer=("a full summary", full.wall), ratio_at_most=0.02,
                  note=f"{whole_events(bench, trace):,} events")
