"""The static files: their size, and their speed beside the usual build."""

import os
import subprocess

from framework import KTRAIL, benchmark
from recordings import flood
from vm import ROOT

SIZE_MAX = 10 << 20


def _build(machine):
    return subprocess.check_output([ROOT / "tools/static", machine], text=True).strip()


@benchmark
def static_size(bench):
    for machine in ("x86_64", "aarch64"):
        bench.row(f"static file for {machine}", os.path.getsize(_build(machine)), "B",
                  at_most=SIZE_MAX)


@benchmark
def static_speed(bench):
    static, trace = _build("x86_64"), flood(bench, 5_000_000)
    for command in ("report", "summary"):
        ours, usual = bench.race([static, command, trace], [KTRAIL, command, trace], runs=7)
        bench.row(f"{command} by the static file", ours.wall, "s",
                  peer=("the usual build", usual.wall), times_faster=0.9)
