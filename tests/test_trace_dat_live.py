"""What trace-cmd records of a known workload, read as built-in events."""

import collections

import pytest
from trace_dat import assert_same_as_trace_cmd

RECORD = """
    modprobe null_blk irqmode=2 completion_nsec=5000000 memory_backed=1
    trap 'rmmod null_blk' EXIT
    ip link set lo up
    cat /sys/block/nullb0/dev >device
    echo 64 >/sys/block/nullb0/queue/max_sectors_kb
    cat >work <<'END'
    dd if=/dev/zero of=/dev/nullb0 bs=8k count=10 oflag=direct status=none
    dd if=/dev/nullb0 of=/dev/null bs=256k count=3 iflag=direct status=none
    printf hello >/dev/udp/127.0.0.1/9
    trap : USR1
    kill -USR1 $$
END
    trace-cmd record --compression none -B disk -e block -e task -e sched:sched_process_* \\
        -e signal -e irq -e net:netif_receive_skb -e net:net_dev_start_xmit \\
        -e exceptions:page_fault_user -- bash work
"""


@pytest.fixture(scope="module")
def recording(module_kernel):
    # udev is not running, so nothing else reads the disk.
    module_kernel.sh(RECORD)
    return module_kernel.dir / "trace.dat"


pytestmark = pytest.mark.guests


def test_every_record_equals_trace_cmds(recording, ktrail):
    assert_same_as_trace_cmd(ktrail, recording)


def test_block_io(recording, ktrail):
    device = (recording.parent / "device").read_text().strip().replace(":", ",")
    ios = [row["fields"] for row in ktrail.rows("report", "-e", "ios", "-d", device, recording)]
    assert collections.Counter((io["op"], io["bytes"]) for io in ios) == \
        {("write", 8192): 10, ("read", 256 << 10): 3}
    stages = {row["stage"]: row for row in ktrail.rows("io", "latency", "-d", device, recording)}
    assert (stages["q2c"]["count"], stages["d2c"]["count"]) == (13, 10 + 3 * 4)
    assert stages["d2c"]["min"] >= 4_900_000


def test_other_groups(recording, ktrail):
    events = collections.defaultdict(list)
    for row in ktrail.rows("report", recording):
        events[row["event"]].append({**row, **row["fields"]})
    runs = [row for row in events["process.exec"] if row["path"].endswith("/dd")]
    forks = {row["child_task"]: row for row in events["process.fork"]}
    assert [forks[row["task"]]["comm"] for row in runs] == ["bash", "bash"]
    assert {row["task"] for row in runs} <= {row["task"] for row in events["process.exit"]}
    assert [row["new_comm"] for row in events["process.rename"]].count("dd") == 2
    shell = forks[runs[0]["task"]]["tid"]
    for name in ("signal.send", "signal.deliver"):
        assert (10, shell) in [(row["signal"], row["target_tid"]) for row in events[name]]
    sent = events["net.transmit"][0]
    assert (sent["interface"], sent["bytes"], sent["protocol"]) == ("lo", 14 + 20 + 8 + 5, 0x800)
    assert events["net.receive"][0]["bytes"] == 20 + 8 + 5
    for name in ("irq.entry", "irq.return"):
        assert ("NET_RX", True) in [(row["name"], row["soft"]) for row in events[name]]
    assert {row["write"] for row in events["page.fault"] if row["comm"] == "dd"} == {True, False}
