"""The rows of release 1.0's table, for today's build beside another ktrail instead of the peers.

Each build records its own inputs, so that a change to the file format counts too. The inputs are
smaller than those of the full table, so that all but `functions`, which records in a guest, takes
about four minutes.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import bench_block
import bench_block_capture
import bench_functions
import bench_growth
import bench_import
import bench_script
import bench_sql
from framework import KTRAIL, ROOT, BenchError
from recordings import into_pipe

SYSCALLS = ["record", "-e", "syscall"]


class Comparison:
    """`builds` is today's and then the other. In a command, OUT is a file of each one's own."""

    def __init__(self, bench, other):
        self.bench = bench
        self.builds = (KTRAIL, other)

    def command(self, build, words):
        own = self.builds.index(build)
        return [build, *(str(word).replace("OUT", f"build{own}") for word in words)]

    def info(self, build, trace):
        shown = self.bench.run(self.command(build, ["info", "--format", "json", trace]),
                               capture=True)
        return json.loads(shown.stdout)

    def race(self, measure, runs):
        """What measure(build) gives, for each build, in every run. They take turns going first."""
        results = {build: [] for build in self.builds}
        for run in range(runs if self.bench.scale >= 1 else 1):
            for build in self.builds[::-1] if run % 2 else self.builds:
                results[build].append(measure(build))
        return list(results.values())

    def row(self, measure, unit, values, pick=min):
        ours, other = values
        ranges = [f"{max(side) / min(side) - 1:.0%}" for side in values if min(side) > 0]
        spread = f"runs vary by {' and '.join(ranges)}" if len(ours) > 1 and ranges else ""
        self.bench.row(measure, pick(ours), unit, peer=("before", pick(other)), ratio_at_most=1,
                       note=spread)

    def usage_rows(self, measure, usages, memory=True):
        self.row(measure, "s", [[usage.wall for usage in side] for side in usages])
        if memory:
            self.row(f"{measure}: memory", "B", [[usage.rss for usage in side] for side in usages],
                     pick=max)

    def reader(self, measure, *words, runs=7, memory=True):
        usages = self.race(lambda build: self.bench.run(self.command(build, words)), runs)
        self.usage_rows(measure, usages, memory)

    def bytes_per_event(self, measure, trace):
        facts = [self.info(build, trace) for build in self.builds]
        self.row(measure, "B", [[info["bytes"] / info["events"]] for info in facts])


def recording(compare):
    bench = compare.bench
    loop = [bench.program("getppid_loop"), bench.scaled(300_000)]

    def seconds_per_call(tracer, status=0):
        calls, seconds = bench.run([*tracer, *loop], capture=True, status=status).stdout.split()
        return float(seconds) / int(calls)

    plain = min(seconds_per_call([]) for _ in range(5))
    compare.row("added cost of a traced system call", "s", compare.race(
        lambda build: seconds_per_call(
            compare.command(build, [*SYSCALLS, "-o", "OUT.ktr", "--"])) - plain, 15))
    compare.row("a system call under watch", "s", compare.race(
        lambda build: seconds_per_call([build, "watch", "--when", bench_script.NEVER, "--"],
                                       bench_script.NO_HIT), 7))
    compare.reader("record -- true", "record", "-o", "OUT.ktr", "--", "true", memory=False)
    tar = ["record", "-o", "OUT.ktr", "--", "tar", "cf", "-", "/usr/share", "/usr/include"]
    compare.row("CPU time of record and tar, default events", "s", compare.race(
        lambda build: bench.run(into_pipe(compare.command(build, tar))).cpu, 3))


def flood(compare):
    bench = compare.bench
    loop = ["--", bench.program("getppid_loop"), bench.scaled(5_000_000)]

    def lost(build):
        bench.run(compare.command(build, [*SYSCALLS, "-o", "OUT-flood.ktr", *loop]))
        return compare.info(build, "OUT-flood.ktr")["lost"]

    compare.row("lost while one core only makes system calls", "events", compare.race(lost, 1))
    compare.reader("info", "info", "OUT-flood.ktr", runs=15, memory=False)
    compare.reader("report of a 1 ms window", "report", "--since", "1s", "--until", "1001ms",
                   "OUT-flood.ktr", runs=15, memory=False)
    for format_name in ("html", "perfetto"):
        compare.reader(f"export to {format_name}", "export", "--to", format_name, "OUT-flood.ktr",
                       runs=3)
    ring = [*SYSCALLS, "--ring", "1M", "-o", "OUT-ring.ktr", *loop]

    def ring_costs(build):
        rss = bench.run(compare.command(build, ring)).rss
        info = compare.info(build, "OUT-ring.ktr")
        return rss, (1 << 20) / info["events"]

    # A loop's events differ only in their times, so their size follows the machine's jitter.
    costs = compare.race(ring_costs, 7)
    compare.row("record --ring 1M: memory", "B", [[rss for rss, _ in side] for side in costs],
                pick=max)
    compare.row("memory per event of history, --ring 1M", "B",
                [[size for _, size in side] for side in costs])


def reading(compare):
    bench = compare.bench
    tree = "/usr/share /usr/include" if bench.scale >= 1 else "/usr/include/linux"
    work = ["--", "sh", "-c", f"tar cf - {tree}; find {tree} -ls"]
    for build in compare.builds:
        bench.run(into_pipe(compare.command(build, [*SYSCALLS, "-o", "OUT-real.ktr", *work])))
    (bench.dir / "count.lua").write_text(bench_script.COUNTING)
    compare.bytes_per_event("file size per system call event", "OUT-real.ktr")
    compare.reader("report to text", "report", "OUT-real.ktr", runs=15)
    compare.reader("summary", "summary", "OUT-real.ktr", runs=15)
    compare.reader("a Lua handler that counts calls", "script", "count.lua", "OUT-real.ktr",
                   memory=False)
    compare.reader("sql: group by system call", "sql", bench_sql.BY_SYSCALL, "OUT-real.ktr",
                   memory=False)
    compare.reader("sql: join of entries and returns", "sql", bench_sql.JOIN, "OUT-real.ktr",
                   runs=2, memory=False)
    databases(compare)


def databases(compare):
    bench = compare.bench

    def export(build, *words):
        return bench.run(compare.command(build, ["export", "--to", *words, "OUT-real.ktr"]))

    def new_name():
        return f"load{time.monotonic_ns()}"

    compare.usage_rows("export to SQLite", compare.race(
        lambda build: export(build, "sqlite", "-o", new_name()), 2))
    with tempfile.TemporaryDirectory() as folder, bench_sql.servers.MariaDB(Path(folder)) as server:
        (server.dir / "my.cnf").write_text(f"[client]\nsocket={server.address}\n")
        compare.usage_rows("export to MySQL", compare.race(
            lambda build: export(build, "mysql", "--defaults-file", server.dir / "my.cnf",
                                 "--database", new_name()), 1))
    http, tcp = bench_sql.servers.free_ports(2)
    with tempfile.TemporaryDirectory() as folder, \
            bench_sql.servers.ClickHouse(Path(folder), http, tcp, [tcp]) as server:
        words = ["export", "--to", "clickhouse", "OUT-real.ktr", "--database"]
        compare.usage_rows("export to ClickHouse", compare.race(
            lambda build: bench.run(["env", *map("=".join, server.env.items()),
                                     *compare.command(build, [*words, new_name()])]), 1))


def growth(compare):
    bench = compare.bench
    for what, fill, count in [("tasks", bench_growth.with_tasks, bench.scaled(100_000)),
                              ("files", bench_growth.with_files, bench.scaled(100_000)),
                              ("CPUs", bench_growth.with_cpus, 1024)]:
        trace = bench_growth.made_trace(bench, fill, count)

        def slowest(build):
            return max(bench.run([build, *reader, trace, "-o", "/dev/null"]).wall
                       for reader in bench_growth.READERS)

        compare.row(f"{count:,} {what}, slowest reader", "s", compare.race(slowest, 3))


def block(compare):
    bench = compare.bench
    folder, _ = bench_block.capture(bench)
    compare.reader("export --to blkparse", "export", "--to", "blkparse", folder, memory=False)
    compare.reader("io latency", "io", "latency", folder, runs=15)
    for build in compare.builds:
        bench.run(compare.command(build, ["export", "--to", "ktr", "-o", "OUT-block.ktr", folder]))
    compare.bytes_per_event("block events as .ktr", "OUT-block.ktr")


def block_capture(compare):
    bench = compare.bench
    recorder = ["record", "-e", "block", "-o", "OUT.ktr", "--"]
    with bench_block_capture.disk_in_memory(bench) as disk:
        compare.row("an I/O of fio while it is recorded", "s", compare.race(
            lambda build: bench_block_capture.seconds_per_io(
                bench, disk, bench.scaled(100_000), compare.command(build, recorder)), 5))


def imports(compare):
    bench = compare.bench
    compare.reader("report of a trace.dat", "report", bench_import.trace_dat_of_calls(bench)[0],
                   runs=15)
    compare.reader("report of a crash dump", "report", bench_import.dump_of_calls(bench, 320),
                   runs=15)


def functions(compare):
    bench = compare.bench
    with bench.guest("6.12", memory_mb=2048) as guest:
        def seconds(build):
            _, copy, name = compare.command(build, ["./OUT", "OUT-functions.ktr"])
            shutil.copy(build, bench.dir / copy)  # where the guest can see it
            took = bench_functions.workload_seconds(
                bench, guest, bench_functions.recorder(copy, f"/tmp/{name}"))
            bench_functions.run_in(bench, guest, f"cp /tmp/{name} .")
            return took

        bench_functions.run_in(bench, guest, bench_functions.PREPARE)
        compare.row("workload under function tracing", "s", compare.race(seconds, 2))
    compare.bytes_per_event("file of function calls, per event", "OUT-functions.ktr")
    compare.reader("report of function calls", "report", "OUT-functions.ktr")


TOPICS = {topic.__name__: topic for topic in
          (recording, flood, reading, growth, block, block_capture, imports, functions)}


def find_build(bench, wanted):
    """A binary's own path, or that of a commit's optimised build, which is made once."""
    if Path(wanted).is_file():
        return Path(wanted).resolve()
    try:
        commit = bench.run(["git", "-C", ROOT, "rev-parse", "--verify", f"{wanted}^{{commit}}"],
                           capture=True).stdout.strip()
    except BenchError:
        raise BenchError(f"{wanted} is neither a file nor a commit") from None

    def make(path):
        print(f"building {wanted}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            bench.run(f"git -C {ROOT} archive {commit} | tar x -C {folder}; cd {folder}; "
                      f"tools/build; mkdir {path}; cp build/ktrail {path}")

    return bench.input(commit, make, keep=True) / "ktrail"
