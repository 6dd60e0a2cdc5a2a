"""What a bench_TOPIC.py imports. docs/development.md says how to write one."""

from vm import ROOT

from .measure import KTRAIL, BenchError

BENCHMARKS = []

__all__ = ["KTRAIL", "ROOT", "BenchError", "benchmark"]


def benchmark(function):
    BENCHMARKS.append(function)
    return function
