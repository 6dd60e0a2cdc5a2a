"""What -e wait costs, and how fast its traces are explained."""

import re
import shutil
import tempfile
from pathlib import Path

from framework import KTRAIL, benchmark
from recordings import PERF_QUICK, whole_events

KTRAIL_WAITS = [KTRAIL, "record", "-e", "wait"]
PERF_SCHED = [*PERF_QUICK, "-m", "16M", "-e", "sched:sched_switch", "-e", "sched:sched_waking"]
AS_POSTGRES = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
# The server and its client are both children of the traced command. $0 is the cluster.
PGBENCH = """
    bin=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1)
    cd "$0"
    [ -e PG_VERSION ] || $bin/initdb -N -A trust -D . >/dev/null
    $bin/pg_ctl -s -w -D . -l log -o "-c listen_addresses= -k $0" start
    trap '$bin/pg_ctl -s -w -D . -m fast stop' EXIT
    export PGHOST=$0 PGDATABASE=postgres
    [ -e filled ] || { $bin/pgbench -q -i 2>/dev/null && touch filled; }
    $bin/pgbench -n -S -c 2 -T "$1"
"""


@benchmark
def switch_cost(bench):
    loop = [bench.program("ping_pong"), bench.scaled(100_000)]

    def seconds_per_switch(*tracer):
        switches, seconds = bench.run([*tracer, *loop], capture=True).stdout.split()
        return float(seconds) / int(switches)

    def under_ktrail():
        cost = seconds_per_switch(*KTRAIL_WAITS, "-o", "switch.ktr", "--")
        whole_events(bench, "switch.ktr")
        return cost

    plain, ours, perf = bench.race(
        seconds_per_switch, under_ktrail,
        lambda: seconds_per_switch(*PERF_SCHED, "-g", "-o", "switch.perf", "--"), runs=7)
    bench.row("added to a context switch by -e wait", ours - plain, "s",
              peer=("perf record -g", perf - plain), ratio_at_most=0.25,
              note=f"untraced {plain * 1e9:.0f} ns; ktrail also records its two system calls")


@benchmark
def pgbench(bench):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shutil.chown(folder, "postgres")
        Path(folder).chmod(0o700)

        def seconds_per_query(*tracer):
            output = bench.run([*tracer, *AS_POSTGRES, "bash", "-ec", PGBENCH, folder,
                                max(1, bench.scaled(3))], capture=True).stdout
            return 1 / float(re.search(r"^tps = ([\d.]+)", output, re.M)[1])

        def under_ktrail():
            cost = seconds_per_query(*KTRAIL_WAITS, "-o", "pgbench.ktr", "--")
            whole_events(bench, "pgbench.ktr")
            return cost

        plain, ours, perf = bench.race(
            seconds_per_query, under_ktrail,
            lambda: seconds_per_query(*PERF_SCHED, "-g", "-o", "pgbench.perf", "--"))
    bench.row("pgbench's loss of throughput under -e wait", 100 * (1 - plain / ours), "%",
              peer=("perf record -g", 100 * (1 - plain / perf)), ratio_at_most=1 / 3,
              note=f"untraced {1 / plain:,.0f} selects a second")


@benchmark
def explaining(bench):
    def record(name, recorder, switches):
        loop = [bench.program("ping_pong"), bench.scaled(switches)]
        return bench.input(name, make=lambda path: bench.run([*recorder, "-o", path, "--", *loop]))

    short = record("switches.ktr", KTRAIL_WAITS, 1_000_000)
    long = record("more-switches.ktr", KTRAIL_WAITS, 10_000_000)
    bare = record("only-switches.ktr", [KTRAIL, "record", "-e", "sched"], 1_000_000)
    perf_file = record("switches.perf", [*PERF_SCHED, "-R", "-c", "1"], 1_000_000)
    events = whole_events(bench, short)
    whole_events(bench, long)
    bare_events = whole_events(bench, bare)
    summary, why, why_long, bare_summary, bare_why, perf = bench.race(
        [KTRAIL, "summary", short], [KTRAIL, "why", short], [KTRAIL, "why", long],
        [KTRAIL, "summary", bare], [KTRAIL, "why", bare],
        ["perf", "sched", "timehist", "-s", "-i", perf_file])
    peer = ("perf sched timehist -s", perf.wall)
    bench.row("summary of a million switches", summary.wall, "s", peer=peer, times_faster=8,
              note=f"{events:,} events, with the system calls")
    bench.row("why on them", why.wall, "s", peer=peer, times_faster=3)
    bench.row("summary of a million switches, recorded with -e sched", bare_summary.wall, "s",
              peer=peer, times_faster=8, note=f"{bare_events:,} events, as in perf's file")
    bench.row("why on those", bare_why.wall, "s", peer=peer, times_faster=3)
    bench.row("why at ten times that size", why_long.wall, "s", peer=("a million", why.wall),
              ratio_at_most=12)
    bench.row("peak memory of that", why_long.rss, "B", at_most=256 << 20)
