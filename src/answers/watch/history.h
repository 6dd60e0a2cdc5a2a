/* Copies of recent events, numbered from 0 in the order in which they came. */
#pragma once

#include "event/batch.h"

/* A zeroed one is empty. It holds the numbers from `first` up to `end`. */
struct history {
	uint64_t first, end;
	VECTOR(struct batch *) segments;
	struct batch *spare;
};

void history_add(struct history *history, const struct batch *batch, uint32_t event);
/* Allows it to drop the events before this number. */
void history_forget_before(struct history *history, uint64_t number);
/* The batch that holds an event, and its index there. */
const struct batch *history_at(const struct history *history, uint64_t number, uint32_t *index);
int64_t history_time(const struct history *history, uint64_t number);
/* The number of the first event at or after `time`, or `end`. */
uint64_t history_find(const struct history *history, int64_t time);
/* Marks the names and task_infos of its events for trace_sweep. */
void history_keep(const struct history *history);
void history_free(struct history *history);
