/* The part of a selection that asks whom an event is for: -p, --tid, --comm and --cgroup. */
#pragma once

#include "select/selection.h"

/* Borrows both. */
struct task_filter *task_filter_create(struct trace *trace, const struct selection *selection,
				       struct error *err);
void task_filter_destroy(struct task_filter *filter);
DEFINE_AUTO(task_filter_destroy, struct task_filter)

/* Adds what it must see to the trace's subscription. */
void task_filter_start(struct task_filter *filter);
/*
 * With --descendants it must be shown each process event in order, and be asked about each task
 * when that first appears. Returns whether earlier answers may no longer hold.
 */
bool task_filter_follow(struct task_filter *filter, const struct batch *batch, uint32_t event);
bool task_filter_passes(struct task_filter *filter, task_info_id id);
/* At the end: warns of each pid, tid or name that selected no task, and says what is there. */
void task_filter_explain(struct task_filter *filter);
