"""ftrace that is switched off, or mounted in an unusual place."""

import json

import pytest
from tracing import calls, noted, said, with_tracing

pytestmark = [pytest.mark.guests, pytest.mark.without_bpf, pytest.mark.portable]


@pytest.mark.kernels("6.1")
def test_functions_are_refused_while_the_sysctl_has_ftrace_off(kernel):
    """A kprobe that is enabled meanwhile would make the kernel warn at the last recording."""
    with_tracing(kernel, """
        switch=/proc/sys/kernel/ftrace_enabled
        on_exit "echo 1 >$switch; ktracer -f"
        echo 0 >$switch
        note doctor ktrail doctor --format json
        note entries ktrail record -f vfs_read -- touch ran
        note returns ktrail record -f vfs_read --returns -- touch ran
        note begin ktracer -B
        note events ktrail record --engine ftrace -e process -- true
        echo 1 >$switch
        note again ktrail record --engine ftrace -f vfs_write -- echo
    """)
    for name, status in (("entries", 125), ("returns", 125), ("begin", 1)):
        noted(kernel, name, status)
        assert "kernel.ftrace_enabled" in said(kernel, name)
    assert not (kernel.dir / "ran").exists()
    checks = {row["feature"]: row for row in map(json.loads, (kernel.dir / "doctor").open())}
    assert not checks["functions"]["works"] and not checks["arguments"]["works"]
    assert "kernel.ftrace_enabled" in checks["functions"]["detail"]
    assert checks["tracepoints"]["works"] and noted(kernel, "events") == ""
    assert [row["function"] for row in calls(kernel, "trace.ktr")] == ["vfs_write"]


@pytest.mark.kernels("6.1")
@pytest.mark.parametrize("mounts", [
    "mkdir -p /tmp/host-tracing; mount --bind $T /tmp/host-tracing; umount -l /sys/kernel/debug",
    "mkdir -p /tmp/read-only; mount --bind -o ro $T /tmp/read-only",
], ids=["at another path", "inside debugfs"])
def test_tracefs_is_found_without_the_right_to_mount(kernel, mounts):
    kernel.sh(f"""
        T=/sys/kernel/tracing unshare --mount sh -ec '{mounts}; umount $T
            exec setpriv --bounding-set -sys_admin --inh-caps -sys_admin \\
                ktrail record -e sched:sched_process_exec -- /bin/true'
    """)
    rows = calls(kernel, "trace.ktr", "sched:sched_process_exec")
    assert [row["filename"] for row in rows] == ["/bin/true"]
