"""How fast block I/O is analysed, against blkparse and btt, on a capture made by blktrace."""

from framework import KTRAIL, BenchError, benchmark

EVENTS = 2_000_000
IOS = 360_000  # about seven events each

# Two jobs of random reads and writes of mixed sizes, and one of sequential writes that merge.
CAPTURE = """
    modprobe null_blk gb=64 irqmode=1 hw_queue_depth=64
    echo mq-deadline >/sys/block/nullb0/queue/scheduler
    mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
    mkdir /tmp/capture; cd /tmp/capture
    blktrace -d /dev/nullb0 -b 4096 -n 8 >/dev/null &
    until [ -e /sys/kernel/debug/block/nullb0/trace0 ]; do sleep 0.1; done; sleep 1
    fio --output=/dev/null --filename=/dev/nullb0 --direct=1 --ioengine=libaio --iodepth=16 \\
        --norandommap --gtod_reduce=1 --number_ios={each} \\
        --name=random --rw=randrw --bssplit=4k/70:16k/20:64k/10 --numjobs=2 \\
        --name=sequential --rw=write --bs=4k --iodepth_batch=4 --iodepth_batch_complete=4
    kill -INT $!; wait $!
    cp nullb0.blktrace.* {folder}
"""


def capture(bench):
    """A folder with the per-CPU files of nullb0, and how many events they hold."""
    def make(folder):
        folder.mkdir()
        script = CAPTURE.format(each=bench.scaled(IOS) // 3 + 1, folder=folder)
        with bench.guest("6.12") as guest:
            result = guest.run(["bash", "-e", "-c", script], cwd=folder)
        if result.returncode:
            raise BenchError(f"blktrace failed in the guest: {result.stderr.decode()}")

    folder = bench.input("blktrace", make, keep=True)
    facts = bench.info(folder)
    if facts["events"] < bench.scaled(EVENTS) or facts["lost"]:
        raise BenchError(f"{folder} has {facts['events']} events, and lost {facts['lost']}")
    return folder, facts["events"]


@benchmark
def blkparse(bench):
    folder, events = capture(bench)
    ours, peer = bench.race([KTRAIL, "export", "--to", "blkparse", folder],
                            ["blkparse", "-D", folder, "-i", "nullb0"], runs=2)
    bench.row("export --to blkparse", ours.wall, "s", peer=("blkparse", peer.wall),
              times_faster=10, note=f"{events:,} events")


@benchmark
def io_latency(bench):
    folder, events = capture(bench)
    ours, peer = bench.race([KTRAIL, "io", "latency", folder],
                            f"blkparse -O -D {folder} -i nullb0 -d merged.bin; btt -i merged.bin",
                            runs=15)
    bench.row("io latency", ours.wall, "s", peer=("blkparse -d, btt", peer.wall),
              times_faster=25, note=f"{events:,} events")


@benchmark
def io_memory(bench):
    folder, _ = capture(bench)
    facts = bench.info(folder)
    tenth_us = (facts["end"] - facts["start"]) // 10_000
    short, whole = bench.race([KTRAIL, "io", "latency", "--until", f"{tenth_us}us", folder],
                              [KTRAIL, "io", "latency", folder], runs=2)
    bench.row("peak memory of io latency, 10 times the events", whole.rss, "B",
              peer=("on the first tenth", short.rss), ratio_at_most=1)


@benchmark
def block_size(bench):
    folder, events = capture(bench)
    bench.run([KTRAIL, "export", "--to", "ktr", "-o", "block.ktr", folder])
    size = (bench.dir / "block.ktr").stat().st_size
    bench.row("block events as .ktr", size, "B", ratio_at_most=0.15,
              peer=("blktrace", sum(path.stat().st_size for path in folder.iterdir())),
              note=f"{size / events:.1f} bytes an event")
