"""A tree of Debian's arm64 packages: the cross build's libraries, and the arm64 guest's programs.

It is of this machine's own suite, since the cross compiler brings that suite's C library.
"""

import hashlib
import os
import platform
import re
import shutil
from pathlib import Path

from .archive import open_archive
from .cache import cached

ROOT = Path(__file__).resolve().parents[2]
UNUSED = ["usr/share/doc", "usr/share/info", "usr/share/locale", "usr/share/man"]


def _listed(group):
    lists = (ROOT / "packaging/packages").glob(f"{group}-*.txt")
    return {name for path in lists for name in re.sub("#.*", "", path.read_text()).split()}


def _packages():
    libraries = {name for name in _listed("build") if name.endswith("-dev")}
    return sorted(libraries | _listed("sysroot"))


def _unpack(suite, packages, root):
    for merged in ("bin", "sbin", "lib"):
        (root / "usr" / merged).mkdir(parents=True)
        (root / merged).symlink_to(f"usr/{merged}")
    with open_archive(suite, "arm64") as archive:
        archive.unpack(packages, root, with_dependencies=True)
    for unused in UNUSED:
        shutil.rmtree(root / unused, ignore_errors=True)
    # The linker would follow these out of the tree.
    for link in (root / "usr/lib").rglob("*.so"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = (root / link.readlink().parent.relative_to("/")).resolve()
            target = os.path.relpath(target / link.readlink().name, link.parent.resolve())
            link.unlink()
            link.symlink_to(target)
    # No package's own script has run, so there are no alternatives.
    (root / "usr/bin/awk").symlink_to("mawk")


def arm64_root():
    suite, packages = platform.freedesktop_os_release()["VERSION_CODENAME"], _packages()
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    return cached(f"arm64-{suite}-{digest}", lambda root: _unpack(suite, packages, root))
