"""./run demo shows its answers, with the right to trace and without."""

import fcntl

import pytest
from harness import ROOT, run

DEMO = ROOT / "tools/demo"
FALLBACK = "The answers below come from examples/demo.ktr"


@pytest.fixture(autouse=True)
def one_demo_at_a_time():
    """Each writes to build/demo, and they may be in different parts of the run."""
    with open(DEMO) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def assert_answers(output):
    assert "headers.tgz" in output.partition("$ ktrail summary")[2]
    assert "ENOENT" in output.partition("$ ktrail report")[2]
    assert "<html" in (ROOT / "build/demo/report.html").read_text()


@pytest.mark.kernels("dev")
def test_demo_traces_a_workload(kernel):
    output = kernel.sh(f"'{DEMO}'").stdout
    assert FALLBACK not in output
    assert "to end\n" in output.partition("$ ktrail record")[0]
    assert_answers(output)


def test_demo_without_privilege_says_why_and_uses_the_example():
    """A mounted tracefs would let root's uid record even without capabilities."""
    done = run(["unshare", "--mount", "sh", "-c", 'umount -q /sys/kernel/tracing; exec "$@"', "-",
                "setpriv", "--bounding-set=-all", "--inh-caps=-all", DEMO])
    assert "CAP_BPF" in done.stderr
    assert FALLBACK in done.stdout
    assert_answers(done.stdout)
    assert "/mnt/demo/headers.tgz" in done.stdout.partition("$ ktrail io files")[2]
    assert "q2c" in done.stdout.partition("$ ktrail io latency")[2]
