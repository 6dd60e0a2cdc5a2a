"""Capture is exact on every kernel, says what one lacks, and copes with its clocks and limits."""

import json

import re

import pytest
from captured import events, info, where

PREEMPTING = ("6.12-rt", "7.3")
GROUPS = ["syscall", "process", "sched", "file", "block", "page", "net", "signal", "irq"]


@pytest.fixture(scope="module")
def counted(module_kernel):
    """One recording of every group, and what `record` and `doctor` say."""
    module_kernel.sh(f"""
        ktrail record -e {','.join(GROUPS)} 2>messages -- sh -c '
            printf renamed >/proc/$$/comm
            for i in 1 2 3; do known_calls getppid 500 mkdir /no/place sleepers 4; done; exit 0'
        ktrail doctor --format json >doctor.json
    """, timeout=300)
    return module_kernel


@pytest.mark.core
@pytest.mark.slow("6.1", "6.12", "6.12-rt", "6.18", "7.3", "arm64")
def test_counted_calls_are_exact_with_no_option(counted):
    rows = counted.ktrail.rows("summary", "--top", "0", "--comm", "known_calls")
    calls = {row["syscall"]: row for row in where(rows, section="syscalls")}
    assert calls["getppid"]["calls"] == 1500
    assert (calls.get("mkdir") or calls["mkdirat"])["errors"] == 3
    assert len(where(events(counted, "trace.ktr", "-e", "process.fork"), thread=True)) == 12
    assert len(where(events(counted, "trace.ktr", "-e", "process.fork"), comm="renamed")) == 3
    assert info(counted, "trace.ktr")["lost"] == 0


@pytest.mark.core
@pytest.mark.slow("6.1", "6.12", "6.12-rt", "6.18", "7.3", "arm64")
def test_doctor_and_record_agree_on_what_this_kernel_lacks(counted):
    checks = {row["feature"]: row for row in map(json.loads, open(counted.dir / "doctor.json"))}
    warnings = [line for line in open(counted.dir / "messages") if "warning" in line]
    lacking = {group for group in GROUPS if not checks[group]["works"]}
    assert lacking == {"5.10": {"file"}, "arm64": {"page"}}.get(counted.name, set())
    assert len(warnings) == len(lacking)
    assert all(group in warnings[0] for group in lacking)
    engine = "ftrace" if counted.name == "5.10" else "bpf"
    assert checks["engine"]["works"] and f"the {engine} engine" in checks["engine"]["detail"]
    seen = {row["event"].split(".")[0] for row in events(counted, "trace.ktr")}
    assert seen >= {"syscall", "process", "sched", "file", "page", "signal"} - lacking


def of_waker(kernel, trace, event, path):
    return where(events(kernel, trace, "-e", event, "--comm", "waker"), path=path)


@pytest.mark.kernels(*PREEMPTING)
@pytest.mark.slow("6.12-rt")
def test_no_event_is_lost_to_preemption(boot):
    kernel = boot(append="preempt=full")
    kernel.sh("""
        ktrail record -e file -o calls.ktr -- crowded calls 8 1000
        ktrail record -e file -o forks.ktr -- crowded forks 2 200
    """, timeout=300)
    assert len(of_waker(kernel, "calls.ktr", "file.read", "/dev/zero")) == 1000
    assert len(of_waker(kernel, "forks.ktr", "file.open", "/dev/null")) == 200
    assert info(kernel, "calls.ktr")["lost"] == info(kernel, "forks.ktr")["lost"] == 0


@pytest.mark.kernels("7.3")
@pytest.mark.slow
def test_spares_step_in_and_without_them_skips_are_counted_and_the_scope_mends(kernel):
    kernel.sh("""
        KTRAIL_BPF_SPARES=3 ktrail record -e file -o spared.ktr -- crowded calls 1 500
        export KTRAIL_BPF_SPARES=0
        ktrail record -e file -o bare.ktr -- crowded calls 1 500
        ktrail record -e file -o forks.ktr -- crowded lasting 2 200
    """, timeout=300)
    assert len(of_waker(kernel, "spared.ktr", "file.read", "/dev/zero")) == 500
    assert info(kernel, "spared.ktr")["lost"] == 0
    seen = len(of_waker(kernel, "bare.ktr", "file.read", "/dev/zero"))
    assert 500 - info(kernel, "bare.ktr")["lost"] <= seen < 500
    opens = len(of_waker(kernel, "forks.ktr", "file.open", "/dev/null"))
    assert opens == 200 or 0 < 200 - opens <= info(kernel, "forks.ktr")["lost"]


