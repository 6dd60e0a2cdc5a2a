ktrail-io(1)

# NAME

ktrail-io - who caused disk I/O, for which file, and where the time went

# SYNOPSIS

*ktrail io* (*count* | *latency*) [_OPTION_...] [_INPUT_]

*ktrail io* (*top* | *files*) [*--interval* _TIME_] [*--top* _N_] [_OPTION_...] [_INPUT_]

*ktrail io reads* [*--file* _FILE_]... [_OPTION_...] [_INPUT_]

# DESCRIPTION

These commands read a trace, blktrace's files or the live kernel. Inputs, filters
and output options are those of *ktrail*(1). Filters select block I/O by its
owner, which for a buffered write is the process that dirtied the page. Each
layer of a stack has rows of its own.

In JSON and CSV, times are nanoseconds, sizes are bytes, and a device is
"MAJOR,MINOR".

# COMMANDS

*count*
	Block events by device, action and direction. Keys: _device_, _action_,
	_op_, _rw_, _count_, _bytes_. The actions are remap, queue, split, getrq,
	backmerge, frontmerge, plug, unplug, unplug_timer, insert, issue, requeue
	and complete. _op_ is read, write, discard, flush or other, and _rw_ is
	blkparse's letters.

*latency*
	The time between two steps of an I/O, by device. Keys: _device_, _stage_,
	_count_, _min_, _mean_, _p50_, _p90_, _p99_, _max_, _histogram_. The phases
	are q2q, q2a, q2g, g2i, q2m, i2d, m2d, q2d, d2c and q2c, for queue, remap
	(a), getrq, insert, merge, issue (d) and complete. _histogram_ is a list of
	objects with _from_, _below_ and _count_, by powers of two. What stays
	unmatched is counted on standard error.

*top*
	Bytes queued, by device and owner. Keys: _device_, _kind_, _task_, _pid_,
	_comm_, _read_bytes_, _write_bytes_, _reason_, _cgroup_, _container_. _kind_ is
	data, metadata, journal, swap or unknown, and _reason_ says why an owner is not
	known. Where a trace knows only threads, _pid_ is the thread's id.

*files*
	Bytes queued, by device and file. Keys: _device_, _kind_, _inode_,
	_read_bytes_, _write_bytes_, _path_. With *--comm*, only one program's share.

*reads*
	Each read call, in the order of their returns. Keys: _time_ (of its entry),
	_task_, _pid_, _tid_, _comm_, _inode_, _path_, _offset_, _count_, _ret_,
	_duration_, _events_, _ios_. _events_ lists the block events between entry
	and return as *ktrail report* gives them, and _ios_ the I/Os that the call
	caused or waited for. Each item of both has _caused_ and _waited_. In a
	file, *-d* keeps the calls that have such I/O on the device.

# OPTIONS

*--interval* _TIME_
	For *top* and *files*: one table for each stretch of this length, counted
	from the start. Rows gain _start_ and _end_. Live, the default is 5s for
	*top*, and for *files* on a terminal; otherwise there is one table in all.

*--top* _N_
	For *top* and *files*: only the _N_ rows with the most bytes; 0 is all. The
	default is 20 for the text of *top* on standard output, and else all.

*--by* task|pid|comm|cgroup
	For *top*: a row for each thread, process, name or cgroup. Text goes by pid,
	and JSON and CSV by task. With this option, CSV gains the columns *reason*,
	*cgroup* and *container*.

*--file* _FILE_
	For *reads*: only calls on files whose path, or whose path's end from any
	slash on, is _FILE_ or matches it as a glob. May be repeated.

# EXAMPLES

Who is writing to the disk under /var:

	ktrail io top --live -d /var

The files that a build writes, including what is written back later:

	ktrail io files --sync -- make

Why some reads were slow:

	ktrail io reads --where 'duration > 10ms'

Latencies from a run of blktrace:

	ktrail io latency sda.blktrace.\*

# SEE ALSO

*ktrail*(1), *ktrail-watch*(1), *blktrace*(8), *blkparse*(1), *btt*(1)
