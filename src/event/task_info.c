/* Interns a trace's actors, and frees those that a long recording no longer needs. */
#include "event/trace.h"

/* Two keys cannot hold a whole actor, so a clash moves on to the next `attempt`. */
static uint64_t *actor_entry(struct trace *trace, const struct actor *actor)
{
	uint64_t ids = (uint64_t)(uint32_t)actor->pid << 32 | (uint32_t)actor->tid;

	for (uint64_t attempt = 0;; attempt++) {
		uint64_t *entry =
			map_at(&trace->actors_by_value,
			       actor->task + ((uint64_t)actor->comm << 32) + attempt, ids);

		if (!*entry)
			return entry;
		const struct actor *known = trace_actor(trace, (actor_id)(*entry - 1));

		if (known->task == actor->task && known->comm == actor->comm)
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

actor_id trace_add_actor(struct trace *trace, uint64_t task, int32_t pid, int32_t tid,
			 string_id comm)
{
	struct actor actor = { .task = task, .pid = pid, .tid = tid, .comm = comm };
	uint64_t *entry = actor_entry(trace, &actor);

	if (*entry)
		return (actor_id)(*entry - 1);
	actor_id id = trace->unused_actors.count
			      ? trace->unused_actors.items[--trace->unused_actors.count]
			      : (actor_id)trace->actors.count;

	actor.slot = slot_of(trace, task);
	*VECTOR_AT(trace->actors, id) = actor;
	*entry = (uint64_t)id + 1;
	return id;
}

void trace_keep_name(struct trace *trace, string_id id)
{
	trace->names.all.items[id].kept = true;
}

void trace_keep_actor(struct trace *trace, actor_id id)
{
	*VECTOR_AT(trace->kept_actors, id) = true;
	trace_keep_name(trace, trace_actor(trace, id)->comm);
}

void trace_sweep(struct trace *trace)
{
	trace_keep_actor(trace, ACTOR_NONE);
	map_clear(&trace->actors_by_value);
	map_clear(&trace->slots);
	trace->unused_actors.count = 0;
	for (size_t id = 0; id < trace->actors.count; id++) {
		struct actor *actor = &trace->actors.items[id];

		if (*VECTOR_AT(trace->kept_actors, id)) {
			actor->slot = slot_of(trace, actor->task);
			*actor_entry(trace, actor) = id + 1;
		} else {
			*VECTOR_ADD(trace->unused_actors) = (actor_id)id;
		}
	}
	trace->kept_actors.count = 0;
	names_sweep(&trace->names);
}

size_t trace_footprint(const struct trace *trace)
{
	size_t per_actor = sizeof(struct actor) + 4 * sizeof(struct map_entry);

	return trace->names.bytes + trace->actors_by_value.count * per_actor;
}
