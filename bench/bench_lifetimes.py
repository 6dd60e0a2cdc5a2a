"""Whether the readers that run for ever stay the same size while tasks and names come and go."""

import os
import pty
import subprocess
import time
from pathlib import Path

from framework import KTRAIL, benchmark

READERS = {
    "watch": ["watch", "--when", 'file.open.path == "/none"'],
    "script": ["script", "names.lua"],
    "the live view": ["summary", "--section", "tasks", "--interval", "200ms"],
}


def anonymous_bytes(pid):
    """The kernel's buffers are mapped too, and their pages count once they are touched."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


def is_tracing(pid):
    return "bpf-map" in Path(f"/proc/{pid}/maps").read_text()


@benchmark
def short_tasks(bench):
    """All three follow one shell, which runs a tenth of the tasks and then the rest."""
    (bench.dir / "names.lua").write_text(
        'ktrail.on("file.open", function(e) local _ = e.path, e.comm end)')
    program, count = KTRAIL.parent / "programs/short_lives", bench.scaled(2_000_000)
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    shell = subprocess.Popen(["sh"], stdin=subprocess.PIPE, text=True, cwd=bench.dir)
    readers = {
        name: subprocess.Popen([KTRAIL, *words, "--live", "-p", str(shell.pid)], cwd=bench.dir,
                               stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                               stdout=terminal if "view" in name else subprocess.DEVNULL,
                               env={**os.environ, "TERM": "xterm"})
        for name, words in READERS.items()}

    def peaks_while_running(tasks):
        done, peaks = bench.dir / f"done-{tasks}", dict.fromkeys(readers, 0)
        print(f"taskset -c 0 {program} {tasks}; sleep 1; >{done}", file=shell.stdin, flush=True)
        while not done.exists():
            time.sleep(0.05)
            peaks = {name: max(peaks[name], anonymous_bytes(readers[name].pid)) for name in readers}
            try:
                os.read(screen, 1 << 16)
            except BlockingIOError:
                pass
        return peaks

    try:
        while not all(is_tracing(reader.pid) for reader in readers.values()):
            time.sleep(0.1)
        time.sleep(1)
        early, late = peaks_while_running(count // 10), peaks_while_running(count - count // 10)
    finally:
        for process in (*readers.values(), shell):
            process.kill()
            process.wait()
        os.close(screen)
        os.close(terminal)
    for name in readers:
        bench.row(f"memory of {name} over {count:,} short tasks and names", late[name], "B",
                  peer=("over a tenth as many", early[name]), ratio_at_most=1)
