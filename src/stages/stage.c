/* Tells which engine's events a loss has hit. */
#include "stages/stage.h"

static const char *loss_source(const struct batch *batch, uint32_t event)
{
	return trace_string(batch->trace, row_get(batch_row(batch, event), LOST_SOURCE))->text;
}

bool loss_hits_builtins(const struct batch *batch, uint32_t event)
{
	const char *engine = trace_fact(batch->trace, "engine");

	return !engine || strcmp(engine, "bpf") != 0 ||
	       strcmp(loss_source(batch, event), "ftrace") != 0;
}

bool loss_hits_tasks(const struct batch *batch, uint32_t event)
{
	return loss_hits_builtins(batch, event) && !row_has(batch_row(batch, event), LOST_ONLY);
}

bool loss_hits_functions(const struct batch *batch, uint32_t event)
{
	return strcmp(loss_source(batch, event), "bpf") != 0;
}

void stage_note_loss(struct stage *stage, const struct batch *batch, uint32_t event)
{
	struct window_tally *window = &stage->trace->info.window;

	if (window->kept && !stage->trace->info.live && batch->time[event] >= window->until &&
	    stage->ops->waiting(stage, window->since, window->until))
		window->cut_off = true;
}
