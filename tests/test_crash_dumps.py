"""Panics real kernels while they trace, and reads their dumps on the host."""

import re
import shutil
import types

import pytest
from harness import run

pytestmark = pytest.mark.without_bpf

# Small buffers, so that the reads wrap them many times before the panic.
TRACE_AND_PANIC = """
    modprobe null_blk
    ktracer -A 1024 -a vfs_read -a null_queue_rq -a __handle_sysrq -a sysrq_handle_crash -B
    dd if=/dev/nullb0 of=/dev/null bs=4096 count=2500 iflag=direct status=none
    dd if=/dev/zero of=/dev/null bs=4242 count=1 status=none
    echo c >/proc/sysrq-trigger
"""

FILL_AND_STOP = """
    out=$PWD
    mkdir /sys/kernel/tracing/instances/stopped
    pushd /sys/kernel/tracing/instances/stopped
    echo 0 >tracing_on
    echo 96 >buffer_size_kb
    echo 'vfs_*' >set_ftrace_filter
    echo function >current_tracer
    echo sched:* kmem:kmalloc workqueue:* timer:hrtimer_start syscalls:sys_enter_close >set_event
    echo stacktrace >events/sched/sched_process_exec/trigger
    echo 1 >tracing_on
    dd if=/dev/zero of=/dev/null count=3000 status=none
    sleep 0.01
    echo a mark >trace_marker
    echo 0 >tracing_on
    cat trace >"$out/stopped.txt"
    cut -d' ' -f1 set_ftrace_filter >"$out/filter.txt"
    popd
"""


@pytest.fixture(scope="module")
def crash(module_boot):
    kernel = module_boot(memory_mb=384, dumpable=True)
    kernel.sh(FILL_AND_STOP)
    kernel.panic(TRACE_AND_PANIC)
    crash = types.SimpleNamespace(dir=kernel.dir, elf=kernel.dump("vmcore"),
                                  zlib=kernel.dump("qemu.zlib", "kdump-zlib"))
    kernel.guest.close()
    yield crash
    crash.elf.unlink()


def assert_ends_in_the_panic(rows):
    calls = [row for row in rows if row["event"] == "func.entry"]
    assert [(row["comm"], row["fields"]["function"]) for row in calls[-2:]] == \
        [("bash", "__handle_sysrq"), ("bash", "sysrq_handle_crash")]
    assert calls[-2]["fields"]["caller"] == "write_sysrq_trigger"
    assert calls[-1]["pid"] == calls[-1]["tid"]
    assert any("count=4242" in row["fields"].get("args", "") for row in calls)
    assert "null_queue_rq" in {row["fields"]["function"] for row in calls}


def test_report_ends_in_the_calls_that_led_to_the_panic(crash, ktrail):
    assert_ends_in_the_panic(ktrail.rows("report", crash.elf))
    info = ktrail.row("info", crash.elf)
    facts = info["facts"]
    assert (facts["instance"], facts["tracing"], info["lost"]) == ("ktracer", "on", 0)
    assert int(facts["overwritten"]) > 0 and "stopped (" in facts["instances"]
    assert f"ktracer ({info['events']} records)" in facts["instances"]
    with crash.elf.open("rb") as dump:
        assert re.search(rb"KERNELOFFSET=[1-9a-f]", dump.read(16384)), "KASLR is off"


def test_ktracedump_finds_the_dump_and_lists_its_functions(crash, ktrail):
    folder = ktrail.dir / "crash"
    folder.mkdir()
    (folder / "vmcore").symlink_to(crash.elf)
    ktracedump = ktrail.link("ktracedump")
    # Each CPU has a section, and the panic ends one of them.
    assert re.search(r" sysrq_handle_crash .*\n(C Spu|\Z)", ktracedump("-m", cwd=folder).stdout)

    def listed(*options):
        lines = ktracedump("-m", "-F", "-N", *options, crash.elf).lines
        return [line[2:] for line in lines if line.startswith("L ")]

    assert listed() == ["__handle_sysrq", "null_queue_rq", "sysrq_handle_crash", "vfs_read"]
    assert listed("--instance", "stopped") == \
        sorted(set((crash.dir / "filter.txt").read_text().split()))


KERNEL_LINE = re.compile(r" *(.+)-(\d+) +\[(\d+)\] \S+ +(\d+)\.(\d{6}): (.*)")


