"""Whether time grows in step with the input, as tasks, files or CPUs multiply."""

import sys

from framework import KTRAIL, ROOT, benchmark

sys.path.append(str(ROOT / "tests"))
import ktr  # noqa: E402

READERS = [["summary"], ["report"], ["export", "--to", "ktr"], ["export", "--to", "perfetto"],
           ["export", "--to", "html"], ["sql", "select count(distinct task) from events"]]


def with_tasks(made, count):
    for i in range(count):
        made.call(10 * i, 5, "read", tid=i + 1, comm=f"task{i}")


def with_files(made, count):
    for i in range(count):
        made.add(10 * i, "file.read", path=f"/srv/data/{i % 997}/{i}", ret=4096)


def with_cpus(made, count):
    for i in range(100 * count):
        made.add(10 * i, "sched.switch", cpu=i % count, tid=i % (2 * count) + 1, prev_state="S",
                 prev_tid=i % (2 * count) + 1, next_tid=(i + count) % (2 * count) + 1)


def made_trace(bench, fill, count):
    def make(path):
        made = ktr.Trace(cpus=1024)
        fill(made, count)
        made.write(path, per_chunk=32768)
    return bench.input(f"{fill.__name__}-{count}.ktr", make, keep=True)


@benchmark
def tenfold(bench):
    for what, fill, count in [("tasks", with_tasks, bench.scaled(100_000)),
                              ("files", with_files, bench.scaled(1_000_000)),
                              ("CPUs", with_cpus, 1024)]:
        traces = [made_trace(bench, fill, size) for size in (count // 10, count)]
        pairs = [(bench.race(*([KTRAIL, *reader, trace, "-o", "/dev/null"] for trace in traces),
                             runs=2), reader) for reader in READERS]
        (small, large), reader = max(pairs, key=lambda pair: pair[0][1].wall / pair[0][0].wall)
        bench.row(f"{count:,} {what}, worst reader", large.wall, "s",
                  peer=("a tenth as many", small.wall), ratio_at_most=20,
                  note=f"{' '.join(reader[:3] if reader[0] == 'export' else reader[:1])}; 10 is in "
                       f"step, 100 quadratic; at most {max(p[0][1].rss for p in pairs) >> 20} MiB")
