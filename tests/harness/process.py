"""Runs a process on the host, and holds what a command gave on any kernel."""

import contextlib
import csv
import io
import json
import os
import re
import selectors
import shlex
import signal
import subprocess
import time

import pytest

TIMEOUT_SECONDS = 300
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|:\d+:\d+: runtime error: ")


class Result:
    """.status (128 + N after signal N), .stdout and .stderr as text, and .data, stdout as bytes."""

    def __init__(self, command, status, stdout, stderr):
        self.command = command
        self.status = status
        self.data = stdout
        self.stdout = stdout.decode(errors="surrogateescape")
        self.stderr = stderr.decode(errors="surrogateescape")

    def __repr__(self):
        text = (f"{self.command}\n-- status {self.status}; stdout:\n{self.stdout[-3000:]}\n"
                f"-- stderr:\n{self.stderr[-6000:]}")
        return text.encode(errors="backslashreplace").decode()

    @property
    def lines(self):
        """Only a line feed ends a line, unlike in str.splitlines()."""
        return self.stdout.removesuffix("\n").split("\n") if self.stdout else []

    def rows(self):
        """stdout as one JSON value a line, which must be valid UTF-8."""
        return [json.loads(line.decode()) for line in self.data.splitlines()]

    def csv(self):
        """stdout as CSV with a header: a dict for each row."""
        return list(csv.DictReader(io.StringIO(self.data.decode(), newline=""), strict=True))

    def expect(self, status):
        """Fails the test unless the status is this one, or in this tuple. None allows any."""
        __tracebackhide__ = True
        if SANITIZER_REPORT.search(self.stderr):
            pytest.fail(f"a sanitizer reported on: {self!r}")
        allowed = (status,) if isinstance(status, int) else status
        if allowed is not None and self.status not in allowed:
            pytest.fail(f"expected status {status} from: {self!r}")
        return self


def _collect(process, timeout):
    """Reads both pipes until the process ends, though its children may still hold them open."""
    outputs = {process.stdout: bytearray(), process.stderr: bytearray()}
    deadline = time.monotonic() + timeout
    with selectors.DefaultSelector() as selector, open(os.pidfd_open(process.pid)) as ended:
        for source in (*outputs, ended):
            selector.register(source, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            ready = [key.fileobj for key, _ in selector.select(deadline - time.monotonic())]
            if ready == [ended]:
                return True, outputs.values()
            for pipe in outputs.keys() & ready:
                data = os.read(pipe.fileno(), 1 << 20)
                outputs[pipe] += data
                if not data:
                    selector.unregister(pipe)
    return False, outputs.values()


@contextlib.contextmanager
def _pipe_of(data):
    """A pipe that yields the bytes, fed by a process so that no size can block the caller."""
    if data is None:
        yield subprocess.DEVNULL
        return
    with open(os.memfd_create("input"), "w+b") as source:
        source.write(data.encode() if isinstance(data, str) else data)
        source.seek(0)
        with subprocess.Popen(["cat"], stdin=source, stdout=subprocess.PIPE) as feeder:
            yield feeder.stdout


def run(argv, *, status=0, input=None, env=None, cwd=None, timeout=TIMEOUT_SECONDS, label=None):
    """Runs a command, then kills its process group. `env` adds to the environment."""
    __tracebackhide__ = True
    argv = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in argv]
    with _pipe_of(input) as stdin, subprocess.Popen(
            argv, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=cwd,
            env={**os.environ, **(env or {})}, start_new_session=True) as process:
        try:
            in_time, outputs = _collect(process, timeout)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    result = Result(label or shlex.join(argv), code, *map(bytes, outputs))
    if not in_time:
        pytest.fail(f"still running after {timeout} s: {result!r}")
    return result.expect(status)
