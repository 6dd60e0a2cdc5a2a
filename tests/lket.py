"""Writes LKET's per-CPU files from Python, for traces with known answers."""

import struct

CYCLES, GETTIMEOFDAY, SCHED_CLOCK = 1, 2, 3
CODES = {"INT8": "b", "INT8b": "b", "INT16": "h", "INT32": "i", "INT64": "q"}

# Group, hook, description and fields, as layout D has them.
KINDS = [
    (2, 1, "addevent.syscall.entry", "STRING syscall"),
    (2, 2, "addevent.syscall.return", "STRING syscall"),
    (3, 1, "process_snapshot", "INT32 tid INT32 pid INT32 ppid STRING pname"),
    (3, 3, "addevent.process.execve", "INT32 pid STRING pname"),
    (3, 5, "addevent.process.fork", "INT32 tid INT32 pid INT32 ppid"),
    (4, 3, "addevent.ioscheduler.elv_next_request.entry", "STRING elv_name"),
    (5, 1, "addevent.tskdispatch.ctxswitch", "INT32 prev_pid INT32 next_pid INT8 prev_state"),
    (7, 1, "addevent.pagefault", "INT64 addr INT8 write"),
    (8, 1, "addevent.netdev.receive",
     "STRING dev_name INT32 data_len INT16 protocol INT32 buff_size"),
    (9, 21, "addevent.iosyscall.lseek.entry", "INT64 fd INT64 offset INT8b whence"),
    (9, 22, "addevent.iosyscall.lseek.return", "INT64 return"),
    (9, 25, "addevent.iosyscall.sync.entry", ""),
    (11, 1, "addevent.signal.send.entry", "INT8 sig INT8 shared INT8 send2queue INT32 pid"),
    (15, 1, "cpu_freq", "INT64 cpufreq"),
]
LATER_KINDS = [
    (3, 3, "process.execve", "INT32 tid INT32 pid INT32 ppid STRING pname"),
    (3, 7, "process.exit.entry", "INT64 code"),
]


def string(text):
    return (text if isinstance(text, bytes) else text.encode()) + b"\0"


class Trace:
    """Stamps are given from `start`, in the timing method's unit."""

    def __init__(self, layout="D", order="<", timing=GETTIMEOFDAY, khz=2_000_000, start=10**15):
        self.layout, self.order, self.start = layout, order, start
        self.files, self.types = {}, {}
        self.append(0, struct.pack(order + "IH5BI", 0xAEFCDB6B, 9, 1, 1, 2, timing, 64, khz))
        for group, hook, description, fields in KINDS + LATER_KINDS * (layout != "D"):
            self.record(0, 1, 5, bytes([group, hook]) + string(description))
            self.register(group, hook, fields.split()[::2], fields.split()[1::2])

    def append(self, cpu, data):
        frame = struct.pack(self.order + "II", 7, len(data)) if self.layout == "F" else b""
        self.files.setdefault(cpu, bytearray()).extend(frame + data)

    def register(self, group, hook, types, names, user=False, stamp=0):
        self.types[group, hook, user] = types
        lists = string(":".join(types)) + b":".join(string(name)[:-1] for name in names) + b"\0"
        self.record(stamp, 1, 3 if user else 1, bytes([group, hook]) + lists * bool(types))

    def record(self, stamp, group, hook, system, user=b"", cpu=0, tid=9, pid=None, total=None):
        ids = group << 24 | hook << 16 | cpu << 8
        words = [tid << 32 | ids] if self.layout == "D" else [tid << 32 | (pid or tid),
                                                              1 << 32 | ids]
        size = 8 + 8 * len(words) + len(system)
        self.append(cpu, struct.pack(f"{self.order}HHq{len(words)}Q",
                                     size + len(user) if total is None else total, size,
                                     self.start + stamp, *words) + system + user)

    def pack(self, types, values):
        return b"".join(string(value) if kind == "STRING"
                        else struct.pack(self.order + CODES[kind], value)
                        for kind, value in zip(types, values))

    def add(self, stamp, group, hook, *values, user=(), **head):
        self.record(stamp, group, hook, self.pack(self.types[group, hook, False], values),
                    self.pack(self.types.get((group, hook, True), []), user), **head)
        return self

    def write(self, folder):
        """Returns the files' names."""
        for cpu, data in self.files.items():
            (folder / f"stpd_cpu{cpu}").write_bytes(data)
        return [f"stpd_cpu{cpu}" for cpu in sorted(self.files)]
