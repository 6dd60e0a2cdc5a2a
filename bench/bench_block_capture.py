"""What recording block I/O costs a program that does little else, and one that is not traced."""

import contextlib
import json
import shlex
import statistics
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


# Runs a command beside a recorder, once that has started, and outside its scope.
BESIDE = """
    rm -f beside.ktr; {recorder} 2>beside.log &
    until [ -s beside.ktr ] && [ -e {ready} ]; do kill -0 $! || exit 1; sleep 0.01; done
    {command}; kill $!; wait $! || true
"""


@benchmark
def bystander_cost(bench):
    """The traced command has written a file, so that other tasks' calls may matter to it."""
    folder = bench.dir / "mounted"
    reads = [bench.program("cached_reads"), folder / "file", max(bench.scaled(200), 10)]
    record = [KTRAIL, "record", "-o", "beside.ktr"]
    rounds = {}

    def best_slice(name, command):
        best = min(map(float, bench.run(command, capture=True).stdout.split()))
        rounds.setdefault(name, []).append(best)
        return best

    def beside(name, recorder, ready):
        (folder / "written").unlink(missing_ok=True)
        return best_slice(name, BESIDE.format(
            recorder=shlex.join(map(str, recorder)), ready=shlex.quote(str(ready)),
            command=shlex.join(map(str, reads))))

    with disk_in_memory(bench) as disk, contextlib.ExitStack() as cleanup:
        folder.mkdir(exist_ok=True)
        bench.run(["mkfs.ext4", "-qF", "-E", "lazy_itable_init=0,lazy_journal_init=0", disk])
        bench.run(["mount", "-o", "noatime", disk, folder])
        cleanup.callback(bench.run, ["umount", folder])
        (folder / "file").write_bytes(bytes(4096))
        writer = ["--", "sh", "-c", 'echo >"$0"; exec sleep 60', folder / "written"]
        plain, empty, command, device = bench.race(
            lambda: best_slice("plain", reads),
            lambda: best_slice("empty", [*reads, "hooked"]),
            lambda: beside("command", record + writer, folder / "written"),
            lambda: beside("device", [*record, "-d", disk], folder), runs=7)
    for name, cost, where, target in (("command", command, "", 1.5),
                                      ("device", device, ", under -d on its device", 3)):
        spread = statistics.median(rounds[name]) - cost
        bench.row(f"added to an untraced process's cached read{where}", cost - plain, "s",
                  peer=("BPF programs that return at once", empty - plain), ratio_at_most=target,
                  note=f"untraced {plain * 1e9:.0f} ns; median round +{spread * 1e9:.0f} ns")
