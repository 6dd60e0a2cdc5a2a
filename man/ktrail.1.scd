ktrail(1)

# NAME

ktrail - record what the Linux kernel does, and for whom

# SYNOPSIS

*ktrail record* [_OPTION_...] (*--* _COMMAND_... | *-p* _PID_ | *-d* _DEVICE_ | *-a*)

*ktrail* _READER_ [_OPTION_...] [_FILE_... | *--kernel* | *--* _COMMAND_... | *-a* | *--live*]

# DESCRIPTION

ktrail records system calls, scheduling, kernel functions and disk I/O into one
small file, and answers questions from that file, from other tracers' files,
from a crash dump, or live. Recording needs root, or CAP_BPF and CAP_PERFMON.
Reading a file needs no privilege.

Times are written 1s, 250ms or 50us, and sizes 64K or 16M.

# COMMANDS

*why* [*--slowest* _N_] [*--busy*] [*--top* _N_] [*--by* task|pid|comm|cgroup]
	Where the wall time went, and because of whom: of the traced command, of the
	threads that the filters select, or of the slowest or selected calls.
	*--busy* leaves out calls that waited for something to do. Live, it implies
	*-e wait*, *--decode* and *--neighbours*.

*record*
	Trace a scope into _trace.ktr_. An existing file is kept as _trace.ktr.old_.

*summary* [*--top* _N_] [*--by* task|pid|comm|cgroup] [*--section* _NAMES_] [*--interval* _TIME_]
	Where the time went: calls, tasks, files, disks and functions. *--by* says
	which threads share a row; text goes by pid, and JSON and CSV by task.
	*--section* chooses tables. With one, *--interval* gives a table for each
	stretch of that length.

*diff* [*--per* auto|run|second] [*--section* _NAMES_] [*--top* _N_] _BEFORE_ _AFTER_
	What changed between two traces, the largest effect on time first. Rows are
	paired by name. *--per* compares the totals of one run each, or rates; the
	default is totals for two commands, and else rates. *--top* also lists changes
	that are within noise.

*syscalls* [*--no-decode*]
	The system calls, one a line, in the notation of *strace*(1). Live, it implies
	*--decode* unless it is given *--no-decode*.

*now* (*-p* _PID_ | *--cgroup* _GROUP_) [*--descendants*] [*--no-stacks*]
	What each thread is in at this moment: its call, its stacks, who holds the
	lock that it waits for, and deadlocks. It never stops the process.

*report* [*--tree*]
	The events, one a line. *--tree* indents kernel functions as a call tree.

*info* [*--verify*]
	What a trace holds, and whether it is whole. *--verify* reads all of a file
	that is over 32 MiB or 5 million events, instead of trusting its index.

*io count*|*latency*|*top*|*files*|*reads*
	Disk I/O; see *ktrail-io*(1).

*watch*
	Wait for a rare event and show what led to it; see *ktrail-watch*(1).

*sql*
	Ask a trace in SQL; see *ktrail-sql*(1).

*script*
	Run a Lua script over the events; see *ktrail-script*(1).

*export --to* _FORMAT_
	Write a trace as ktr, html, perfetto, folded, pprof, sqlite, mysql, clickhouse,
	blktrace or blkparse. folded and pprof are stacks weighed by time: off the CPU
	if the trace has scheduling, else in kernel functions or system calls.
	*ktrail export --help* has the options of each.

*list events*|*functions* [_PATTERN_]
	What *-e* and *-f* can name. A pattern with a colon lists tracepoints.

*doctor*
	What this kernel allows, and how to get the rest.

*completion* bash|zsh
	Print a shell's completion script.

# RECORDING

*--* _COMMAND_...
	Run the command, and trace it and its descendants until it exits.

*-p*, *--pid* _PID_[,...]
	Trace running processes and their descendants, until the last has exited.

*--syscall* _NAMES_, *--slower-than* _TIME_, *--failed*
	Record only the system calls that pass all of these. The others are counted
	in the kernel, so that *summary* still has their totals.

*--cgroup* _GROUP_
	Trace a cgroup and all below it, with groups made later and tasks that move
	in: a path, a systemd unit, or a container's or pod's name or id. With a
	command, for as long as that runs.

*--descendants*, *--no-descendants*
	Whether the processes that they start are traced too, as they are by
	default, or only their threads.

*-d*, *--device* _DEVICE_
	Trace all I/O on a device, or on the device under a path. With a command or
	*-p*, record only the block events on it.

*-a*, *--all*
	Trace the whole system.

*--neighbours*, *--no-neighbours*
	Add the scheduling and disk I/O of all other tasks, but not their calls; or
	not, where a command implies it.

*--duration* _TIME_
	Stop after this long. A command that still runs is then ended.

*-e*, *--event* _EVENTS_
	Groups, names and globs, separated by commas. The groups are syscall,
	process, sched, file, block, page, net, signal, irq and func, and wait is all
	that *why* needs. A name with a
	colon, such as sched:sched_waking, is a kernel tracepoint. The default is
	syscall,file,block. Process events are always recorded.