def assert_same_record(row, text, frames):
    """Returns how many fields the kernel's text let it compare."""
    name, fields = row["event"].split(":")[1], row["fields"]
    if name == "function":
        assert text == f"{fields['ip']} <-{fields['parent_ip']}"
    elif name == "print":
        assert text == f"{fields['ip']}: {fields['buf']}"
    elif name == "kernel_stack":
        assert frames == fields["caller"]
    elif name == "sys_enter_close":
        assert int(re.fullmatch(r"sys_close\(fd: (\w+)\)", text)[1], 16) == fields["fd"]
    else:
        assert text.startswith(f"{name}: ")
        shown = dict(re.findall(r"(\w+)=([^\s+]+)", text))
        # The kernel hashes pointers, and spells out flags and states.
        plain = [key for key, value in fields.items() if key in shown and
                 not str(value).startswith("0x") and not re.search("state|flags|mode|dead", key)]
        for key in plain:
            assert str(fields[key]) in (shown[key], shown[key].lstrip("0") or "0"), (key, text)
        return len(plain)
    return 1


def test_stopped_buffer_equals_the_kernels_own_text(crash, ktrail):
    text = (crash.dir / "stopped.txt").read_text()
    records = []
    for line in text.splitlines():
        if match := KERNEL_LINE.fullmatch(line):
            records.append((match.groups(), []))
        elif line.startswith(" => "):
            records[-1][1].append(line[4:])
    kept, written = map(int, re.search(r"entries-written: (\d+)/(\d+)", text).groups())
    rows = ktrail.rows("report", "--raw", "--instance", "stopped", crash.elf)
    assert len(rows) == len(records) == kept < written
    compared = 0
    for row, ((comm, tid, cpu, seconds, us, rest), frames) in zip(rows, records):
        assert ((row["time"] + 500) // 1000, row["cpu"], row["tid"]) == \
            (int(seconds + us), int(cpu), int(tid))
        assert comm in (row["comm"], "<idle>", "<...>")
        compared += assert_same_record(row, rest, frames)
    assert compared > len(rows)
    assert {"ftrace:function", "ftrace:print", "ftrace:kernel_stack", "sched:sched_switch",
            "kmem:kmalloc", "syscalls:sys_enter_close"} <= {row["event"] for row in rows}


def test_tracepoints_in_a_dump_become_built_in_events(crash, ktrail):
    rows = ktrail.rows("report", "--instance", "stopped", "-e", "process.exec", crash.elf)
    assert rows[-1]["fields"]["path"].endswith("/sleep") and rows[-1]["comm"] == "sleep"
    assert "do_syscall_64" in rows[-1]["fields"]["stack"]


def test_every_form_of_qemus_dump_reads_the_same(crash, ktrail):
    run(["makedumpfile", "-R", ktrail.dir / "rebuilt"], input=crash.zlib.read_bytes())
    expected = ktrail("report", crash.elf).stdout
    assert ktrail("report", crash.zlib).stdout == ktrail("report", "rebuilt").stdout == expected


def test_reading_takes_little_of_the_dump(crash, ktrail):
    counters = run(["bash", "-c", '"$@" >/dev/null; cat /proc/$$/io', "-", ktrail.release.path,
                    "report", crash.elf]).stdout
    assert int(re.search(r"rchar: (\d+)", counters)[1]) < crash.elf.stat().st_size / 8


@pytest.mark.parametrize("form", ["elf", "zlib"])
def test_cut_dump_gives_what_is_intact(crash, ktrail, form):
    whole = ktrail("report", crash.elf).stdout
    with open(shutil.copy(getattr(crash, form), ktrail.dir / "cut"), "r+b") as cut:
        size = cut.seek(0, 2)
        cut.truncate(size - 1000)
        done = ktrail("report", "cut", status=3)
        assert "cut short" in done.stderr and done.stdout == whole
        for share in (0.9, 0.6, 0.3, 0.001, 0):
            cut.truncate(int(size * share) + 100)
            assert "cut short" in ktrail("report", "cut", status=(1, 3)).stderr


@pytest.mark.kernels("6.12")
def test_real_kdump(boot, ktrail):
    kernel = boot(append="crashkernel=256M", memory_mb=768)
    kernel.sh("""kexec -s -p /boot/vmlinuz --initrd=/boot/initrd.img \\
        --append="$(sed 's/crashkernel=[^ ]*//' /proc/cmdline) nr_cpus=1 reset_devices irqpoll" """)
    kernel.restart(TRACE_AND_PANIC)
    kernel.sh("""
        makedumpfile -l -d 23 /proc/vmcore lzo
        makedumpfile -l -d 31 -F /proc/vmcore >filtered
    """)
    rows = ktrail.rows("report", kernel.dir / "lzo")
    assert_ends_in_the_panic(rows)
    assert "crashed" in ktrail.row("info", kernel.dir / "lzo")["facts"]
    # This makedumpfile mistakes some of 6.12's slab pages for free ones, which ones by chance.
    done = ktrail("report", "--format", "json", kernel.dir / "filtered", status=(0, 1, 3))
    if done.status:
        assert "filtered" in done.stderr
    else:
        assert done.rows() == rows
    assert {row["time"] for row in done.rows()} <= {row["time"] for row in rows}
