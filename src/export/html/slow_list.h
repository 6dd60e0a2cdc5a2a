/*
 * A list of the slowest calls or I/Os that also has the slowest few of each step of the time axis,
 * so that there is something behind every spike of a chart.
 */
#pragma once

#include "export/html/rows.h"

/* The question `lists`, and its first two columns are a time and a duration. */
struct slow_list *slow_list_create(const struct question *question,
				   const struct answer_options *options, const struct axis *axis);
void slow_list_destroy(struct slow_list *list);

void slow_list_add(struct slow_list *list, const struct batch *batch, const struct step_runs *runs);
/* The steps of the axis have doubled in length. */
void slow_list_fold(struct slow_list *list);
struct answer *slow_list_finish(struct slow_list *list);
