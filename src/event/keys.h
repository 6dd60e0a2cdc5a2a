/* The keys that every event has, read like fields. */
#pragma once

#include "event/batch.h"

enum common_key {
	KEY_TIME,
	KEY_CPU,
	KEY_TASK,
	KEY_PID,
	KEY_TID,
	KEY_COMM,
	KEY_EVENT,
	COMMON_KEYS
};

extern const struct field common_keys[COMMON_KEYS];

/* The key of this name, or -1. */
int common_key_find(const char *name);

/*
 * Returns false if the key is null. KEY_COMM gives a string_id, and KEY_EVENT a type_id, though
 * it is described as a string.
 */
static inline bool common_key_get(const struct batch *batch, uint32_t event, enum common_key key,
				  uint64_t *value)
{
	const struct actor *actor = trace_actor(batch->trace, batch->actor[event]);

	switch (key) {
	case KEY_TIME:
		*value = (uint64_t)batch->time[event];
		return true;
	case KEY_CPU:
		*value = batch->cpu[event];
		return *value != CPU_UNKNOWN;
	case KEY_TASK:
		*value = actor->task;
		return *value != 0;
	case KEY_PID:
		*value = (uint64_t)actor->pid;
		return actor->pid != ID_UNKNOWN;
	case KEY_TID:
		*value = (uint64_t)actor->tid;
		return actor->tid != ID_UNKNOWN;
	case KEY_COMM:
		*value = actor->comm;
		return actor->comm != STRING_EMPTY;
	default:
		*value = batch->type[event];
		return true;
	}
}
