/* Interns a trace's task_infos, and frees those that a long recording no longer needs. */
#include "event/trace.h"

/* Two keys cannot hold a whole task_info, so a clash moves on to the next `attempt`. */
static uint64_t *task_info_entry(struct trace *trace, const struct task_info *task_info)
{
	uint64_t ids = (uint64_t)(uint32_t)task_info->pid << 32 | (uint32_t)task_info->tid;

	for (uint64_t attempt = 0;; attempt++) {
		uint64_t *entry =
			map_at(&trace->task_infos_by_value,
			       task_info->task + ((uint64_t)task_info->comm << 32) + attempt, ids);

		if (!*entry)
			return entry;
		const struct task_info *known = trace_task_info(trace, (task_info_id)(*entry - 1));

		if (known->task == task_info->task && known->comm == task_info->comm)
			return entry;
	}
}

static uint32_t slot_of(struct trace *trace, uint64_t task)
{
	uint64_t *slot = map_at(&trace->slots, task, 0);

	if (!*slot)
		*slot = trace->slots.count;
	return (uint32_t)(*slot - 1);
}

task_info_id trace_add_task_info(struct trace *trace, uint64_t task, int32_t pid, int32_t tid,
				 string_id comm)
{
	struct task_info task_info = { .task = task, .pid = pid, .tid = tid, .comm = comm };
	uint64_t *entry = task_info_entry(trace, &task_info);

	if (*entry)
		return (task_info_id)(*entry - 1);
	task_info_id id = trace->unused_task_infos.count
				  ? trace->unused_task_infos.items[--trace->unused_task_infos.count]
				  : (task_info_id)trace->task_infos.count;

	task_info.slot = slot_of(trace, task);
	*VECTOR_AT(trace->task_infos, id) = task_info;
	*entry = (uint64_t)id + 1;
	return id;
}

void trace_keep_name(struct trace *trace, string_id id)
{
	trace->names.all.items[id].kept = true;
}

void trace_keep_task_info(struct trace *trace, task_info_id id)
{
	*VECTOR_AT(trace->kept_task_infos, id) = true;
	trace_keep_name(trace, trace_task_info(trace, id)->comm);
}

void trace_sweep(struct trace *trace)
{
	trace_keep_task_info(trace, TASK_INFO_NONE);
	map_clear(&trace->task_infos_by_value);
	map_clear(&trace->slots);
	trace->unused_task_infos.count = 0;
	for (size_t id = 0; id < trace->task_infos.count; id++) {
		struct task_info *task_info = &trace->task_infos.items[id];

		if (*VECTOR_AT(trace->kept_task_infos, id)) {
			task_info->slot = slot_of(trace, task_info->task);
			*task_info_entry(trace, task_info) = id + 1;
		} else {
			*VECTOR_ADD(trace->unused_task_infos) = (task_info_id)id;
		}
	}
	trace->kept_task_infos.count = 0;
	names_sweep(&trace->names);
}

size_t trace_footprint(const struct trace *trace)
{
	size_t per_task_info = sizeof(struct task_info) + 4 * sizeof(struct map_entry);

	return trace->names.bytes + trace->task_infos_by_value.count * per_task_info;
}
