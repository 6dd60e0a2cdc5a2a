"""Fetches a Debian kernel and builds its initramfs, once, in the user's cache."""

import fcntl
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ktrail"
KERNELS = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}

BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
# Most of a kernel package drives hardware that no guest has.
UNUSED_MODULES = ["sound", "drivers/gpu", "drivers/media", "drivers/net/ethernet",
                  "drivers/net/wireless", "drivers/infiniband", "drivers/iio", "drivers/staging"]
# Decompressing these under emulation would cost every test that loads one.
COMMON_MODULES = ["fs/xfs", "fs/btrfs", "fs/ext4", "fs/jbd2", "drivers/md", "drivers/block"]


def _run(*argv, **options):
    environment = dict(os.environ, PATH="/usr/bin:/usr/sbin:/bin:/sbin", LC_ALL="C")
    return subprocess.run(argv, check=True, env=environment, stdout=subprocess.PIPE,
                          **options).stdout


def _cached(name, make):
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


def _download(meta_package, folder):
    depends = _run("apt-cache", "depends", meta_package, text=True)
    package = re.search(r"Depends: (linux-image-\S+)", depends)[1]
    print(f"run: fetching {package}", file=sys.stderr)
    _run("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package, cwd=folder)
    return next(folder.glob("*.deb"))


def _unpack_kernel(meta_package, folder):
    try:
        package = _download(meta_package, folder)
    except (subprocess.CalledProcessError, TypeError):
        _run(HERE.parent / "install-packages", "--update")
        package = _download(meta_package, folder)
    _run("dpkg-deb", "-x", package, folder)
    package.unlink()
    if not (folder / "lib").exists():
        (folder / "lib").symlink_to("usr/lib")
    modules = next((folder / "lib/modules").iterdir())
    for unused in UNUSED_MODULES:
        shutil.rmtree(modules / "kernel" / unused, ignore_errors=True)
    for common in COMMON_MODULES:
        for packed in list((modules / "kernel" / common).rglob("*.ko.xz")):
            packed.with_suffix("").write_bytes(_module_bytes(packed))
            packed.unlink()
    _run("depmod", "-b", folder, modules.name)


def _module_bytes(path):
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


class Image:
    """The files that boot one kernel: .vmlinuz, .initrd and the folder of .modules."""

    def __init__(self, kernel):
        self._tree = _cached(f"kernel-{kernel}", lambda to: _unpack_kernel(KERNELS[kernel], to))
        self.modules = next((self._tree / "lib/modules").iterdir())
        self.vmlinuz = self._tree / "boot" / f"vmlinuz-{self.modules.name}"
        recipe = b"".join((HERE / name).read_bytes() for name in ("image.py", "init", "agent.c"))
        name = f"initrd-{self.modules.name}-{hashlib.sha256(recipe).hexdigest()[:12]}"
        self.initrd = _cached(name, self._make_initrd) / "initrd.img"

    def _boot_modules(self):
        """The modules that reach the host, each after those that it needs."""
        plan = _run("modprobe", "-d", self._tree, "-S", self.modules.name, "-C", "/dev/null",
                    "--show-depends", "-a", *BOOT_MODULES, text=True)
        return [Path(path) for path in dict.fromkeys(re.findall(r"^insmod (.*\S)", plan, re.M))]

    def _make_initrd(self, folder):
        root = folder / "root"
        (root / ".boot").mkdir(parents=True)
        shutil.copy(HERE / "init", root)
        shutil.copy("/bin/busybox", root / ".boot")
        _run("gcc", "-static", "-Os", "-s", "-Wall", "-Wextra", "-Werror", HERE / "agent.c",
             "-o", root / ".boot/agent")
        for order, module in enumerate(self._boot_modules()):
            (root / f".boot/{order:02}.ko").write_bytes(_module_bytes(module))
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        archive = _run("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", cwd=root,
                       input=names.encode())
        (folder / "initrd.img").write_bytes(archive)
        shutil.rmtree(root)
