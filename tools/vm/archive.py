"""Unpacks packages of any Debian suite and architecture, without installing them.

apt gets a state of its own for this, so the machine's sources and architectures stay as they are.
Only the mirror and the proxy come from the machine's configuration.
"""

import contextlib
import functools
import re
import sys
import tempfile
from pathlib import Path

from .cache import output_of
from .channels import GuestError

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@functools.cache
def mirror(label):
    """Where this machine gets the archive `Debian` or `Debian-Security`, or None."""
    def look():
        return output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}",
                         text=True).split()

    if not look():
        output_of(Path(__file__).resolve().parents[1] / "install-packages", "--update")
    return next(iter(look()), None)


def _sources(suite):
    if not mirror("Debian"):
        raise GuestError("apt knows no Debian mirror, and the guests come from Debian's archive")
    lines = f"deb [signed-by={KEYRING}] {mirror('Debian')} {suite} main\n"
    # Debian 12's newer kernels are in its security archive.
    if suite == "bookworm" and mirror("Debian-Security"):
        lines += f"deb [signed-by={KEYRING}] {mirror('Debian-Security')} {suite}-security main\n"
    return lines


def _by_number(name):
    return [int(number) for number in re.findall(r"\d+", name)]


class Archive:
    """One suite for one architecture, as seen by a machine with nothing installed."""

    def __init__(self, folder, suite, architecture):
        self._suite = suite
        self._downloads = folder / "archives"
        for part in ("lists/partial", "archives/partial", "empty"):
            (folder / part).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(_sources(suite))
        settings = {
            "Dir::Etc::sourcelist": folder / "sources.list",
            "Dir::Etc::sourceparts": folder / "empty",
            "Dir::Etc::preferencesparts": folder / "empty",
            "Dir::State": folder, "Dir::State::status": folder / "status",
            "Dir::Cache": folder, "Dir::Cache::pkgcache": "pkgcache.bin",
            "APT::Architecture": architecture, "APT::Architectures": architecture,
            "APT::Sandbox::User": "root", "Acquire::Languages": "none", "Acquire::Retries": 3}
        # The machine's hooks would clean or index the machine's own folders.
        (folder / "apt.conf").write_text(
            "#clear APT::Update;\n#clear APT::Architectures;\n"
            + "".join(f'{name} "{value}";\n' for name, value in settings.items()))
        self._options = ["-c", folder / "apt.conf"]
        output_of("apt-get", *self._options, "-qq", "update")

    def newest(self, pattern):
        """The name with the highest numbers among those that match a regular expression."""
        names = output_of("apt-cache", *self._options, "pkgnames", text=True).split()
        matches = [name for name in names if re.fullmatch(pattern, name)]
        if not matches:
            raise GuestError(f"Debian's {self._suite} has no package like {pattern}")
        return max(matches, key=_by_number)

    def unpack(self, packages, folder, with_dependencies=False):
        print(f"run: fetching {' '.join(packages)}", file=sys.stderr)
        how = ["download"]
        if with_dependencies:
            how = ["install", "--download-only", "--no-install-recommends"]
        output_of("apt-get", *self._options, "-qq", *how, *packages, cwd=self._downloads)
        for package in sorted(self._downloads.glob("*.deb")):
            output_of("bash", "-o", "pipefail", "-c",
                      'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"',
                      package, folder)
            package.unlink()


@contextlib.contextmanager
def open_archive(suite, architecture):
    with tempfile.TemporaryDirectory(prefix="ktrail-apt-") as folder:
        yield Archive(Path(folder), suite, architecture)