@pytest.mark.kernels("dev")
@pytest.mark.parametrize("spares", ["3", "classic"])
def test_copies_of_a_program_send_each_event_once(kernel, spares):
    kernel.sh(f"KTRAIL_BPF_SPARES={spares} ktrail record -e syscall -- known_calls getppid 5000")
    assert len(where(events(kernel, "trace.ktr"), syscall="getppid")) == 10_000


@pytest.mark.kernels("dev")
def test_both_engines_keep_one_clock_in_a_time_namespace(kernel):
    kernel.sh("""
        shifted() { unshare --time --fork --monotonic 86400 ktrail record "$@" -- true; }
        shifted -e sched:sched_process_exec -o both.ktr
        shifted --engine ftrace -e syscall -o ftrace.ktr
    """)
    times = [row["time"] for row in events(kernel, "both.ktr") if "exec" in row["event"]]
    assert len(times) == 2 and times[1] - times[0] < 1e9
    start = info(kernel, "ftrace.ktr")["start"]
    assert all(0 <= row["time"] - start < 60e9 for row in events(kernel, "ftrace.ktr"))


@pytest.mark.kernels("6.12")
def test_wall_clock_times_follow_a_step(kernel):
    kernel.sh("""
        was=$(date +%s); trap 'date -s @$((was + SECONDS)) >/dev/null' EXIT
        date -u -s '2001-02-03 04:00:00'
        ktrail record -e process -- sh -c 'date -u -s "2031-05-06 07:00:00"; sleep 1; exec true'
    """)
    options = ["-e", "process.exec", "--clock", "wall"]
    lines = kernel.ktrail("report", *options, env={"TZ": "UTC"}).lines
    assert "04:00:" in lines[0] and "07:00:" in lines[-1]


DAY = 24 * 3600
SUSPEND = """
    ./busybox date "+it is %T"
    echo +10 >/sys/class/rtc/rtc0/wakealarm
    echo deep >/sys/power/mem_sleep; echo mem >/sys/power/state
    ./busybox sleep 1; ./busybox date "+it is %T"
"""


def seconds_of(clock):
    hours, minutes, seconds = map(int, clock.split(":"))
    return 3600 * hours + 60 * minutes + seconds


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_wall_clock_times_follow_a_suspend(boot):
    """The guest's links to the host do not survive it, so this runs from memory."""
    kernel = boot(dumpable=True)
    kernel.guest.panic(["bash", "-ec", f"""
        mkdir /tmp/own; cd /tmp/own; exec >/dev/ttyS0 2>&1
        cp $(ldd $(command -v ktrail) | grep -o '/[^ ]*') $(command -v ktrail) /bin/busybox .
        echo '{SUSPEND}' >work
        exec ./busybox sh -c 'ktrail() {{ ./ld-linux* --library-path . ./ktrail "$@"; }}
            ktrail record -e process -- ./busybox sh -e work
            ktrail report -e process.exec --clock wall
            ./busybox sleep 1; echo c >/proc/sysrq-trigger'"""], timeout=120)
    kernel.guest.take_warnings()
    console = kernel.guest.console()
    before, after = map(seconds_of, re.findall(r"it is (\S+)", console))
    _, first, *_, last = map(seconds_of, re.findall(r"(\d\d:\d\d:\d\d)\..*process.exec", console))
    assert (after - before) % DAY >= 8, console
    assert (before - first) % DAY <= 1 and (after - last) % DAY <= 1, console


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_default_buffers_have_a_cap_for_256_cpus(boot):
    """The kernel's lists of CPUs are covered, since so many cannot be emulated."""
    kernel = boot(memory_mb=12288)
    kernel.sh("""
        echo 0-255 >/tmp/cpus
        for list in present possible; do mount --bind /tmp/cpus /sys/devices/system/cpu/$list; done
        ktrail record -- known_calls getppid 100
    """)
    assert info(kernel, "trace.ktr")["cpus"] == 256
    assert "512MiB" in kernel.ktrail("info").stdout
    assert len(where(events(kernel, "trace.ktr"), syscall="getppid")) == 200


@pytest.mark.kernels("6.12")
def test_default_buffers_fit_a_small_memory_limit(kernel):
    kernel.sh("""
        groups=/sys/fs/cgroup; echo +memory >$groups/cgroup.subtree_control
        mkdir -p $groups/small/inner; trap 'rmdir $groups/small/inner $groups/small' EXIT
        echo 48M >$groups/small/memory.max
        (echo 0 >$groups/small/inner/cgroup.procs; exec ktrail record -- known_calls getppid 100)
    """)
    assert "3.00MiB" in kernel.ktrail("info").stdout
    assert len(where(events(kernel, "trace.ktr"), syscall="getppid")) == 200
