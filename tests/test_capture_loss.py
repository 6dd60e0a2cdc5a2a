"""What is not kept is counted, and stands before whatever comes after it."""

import pytest
from captured import events, info, where

CALLS = 20_000
WORKLOAD = f"seeks 1 1 {CALLS} hop"


@pytest.fixture(scope="module")
def recorded(module_kernel):
    module_kernel.sh(f"""
        record() {{ ktrail record -e syscall,file -o "$@"; }}
        record whole.ktr -- {WORKLOAD} stop
        record stopped.ktr --buffer 64K -- {WORKLOAD} stop
        record tiny.ktr --buffer 16K -- {WORKLOAD} stop
    """)
    return module_kernel


def counted(kernel, trace):
    about = info(kernel, trace)
    return about["events"], about["lost"]


def test_the_default_buffer_outlasts_a_stopped_recorder(recorded):
    assert counted(recorded, "whole.ktr")[1] == 0
    returns = events(recorded, "whole.ktr", "-e", "syscall.return", "--where", "syscall == 'lseek'")
    assert len(returns) == CALLS


@pytest.mark.parametrize("trace", ["stopped.ktr", "tiny.ktr"])
def test_kept_plus_lost_is_produced(recorded, trace):
    kept, lost = counted(recorded, trace)
    assert lost > CALLS / 2
    assert kept + lost == counted(recorded, "whole.ktr")[0]


@pytest.mark.parametrize("trace", ["stopped.ktr", "tiny.ktr"])
def test_no_gap_goes_unmarked_though_the_task_changes_cpu(recorded, trace):
    rows = events(recorded, trace)
    step = gaps = None
    for row in rows:
        if row["event"] == "trace.lost":
            assert row["source"] == "bpf" and row["since"] <= row["time"]
            step, gaps = None, True
        elif row.get("syscall") == "lseek":
            now = 2 * row["ret"] + 1 if "ret" in row else 2 * int(row["arg1"], 16)
            assert step is None or now == step + 1
            step = now
    assert gaps and where(rows, event="syscall.return", syscall="lseek", ret=CALLS, comm="seeks")
