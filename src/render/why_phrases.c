/*
 * A phrase is a template. $w is the waker, $c the culprit, $o the link's object, $i the call or
 * function that the thread was in, $g a cgroup, $p a CPU and $n an interrupt. Of an I/O, $v is the
 * operation, $f the file and $d the device. A part in brackets is left out if anything in it is not
 * known, and of parts with a bar between them, the first that is known counts.
 */
#include "render/why_phrases.h"

#include "base/escape.h"
#include "base/units.h"
#include "event/device_names.h"
#include "event/stack.h"
#include "select/subject.h"

#define CHAIN_ENDS_SHOWN 4
#define USER_FRAMES_SHOWN 3

/* For a thread that another one woke. */
static const char *const link_phrases[WAIT_KINDS] = {
	[WAIT_OTHER] = "waited[ in $i] for $w",
	[WAIT_FUTEX] = "waited for $w[ on futex $o]|[ on a futex]",
	[WAIT_FILE_LOCK] = "waited for $w to release [the lock on $o]|[a file lock]",
	[WAIT_PIPE] = "waited for $w on [$o]|[a pipe]",
	[WAIT_SOCKET] = "waited for $w on [the socket to $o]|[a socket]",
	[WAIT_POLL] = "waited[ in $i] for $w[ at $o]",
	[WAIT_CHILD] = "waited for $w to end",
	[WAIT_JOURNAL] = "waited for $w to commit the journal",
	[WAIT_KERNEL_LOCK] = "waited[ in $i] for $w to release a kernel lock",
	[WAIT_PAGE] = "waited for $w to finish with a page[ of $o]",
	[WAIT_WORK] = "waited for $w to run [$o]|[a work item]",
	[WAIT_STOPPED] = "was stopped until $w let it go on",
	[WAIT_SLEEP] = "slept until $w woke it",
	[WAIT_DISK] = "waited for $w to finish its I/O",
};

/* For one whose wait leads no further. */
static const char *const wait_phrases[WAIT_KINDS] = {
	[WAIT_OTHER] = "[ in $i][ on $o]",
	[WAIT_FUTEX] = "[ on futex $o]|[ on a futex]",
	[WAIT_FILE_LOCK] = " for [the lock on $o]|[a file lock]",
	[WAIT_PIPE] = " on [$o]|[a pipe]",
	[WAIT_SOCKET] = " on [the socket to $o]|[a socket]",
	[WAIT_POLL] = "[ in $i][ for $o]",
	[WAIT_CHILD] = " for a child",
	[WAIT_JOURNAL] = " for the journal",
	[WAIT_KERNEL_LOCK] = "[ in $i] for a kernel lock",
	[WAIT_PAGE] = " for a page[ of $o]",
	[WAIT_WORK] = " for a work item",
	[WAIT_STOPPED] = " to be continued",
	[WAIT_SLEEP] = "[ in $i]",
	[WAIT_DISK] = " for I/O[ on $o]",
};

/* $W is the wait's own phrase from above. */
static const char *const dead_end_phrases[DEAD_ENDS] = {
	[END_STILL_WAITING] = "was still waiting$W when the trace ended",
	[END_SUMMED] = "made many short waits for other tasks[, such as $c]",
	[END_WAKER_OUTSIDE] = "waited$W until [$c]|[a task] woke it, which is outside the trace",
	[END_LOST_EVENTS] = "did what the lost events would have shown",
	[END_NOT_RECORDED] = "did what the trace does not show",
	[END_NO_WAKER] = "waited$W, and the trace does not say for whom",
	[END_SOME_INTERRUPT] = "waited$W for an interrupt, and the trace does not say which",
	[END_TOO_MUCH_TO_FOLLOW] = "waited$W, which was not followed further",
};

static const char *const cause_phrases[CAUSES] = {
	[CAUSE_RUNNING] = "ran[ work that $c had queued]",
	[CAUSE_CPU] = "waited for [CPU $p]|[a CPU][, which $c had]",
	[CAUSE_CPU_LIMIT] = "was throttled by cpu.max of [$g]|[its cgroup]",
	[CAUSE_DISK] = "waited for [$d]|[a disk][ to $v $f]",
	[CAUSE_IO_LIMIT] = "was held by io.max of [$g]|[a cgroup][ on $d][, to $v $f]",
	[CAUSE_DIRTY_LIMIT] = "was throttled for dirtying pages[ of $o][, which $d had to write]",
	[CAUSE_MEMORY] = ("[was held up by the memory limit of $g]|[waited for swap on $d]|"
			  "[was held up by a lack of memory]"),
	[CAUSE_TIMER] = "waited$W until its timer ran out",
	[CAUSE_NETWORK] = "waited[ in $i] for [$o]|[a remote peer] on the network",
	[CAUSE_DEVICE] = "waited[ in $i] for [the interrupt $n]|[an interrupt]",
};

