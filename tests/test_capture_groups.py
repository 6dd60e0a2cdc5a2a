"""The small groups of events, backtraces, and what capture needs of a machine."""

import signal

import pytest
from captured import events, pick, where

TIMES = 5
PAGE = 4096
SLEEP_NS = 200_000_000
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


@pytest.fixture(scope="module")
def trace(module_kernel):
    module_kernel.sh("""
        ktrail record -e sched,page,net,signal,irq --stack sched.switch,signal.send \\
            -- small_events >address
    """)
    return events(module_kernel, "trace.ktr")


def test_page_faults(trace, module_kernel):
    start = int((module_kernel.dir / "address").read_text(), 16)
    faults = {int(row["address"], 16) - start: row["write"]
              for row in where(trace, event="page.fault")}
    assert [faults.get(page * PAGE) for page in range(2 * TIMES)] == [True, False] * TIMES


def test_signals(trace):
    tid = trace[0]["tid"]
    assert pick(where(trace, signal=signal.SIGUSR1), "event", "tid", "target_tid") == [
        ("signal.send", tid, tid), ("signal.deliver", tid, tid)] * TIMES


def test_packets_and_the_softirq_that_receives_them(trace):
    payload, udp_and_ip, ethernet = 333, 28, 14
    packets = where(trace, interface="lo", protocol=0x800)
    assert pick(packets, "event", "bytes") == [
        ("net.transmit", payload + udp_and_ip + ethernet),
        ("net.receive", payload + udp_and_ip)] * TIMES
    around = trace[trace.index(packets[0]):trace.index(packets[2])]
    assert [row["event"] for row in around if row.get("name") == "NET_RX"][:2] == [
        "irq.entry", "irq.return"]


def test_each_sleep_is_a_switch_away_a_wakeup_and_a_switch_back(trace):
    tid = trace[0]["tid"]
    switches = where(trace, event="sched.switch")
    assert all(tid in (row["prev_tid"], row["next_tid"]) for row in switches)
    sleeps = [row for row in where(switches, prev_tid=tid, prev_state="S")
              if "do_nanosleep" in row["stack"]]
    assert len(sleeps) == TIMES
    # The timer starts between the signal and the switch, which a busy emulator holds far apart.
    signals = where(trace, event="signal.deliver", signal=signal.SIGUSR1)
    for before, sleep in zip(signals, sleeps, strict=True):
        after = trace[trace.index(sleep):]
        wakeup = where(after, event="sched.wakeup", target_tid=tid)[0]
        back = where(after, event="sched.switch", next_tid=tid)[0]
        assert before["time"] < sleep["time"] < wakeup["time"] <= back["time"]
        assert wakeup["time"] - before["time"] >= SLEEP_NS
        assert wakeup["target_comm"] == back["next_comm"] == "small_events"


def test_a_backtrace_is_on_the_chosen_events_and_starts_outside_the_tracer(trace):
    assert {row["event"] for row in trace if row.get("stack")} == {"sched.switch", "signal.send"}
    stack = where(trace, event="signal.send", signal=signal.SIGUSR1)[0]["stack"]
    assert "send_signal" in stack[0] and any("tgkill" in frame for frame in stack)


def test_two_capabilities_are_enough_and_none_gives_one_line(kernel):
    result = kernel.sh(f"""
        folder=$(mktemp -d); trap 'rm -r $folder' EXIT
        cp $KTRAIL_RELEASE $(which seeks) $folder; chown 65534 $folder; cd $folder
        caps=+bpf,+perfmon
        {AS_NOBODY} --inh-caps $caps --ambient-caps $caps \\
            ./ktrail record -- ./seeks 2 1 10 2>/dev/null
        cp trace.ktr $OLDPWD
        {AS_NOBODY} ./ktrail doctor --format json >$OLDPWD/doctor.json || true
        {AS_NOBODY} ./ktrail record -o refused.ktr -- touch ran || echo $? $(ls)
    """)
    assert len(where(events(kernel, "trace.ktr"), syscall="lseek", comm="seeks")) == 40
    assert result.stdout == "125 ktrail seeks trace.ktr\n"
    assert len(result.stderr.splitlines()) == 1 and "CAP_BPF and CAP_PERFMON" in result.stderr
    assert "CAP_BPF and CAP_PERFMON" in (kernel.dir / "doctor.json").read_text()


def test_a_kernel_without_btf_gives_one_line(kernel):
    result = kernel.sh("""
        unshare --mount sh -c '
            mount -t tmpfs tmpfs /sys/kernel/btf && exec ktrail record --engine bpf -- true'
    """, status=125)
    assert len(result.stderr.splitlines()) == 1 and "CONFIG_DEBUG_INFO_BTF" in result.stderr


def test_doctor_finds_every_group(kernel):
    checks = kernel.sh("ktrail doctor --format json", status=None).rows()
    working = {check["feature"] for check in checks if check["works"]}
    assert {"bpf", "btf", "process", "syscall", "sched", "page", "net", "signal", "irq", "block",
            "owners"} <= working
