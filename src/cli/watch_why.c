/* Explains the hits of `watch` from the recent past. */
#include "cli/watch_why.h"

#include <inttypes.h>

#include "answers/why/recent.h"
#include "render/why_rows.h"
#include "render/why_text.h"
#include "stages/syscalls.h"

#define HANGS_MAX 1024

struct hanging_call {
	uint64_t hit, task;
	int64_t start;
};

struct hit_explainer {
	struct reading *reading;
	struct recent_past *past;
	VECTOR(struct hanging_call) hanging;
};

struct hit_explainer *hit_explainer_create(struct reading *reading)
{
	struct hit_explainer *explainer = NEW(struct hit_explainer);

	explainer->reading = reading;
	explainer->past = recent_past_create(reading->pipeline, reading->trace);
	return explainer;
}

void hit_explainer_destroy(struct hit_explainer *explainer)
{
	recent_past_destroy(explainer->past);
	VECTOR_FREE(explainer->hanging);
	free(explainer);
}

/* The rows of `why`, which are lines there, as a list. */
static void add_json(struct hit_explainer *explainer, uint64_t number,
		     const struct subject *subject)
{
	struct buffer *out = &explainer->reading->out->buffer;
	AUTO(table_destroy) struct table *table = table_create(out, &explainer->reading->style);

	buffer_add_string(out, ",\"why\":[");
	size_t first = out->size;

	table_begin(table, &why_layout);
	why_add_rows(table, number, subject,
		     recent_past_explain(explainer->past, subject, GROUP_BY_TASK));
	table_end(table);
	if (out->size > first)
		out->size--;
	for (size_t i = first; i < out->size; i++)
		if (out->data[i] == '\n')
			out->data[i] = ',';
	buffer_add_char(out, ']');
}

static void add_text_why(struct hit_explainer *explainer, const struct subject *subject)
{
	struct buffer *out = &explainer->reading->out->buffer;
	struct explanation *explanation =
		recent_past_explain(explainer->past, subject, GROUP_BY_PID);

	if (!explanation->shares.count) {
		buffer_add_string(out,
				  "it belongs to no thread, so there are no waits to follow\n");
		return;
	}
	why_condense(explanation, subject, GROUP_BY_PID);
	why_add_paragraph(out, &explainer->reading->style, subject, explanation);
}

void hit_explain(struct hit_explainer *explainer, const struct hit *hit)
{
	struct subject subject = subject_of_event(hit->cause, 0);

	subject.unfinished |= hit->outstanding;
	if (subject.kind == SUBJECT_CALL && subject.unfinished &&
	    explainer->hanging.count < HANGS_MAX)
		*VECTOR_ADD(explainer->hanging) = (struct hanging_call){
			hit->number, trace_task_info(explainer->reading->trace, subject.who)->task,
			subject.window.since
		};
	if (explainer->reading->style.format == FORMAT_JSON) {
		add_json(explainer, hit->number, &subject);
		return;
	}
	buffer_add_char(&explainer->reading->out->buffer, '\n');
	add_text_why(explainer, &subject);
}

static void explain_return(struct hit_explainer *explainer, uint64_t hit, const struct batch *batch,
			   uint32_t result)
{
	struct reading *reading = explainer->reading;
	AUTO(batch_destroy) struct batch *whole = batch_create(reading->trace);

	syscall_add_returned(syscall_stage_of(reading->pipeline), batch, result, whole);
	struct subject subject = subject_of_call(whole, 0);

	if (reading->style.format == FORMAT_TEXT) {
		buffer_printf(&reading->out->buffer,
			      "\nthe call of hit %" PRIu64 " has returned:\n", hit);
		add_text_why(explainer, &subject);
		return;
	}
	buffer_printf(&reading->out->buffer, "{\"returned\":%" PRIu64 ",\"time\":%" PRId64, hit,
		      subject.window.until);
	add_json(explainer, hit, &subject);
	buffer_add_string(&reading->out->buffer, "}\n");
}

static void look_for_return(struct hit_explainer *explainer, const struct batch *batch,
			    uint32_t result)
{
	uint64_t task = trace_task_info(batch->trace, batch->task_info[result])->task;

	for (size_t i = 0; i < explainer->hanging.count; i++) {
		struct hanging_call call = explainer->hanging.items[i];

		if (call.task != task || batch->time[result] < call.start)
			continue;
		explainer->hanging.items[i] = explainer->hanging.items[--explainer->hanging.count];
		if (batch->time[result] == call.start)
			explain_return(explainer, call.hit, batch, result);
		return;
	}
}

void hit_explainer_feed(struct hit_explainer *explainer, const struct batch *batch)
{
	recent_past_add(explainer->past, batch);
	for (uint32_t i = batch->first_result; explainer->hanging.count && i < batch->count; i++)
		if (batch->type[i] == RESULT_SYSCALLS)
			look_for_return(explainer, batch, i);
}
