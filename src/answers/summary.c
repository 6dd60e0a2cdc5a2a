/* Adds events and results up. */
#include "answers/summary.h"

#include <assert.h>

#include "event/codes.h"

#define FILE_FIELDS (BIT(FILE_PATH) | BIT(FILE_RET) | BIT(FILE_DURATION))

static const struct {
	type_id type, needs;
	uint64_t fields;
} subscriptions[] = {
	{ RESULT_SYSCALLS, EVENT_SYSCALL_ENTRY, ALL_FIELDS },
	{ RESULT_CALLS, EVENT_FUNC_RETURN, ALL_FIELDS & ~(BIT(CALLS_DEPTH) | BIT(CALLS_CALLER)) },
	{ EVENT_FUNC_ENTRY, EVENT_FUNC_ENTRY, BIT(FUNC_FUNCTION) },
	{ EVENT_FILE_OPEN, EVENT_FILE_OPEN, FILE_FIELDS },
	{ EVENT_FILE_READ, EVENT_FILE_READ, FILE_FIELDS },
	{ EVENT_FILE_WRITE, EVENT_FILE_WRITE, FILE_FIELDS },
	{ EVENT_FILE_SYNC, EVENT_FILE_SYNC, FILE_FIELDS },
};

void summary_want(struct pipeline *pipeline, bool (*has)(const void *context, type_id type),
		  const void *context)
{
	for (size_t i = 0; i < ARRAY_COUNT(subscriptions); i++)
		if (!has || has(context, subscriptions[i].needs))
			pipeline_want(pipeline, subscriptions[i].type, subscriptions[i].fields);
}

void summary_want_disks(struct summary *summary, struct pipeline *pipeline, struct trace *trace)
{
	summary->disk_totals = disk_totals_create(pipeline, trace, false);
	summary->disk_usage = usage_create(pipeline, trace, USAGE_BY_FILE);
}

/* The element of `totals` for a name, which is added if it is new. */
#define TOTAL_FOR(totals, places, member, id)                                                      \
	({                                                                                         \
		uint32_t *place = VECTOR_AT((places).by_name, id);                                 \
		if (UNLIKELY(!*place)) {                                                           \
			VECTOR_ADD(totals)->member = (id);                                         \
			*place = (uint32_t)(totals).count;                                         \
		}                                                                                  \
		&(totals).items[*place - 1];                                                       \
	})

static int slowest_first(const void *a, const void *b)
{
	const struct slow_call *left = a, *right = b;

	return left->duration_ns != right->duration_ns
		       ? COMPARE(right->duration_ns, left->duration_ns)
		       : COMPARE(left->time, right->time);
}

static void trim_slowest(struct summary *summary)
{
	VECTOR_SORT(summary->slowest, slowest_first);
	summary->slowest.count = MIN(summary->slowest.count, summary->slowest_count);
}

/* Candidates gather until there are twice as many as wanted, and the bar then rises. */
static void offer_slow_call(struct summary *summary, const struct batch *batch, uint32_t event,
			    struct row row)
{
	static_assert((int)SYSCALLS_NAME == CALLS_FUNCTION && (int)SYSCALLS_RET == CALLS_RET &&
			      (int)SYSCALLS_DURATION == CALLS_DURATION,
		      "both results begin alike");
	*VECTOR_ADD(summary->slowest) = (struct slow_call){
		.time = batch->time[event],
		.duration_ns = row_value(row, SYSCALLS_DURATION),
		.ret = row_get(row, SYSCALLS_RET),
		.has_ret = row_has(row, SYSCALLS_RET),
		.is_function = batch->type[event] == RESULT_CALLS,
		.name = (string_id)row_value(row, SYSCALLS_NAME),
		.task_info = batch->task_info[event],
	};
	if (summary->slowest.count <= 2 * summary->slowest_count)
		return;
	trim_slowest(summary);
	summary->slow_bar_ns =
		summary->slowest.count
			? summary->slowest.items[summary->slowest.count - 1].duration_ns
			: UINT64_MAX;
}

static void add_syscall(struct summary *summary, const struct batch *batch, uint32_t event)
{
	struct row row = batch_row(batch, event);
	string_id name = (string_id)row_value(row, SYSCALLS_NAME);
	uint64_t duration = row_value(row, SYSCALLS_DURATION);
	bool failed = result_is_error(row_get(row, SYSCALLS_RET));
	struct syscall_total *call =
		TOTAL_FOR(summary->syscalls, summary->syscall_places, name, name);
	struct task_total *task = VECTOR_AT(
		summary->tasks, trace_task_info(batch->trace, batch->task_info[event])->slot);

	call->calls++;
	call->errors += failed;
	call->total_ns += duration;
	call->max_ns = MAX(call->max_ns, duration);
	task->task_info = batch->task_info[event];
	task->calls++;
	task->errors += failed;
	task->total_ns += duration;
	if (UNLIKELY(duration >= summary->slow_bar_ns))
		offer_slow_call(summary, batch, event, row);
}