*-f*, *--function* _FUNCTIONS_
	Kernel functions by name, glob, /regex/, _MODULE_:pattern or address. A
	leading ! excludes.

*--args*, *--returns*
	Record the functions' arguments; their returns and durations.

*--stop-at* _FUNCTION_
	Stop when this function is called.

*--stack* _EVENTS_
	Add a kernel backtrace to these events.

*--user-stack* _EVENTS_
	Add the program's own stack to these events, with functions and lines. For
	_wait_, only to long waits.

*--decode*
	Record the paths, socket addresses, time-outs and argv behind the arguments of
	calls. The environment and the data read and written are never recorded.

*--sync*
	Write back the files that the command dirtied before stopping.

*--buffer* _SIZE_
	The kernel's buffers, for all CPUs together. The default is 16 MiB for each
	CPU, but at most 512 MiB and a sixteenth of the memory or of ktrail's cgroup
	limit.

*--engine* auto|bpf|ftrace
	What captures the built-in events. ftrace is used where BPF cannot be.

*--user* _USER_
	Run the command as this user.

*-o*, *--output* _FILE_
	The file to write, or - for standard output.

*--ring* _SIZE_
	Keep only the latest events, compressed, in this much memory. They are
	written to _FILE_ at the end, and to _FILE_.1, _FILE_.2 and so on at each
	SIGUSR1. _FILE_ is always the latest.

*--rotate* _SIZE_|_TIME_, *--keep* _N_|_SIZE_
	Write _FILE_.000001 and so on, each of about this size or length (1h,
	10min), and keep the newest _N_, or so much in all. Each may be given twice,
	for both limits. The numbers go on from those of an earlier run. A full disk
	costs old parts or a counted gap, and does not end the recording.

# READING

Formats are recognised by content, also compressed or in an archive: .ktr,
blktrace, trace.dat, LKET, crash dumps, and the text of ftrace, trace-cmd, perf
script and blkparse. Give the files of one recording together, or
their folder. The default is _trace.ktr_. With a command, *-a* or *--live*, a
reader traces instead, and takes the options above that shape a capture. Given
*-p*, *-d* or *--cgroup* and no input, it reads _trace.ktr_ if there is one, and
else traces. A folder of rotated parts is one trace, also across restarts and
while it is being written.

*-i*, *--input* _FILE_
	An input; - is standard input.

*--kernel*, *--instance* _NAME_
	Read ftrace buffers that are in the kernel; choose a buffer there or in a
	file.

*--live*
	Trace now, within *-p* or *-d* if one is given, and else the whole system.

*--raw*
	Keep a foreign trace's own event names and fields.

*-e* _EVENTS_, *-p* _PID_, *--tid* _TID_, *--comm* _NAME_, *-d* _DEVICE_, *--cpu* _CPUS_
	Select by event, process, thread, task name or glob, device, and CPU.
	Selection comes after pairing, and takes block I/O by its owner. *-e* also
	takes the paired results syscalls, calls, ios and requests.

*--descendants*, *--no-descendants*
	Whether *-p* takes the processes that they start. In a file it does not by
	default, and live it does.

*--cgroup* _GROUP_
	Select a cgroup and all below it: a path, a systemd unit, or a container's or
	pod's name or id.

*--syscall* _NAMES_, *--slower-than* _TIME_, *--failed*
	Select system calls by name or glob; and calls and I/Os by how long they
	took, or by an error.

*--since* _TIME_, *--until* _TIME_
	A half-open window. Each is counted from the trace's start (1.5s), or is a
	time on the wall clock: 02:55, '2026-03-14 02:55:10', '02:55 UTC',
	02:55+01:00. Without a date it is the last such time in the trace.

*--where* _CONDITION_
	Comparisons (== != < <= > >=), globs (~ !~), *in* (a, b) and *is null*, joined
	by *and*, *or* and *not*. Values may have units, or name an error or a signal.

*--format* text|json|csv, *-o* _FILE_
	JSON is one object a line, with times in nanoseconds and sizes in bytes.

*--clock* relative|raw|wall
	How text shows times.

# EXIT STATUS

*0*
	Done.

*1*
	Failed.

*2*
	Wrong usage.

*3*
	The input was damaged, and its intact part was used.

*4*
	*watch* had no hit.

*record --* _COMMAND_ passes on the command's status, or 0 if ktrail ended it
after *--duration*. It uses 125 for a failure of its own, 126 if the command
cannot be run, and 127 if it is not found.

# ENVIRONMENT

*NO_COLOR*
	Turns colour off.

*TZ*
	The zone of wall-clock times.

*TMPDIR*
	Where a pipe or a compressed file is copied if its format needs seeking. The
	default is /var/tmp.

*SUDO_UID*, *SUDO_GID*
	Files that root creates are given to this user.

# EXAMPLES

```
ktrail record -- tar czf include.tgz /usr/include
ktrail summary
ktrail report -e file.open --where 'ret < 0'
```

# SEE ALSO

*ktrail-io*(1), *ktrail-watch*(1), *ktrail-sql*(1), *ktrail-script*(1),
*ktracer*(1), *ktracedump*(1), *lket-b2a*(1)
