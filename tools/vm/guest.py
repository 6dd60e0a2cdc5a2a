"""One running QEMU guest: boots it, runs commands in it, and watches its kernel's console."""

import contextlib
import io
import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .channels import Agent, GuestError, Qmp
from .image import Image
from .sysroot import ROOT

BOOT_SECONDS = 300

# A busy host stalls an emulated CPU at any moment, which the watchdogs would blame on the kernel.
PARAMETERS = ("loglevel=5 panic=-1 mitigations=off cryptomgr.notests nowatchdog "
              "rcupdate.rcu_cpu_stall_suppress=1")
WARNING = re.compile(r"WARNING: |BUG: |kernel BUG|Oops|Call Trace:|Kernel panic|"
                     r"general protection fault[,:]|blocked for more than|ftrace failed")
PANIC_ENDED = "---[ end Kernel panic"

SET_UP = """
set -e
share() {{
    mkdir -p "$2"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}}
{mounts}
ln -s /.host/etc/alternatives /.host/etc/ld.so.cache /.host/etc/mke2fs.conf /etc
ln -s /usr/lib/os-release /etc
for entry in /usr/lib/*; do [ "$entry" = /usr/lib/modules ] || set -- "$@" "$entry"; done
ln -s "$@" /lib
ln -s /.host/boot/{vmlinuz} /boot/vmlinuz
ln -s /.host/initrd/initrd.img /boot/initrd.img
"""


def search_path(build=ROOT / "build"):
    """The PATH of commands that run beside ktrail, on any kernel."""
    return f"{build}:{build}/programs:/usr/sbin:/usr/bin:/sbin:/bin"


def _deadline(seconds):
    return seconds and time.monotonic() + seconds


def _option_value(path):
    return str(path).replace(",", ",,")


