"""What it costs to know each task's cgroup, when recording and when reading."""

import sys

from beside import find_build
from framework import KTRAIL, ROOT, benchmark
from recordings import whole_events

sys.path.append(str(ROOT / "tests"))
import ktr  # noqa: E402

RELEASE_WITHOUT_CGROUPS = "70b4772"
READERS = [["summary", "--by", "cgroup"], ["report"], ["report", "--cgroup", "job-77"],
           ["sql", "select container, count(*) from syscalls group by 1"]]


def short_containers(count, path):
    made = ktr.Trace()
    for i in range(count):
        group = f"/kubepods.slice/kubepods-pod{i:032x}.slice/cri-containerd-{i:064x}.scope"
        for tid in range(3 * i + 1, 3 * i + 4):
            made.add(1000 * tid, "process.exec", tid=tid, comm="job", path="/bin/job", cgroup=group,
                     container=f"batch/job-{i}/main", inner=(tid - 3 * i, tid - 3 * i))
            for call in range(1, 4):
                made.call(1000 * tid + 10 * call, 5, "read", tid=tid)
            made.add(1000 * tid + 100, "process.exit", tid=tid, code=0)
    made.write(path, per_chunk=32768)


@benchmark
def many_containers(bench):
    count = bench.scaled(10_000)
    trace = bench.input(f"containers-{count}.ktr", lambda path: short_containers(count, path),
                        keep=True)
    usages = bench.race(*([KTRAIL, *reader, trace, "-o", "/dev/null"] for reader in READERS),
                        runs=1)
    usage, reader = max(zip(usages, READERS), key=lambda pair: pair[0].rss)
    bench.row(f"peak memory with {count:,} short containers, worst reader", usage.rss, "B",
              at_most=32 << 20, note=reader[0])


@benchmark
def cgroup_cost(bench):
    loop = [bench.program("getppid_loop"), bench.scaled(300_000)]

    def seconds_per_call(ktrail):
        record = [ktrail, "record", "-e", "syscall", "-o", "cost.ktr", "--"]
        calls, seconds = bench.run([*record, *loop], capture=True).stdout.split()
        whole_events(bench, "cost.ktr")
        return float(seconds) / int(calls)

    release = find_build(bench, RELEASE_WITHOUT_CGROUPS)
    ours, before = bench.race(lambda: seconds_per_call(KTRAIL), lambda: seconds_per_call(release),
                              runs=15)
    bench.row("a traced system call, with its cgroup", ours, "s",
              peer=("ktrail 1.0, without", before), ratio_at_most=1.03)
