"""record as a program: its statuses, its file, and how it ends."""

import re

import pytest

# Runs a recorder in the background until its file has an event chunk; $recorder is its pid.
RUNNING = """
set -m
ktrail record -e syscall -- sh -c 'echo $$ >child; while :; do sleep 0.05; done' & recorder=$!
until grep -qs EVTS trace.ktr; do sleep 0.1; done
"""
dev_only = pytest.mark.kernels("dev")


@pytest.mark.parametrize("args, said", [
    ([], "needs a scope"),
    (["true"], "put -- before"),
    (["--keep", "2", "--", "true"], "--keep needs --rotate"),
    (["--ring", "1K", "--", "true"], "--ring must be"),
    (["--args", "--", "true"], "need functions"),
])
def test_wrong_usage(ktrail, args, said):
    assert said in ktrail("record", *args, status=2).stderr


@dev_only
@pytest.mark.parametrize("command, status, said", [
    ("sh -c 'exit 7'", 7, "0 lost"),
    ("sh -c 'kill -SEGV $$'", 139, "0 lost"),
    ("no-such-program", 127, "command not found"),
    ("/etc/passwd", 126, "Permission denied"),
])
def test_status_is_the_commands(kernel, command, status, said):
    result = kernel.sh(f"ktrail record -e syscall -- {command}", status=status)
    assert said in result.stderr and result.stderr.count("\n") == 1


@dev_only
def test_a_failure_of_its_own_runs_nothing(kernel, ktrail):
    assert "cannot create" in kernel.sh("ktrail record -o no/where -- touch ran", status=125).stderr
    assert "did you mean" in kernel.sh("ktrail record -e sycall -- touch ran", status=2).stderr
    assert not (ktrail.dir / "ran").exists()


@dev_only
def test_the_earlier_trace_is_kept(kernel, ktrail):
    kernel.sh("ktrail record -e process -- echo one; ktrail record -e process -- echo two")
    kernel.sh("ktrail record -- no-such-program", status=127)
    assert ktrail.row("info", "trace.ktr.old")["command"] == "echo one"
    assert ktrail.row("info")["command"] == "echo two"
    assert (ktrail.dir / "trace.ktr").stat().st_mode & 0o777 == 0o600


def test_ctrl_c_leaves_a_whole_file(kernel, ktrail):
    kernel.sh(RUNNING + "kill -INT -- -$recorder; wait $recorder", status=130)
    info = ktrail.row("info")
    assert info["complete"] and info["counts"]["syscall.entry"] > 10


def test_sigkill_leaves_the_finished_chunks(kernel, ktrail):
    kernel.sh(RUNNING + "kill -KILL -- -$recorder")
    result = ktrail("report", status=3)
    assert "syscall.entry" in result.stdout and "warning" in result.stderr


def test_a_full_disk_leaves_the_finished_chunks(kernel, ktrail):
    result = kernel.sh("""
        mkdir /tmp/small$$; mount -t tmpfs -o size=256k none /tmp/small$$
        trap 'cp /tmp/small$$/trace.ktr .; umount /tmp/small$$; rmdir /tmp/small$$' EXIT
        ktrail record -e syscall -o /tmp/small$$/trace.ktr -- dd if=/dev/zero of=/dev/null bs=1
    """, status=125)
    assert "No space left" in result.stderr
    assert ktrail("info", "--format", "json", status=3).rows()[0]["events"] > 1000


@dev_only
def test_duration_ends_the_command(kernel, ktrail):
    kernel.sh("ktrail record -e process --duration 200ms -- sleep 1000", timeout=60)
    info = ktrail.row("info")
    assert info["complete"] and info["end"] - info["start"] >= 200 * 10**6


@dev_only
def test_a_pipe_carries_the_trace_and_not_the_commands_output(kernel):
    result = kernel.sh("ktrail record -e file -o - -- echo hello | ktrail report - --format json")
    assert "hello" in result.stderr and "process.exit" in [row["event"] for row in result.rows()]


@dev_only
def test_a_reader_goes_live(kernel):
    rows = kernel.sh("ktrail summary --format json -- dd if=/dev/zero of=out bs=100 count=7").rows()
    assert [row["write_bytes"] for row in rows if row.get("path", "").endswith("/out")] == [700]


@dev_only
def test_under_sudo_the_trace_is_the_callers(kernel, ktrail):
    result = kernel.sh("SUDO_UID=65534 SUDO_GID=65534 ktrail record -e process --user nobody -- id")
    assert result.stdout.startswith("uid=65534(nobody) gid=65534") and "root" not in result.stdout
    assert (ktrail.dir / "trace.ktr").stat().st_uid == 65534


@dev_only
def test_a_planted_link_is_not_followed(kernel, ktrail):
    kernel.sh("echo keep >precious; ln -s precious trace.ktr; ktrail record -e process -- true")
    assert (ktrail.dir / "precious").read_text() == "keep\n"
    planted = "mkfifo pipe; chown nobody pipe; ktrail record -o pipe -- true"
    assert "another user" in kernel.sh(planted, status=125).stderr


@dev_only
def test_a_terminal_gets_a_live_count(kernel):
    waits = "until grep -qs events screen; do sleep 0.1; done"
    kernel.sh(f"""script -qfec "ktrail record -e syscall -- sh -c '{waits}'" screen </dev/null""")
    screen = (kernel.dir / "screen").read_bytes()
    assert re.search(rb"events, 0 lost, \S+\r\r\x1b\[K", screen) and b"in trace.ktr\r\n" in screen


@dev_only
def test_the_latest_snapshot_of_a_ring_is_under_the_plain_name(kernel, ktrail):
    kernel.sh("""
        ktrail record -e process --ring 1M -- sh -c '
            kill -USR1 $PPID; until [ -s trace.ktr ]; do sleep 0.05; done; cp trace.ktr seen'
        cmp seen trace.ktr.1; test ! -e trace.ktr.old
    """)
    assert ktrail.row("info")["events"] > ktrail.row("info", "seen")["events"]
