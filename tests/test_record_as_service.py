"""The recorder behaves however it is started, signalled and piped."""

import pytest
from captured import events, info, where

pytestmark = pytest.mark.kernels("dev")

WAIT_FOR = "wait_for() { until test -s $1; do sleep 0.05; done; }\n"
FLOOD = "dd if=/dev/zero of=/dev/null bs=1 status=none"


def test_closed_standard_descriptors_leave_the_file_whole_and_stay_closed(kernel):
    kernel.sh("ktrail record -- sh -c 'test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/2' <&- >&- 2>&-")
    assert info(kernel, "trace.ktr")["complete"]


def test_messages_stay_out_of_the_output_when_stderr_is_closed(kernel):
    kernel.sh("""
        ktrail record -- true
        head -c -5 trace.ktr | ktrail report --format json -o out.json - 2>&- || true
    """)
    assert "process.exec" in (kernel.dir / "out.json").read_text()
    assert "ktrail:" not in (kernel.dir / "out.json").read_text()


def test_ignored_sigchld_hides_no_status_and_is_handed_on(kernel):
    done = kernel.sh("""
        env --ignore-signal=CHLD ktrail record -- sh -c 'exit 7' || echo $?
        env --ignore-signal=CHLD ktrail record -- grep SigIgn /proc/self/status
    """)
    assert done.lines[0] == "7" and int(done.lines[1].split()[1], 16) & 1 << 16


def test_user_signals_do_not_end_a_recording_and_a_blocked_sigterm_does(kernel):
    done = kernel.sh(WAIT_FOR + """
        sleep 60 & sleeper=$!
        env --block-signal=TERM ktrail record -p $sleeper 2>messages & recorder=$!
        wait_for trace.ktr
        kill -USR2 $recorder; kill -USR1 $recorder
        wait_for messages
        kill -TERM $recorder; wait $recorder
        kill -0 $sleeper; cat messages
    """, timeout=50)
    assert "only with --ring" in done.stdout and info(kernel, "trace.ktr")["complete"]


@pytest.mark.parametrize("command, ending", [
    ("record -o -", "duration"), ("record -o -", "TERM"),
    ("report", "duration"), ("report", "INT")])
def test_a_pipe_that_nobody_reads_does_not_hold_a_capture_up(kernel, command, ending):
    limit = "--duration 1s" if ending == "duration" else ""
    done = kernel.sh(f"""
        mkfifo pipe; exec 3<>pipe
        {FLOOD} & flood=$!
        env --default-signal ktrail {command} {limit} {'' if 'record' in command else '--live'} \\
            -p $flood >pipe & recorder=$!
        head -c 1 <&3 >/dev/null
        dd if=/dev/zero of=pipe bs=1 oflag=nonblock 2>/dev/null || true
        {'' if limit else f'kill -{ending} $recorder'}
        wait $recorder
    """, status=1, timeout=50)
    assert "nobody reads standard output" in done.stderr


def test_a_zombie_is_refused_and_the_last_trace_stays(kernel):
    done = kernel.sh(WAIT_FOR + """
        echo precious >trace.ktr
        sh -c 'sleep 0.1 & echo $! >child; exec sleep 60' &
        wait_for child
        until grep -q zombie /proc/$(cat child)/status; do sleep 0.05; done
        ktrail record -p $(cat child)
    """, status=1)
    assert "has already exited" in done.stderr
    assert (kernel.dir / "trace.ktr").read_text() == "precious\n"


@pytest.mark.parametrize("engine", ["bpf", "ftrace"])
def test_recording_goes_on_until_a_daemons_child_has_ended(kernel, engine):
    kernel.sh(WAIT_FOR + f"""
        mkfifo go
        sh -c 'read line <go; (sleep 1; known_calls getppid 77) & exit' & parent=$!
        ktrail record --engine {engine} -e syscall -p $parent & recorder=$!
        wait_for trace.ktr; echo >go; wait $parent; wait $recorder
    """, timeout=50)
    returns = events(kernel, "trace.ktr", "-e", "syscall.return", "--comm", "known_calls")
    assert len(where(returns, syscall="getppid")) == 77


def test_no_descendants_takes_threads_but_no_children(kernel):
    kernel.sh("""
        ktrail record --no-descendants -- sh -c 'known_calls getppid 5; exec known_calls sleepers 3'
    """)
    rows = events(kernel, "trace.ktr", "-e", "syscall.entry")
    assert len({row["pid"] for row in rows}) == 1 and len({row["tid"] for row in rows}) == 4
