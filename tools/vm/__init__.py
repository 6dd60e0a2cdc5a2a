"""Throw-away QEMU guests on Debian's kernels, for ./run guest, the tests and the benchmarks."""

from .guest import ROOT, Guest, GuestError, search_path
from .image import KERNELS

__all__ = ["KERNELS", "ROOT", "Guest", "GuestError", "search_path"]