struct speaker {
	struct buffer *out;
	struct trace *trace;
	const struct explanation *explanation;
	const struct share *share;
	const struct activity *activity;
	uint32_t waker; /* the next link */
};

void phrase_name(struct buffer *out, const struct trace *trace, string_id name)
{
	const struct string *text = trace_string(trace, name);

	escape_text(out, text->text, text->length);
}

static void add_ids(struct buffer *out, const struct task_info *task)
{
	if (task->pid != ID_UNKNOWN && task->tid != ID_UNKNOWN && task->pid != task->tid)
		buffer_printf(out, "thread %d of %d", task->tid, task->pid);
	else
		buffer_printf(out, "%d", subject_pid(task));
}

void phrase_task(struct buffer *out, const struct trace *trace, const struct task_info *task)
{
	string_id group = task->container;
	bool has_id = subject_pid(task) != ID_UNKNOWN;

	if (task->comm != STRING_EMPTY)
		phrase_name(out, trace, task->comm);
	else
		buffer_add_string(out, has_id ? "a task" : "various tasks");
	if (group == STRING_EMPTY && task->comm == STRING_EMPTY && !has_id &&
	    trace_string(trace, task->cgroup)->length > 1)
		group = task->cgroup;
	if (!has_id && group == STRING_EMPTY)
		return;
	buffer_add_string(out, " (");
	if (has_id)
		add_ids(out, task);
	if (has_id && group != STRING_EMPTY)
		buffer_add_string(out, ", ");
	phrase_name(out, trace, group);
	buffer_add_char(out, ')');
}

/* The call or, outside one, the first function of its stack that is not about waiting as such. */
static string_id place_of(struct trace *trace, const struct activity *activity)
{
	const struct stack *stack = stack_of(trace, activity->stack);

	if (activity->syscall != STRING_EMPTY)
		return activity->syscall;
	if (activity->traits & WAIT_IN_FAULT)
		return trace_name(trace, "a page fault");
	for (uint32_t i = 0; i < stack->count; i++) {
		string_id name = stack_frame_of(trace, stack->frames[i])->name;

		if (!strstr(trace_string(trace, name)->text, "sched"))
			return name;
	}
	return STRING_EMPTY;
}

static string_id name_for(const struct speaker *speaker, char letter)
{
	const struct reason *reason = &speaker->share->reason;
	bool one_object = !speaker->share->mixes_objects;

	switch (letter) {
	case 'o':
		return one_object ? activity_object(speaker->trace, speaker->activity)
				  : STRING_EMPTY;
	case 'f':
		return one_object && reason->culprit == TASK_INFO_NONE ? reason->object
								       : STRING_EMPTY;
	case 'v':
		return reason->op;
	case 'd':
		return reason->device ? device_label(speaker->trace, reason->device) : STRING_EMPTY;
	case 'g':
		return reason->cgroup;
	case 'n':
		return speaker->activity->cause_name;
	default:
		return place_of(speaker->trace, speaker->activity);
	}
}

static void say(const struct speaker *speaker, const char *phrase);

/* Returns false if it is not known. */
static bool say_value(const struct speaker *speaker, char letter)
{
	const struct share *share = speaker->share;
	struct task_info task;
	size_t before = speaker->out->size;

	if (letter == 'W') {
		say(speaker, wait_phrases[speaker->activity->wait]);
	} else if (letter == 'w') {
		task = link_task(speaker->explanation, share, speaker->waker);
		phrase_task(speaker->out, speaker->trace, &task);
	} else if (letter == 'c') {
		task = share_culprit(speaker->explanation, share);
		if (share->reason.culprit || share->reason.outside_waker)
			phrase_task(speaker->out, speaker->trace, &task);
	} else if (letter == 'p') {
		if (!share->mixes_cpus && speaker->activity->cpu != CPU_UNKNOWN)
			buffer_printf(speaker->out, "%u", speaker->activity->cpu);
	} else {
		phrase_name(speaker->out, speaker->trace, name_for(speaker, letter));
	}
	return speaker->out->size > before;
}

/* Says the text up to a bracket or the end. Returns whether all of it was known. */
static bool say_run(const struct speaker *speaker, const char **phrase)
{
	bool known = true;

	for (; **phrase && **phrase != '[' && **phrase != ']'; ++*phrase) {
		if (**phrase == '$')
			known &= say_value(speaker, *++*phrase);
		else
			buffer_add_char(speaker->out, **phrase);
	}
	return known;
}

static void say(const struct speaker *speaker, const char *phrase)
{
	bool answered = false;

	for (say_run(speaker, &phrase); *phrase; say_run(speaker, &phrase)) {
		size_t before = speaker->out->size;

		phrase++;
		if (say_run(speaker, &phrase) && !answered)
			answered = true;
		else
			speaker->out->size = before;
		if (*++phrase == '|')
			phrase++;
		else
			answered = false;
	}
}

