"""Processes that begin or end in a way that the kernel's tracepoints tell badly."""

import signal

import pytest
from captured import events, pick, where

pytestmark = [pytest.mark.slow("6.1", "6.12")]
CASES = ("descriptors", "returns", "replaced", "terminated", "killed", "leader-first")


@pytest.fixture(scope="module")
def rows(module_kernel):
    """The events of each case, and of its children."""
    script = module_kernel.dir / "script"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    module_kernel.sh(f"""ktrail record -e process,signal -- \\
        sh -c 'for case in {" ".join(CASES)}; do odd_ends $case; done; true'""")
    found, cases = {}, iter(CASES)
    for row in events(module_kernel, "trace.ktr"):
        if row["event"] == "process.exec" and row["path"].endswith("/odd_ends"):
            current = found[next(cases)] = []
        elif found and row["comm"] != "sh":
            current.append(row)
    return found


def test_a_program_that_is_run_through_a_descriptor_has_its_path(rows, module_kernel):
    assert [row["path"] for row in where(rows["descriptors"], event="process.exec")] == [
        *["/usr/bin/true"] * 3, *[f"{module_kernel.dir}/script"] * 2, "?/memfd:copy"]


@pytest.mark.parametrize("case, taken", [
    ("returns", []), ("replaced", []), ("terminated", ["SIGTERM"]), ("killed", ["SIGKILL"] * 4)])
def test_threads_take_only_the_signals_that_were_sent(rows, case, taken):
    delivered = where(rows[case], event="signal.deliver")
    assert [signal_name(row["signal"]) for row in delivered] == taken


def signal_name(value):
    return signal.Signals(value).name if isinstance(value, int) else value


@pytest.mark.parametrize("case", CASES[1:])
def test_one_exit_of_each_process_is_its_end(rows, case):
    exits = where(rows[case], event="process.exit")
    assert len(exits) > 1 and len(where(exits, thread=False)) == 1


def test_a_process_outlives_its_first_thread(rows):
    first, last = where(rows["leader-first"], event="process.exit")
    assert first["tid"] == first["pid"] and last["time"] - first["time"] >= 100e6
    assert pick([first, last], "thread", "code") == [(True, 0), (False, 7)]
