"""Runs the benchmarks in bench/bench_*.py beside their peers, and prints one table.

The status is 1 if a benchmark could not be run, or if a row missed its target.
"""

import argparse
import importlib
import os
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

import beside

from . import BENCHMARKS, ROOT, BenchError
from .measure import Bench
from .table import as_markdown, as_text, verdict


def discover():
    """Returns the benchmarks by their names, TOPIC.FUNCTION."""
    for path in sorted((ROOT / "bench").glob("bench_*.py")):
        importlib.import_module(path.stem)
    return {f"{function.__module__.removeprefix('bench_')}.{function.__name__}": function
            for function in BENCHMARKS}


def aliases(name):
    return {name, *name.split(".")}


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} CPUs ({model[1] if model else '?'}), Linux {os.uname().release}"


def succeeds(name, function, bench):
    print(f"{name} ... ", end="", file=sys.stderr, flush=True)
    start = time.monotonic()
    try:
        function(bench)
    except BenchError as error:
        print(f"failed: {error}", file=sys.stderr)
        return False
    except Exception:
        traceback.print_exc()
        return False
    print(f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    return True


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help="a topic, or one benchmark")
    parser.add_argument("--scale", metavar="F", type=float, default=1.0,
                        help="the size of the inputs; the targets are meant for 1")
    parser.add_argument("--list", action="store_true", help="only name the benchmarks")
    parser.add_argument("--beside", metavar="BINARY|COMMIT",
                        help="race another ktrail instead of the peers")
    options = parser.parse_args()
    known = beside.TOPICS if options.beside else discover()
    if unknown := set(options.names).difference(*map(aliases, known)):
        parser.error(f"no benchmark is called {', '.join(unknown)} (see --list)")
    chosen = [name for name in known if not options.names or aliases(name) & set(options.names)]
    if options.list:
        print(*chosen, sep="\n")
        return 0

    with tempfile.TemporaryDirectory(prefix="ktrail-bench-") as folder:
        bench = Bench(Path(folder), options.scale)
        subject = bench
        if options.beside:
            try:
                subject = beside.Comparison(bench, beside.find_build(bench, options.beside))
            except BenchError as error:
                parser.error(str(error))
        failed = [name for name in chosen if not succeeds(name, known[name], subject)]
    caption = f"{machine()}, scale {options.scale:g}\n\n"
    print(f"\n{caption}{as_text(bench.rows)}", end="")
    table = "build/bench-beside.md" if options.beside else "build/bench.md"
    (ROOT / table).write_text(caption + as_markdown(bench.rows))
    return verdict(failed, bench.rows)


sys.exit(main())
