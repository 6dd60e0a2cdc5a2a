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
	COMMON_KEYS,
	/* These two come after an event's fields, and give way to a field of the same name. */
	KEY_CGROUP = COMMON_KEYS,
	KEY_CONTAINER,
	ALL_KEYS
};

extern const struct field common_keys[ALL_KEYS];

/* The key of this name, or -1. */
int common_key_find(const char *name);
/* The same, but -1 where the key gives way to a field of this type. */
int type_key_find(const struct event_type *type, const char *name);

/* A key that a task has. Returns false if it is null. Text is a string_id. */
static inline bool task_key_get(const struct task_info *task_info, enum common_key key,
				uint64_t *value)
{
	switch (key) {
	case KEY_TASK:
		*value = task_info->task;
		return *value != 0;
	case KEY_PID:
		*value = (uint64_t)task_info->pid;
		return task_info->pid != ID_UNKNOWN;
	case KEY_TID:
		*value = (uint64_t)task_info->tid;
		return task_info->tid != ID_UNKNOWN;
	case KEY_CGROUP:
		*value = task_info->cgroup;
		return task_info->cgroup != STRING_EMPTY;
	case KEY_CONTAINER:
		*value = task_info->container;
		return task_info->container != STRING_EMPTY;
	default:
		*value = task_info->comm;
		return task_info->comm != STRING_EMPTY;
	}
}

/* Any key. KEY_EVENT gives a type_id, though it is described as a string. */
static inline bool common_key_get(const struct batch *batch, uint32_t event, enum common_key key,
				  uint64_t *value)
{
	switch (key) {
	case KEY_TIME:
		*value = (uint64_t)batch->time[event];
		return true;
	case KEY_CPU:
		*value = batch->cpu[event];
		return *value != CPU_UNKNOWN;
	case KEY_EVENT:
		*value = batch->type[event];
		return true;
	default:
		return task_key_get(trace_task_info(batch->trace, batch->task_info[event]), key,
				    value);
	}
}
