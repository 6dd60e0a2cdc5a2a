"""The kinds of machine that a guest can be, and where the programs for each come from."""

from pathlib import Path
from typing import Callable, NamedTuple

from .sysroot import ROOT, arm64_root


class Machine(NamedTuple):
    architecture: str  # Debian's name
    qemu: list
    console: str  # with the other kernel parameters that only this machine takes
    compiler: str
    root: Callable[[], Path]  # gives the tree that has the guest's /usr and /etc
    variant: str  # for tools/build
    build: Path


# Asking ACPI for each device's interrupt would take a third of the boot.
X86_64 = Machine("amd64", ["qemu-system-x86_64"],
                 "console=ttyS0 no_timer_check tsc=reliable acpi=noirq",
                 "gcc", lambda: Path("/"), "release", ROOT / "build")
# Newer processors sign their pointers, which is slow to emulate.
ARM64 = Machine("arm64", ["qemu-system-aarch64", "-machine", "virt", "-cpu", "neoverse-n1"],
                "console=ttyAMA0", "aarch64-linux-gnu-gcc", arm64_root, "arm64",
                ROOT / "build/arm64")
