"""Both exports on traces that no kernel would write. The sanitizers are half of this test."""

import json
import random
import re

import pytest

from ktr import NO_CPU, Trace
from timeline import decode

NUMBERS = [0, 1, 2, 7, 4096, -1, -5, 2**31, 2**63 - 1, -2**63]
SPANS = [(0, 1000), (-2**62, 2**63), (2**63 - 1001, 1000), (-2**63 + 1, 2**64 - 2)]
NAMES = ["read", "write", "R+", "", "a\nb"]
BLOCK = "device sector bytes op io request"
EVENTS = {
    "syscall.entry": "syscall arg0", "syscall.return": "syscall ret",
    "func.entry": "function caller",
    "func.return": "function ret", "file.read": "path ret duration", "process.exit": "code",
    "process.fork": "child", "sched.switch": "prev_tid prev_state next_tid next_comm",
    "sched.wakeup": "target_tid", "irq.entry": "irq", "trace.lost": "since", "block.queue": BLOCK,
    "block.getrq": BLOCK, "block.issue": BLOCK, "block.complete": BLOCK + " error",
    "block.extent": "device io bytes op kind path owner_task",
}
TEXT_FIELDS = "syscall function caller path prev_state next_comm op kind".split()


def wild_trace(seed):
    chance = random.Random(seed)
    origin, spread = SPANS[seed % len(SPANS)]
    trace = Trace(start=origin)

    def value(field):
        if field == "device":
            return (8, chance.randrange(2))
        return chance.choice(NAMES if field in TEXT_FIELDS else NUMBERS)

    for _ in range(3000):
        event, fields = chance.choice(list(EVENTS.items()))
        trace.add(origin + chance.randrange(spread), event, chance.choice([0, 1, 2000, NO_CPU]),
                  chance.choice([None, 0, 5, 6]),
                  fields={field: value(field) for field in fields.split() if chance.random() < 0.9})
    return trace


@pytest.mark.parametrize("seed", range(6))
def test_output_stays_well_formed(ktrail, seed):
    trace = wild_trace(seed)
    trace.write(ktrail.dir / "trace.ktr", per_chunk=500, sort=seed < 4)
    assert len(decode(ktrail("export", "--to", "perfetto").data)) > 1000
    page = ktrail("export", "--to", "html").stdout
    rows = re.search(r'id="rows">\n(.*?)</script>', page, re.S)[1]
    events = sum(event[1] != "trace.lost" for event in trace.events)
    assert [json.loads(row) for row in rows.splitlines()][0]["events"] == events