class Guest:
    """A booted guest, which sees its machine's /usr and the checkout read-only. Use it in a `with`.

    writable, readable: more host folders, seen at the same paths
    append:    more kernel parameters
    disks:     sizes in bytes of empty disks, or paths of raw images: /dev/vda, /dev/vdb...
    qemu:      more arguments for QEMU
    parallel:  a host thread for each CPU, which is slower but lets them race
    reboots:   a reset starts the kernel again instead of ending the guest
    dumpable:  a panic does not end the guest, for panic() and dump()
    """

    def __init__(self, kernel, *, writable=(), readable=(), append="", memory_mb=1024, cpus=2,
                 disks=(), qemu=(), parallel=False, reboots=False, dumpable=False):
        self.kernel = kernel
        self.image = Image(kernel)
        self.machine = self.image.machine
        self._console_checked = 0
        self._shares = self._list_shares(readable, writable)
        self._modules = ["virtio_blk"] * bool(disks) + ["qemu_fw_cfg"] * dumpable
        arguments = [
            "-accel", f"tcg,thread={'multi' if parallel else 'single'}",
            "-smp", str(cpus), "-m", str(memory_mb),
            "-kernel", self.image.vmlinuz, "-initrd", self.image.initrd,
            "-append", f"{self.machine.console} {PARAMETERS} {'panic=0 ' * dumpable}{append}",
            *qemu]
        if not reboots:
            arguments += ["-no-reboot"]
        if dumpable:
            arguments += ["-device", "vmcoreinfo"]

        self._resources = contextlib.ExitStack()
        with self._resources:
            self._folder = Path(self._resources.enter_context(
                tempfile.TemporaryDirectory(prefix="ktrail-guest-")))
            self._start_qemu(arguments + self._share_arguments() + self._disk_arguments(disks))
            self.qmp("qmp_capabilities")
            self._await_boot(BOOT_SECONDS)
            self._resources = self._resources.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._resources.close()

    @property
    def alive(self):
        return self._qemu.poll() is None

    def run(self, argv, *, cwd="/", env=None, timeout=None, stdout=None, stderr=None):
        """Runs a command as root, then kills its process group. Returns a CompletedProcess.

        Output is captured as bytes, unless binary files are given to receive it.
        """
        captured = {"1": io.BytesIO(), "2": io.BytesIO()}
        sinks = {"1": stdout or captured["1"], "2": stderr or captured["2"]}
        deadline = _deadline(timeout)
        with self._stopping_on_error(captured.values()):
            self._start(argv, cwd, env)
            while (frame := self._agent.frame(deadline))[0] != "x":
                if frame[0] not in sinks:
                    raise GuestError("the guest restarted")
                sinks[frame[0]].write(frame[1])
                sinks[frame[0]].flush()
        return subprocess.CompletedProcess(argv, frame[1][0],
                                           *(sink.getvalue() for sink in captured.values()))

    def restart(self, argv, *, cwd="/", timeout=BOOT_SECONDS):
        """Runs a command that ends in a reset or a kexec, and waits for the next kernel."""
        self._start(argv, cwd)
        self._await_boot(timeout)

    def panic(self, argv, *, cwd="/", timeout=BOOT_SECONDS):
        """Runs a command that ends in a panic, and then pauses the dumpable guest."""
        deadline = _deadline(timeout)
        with self._stopping_on_error():
            self._start(argv, cwd)
            while PANIC_ENDED not in self.console():
                if time.monotonic() > deadline:
                    raise GuestError("the guest did not panic")
                self._agent.refuse_exit(0.1)
        self.qmp("stop")

    def dump(self, path, format="elf"):
        """Writes the guest's memory to a file on the host."""
        self.qmp("dump-guest-memory", paging=False, protocol=f"file:{path}", format=format)

    def qmp(self, command, **arguments):
        with self._stopping_on_error():
            return self._qmp.execute(command, arguments, _deadline(BOOT_SECONDS))

    def console(self):
        """All that the kernel and QEMU have printed."""
        log = self._console.fileno()
        return os.pread(log, os.fstat(log).st_size, 0).decode(errors="replace").replace("\r", "")

    def take_warnings(self):
        """The console from the first kernel warning since the last call, or ''."""
        text = self.console()
        fresh, self._console_checked = text[self._console_checked:], len(text)
        found = WARNING.search(fresh)
        return fresh[fresh.rfind("\n", 0, found.start()) + 1:] if found else ""

    def _list_shares(self, readable, writable):
        """Returns (host folder, guest folder, writable), parents first."""
        root = self.machine.root()
        shares = {"/usr": (root / "usr", False), "/.host/etc": (root / "etc", False),
                  "/.host/boot": (self.image.vmlinuz.parent, False),
                  "/.host/initrd": (self.image.initrd.parent, False),
                  f"/lib/modules/{self.image.modules.name}": (self.image.modules, False)}
        for folders, may_write in (([ROOT, *readable], False), (writable, True)):
            for folder in folders:
                shares[str(Path(folder).resolve())] = (Path(folder).resolve(), may_write)
        return [(host, guest, may_write) for guest, (host, may_write) in sorted(shares.items())]

    def _share_arguments(self):
        arguments = []
        for tag, (host, _, may_write) in enumerate(self._shares):
            arguments += ["-virtfs", f"local,path={_option_value(host)},mount_tag=share{tag},"
                          f"security_model=none,multidevs=remap{',readonly=on' * (not may_write)}"]
        return arguments

    def _disk_arguments(self, disks):
        arguments = []
        for number, disk in enumerate(disks):
            if isinstance(disk, int):
                size, disk = disk, self._folder / f"disk{number}"
                with open(disk, "wb") as image:
                    image.truncate(size)
            arguments += ["-drive", f"file={_option_value(disk)},format=raw,if=virtio,"
                          "cache=unsafe,discard=unmap"]
        return arguments

    def _start_qemu(self, arguments):
        # It has no name and outlives close(), so that the console can explain a failure.
        self._console = tempfile.TemporaryFile("a+b")
        agent, agent_peer = socket.socketpair()
        qmp, qmp_peer = socket.socketpair()
        self._agent = self._resources.enter_context(contextlib.closing(Agent(agent)))
        self._qmp = self._resources.enter_context(contextlib.closing(Qmp(qmp)))
        with agent_peer, qmp_peer:
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self.machine.qemu, "-nodefaults",
                 "-nic", "none", "-display", "none", "-serial", "stdio",
                 "-chardev", f"socket,id=agent,fd={agent_peer.fileno()}",
                 "-device", "virtio-serial-pci,max_ports=2",
                 "-device", "virtserialport,chardev=agent",
                 "-chardev", f"socket,id=qmp,fd={qmp_peer.fileno()}",
                 "-mon", "chardev=qmp,mode=control", *arguments],
                stdin=subprocess.DEVNULL, stdout=self._console, stderr=self._console,
                pass_fds=[agent_peer.fileno(), qmp_peer.fileno()])
        self._resources.callback(self._qemu.wait)
        self._resources.callback(self._qemu.kill)

    def _start(self, argv, cwd, env=None):
        self._agent.start(argv, cwd, {"PATH": search_path(self.machine.build), "HOME": "/root",
                                      "LANG": "C.UTF-8", "DM_DISABLE_UDEV": "1", **(env or {})})

    def _await_boot(self, timeout):
        deadline = _deadline(timeout)
        output = io.BytesIO()
        with self._stopping_on_error([output]):
            while (frame := self._agent.frame(deadline))[0] != "r":
                if frame[0] == "x" and frame[1][0]:
                    raise GuestError(f"the command ended with status {frame[1][0]}")
                output.write(frame[1])
        mounts = "\n".join(
            f"share share{tag} {shlex.quote(guest)} {'rw' if may_write else 'ro,cache=loose'}"
            for tag, (_, guest, may_write) in enumerate(self._shares))
        script = SET_UP.format(mounts=mounts, vmlinuz=self.image.vmlinuz.name)
        if self._modules:
            script += f"/usr/sbin/modprobe -a {' '.join(self._modules)}\n"
        done = self.run(["sh", "-c", script], env={"PATH": "/.boot"}, timeout=BOOT_SECONDS)
        if done.returncode:
            raise GuestError(f"setting up the guest: {done.stderr.decode()}")

    @contextlib.contextmanager
    def _stopping_on_error(self, outputs=()):
        """A conversation that broke off cannot be resumed, so the guest ends with it."""
        try:
            yield
        except GuestError as error:
            if not hasattr(error, "__notes__"):
                for output in outputs:
                    error.add_note(output.getvalue()[-4000:].decode(errors="replace"))
                error.add_note(f"console of {self.kernel}:\n{self.console()[-6000:]}")
            self.close()
            raise
        except BaseException:
            self.close()
            raise
