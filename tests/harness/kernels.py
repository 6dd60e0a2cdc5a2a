"""Runs shell scripts as root on a kernel: the development machine's, or a guest's."""

import subprocess
import textwrap

import pytest
from vm import KERNELS, ROOT, search_path

from .command import BUILD, RELEASE, Ktrail
from .process import TIMEOUT_SECONDS, Result, run


def _bash(script):
    return ["/bin/bash", "-e", "-o", "pipefail", "-c", textwrap.dedent(script)]


class Kernel:
    """Scripts start in .dir, which the host sees at the same path and where .ktrail reads."""

    def __init__(self, name, folder):
        self.name = name
        self.is_guest = name != "dev"
        self.build = KERNELS[name].machine.build if self.is_guest else RELEASE
        self.dir = folder
        self.ktrail = Ktrail(folder)

    def sh(self, script, *, status=0, env=None, timeout=TIMEOUT_SECONDS):
        """Runs a script under `bash -e -o pipefail`, then kills its process group."""
        __tracebackhide__ = True
        label = f"on {self.name}: {textwrap.dedent(script)}"
        env = {"ROOT": str(ROOT), "KTRAIL_RELEASE": str(self.build / "ktrail"), **(env or {})}
        return self._run(_bash(script), label, env, timeout).expect(status)


class DevKernel(Kernel):
    """Its scripts share a mount namespace, so their mounts end with the test."""

    HOLDER = ("mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing; "
              "echo ready; read _")

    def __init__(self, folder):
        super().__init__("dev", folder)
        self._holder = subprocess.Popen(["unshare", "--mount", "sh", "-c", self.HOLDER],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self._holder.stdout.readline():
            self.close()
            pytest.skip("live tests on this machine's own kernel need root")

    def close(self):
        self._holder.communicate()

    def _run(self, argv, label, env, timeout):
        __tracebackhide__ = True
        enter = ["nsenter", f"--target={self._holder.pid}", "--mount", f"--wdns={self.dir}"]
        return run(enter + argv, status=None, timeout=timeout, label=label,
                   env={"PATH": f"{BUILD}:{search_path()}", "LANG": "C.UTF-8", **env})


class GuestKernel(Kernel):
    """`connect` returns the vm.Guest to use, which may be a new one after the last has died."""

    def __init__(self, name, folder, connect):
        super().__init__(name, folder)
        self._connect = connect

    @property
    def guest(self):
        return self._connect()

    def restart(self, script):
        """Runs a script that ends in a reset or a crash kernel; sh() then reaches the new one."""
        self.guest.restart(_bash(script), cwd=self.dir)
        self.guest.take_warnings()

    def panic(self, script):
        """Runs a script that ends in a panic. The guest then waits for dump()."""
        self.guest.panic(_bash(script), cwd=self.dir)
        self.guest.take_warnings()

    def dump(self, name="vmcore", format="elf"):
        self.guest.dump(self.dir / name, format)
        return self.dir / name

    def _run(self, argv, label, env, timeout):
        __tracebackhide__ = True
        guest = self.guest
        done = guest.run(argv, cwd=self.dir, env=env, timeout=timeout)
        result = Result(label, done.returncode, done.stdout, done.stderr)
        if warnings := guest.take_warnings():
            # A kernel that has warned would upset later tests, and warns of most things only once.
            guest.close()
            pytest.fail(f"the kernel warned:\n{warnings}\n{result!r}")
        return result
