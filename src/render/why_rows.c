/* A chain is a JSON list, also in a cell of CSV. */
#include "render/why_rows.h"

#include <inttypes.h>

#include "base/escape.h"
#include "event/device_names.h"
#include "select/subject.h"

/*
 * A chain of a thousand threads gives a row at each depth. So only a row with a real part of the
 * time has its chain whole. The others keep its first links and its root.
 */
#define SHORT_CHAIN_LINKS 32
#define WHOLE_CHAIN_DIVISOR 100

static const char *const dead_end_names[DEAD_ENDS] = {
	[END_STILL_WAITING] = "still_waiting",   [END_SUMMED] = "summed",
	[END_WAKER_OUTSIDE] = "waker_outside",   [END_LOST_EVENTS] = "lost_events",
	[END_NOT_RECORDED] = "not_recorded",     [END_NO_WAKER] = "no_waker",
	[END_SOME_INTERRUPT] = "some_interrupt", [END_TOO_MUCH_TO_FOLLOW] = "too_much_to_follow",
};

static const struct column columns[] = {
	{ "subject", FIELD_UINT },
	{ "task", FIELD_UINT },
	{ "pid", FIELD_INT },
	{ "tid", FIELD_INT },
	{ "comm", FIELD_STRING },
	{ "syscall", FIELD_STRING },
	{ "start", FIELD_TIME },
	{ "end", FIELD_TIME },
	{ "duration", FIELD_DURATION },
	{ "cause", FIELD_STRING },
	{ "chain", FIELD_TEXT, COLUMN_JSON },
	{ "root_pid", FIELD_INT },
	{ "root_tid", FIELD_INT },
	{ "root_comm", FIELD_STRING },
	{ "culprit_pid", FIELD_INT },
	{ "culprit_comm", FIELD_STRING },
	{ "culprit_cgroup", FIELD_STRING },
	{ "object", FIELD_STRING },
	{ "likely", FIELD_BOOL },
	{ "culprit_container", FIELD_STRING },
	{ "culprit_bytes", FIELD_SIZE },
	{ "device", FIELD_STRING },
	{ "reason", FIELD_STRING },
	{ "chain_length", FIELD_UINT },
	{ "unfinished", FIELD_BOOL },
	{ "cgroup", FIELD_STRING },
	{ "container", FIELD_STRING },
};

const struct layout why_layout = { LAYOUT_COLUMNS(columns) };

static void add_id(struct buffer *out, const char *key, int64_t id, bool present)
{
	if (present)
		buffer_printf(out, "\"%s\":%" PRId64 ",", key, id);
	else
		buffer_printf(out, "\"%s\":null,", key);
}

static void add_name(struct buffer *out, const char *key, struct cell name)
{
	buffer_printf(out, "\"%s\":", key);
	if (name.present)
		escape_json(out, name.text.data, name.text.length);
	else
		buffer_add_string(out, "null");
}

static void add_frames(struct buffer *out, struct trace *trace, const char *key, string_id stack)
{
	if (stack == STRING_EMPTY)
		return;
	buffer_printf(out, ",\"%s\":", key);
	add_stack(out, &(struct style){ trace, FORMAT_JSON }, stack);
}

static void add_link(struct buffer *out, const struct explanation *explanation,
		     const struct share *share, uint32_t link)
{
	struct trace *trace = explanation->history->trace;
	const struct activity *activity = link_activity(explanation, link);
	struct task_info task = link_task(explanation, share, link);
	string_id object = share->mixes_objects ? STRING_EMPTY : activity_object(trace, activity);

	buffer_add_char(out, '{');
	add_id(out, "task", (int64_t)task.task, task.task);
	add_id(out, "pid", task.pid, task.pid != ID_UNKNOWN);
	add_id(out, "tid", task.tid, task.tid != ID_UNKNOWN);
	add_name(out, "comm", cell_name(trace, task.comm));
	buffer_add_char(out, ',');
	add_name(out, "wait", cell_string(wait_kind_names[activity->wait]));
	buffer_add_char(out, ',');
	add_name(out, "object", cell_name(trace, object));
	buffer_add_char(out, ',');
	add_name(out, "syscall", cell_name(trace, activity->syscall));
	buffer_add_char(out, ',');
	add_name(out, "cgroup", cell_name(trace, task.cgroup));
	add_frames(out, trace, "stack", activity->stack);
	add_frames(out, trace, "user_stack", activity->user_stack);
	buffer_add_char(out, '}');
}

static void add_chain(struct buffer *out, const struct explanation *explanation,
		      const struct share *share, bool whole)
{
	struct chain chain = { 0 };

	share_chain(explanation, share, &chain);
	buffer_add_char(out, '[');
	for (size_t i = 0; i < chain.links.count; i++) {
		if (!whole && i == SHORT_CHAIN_LINKS - 1)
			i = chain.links.count - 1;
		if (i)
			buffer_add_char(out, ',');
		add_link(out, explanation, share, chain.links.items[i]);
	}
	buffer_add_char(out, ']');
	VECTOR_FREE(chain.links);
}

static void add_row(struct table *table, uint64_t number, const struct subject *subject,
		    const struct explanation *explanation, const struct share *share,
		    struct buffer *chain)
{
	struct trace *trace = explanation->history->trace;
	const struct reason *reason = &share->reason;
	const struct task_info who = *trace_task_info(trace, subject->who);
	struct task_info root = link_task(explanation, share, reason->link);
	struct task_info culprit = share_culprit(explanation, share);
	string_id object = share_object(explanation, share);
	string_id device = reason->device ? device_label(trace, reason->device) : STRING_EMPTY;
	const struct cell cells[ARRAY_COUNT(columns)] = {
		cell_number(number),
		cell_if(who.task, who.task),
		cell_id(who.pid),
		cell_id(who.tid),
		cell_name(trace, who.comm),
		cell_name(trace, subject->syscall),
		cell_number((uint64_t)subject->window.since),
		cell_number((uint64_t)subject->window.until),
		cell_number((uint64_t)share->ns),
		cell_string(cause_names[reason->cause]),
		cell_string(buffer_string(chain)),
		cell_id(root.pid),
		cell_id(root.tid),
		cell_name(trace, root.comm),
		cell_id(subject_pid(&culprit)),
		cell_name(trace, culprit.comm),
		cell_name(trace, culprit.cgroup),
		cell_name(trace, object),
		cell_number(reason->likely),
		cell_name(trace, culprit.container),
		cell_if(share->bytes, share->bytes),
		cell_name(trace, device),
		cell_string(dead_end_names[reason->dead_end]),
		cell_number(link_at(explanation, reason->link)->depth),
		cell_number(subject->unfinished),
		cell_name(trace, who.cgroup),
		cell_name(trace, who.container),
	};

	table_row(table, cells);
}

void why_add_rows(struct table *table, uint64_t number, const struct subject *subject,
		  const struct explanation *explanation)
{
	AUTO_VALUE(buffer_free) struct buffer chain = { 0 };
	int64_t length = wrapping_sub(subject->window.until, subject->window.since);

	for (size_t i = 0; i < explanation->shares.count; i++) {
		const struct share *share = &explanation->shares.items[i];

		chain.size = 0;
		add_chain(&chain, explanation, share, share->ns >= length / WHOLE_CHAIN_DIVISOR);
		add_row(table, number, subject, explanation, share, &chain);
	}
}
