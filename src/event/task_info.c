/* Interns a trace's task_infos, and frees those that a long recording no longer needs. */
#include "event/trace.h"

#include <xxhash.h>

#include "event/stack.h"

#define VALUE_BYTES offsetof(struct task_info, slot)

/* Where its id + 1 is, or is to be put. `first` gets the id + 1 of its task's first one, or 0. */
static uint64_t *task_info_entry(struct trace *trace, const struct task_info *task_info,
				 uint64_t *first)
{
	uint64_t *entry = map_at(&trace->first_task_infos, task_info->task, 0);

	*first = *entry;
	if (!*first || !memcmp(&trace->task_infos.items[*first - 1], task_info, VALUE_BYTES))
		return entry;
	XXH128_hash_t hash = XXH3_128bits(task_info, VALUE_BYTES);

	return map_at(&trace->further_task_infos, hash.low64, hash.high64);
}

static uint32_t new_slot(struct trace *trace)
{
	if (trace->unused_slots.count)
		return trace->unused_slots.items[--trace->unused_slots.count];
	return trace->slot_count++;
}

task_info_id trace_intern_task_info(struct trace *trace, const struct task_info *task_info)
{
	uint64_t first, *entry = task_info_entry(trace, task_info, &first);

	if (*entry)
		return (task_info_id)(*entry - 1);
	struct task_info added = *task_info;
	task_info_id id = (task_info_id)trace->task_infos.count;

	if (trace->unused_task_infos.count)
		id = trace->unused_task_infos.items[--trace->unused_task_infos.count];
	added.slot = first ? trace->task_infos.items[first - 1].slot : new_slot(trace);
	added.serial = ++trace->last_serial;
	*VECTOR_AT(trace->task_infos, id) = added;
	*entry = (uint64_t)id + 1;
	return id;
}

task_info_id trace_add_task_info(struct trace *trace, uint64_t task, int32_t pid, int32_t tid,
				 string_id comm)
{
	return trace_intern_task_info(trace, &(struct task_info){ task, pid, tid, comm });
}

void trace_add_holder(struct trace *trace, void (*keep)(void *context), void *context)
{
	*VECTOR_ADD(trace->holders) = (struct holder){ keep, context };
}

void trace_drop_holder(struct trace *trace, const void *context)
{
	for (size_t i = trace->holders.count; i--;)
		if (trace->holders.items[i].context == context)
			trace->holders.items[i] = trace->holders.items[--trace->holders.count];
}

void trace_keep_name(struct trace *trace, string_id id)
{
	trace->names.all.items[id].kept = true;
}

void trace_keep_task_info(struct trace *trace, task_info_id id)
{
	*VECTOR_AT(trace->kept_task_infos, id) = true;
	trace_keep_name(trace, trace_task_info(trace, id)->comm);
	trace_keep_name(trace, trace_task_info(trace, id)->cgroup);
	trace_keep_name(trace, trace_task_info(trace, id)->container);
}

static void sweep_task_infos(struct trace *trace)
{
	AUTO(free) bool *slots_used = NEW_ARRAY(bool, trace->slot_count);

	map_clear(&trace->first_task_infos);
	map_clear(&trace->further_task_infos);
	trace->unused_task_infos.count = 0;
	for (size_t id = 0; id < trace->task_infos.count; id++) {
		struct task_info *task_info = &trace->task_infos.items[id];
		uint64_t first;

		if (*VECTOR_AT(trace->kept_task_infos, id)) {
			slots_used[task_info->slot] = true;
			*task_info_entry(trace, task_info, &first) = id + 1;
		} else {
			*task_info = trace->task_infos.items[TASK_INFO_NONE];
			*VECTOR_ADD(trace->unused_task_infos) = (task_info_id)id;
		}
	}
	trace->kept_task_infos.count = trace->unused_slots.count = 0;
	for (uint32_t slot = trace->slot_count; slot--;)
		if (!slots_used[slot])
			*VECTOR_ADD(trace->unused_slots) = slot;
}

void trace_sweep(struct trace *trace)
{
	trace_keep_task_info(trace, TASK_INFO_NONE);
	for (size_t i = 0; i < trace->holders.count; i++)
		trace->holders.items[i].keep(trace->holders.items[i].context);
	sweep_task_infos(trace);
	stacks_sweep(trace);
	names_sweep(&trace->names);
	trace->swept_footprint = trace_footprint(trace);
}

size_t trace_footprint(const struct trace *trace)
{
	size_t per_task_info = sizeof(struct task_info) + 2 * sizeof(struct map_entry);

	return trace->names.bytes + stacks_footprint(trace->stacks) +
	       (trace->task_infos.count - trace->unused_task_infos.count) * per_task_info;
}
