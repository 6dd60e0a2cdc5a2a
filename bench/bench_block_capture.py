"""What recording block I/O costs a program that does little else."""

import contextlib
import json
import tempfile

from framework import KTRAIL, benchmark
from recordings import PERF_QUICK

PERF_BLOCK = [*PERF_QUICK, "-m", "16M", "-e", "block:*"]
DISK_BYTES = 256 << 20
EVENTS_PER_IO = 5  # at least


@contextlib.contextmanager
def disk_in_memory(bench):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as image:
        bench.run(["fallocate", "--length", DISK_BYTES, image.name])
        disk = bench.run(["losetup", "--find", "--show", image.name], capture=True).stdout.strip()
        try:
            yield disk
        finally:
            bench.run(["losetup", "--detach", disk])


def seconds_per_io(bench, disk, ios, tracer=()):
    bench.run([*tracer, "fio", "--name=bench", f"--filename={disk}", "--direct=1", "--rw=randrw",
               "--bs=4k", "--ioengine=libaio", "--iodepth=32", "--norandommap",
               f"--io_size={ios * 4096}", "--output-format=json", "--output=fio.json"])
    job = json.loads((bench.dir / "fio.json").read_text())["jobs"][0]
    return 1 / (job["read"]["iops"] + job["write"]["iops"])


@benchmark
def fio_iops(bench):
    ios = bench.scaled(2_000_000 // EVENTS_PER_IO)
    lost = []

    def under(*tracer):
        return seconds_per_io(bench, disk, ios, tracer)

    def under_ktrail():
        cost = under(KTRAIL, "record", "-e", "block", "-o", "fio.ktr", "--")
        lost.append(bench.info("fio.ktr")["lost"])
        return cost

    with disk_in_memory(bench) as disk:
        plain, ours, perf = bench.race(
            under, under_ktrail, lambda: under(*PERF_BLOCK, "-o", "fio.perf", "--"), runs=7)
    bench.row("drop in fio's IOPS on a loop device in memory", 100 * (1 - plain / ours), "%",
              peer=("perf record -e 'block:*'", 100 * (1 - plain / perf)), ratio_at_most=1,
              note=f"untraced {1 / plain:,.0f} IOPS; perf misses what completes outside fio")
    bench.row("lost while recording fio", max(lost), "events", at_most=0,
              note=f"{bench.info('fio.ktr')['events']:,} kept")