/* The frames of the C library say nothing that the call does not. */
static void say_user_frames(const struct speaker *speaker, const char *indent)
{
	const struct stack *stack = stack_of(speaker->trace, speaker->activity->user_stack);
	unsigned said = 0;

	for (uint32_t i = 0; i < stack->count && said < USER_FRAMES_SHOWN; i++) {
		const struct stack_frame *frame = stack_frame_of(speaker->trace, stack->frames[i]);

		if (strstr(trace_string(speaker->trace, frame->module)->text, "/libc.so"))
			continue;
		if (said++)
			buffer_add_string(speaker->out, " < ");
		else
			buffer_printf(speaker->out, "\n%sin ", indent);
		phrase_name(speaker->out, speaker->trace, frame->label);
	}
}

static void say_link(const struct speaker *speaker)
{
	const struct activity *activity = speaker->activity;

	if (activity->flags & ACTIVITY_QUEUER)
		say(speaker, "waited$W until $w queued the work that ended the wait");
	else if (activity_is_idle(activity))
		say(speaker, "was idle until $w woke it");
	else if (activity->traits & WAIT_BY_EXIT)
		say(speaker, "waited for $w to end");
	else if (activity->flags & ACTIVITY_ON_LOCK && activity->wait == WAIT_FUTEX)
		say(speaker, "waited for $w to release [the lock at $o]|[a lock]");
	else if (activity->wait == WAIT_CHILD && activity->flags & ACTIVITY_IN_KERNEL)
		say(speaker, "waited for $w to start");
	else
		say(speaker, link_phrases[activity->wait]);
}

static void say_culprit_io(const struct speaker *speaker, const char *indent)
{
	const struct share *share = speaker->share;
	const char *op = trace_string(speaker->trace, share->reason.op)->text;
	bool reads = !strcmp(op, "read");

	buffer_printf(speaker->out, "\n%s  likely behind %s that ", indent,
		      size_text(share->bytes).text);
	say(speaker, "$c");
	if (reads || !strcmp(op, "write"))
		buffer_add_string(speaker->out, reads ? " read" : " wrote");
	else
		say(speaker, " asked it to $v");
	if (share->reason.object == STRING_EMPTY || share->mixes_objects)
		return;
	buffer_add_string(speaker->out, reads ? " from " : " to ");
	phrase_name(speaker->out, speaker->trace, share->reason.object);
}

static void say_root(const struct speaker *speaker, const char *indent)
{
	const struct reason *reason = &speaker->share->reason;
	bool has_culprit_io = reason->culprit != TASK_INFO_NONE &&
			      (reason->cause == CAUSE_DISK || reason->cause == CAUSE_DIRTY_LIMIT);

	if (reason->dead_end)
		say(speaker, dead_end_phrases[reason->dead_end]);
	else if (reason->cause == CAUSE_TIMER && speaker->activity->wait == WAIT_SLEEP)
		say(speaker, "slept");
	else if (reason->cause == CAUSE_TIMER && activity_is_idle(speaker->activity))
		say(speaker, "was idle until a timer woke it");
	else if (reason->cause == CAUSE_NETWORK && activity_is_idle(speaker->activity))
		say(speaker, "was idle until a packet came[ from $o]");
	else if (reason->cause == CAUSE_DISK && speaker->activity->wait == WAIT_JOURNAL)
		say(speaker, "waited for the journal to reach [$d]|[its disk]");
	else
		say(speaker, cause_phrases[reason->cause]);
	if (has_culprit_io)
		say_culprit_io(speaker, indent);
	else if (reason->likely)
		buffer_add_string(speaker->out, " (likely)");
	say_user_frames(speaker, indent);
}

void why_add_sentence(struct buffer *out, const struct explanation *explanation,
		      const struct share *share, const char *indent)
{
	struct speaker speaker = { out, explanation->history->trace, explanation, share };
	struct chain chain = { 0 };

	share_chain(explanation, share, &chain);
	for (size_t i = 0, count = chain.links.count; i < count; i++) {
		if (i)
			buffer_printf(out, "%swhich ", indent);
		speaker.activity = link_activity(explanation, chain.links.items[i]);
		if (i == CHAIN_ENDS_SHOWN && count > 2 * CHAIN_ENDS_SHOWN + 1) {
			i = count - CHAIN_ENDS_SHOWN - 1;
			speaker.waker = chain.links.items[i + 1];
			buffer_printf(out, "waited, through %s more threads, for ",
				      count_text(i - CHAIN_ENDS_SHOWN).text);
			say(&speaker, "$w");
		} else if (i + 1 < count) {
			speaker.waker = chain.links.items[i + 1];
			say_link(&speaker);
			say_user_frames(&speaker, indent);
		} else {
			say_root(&speaker, indent);
		}
		buffer_add_char(out, '\n');
	}
	VECTOR_FREE(chain.links);
}
