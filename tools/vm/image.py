"""Fetches a Debian kernel and builds its initramfs, once, in the user's cache."""

import hashlib
import lzma
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from .archive import open_archive
from .cache import cached, output_of
from .machines import ARM64, X86_64, Machine

HERE = Path(__file__).resolve().parent


class Kernel(NamedTuple):
    suite: str
    packages: list  # regular expressions, of which the newest match is taken
    machine: Machine = X86_64


KERNELS = {
    "5.10": Kernel("bullseye", [r"linux-image-5\.10\.0-\d+-amd64"]),
    "6.1": Kernel("bookworm", [r"linux-image-6\.1\.0-\d+-amd64"]),
    "6.12": Kernel("bookworm", [r"linux-image-6\.12\.\d+\+deb12-amd64"]),
    "6.12-rt": Kernel("bookworm", [r"linux-image-6\.12\.\d+\+deb12-rt-amd64"]),
    "6.18": Kernel("trixie-backports", [r"linux-image-6\.18\.\d+\+deb13-amd64"]),
    "7.3": Kernel("trixie-backports", [rf"linux-{part}-7\.3\.\d+\+deb13-amd64"
                                       for part in ("base", "binary", "modules")]),
    "arm64": Kernel("bookworm", [r"linux-image-6\.1\.0-\d+-arm64"], ARM64),
}

BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
# Most of a kernel package drives hardware that no guest has.
UNUSED_MODULES = ["sound", "drivers/gpu", "drivers/media", "drivers/net/ethernet",
                  "drivers/net/wireless", "drivers/infiniband", "drivers/iio", "drivers/staging"]
# Decompressing these under emulation would cost every test that loads one.
COMMON_MODULES = ["fs/xfs", "fs/btrfs", "fs/ext4", "fs/jbd2", "drivers/md", "drivers/block"]


def _unpack_kernel(kernel, folder):
    with open_archive(kernel.suite, kernel.machine.architecture) as archive:
        archive.unpack([archive.newest(pattern) for pattern in kernel.packages], folder)
    if not (folder / "lib").exists():
        (folder / "lib").symlink_to("usr/lib")
    modules = next((folder / "lib/modules").iterdir())
    if (modules / "vmlinuz").exists():
        (folder / "boot").mkdir(exist_ok=True)
        (modules / "vmlinuz").rename(folder / "boot" / f"vmlinuz-{modules.name}")
    for unused in UNUSED_MODULES:
        shutil.rmtree(modules / "kernel" / unused, ignore_errors=True)
    for common in COMMON_MODULES:
        for packed in list((modules / "kernel" / common).rglob("*.ko.xz")):
            packed.with_suffix("").write_bytes(_module_bytes(packed))
            packed.unlink()
    output_of("depmod", "-b", folder, modules.name)


def _module_bytes(path):
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


class Image:
    """The files that boot one kernel: .vmlinuz, .initrd and the folder of .modules."""

    def __init__(self, kernel):
        self.machine = KERNELS[kernel].machine
        self._tree = cached(f"kernel-{kernel}", lambda to: _unpack_kernel(KERNELS[kernel], to))
        self.modules = next((self._tree / "lib/modules").iterdir())
        self.vmlinuz = self._tree / "boot" / f"vmlinuz-{self.modules.name}"
        recipe = b"".join((HERE / name).read_bytes() for name in ("image.py", "init", "agent.c"))
        name = f"initrd-{self.modules.name}-{hashlib.sha256(recipe).hexdigest()[:12]}"
        self.initrd = cached(name, self._make_initrd) / "initrd.img"

    def _boot_modules(self):
        """The modules that reach the host, each after those that it needs."""
        plan = output_of("modprobe", "-d", self._tree, "-S", self.modules.name, "-C", "/dev/null",
                         "--show-depends", "-a", *BOOT_MODULES, text=True)
        return [Path(path) for path in dict.fromkeys(re.findall(r"^insmod (.*\S)", plan, re.M))]

    def _make_initrd(self, folder):
        root = folder / "root"
        (root / ".boot").mkdir(parents=True)
        shutil.copy(HERE / "init", root)
        shutil.copy(self.machine.root() / "bin/busybox", root / ".boot")
        output_of(self.machine.compiler, "-static", "-Os", "-s", "-Wall", "-Wextra", "-Werror",
                  HERE / "agent.c", "-o", root / ".boot/agent")
        for order, module in enumerate(self._boot_modules()):
            (root / f".boot/{order:02}.ko").write_bytes(_module_bytes(module))
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        archive = output_of("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", cwd=root,
                            input=names.encode())
        (folder / "initrd.img").write_bytes(archive)
        shutil.rmtree(root)
