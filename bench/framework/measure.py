"""The `bench` that each benchmark is given: runs contestants, keeps inputs and collects rows."""

import dataclasses
import json
import os
import subprocess
import tempfile
import time

from vm import ROOT, Guest
from vm.cache import CACHE

from .table import Row

KTRAIL = ROOT / "build/ktrail"


class BenchError(Exception):
    """A measurement failed, or would not be fair."""


@dataclasses.dataclass
class Usage:
    """Seconds and bytes. CPU time includes descendants; rss is the peak of the largest one."""

    wall: float
    cpu: float
    rss: int
    stdout: str
    stderr: str


def _best(results):
    if not isinstance(results[0], Usage):
        return min(results)
    # The least time is the least disturbed one, but memory has to suffice for the worst run.
    return dataclasses.replace(min(results, key=lambda usage: usage.wall),
                               cpu=min(usage.cpu for usage in results),
                               rss=max(usage.rss for usage in results))


class Bench:
    def __init__(self, folder, scale):
        self.dir = folder
        self.scale = scale
        self.rows = []

    def scaled(self, count):
        return max(1, round(count * self.scale))

    def run(self, command, *, capture=False, status=0):
        """Runs a list of arguments or a line of bash. Output is discarded unless captured."""
        argv = ["bash", "-e", "-o", "pipefail", "-c", command] if isinstance(command, str) \
            else [str(word) for word in command]
        # A child of this process would report Python's memory as its own peak; GNU time is small.
        # Random addresses would move that peak by some pages from run to run.
        timer = ["setarch", "--addr-no-randomize", "/usr/bin/time", "-q", "-f", "%M", "-o"]
        with tempfile.NamedTemporaryFile("r") as peak, \
                tempfile.TemporaryFile("w+", errors="replace") as out, \
                tempfile.TemporaryFile("w+", errors="replace") as errors:
            start = time.perf_counter()
            process = subprocess.Popen([*timer, peak.name, *argv],
                                       cwd=self.dir, stdin=subprocess.DEVNULL, stderr=errors,
                                       stdout=out if capture else subprocess.DEVNULL)
            _, ended, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(ended)
            out.seek(0)
            errors.seek(0)
            if process.returncode != status:
                raise BenchError(f"status {process.returncode} from {' '.join(argv)}\n"
                                 f"{errors.read()[-2000:]}")
            return Usage(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024,
                         out.read(), errors.read())

    def race(self, *contestants, runs=3):
        """Returns the best of each. They take turns, because a machine's speed drifts."""
        runs = runs if self.scale >= 1 else min(runs, 2)
        rounds = [[contestant() if callable(contestant) else self.run(contestant)
                   for contestant in contestants] for _ in range(runs)]
        return [_best(results) for results in zip(*rounds)]

    def row(self, measure, value, unit, **details):
        self.rows.append(Row(measure, value, unit, **details))

    def info(self, trace):
        """What `ktrail info` says of a trace."""
        return json.loads(self.run([KTRAIL, "info", "--format", "json", trace],
                                   capture=True).stdout)

    def input(self, name, make, *, keep=False):
        """Returns a path that make(path) has filled. Keep only what no change to ktrail alters."""
        path = (CACHE / f"bench-{self.scale:g}" if keep else self.dir / "inputs") / name
        if not path.exists():
            draft = path.with_name(f"{os.getpid()}-{name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            make(draft)
            draft.rename(path)
        return path

    def program(self, name):
        source = ROOT / f"bench/programs/{name}.c"
        return self.input(name, lambda path: self.run(
            ["gcc", "-O2", "-Wall", "-Werror", "-D_GNU_SOURCE", "-pthread", source, "-o", path]))

    def guest(self, kernel, **options):
        CACHE.mkdir(parents=True, exist_ok=True)
        return Guest(kernel, writable=[self.dir, CACHE], **options)
