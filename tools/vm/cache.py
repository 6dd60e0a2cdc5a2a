"""The user's cache, where what guests boot from is made once and shared by every checkout."""

import fcntl
import os
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ktrail"


def output_of(*argv, **options):
    """Runs one of Debian's tools, whatever else is on the PATH."""
    environment = dict(os.environ, PATH="/usr/bin:/usr/sbin:/bin:/sbin", LC_ALL="C")
    return subprocess.run(argv, check=True, env=environment, stdout=subprocess.PIPE,
                          **options).stdout


def cached(name, make):
    """Returns the folder CACHE/name, which make(folder) fills unless someone already has."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                draft = Path(scratch) / name
                draft.mkdir()
                make(draft)
                draft.rename(folder)
    return folder
