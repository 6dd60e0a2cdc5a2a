"""Kernel functions beside trace-cmd, in one guest: file size, slowdown, and speed of reading."""

import shlex

from framework import KTRAIL, BenchError, benchmark

MEMORY_LIMIT = 128 << 20
FUNCTIONS = ("vfs_*", "ksys_*", "security_*", "ext4_*", "do_filp_open", "rw_verify_area")
ROUNDS = 2
# Both get the same for functions, so that neither drops a call. ktrail's BPF engine takes as much.
BUFFER_MB_PER_CPU = 32

# Real programs on a real file system, timed from inside so that setting up does not count.
PREPARE = """
    modprobe brd rd_size=262144; mkfs.ext4 -qF /dev/ram0; mkdir /tmp/m; mount /dev/ram0 /tmp/m
    mkdir /tmp/m/tree; seq 300000 | split -l 1000 - /tmp/m/tree/
"""
WORKLOAD = """
    start=$EPOCHREALTIME; cd /tmp/m
    for round in $(seq {rounds}); do
        cp -r tree copy; tar cf copy.tar copy; grep -rc 42 copy >counts; rm -r copy copy.tar
    done
    echo "took $start $EPOCHREALTIME"
"""


def run_in(bench, guest, script):
    done = guest.run(["bash", "-ec", script], cwd=bench.dir)
    if done.returncode:
        raise BenchError(f"{script} failed in the guest: {done.stderr}")
    return done.stdout.decode()


def workload_seconds(bench, guest, tracer):
    workload = shlex.quote(WORKLOAD.format(rounds=bench.scaled(40)))
    output = run_in(bench, guest, f"{tracer} bash -ec {workload}")
    start, end = next(line for line in output.splitlines() if line.startswith("took")).split()[1:]
    return float(end) - float(start)


def recorder(ktrail, path):
    return (f"{ktrail} record -o {path} --buffer {4 * BUFFER_MB_PER_CPU}M "
            f"-f {shlex.quote(','.join(FUNCTIONS))} --")


def _record(bench):
    """The best time of the workload alone, under ktrail and under trace-cmd."""
    filters = " ".join(f"-l {shlex.quote(pattern)}" for pattern in FUNCTIONS)
    tracers = ("",
               recorder("ktrail", "/tmp/functions.ktr"),
               f"trace-cmd record -o /tmp/functions.dat --compression zstd "
               f"-b {BUFFER_MB_PER_CPU << 10} -p function {filters} -c -F")
    with bench.guest("6.12", memory_mb=2048) as guest:
        run_in(bench, guest, PREPARE)
        rounds = [[workload_seconds(bench, guest, tracer)
                   for tracer in tracers] for _ in range(bench.scaled(ROUNDS))]
        run_in(bench, guest, "cp /tmp/functions.ktr /tmp/functions.dat .")
    return map(min, zip(*rounds))


def _calls(bench, path):
    facts = bench.info(path)
    if facts["lost"]:
        raise BenchError(f"{path} lost {facts['lost']:,} events")
    return facts["counts"]["func.entry"]


@benchmark
def functions(bench):
    alone, with_ktrail, with_peer = _record(bench)
    ours, theirs = bench.dir / "functions.ktr", bench.dir / "functions.dat"
    our_calls, their_calls = _calls(bench, ours), _calls(bench, theirs)
    bench.row("file of function calls", ours.stat().st_size, "B",
              peer=("trace.dat with zstd", theirs.stat().st_size), ratio_at_most=0.6,
              note=f"{our_calls:,} and {their_calls:,} calls; trace.dat also holds kallsyms")
    bench.row("workload under function tracing", with_ktrail, "s", peer=("trace-cmd", with_peer),
              ratio_at_most=1,
              note=f"emulated; {with_ktrail / alone:.2f} and {with_peer / alone:.2f} of untraced")
    report, peer = bench.race([KTRAIL, "report", ours], ["trace-cmd", "report", "-i", theirs])
    bench.row("report of function calls", report.wall, "s",
              peer=("trace-cmd report", peer.wall * our_calls / their_calls), times_faster=10,
              note=f"{report.cpu:.2f} s of CPU")
    bench.row("peak memory of that report", report.rss, "B", at_most=MEMORY_LIMIT)
