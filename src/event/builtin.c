/* Describes the built-in events and results. */
#include "event/builtin.h"

#include "event/trace.h"

#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })

static const struct field file_fields[] = {
	{ "path", FIELD_STRING, FIELD_CONTEXT },
	{ "inode", FIELD_UINT },
	{ "offset", FIELD_INT },
	{ "count", FIELD_UINT },
	{ "ret", FIELD_RESULT },
	{ "duration", FIELD_DURATION },
	{ "fd", FIELD_INT },
	{ "flags", FIELD_HEX, FIELD_SPARSE },
	{ 0 },
};

static const struct field net_fields[] = {
	{ "interface", FIELD_STRING },
	{ "bytes", FIELD_SIZE },
	{ "protocol", FIELD_UINT },
	{ 0 },
};

static const struct field signal_fields[] = {
	{ "signal", FIELD_SIGNAL },
	{ "target_tid", FIELD_INT },
	{ 0 },
};

static const struct field irq_fields[] = {
	{ "irq", FIELD_INT },
	{ "name", FIELD_STRING },
	{ "soft", FIELD_BOOL },
	{ 0 },
};

/* In the order of enum builtin_type. Each list of fields ends in one without a name. */
static const struct {
	const char *name, *about;
	const struct field *fields;
} builtins[BUILTIN_TYPES] = {
	{ "syscall.entry", "a system call begins",
	  FIELDS({ "syscall", FIELD_STRING, FIELD_CONTEXT | FIELD_BARE }, { "arg0", FIELD_HEX },
		 { "arg1", FIELD_HEX }, { "arg2", FIELD_HEX }, { "arg3", FIELD_HEX },
		 { "arg4", FIELD_HEX }, { "arg5", FIELD_HEX }) },
	{ "syscall.return", "a system call ends",
	  FIELDS({ "syscall", FIELD_STRING, FIELD_CONTEXT | FIELD_BARE }, { "ret", FIELD_RESULT },
		 { "entry_time", FIELD_TIME, FIELD_SPARSE | FIELD_DERIVED }) },
	{ "process.snapshot", "a task that was there when the trace began",
	  FIELDS({ "ppid", FIELD_INT }, { "path", FIELD_STRING }, { "cgroup", FIELD_STRING },
		 { "ns_pid", FIELD_INT }) },
	{ "process.fork", "a task starts a process or a thread",
	  FIELDS({ "child", FIELD_INT }, { "child_pid", FIELD_INT }, { "child_task", FIELD_UINT },
		 { "thread", FIELD_BOOL }, { "ns_pid", FIELD_INT }) },
	{ "process.exec", "a process runs a new program",
	  FIELDS({ "path", FIELD_STRING }, { "ppid", FIELD_INT }, { "cgroup", FIELD_STRING },
		 { "ns_pid", FIELD_INT }, { "old_tid", FIELD_INT, FIELD_SPARSE }) },
	{ "process.rename", "a task's name changes",
	  FIELDS({ "target_tid", FIELD_INT }, { "old_comm", FIELD_STRING },
		 { "new_comm", FIELD_STRING }) },
	{ "process.exit", "a task ends",
	  FIELDS({ "code", FIELD_INT }, { "signal", FIELD_SIGNAL }) },
	{ "sched.switch", "a CPU turns to another task",
	  FIELDS({ "prev_tid", FIELD_INT }, { "prev_state", FIELD_STRING },
		 { "next_tid", FIELD_INT }, { "next_comm", FIELD_STRING }) },
	{ "sched.wakeup", "a task becomes runnable",
	  FIELDS({ "target_tid", FIELD_INT }, { "target_cpu", FIELD_INT },
		 { "target_comm", FIELD_STRING }) },
	{ "file.open", "an open call returns", file_fields },
	{ "file.read", "a read, pread or readv returns", file_fields },
	{ "file.write", "a write, pwrite or writev returns", file_fields },
	{ "file.sync", "an fsync or fdatasync returns", file_fields },
	{ "block.queue", "an I/O enters a block device", block_queue_fields },
	{ "block.getrq", "an I/O gets a request", block_fields },
	{ "block.insert", "a request enters the scheduler's queue", block_fields },
	{ "block.issue", "a request goes to the driver", block_fields },
	{ "block.complete", "a request or an I/O completes, perhaps in part", block_error_fields },
	{ "block.backmerge", "an I/O joins the end of a request", block_merge_fields },
	{ "block.frontmerge", "an I/O joins the front of a request", block_merge_fields },
	{ "block.split", "an I/O is cut in two", block_split_fields },
	{ "block.remap", "an I/O moves from one device to another", block_remap_fields },
	{ "block.requeue", "the driver hands a request back", block_error_fields },
	{ "block.plug", "a task begins to gather requests", block_fields },
	{ "block.unplug", "gathered requests are sent on", block_unplug_fields },
	{ "block.extent", "a queued I/O's share of one owner and file", block_extent_fields },
	{ "page.fault", "a task faults on a page of its memory",
	  FIELDS({ "address", FIELD_HEX }, { "write", FIELD_BOOL }) },
	{ "net.receive", "a packet arrives", net_fields },
	{ "net.transmit", "a packet is sent", net_fields },
	{ "signal.send", "a signal is raised", signal_fields },
	{ "signal.deliver", "a task takes a signal", signal_fields },
	{ "irq.entry", "an interrupt handler or a softirq begins", irq_fields },
	{ "irq.return", "an interrupt handler or a softirq ends", irq_fields },
	{ "func.entry", "a kernel function is called", func_entry_fields },
	{ "func.return", "a kernel function returns", func_return_fields },
	{ "trace.lost", "events are missing here",
	  FIELDS({ "source", FIELD_STRING }, { "since", FIELD_TIME }, { "count", FIELD_UINT }) },
	{ "syscalls", "a system call, paired with its return",
	  FIELDS({ "syscall", FIELD_STRING, FIELD_BARE }, { "duration", FIELD_DURATION },
		 { "ret", FIELD_RESULT }) },
	{ "calls", "a kernel function's call, paired with its return",
	  FIELDS({ "function", FIELD_SYMBOL, FIELD_BARE }, { "duration", FIELD_DURATION },
		 { "ret", FIELD_RESULT }, { "own", FIELD_DURATION }, { "depth", FIELD_UINT },
		 { "caller", FIELD_SYMBOL }) },
	{ "ios", "a queued I/O on one layer, followed to its end", ios_fields },
	{ "requests", "a request, from its last issue to its completion", requests_fields },
};

void builtin_define_all(struct trace *trace)
{
	for (size_t id = 0; id < BUILTIN_TYPES; id++) {
		struct error never;
		size_t count = 0;

		while (builtins[id].fields[count].name)
			count++;
		trace_define(trace, builtins[id].name, builtins[id].fields, count, NULL, &never)
			->about = builtins[id].about;
	}
	trace_type(trace, RESULT_SYSCALLS)->origin = trace_type(trace, EVENT_SYSCALL_ENTRY);
	trace_type(trace, RESULT_CALLS)->origin = trace_type(trace, EVENT_FUNC_ENTRY);
	trace_type(trace, RESULT_IOS)->origin = trace_type(trace, EVENT_BLOCK_QUEUE);
	trace_type(trace, RESULT_REQUESTS)->origin = trace_type(trace, EVENT_BLOCK_ISSUE);
}
