ktracer(1)

# NAME

ktracer - choose kernel functions, and start and stop tracing them

# SYNOPSIS

*ktracer* [*-R*] [*-L*] [*-b*] [*-B*] [*-h*] [*-w* _workload_] [*-g* _numsec_]++
	\[*-a* _func_]... [*-e* [_mod_:]_pattern_]... [*-l* _lib_]... [*-m* _mod_]...++
	\[*-r* _func_]... [*-S* _func_]... [*-z*] [*-I*] [*-U*]++
	\[*-A* _numtraces_] [*-f*] [*-Z*] [*-?*] [*-t*] [*-D* _options_] [*-p* _pid_]

*ktracer* [_option_...] *--boot* [*--persistent*]

# DESCRIPTION

*ktracer* records each call of the functions in its list, in one kernel buffer
for each CPU. *ktracedump*(1) reports them, and *ktrail*(1) reads them with
*--kernel*. The buffers, the list and the settings stay until *-f* or a reboot.
It needs root.

The options are those of HP-UX's ktracer(1M), and act from left to right. Where
that manual is not known, the meaning is ktrail's own: this goes for *-w*, *-g*,
*-e*, *-l*, *-D*, *-p*, the list of *-L*, and all long options.

# OPTIONS

## Getting started

*-R*
	From any state, empty the buffers and trace every function.

*-L*
	The same for a few key functions: system calls, thread switches,
	interrupts and idling.

*-b*, *-B*
	Begin. Allocates buffers if there are none, and inserts the trace points.
	An empty list traces nothing.

*-h*
	Halt, and remove the trace points. The records stay, and *-b* resumes.

*-w* _workload_
	Empty the buffers, trace while *sh* runs _workload_, halt, and run
	*ktracedump -D*. With an empty list it traces every function. Other
	processes are traced too.

*-g* _numsec_
	The same for that many seconds, or until Ctrl-C.

## Changing the function list

Each of these halts first. A function that cannot be traced gets a message and
is left out, and the other options still act.

*-a* _func_
	Add a function, with its copies and the compiler's clones. An address, in
	decimal or hexadecimal, picks one copy. Takes any one pattern of *ktrail
	record -f*.

*-e* [_mod_:]_pattern_
	Add the functions that match an extended regular expression, within a
	module if one is given.

*-l* _lib_
	Add a subsystem, going by the names of its functions: *block*, *irq*,
	*lock*, *mm*, *net*, *sched*, *signal*, *syscall*, *timer*, *vfs* or
	*workqueue*.

*-m* _mod_
	Add the functions of the modules that match a wildcard. If none is loaded,
	it waits for those that are installed. When a module is unloaded, its
	functions drop out and its records keep their names.

*-r* _func_
	Remove a function, or any pattern that *-a* takes.

*-S* _func_
	Add a stop function. Its call is the last record on its CPU, and turns
	tracing off.

*-z*
	Empty the list.

## Installing the function list

*-I*
	Insert the trace points, but collect nothing until *-b*.

*-U*
	Remove them.

## Managing memory for traces

*-A* _numtraces_
	Turn tracing off, and allocate empty buffers for _numtraces_ records on
	each CPU; the default is 2048. A record is reckoned at 128 bytes, so more
	fit if they have few arguments or none. A size over 90% of the available
	memory is refused.

*-f*
	Free the buffers and the list, and forget all settings.

*-Z*
	Halt, and empty the buffers.

*--linear*, *--circular*
	A full buffer keeps its oldest records, or its newest, which is the default.

## General interest

*-?*, *--help*
	Print the options.

*-t*
	Print the status; see below.

*-D* _options_
	Options for the report of *-w* and *-g*. Without either of those, report
	now. The first dash may be left out, as in *-DNF*.

*-p* _pid_
	Trace only the threads that this process has when tracing begins, and not
	its children. 0 traces all again.

*--global* _variable_[:_bytes_],...
	Halt, and add kernel variables to each record, as global0 to global3. The
	size is 1, 2, 4 or 8, by default as much as the next symbol allows. *none*
	removes them all.

*--no-args*, *--args*
	Halt. From now on record no arguments, which costs less; or record them
	even for a list of over 10,000 functions.

*--boot*
	After all other options, print the kernel parameters that trace the list
	from boot, with the size of *-A* and with *--linear* if set. It edits no
	boot configuration.

*--persistent*
	With *--boot*, print instead those that put the buffers in memory that
	survives a reset. It needs Linux 6.12.

# STATUS

```
ON; Trace ACTIVE; Funcs INSTALLED; ALLOCATED;
OFF; Trace NOT active; Funcs NOT installed; NOT allocated;
```

[[ *part*
:[ *set by*
:[ *cleared by*
|  ON, ACTIVE
:  -b -B -L -R
:  -A, a stop function, and all that clear INSTALLED
|  INSTALLED
:  -I -b -B -L -R
:  -h -U -a -e -l -m -r -S -z -Z -f -w -g
|  ALLOCATED
:  -A -b -B -L -R -w -g
:  -f

# EXIT STATUS

0 if all was done, 1 if a step failed or a function was left out, 2 for wrong
usage. Wrong usage is found before any option acts.

# FILES

_/sys/kernel/tracing/instances/ktracer_
	The buffers. The probes are in the event system *ktracer*.

_/run/ktracer/_
	The list, the settings, and the symbols of modules.

# EXAMPLES

List all functions that can be traced:

```
ktracer -R -h; ktracedump -DNF
```

Trace a driver and NFS:

```
ktracer -m null_blk -m 'nfs*' -B
```

# SEE ALSO

*ktracedump*(1), *ktrail*(1), *regex*(7)
