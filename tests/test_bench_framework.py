"""A benchmark's row can fail, and then the run does."""

import importlib.util

import pytest
from harness import ROOT

SPEC = importlib.util.spec_from_file_location("table", ROOT / "bench/framework/table.py")
table = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(table)


@pytest.mark.parametrize("targets", [{}, {"at_most": 1, "ratio_at_most": 1}])
def test_a_row_has_one_target(targets):
    with pytest.raises(ValueError, match="exactly one target"):
        table.Row("speed", 1, "s", peer=("peer", 2), **targets)


def test_a_miss_fails_the_run():
    met = table.Row("met", 1, "s", peer=("peer", 10), times_faster=10)
    missed = [table.Row("slow", 1.001, "s", peer=("peer", 10), times_faster=10),
              table.Row("costly", 1.001, "s", peer=("peer", 1), ratio_at_most=1),
              table.Row("lossy", 1, "events", at_most=0)]
    assert table.verdict([], [met]) is None
    assert table.verdict([], [met, *missed]) == "missed: slow\nmissed: costly\nmissed: lossy"
    assert table.verdict(["broken"], [met]) == "could not run: broken"