static void add_file_event(struct summary *summary, type_id type, struct row row)
{
	string_id path = (string_id)row_get(row, FILE_PATH);
	int64_t ret = (int64_t)row_get(row, FILE_RET);

	if (!path || (type == EVENT_FILE_OPEN && ret < 0))
		return;
	struct file_total *file = TOTAL_FOR(summary->files, summary->file_places, path, path);

	file->total_ns += row_get(row, FILE_DURATION);
	file->opens += type == EVENT_FILE_OPEN;
	file->syncs += type == EVENT_FILE_SYNC;
	file->reads += type == EVENT_FILE_READ;
	file->writes += type == EVENT_FILE_WRITE;
	file->read_bytes += type == EVENT_FILE_READ ? (uint64_t)MAX(ret, 0) : 0;
	file->write_bytes += type == EVENT_FILE_WRITE ? (uint64_t)MAX(ret, 0) : 0;
}

static void add_function(struct summary *summary, const struct batch *batch, uint32_t event)
{
	static_assert((int)FUNC_FUNCTION == CALLS_FUNCTION, "entries and calls begin alike");
	struct row row = batch_row(batch, event);
	string_id name = (string_id)row_get(row, FUNC_FUNCTION);
	struct function_total *function =
		TOTAL_FOR(summary->functions, summary->function_places, name, name);

	if (batch->type[event] == EVENT_FUNC_ENTRY) {
		function->calls++;
		return;
	}
	uint64_t duration = row_value(row, CALLS_DURATION);

	function->returns++;
	function->total_ns += duration;
	function->own_ns += row_value(row, CALLS_OWN);
	function->max_ns = MAX(function->max_ns, duration);
	if (duration >= summary->slow_bar_ns)
		offer_slow_call(summary, batch, event, row);
}

void summary_add(struct summary *summary, const struct batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++) {
		type_id type = batch->type[i];

		if (type == RESULT_SYSCALLS)
			add_syscall(summary, batch, i);
		else if (type >= EVENT_FILE_OPEN && type <= EVENT_FILE_SYNC)
			add_file_event(summary, type, batch_row(batch, i));
		else if (type == EVENT_FUNC_ENTRY || type == RESULT_CALLS)
			add_function(summary, batch, i);
	}
	if (summary->disk_totals) {
		disk_totals_add(summary->disk_totals, batch);
		usage_add(summary->disk_usage, batch, 0, batch->count);
	}
}

/* Largest first by one measure and then by another; what appeared first wins a tie. */
#define DEFINE_ORDER(name, type, first, second, tie)                                               \
	static int name(const void *a, const void *b)                                              \
	{                                                                                          \
		const type *it = a;                                                                \
		uint64_t left[] = { first, second, tie };                                          \
		it = b;                                                                            \
		if (left[0] != (first))                                                            \
			return COMPARE(first, left[0]);                                            \
		return left[1] != (second) ? COMPARE(second, left[1]) : COMPARE(left[2], tie);     \
	}

DEFINE_ORDER(syscall_order, struct syscall_total, it->total_ns, it->calls, it->name)
DEFINE_ORDER(task_order, struct task_total, it->total_ns, it->calls, it->task_info)
DEFINE_ORDER(file_order, struct file_total, it->read_bytes + it->write_bytes, it->total_ns,
	     it->path)
DEFINE_ORDER(function_order, struct function_total, it->total_ns, it->calls, it->name)

void summary_finish(struct summary *summary)
{
	/* A condition on durations selects calls without their entries. */
	for (size_t i = 0; i < summary->functions.count; i++) {
		struct function_total *function = &summary->functions.items[i];

		function->calls = MAX(function->calls, function->returns);
	}
	VECTOR_SORT(summary->syscalls, syscall_order);
	VECTOR_SORT(summary->tasks, task_order);
	VECTOR_SORT(summary->files, file_order);
	VECTOR_SORT(summary->functions, function_order);
	trim_slowest(summary);
	while (summary->tasks.count && !summary->tasks.items[summary->tasks.count - 1].calls)
		summary->tasks.count--;
	if (!summary->disk_totals)
		return;
	summary->disks = disk_totals_finish(summary->disk_totals, &summary->disk_count);
	summary->disk_files = usage_rows(summary->disk_usage, &summary->disk_file_count);
	/* Another tool's trace knows no files, and would only repeat the disks. */
	if (usage_lacks_owners(summary->disk_usage))
		summary->disk_file_count = 0;
}

void summary_free(struct summary *summary)
{
	if (summary->disk_totals) {
		disk_totals_destroy(summary->disk_totals);
		usage_destroy(summary->disk_usage);
	}
	VECTOR_FREE(summary->syscalls);
	VECTOR_FREE(summary->tasks);
	VECTOR_FREE(summary->files);
	VECTOR_FREE(summary->functions);
	VECTOR_FREE(summary->slowest);
	VECTOR_FREE(summary->syscall_places.by_name);
	VECTOR_FREE(summary->file_places.by_name);
	VECTOR_FREE(summary->function_places.by_name);
}
