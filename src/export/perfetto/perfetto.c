/* Decides on which track each event and result appears. */
#include "base/units.h"
#include "export/format.h"
#include "export/perfetto/cpus.h"
#include "export/perfetto/disks.h"
#include "export/perfetto/threads.h"
#include "export/perfetto/track_pool.h"
#include "export/perfetto/waits.h"
#include "select/missing.h"

/* Perfetto's page has about 2 GB, and a file grows up to four times as it loads. */
#define BROWSER_BYTES (UINT64_C(500) << 20)

struct perfetto {
	struct pipeline *pipeline;
	const struct selection *selection;
	struct packets packets;
	struct threads *threads;
	struct disk_tracks *disks;
	struct cpu_tracks *cpus;
	struct wait_tracks waits;
	struct span_reader spans; /* without a pipeline if the trace has no scheduling */
	struct track_pool losses;
	bool draws_syscalls, draws_functions, draws_ios;
	/* With a filter by task, the tids that passed it: switches to them belong to them too. */
	bool follows_tasks;
	struct map tids;
};

static void want_results(struct perfetto *perfetto, struct trace *trace)
{
	struct pipeline *pipeline = perfetto->pipeline;
	bool live = trace->info.live;
	bool no_returns = trace->info.surveyed && !trace_type(trace, EVENT_FUNC_RETURN)->total;

	/* Live, to want a result is to capture its events. */
	perfetto->draws_syscalls = (!live || pipeline_delivers(pipeline, EVENT_SYSCALL_ENTRY)) &&
				   pipeline_want(pipeline, RESULT_SYSCALLS, ALL_FIELDS);
	perfetto->draws_functions =
		(!live || pipeline_delivers(pipeline, EVENT_FUNC_RETURN)) && !no_returns &&
		pipeline_want(pipeline, RESULT_CALLS,
			      BIT(CALLS_FUNCTION) | BIT(CALLS_DURATION) | BIT(CALLS_RET));
	perfetto->draws_ios = (!live || pipeline_delivers(pipeline, EVENT_BLOCK_QUEUE)) &&
			      pipeline_want(pipeline, RESULT_IOS, ALL_FIELDS);
	if (perfetto->draws_ios)
		pipeline_want(pipeline, RESULT_REQUESTS, ALL_FIELDS);
	if (pipeline_delivers(pipeline, EVENT_SCHED_SWITCH) &&
	    (!trace->info.surveyed || trace_has_scheduling(trace))) {
		pipeline_want(pipeline, RESULT_WAITS, ALL_FIELDS);
		spans_want(trace);
		perfetto->spans.pipeline = pipeline;
	}
	if (perfetto->draws_syscalls) {
		trace_want(trace, EVENT_SYSCALL_ENTRY, ALL_FIELDS);
		trace_want(trace, RESULT_UNFINISHED, 0);
	}
	if (perfetto->draws_functions)
		trace_want(trace, EVENT_FUNC_RETURN, BIT(FUNC_RETURN_DEPTH));
	trace_want(trace, EVENT_PROCESS_EXIT, 0);
	pipeline_want_loss(pipeline);
	pipeline_keep_all(pipeline);
}

static struct perfetto *perfetto_create(struct trace *trace, struct pipeline *pipeline,
					const struct selection *selection, struct buffer *out)
{
	struct perfetto *perfetto = NEW(struct perfetto);

	perfetto->pipeline = pipeline;
	perfetto->selection = selection;
	perfetto->packets = (struct packets){ trace, out };
	perfetto->threads = threads_create(&perfetto->packets);
	perfetto->disks = disk_tracks_create(&perfetto->packets);
	perfetto->cpus = cpu_tracks_create(&perfetto->packets);
	perfetto->waits = (struct wait_tracks){ &perfetto->packets, perfetto->threads };
	perfetto->losses.name = "Lost events";
	perfetto->follows_tasks =
		selection_by_task(selection) && !selection->cpus.count && !selection->where;
	want_results(perfetto, trace);
	packets_start(&perfetto->packets);
	return perfetto;
}

static void perfetto_destroy(struct perfetto *perfetto)
{
	threads_destroy(perfetto->threads);
	disk_tracks_destroy(perfetto->disks);
	cpu_tracks_destroy(perfetto->cpus);
	span_reader_free(&perfetto->spans);
	wait_tracks_free(&perfetto->waits);
	track_pool_free(&perfetto->losses);
	packets_free(&perfetto->packets);
	map_free(&perfetto->tids);
	free(perfetto);
}

static void draw_loss(struct perfetto *perfetto, const struct batch *batch, uint32_t event)
{
	struct packets *packets = &perfetto->packets;
	struct row row = batch_row(batch, event);
	int64_t end = batch->time[event];
	int64_t since = row_has(row, LOST_SINCE) ? (int64_t)row_value(row, LOST_SINCE) : end;
	int64_t begin = MIN(MAX(since, batch->trace->info.start), end);
	track_id track = track_pool_take(&perfetto->losses, packets, begin, end);

	event_open(packets, PB_SLICE_BEGIN, track, begin,
		   packets_type_name(packets, EVENT_TRACE_LOST));
	event_fields(packets, batch, event, BIT(LOST_SINCE));
	event_close(packets);
	slice_end(packets, track, end);
	cpu_tracks_lose(perfetto->cpus, batch, event, begin);
}

static struct window drawn_window(const struct perfetto *perfetto)
{
	return selection_window(perfetto->selection, perfetto->packets.trace);
}

static bool resumes_followed_task(const struct perfetto *perfetto, const struct batch *batch,
				  uint32_t event)
{
	type_id type = batch->type[event];
	unsigned field = type == EVENT_SCHED_SWITCH ? SWITCH_NEXT_TID : WAKEUP_TARGET_TID;

	return perfetto->follows_tasks && pipeline_delivers(perfetto->pipeline, type) &&
	       batch->time[event] < drawn_window(perfetto).until &&
	       map_find(&perfetto->tids, row_get(batch_row(batch, event), field), 0);
}

static void draw_selected(struct perfetto *perfetto, const struct batch *batch, uint32_t event)
{
	type_id type = batch->type[event];

	switch (type) {
	case EVENT_SYSCALL_RETURN:
		if (perfetto->draws_syscalls)
			return;
		break;
	case EVENT_FUNC_RETURN:
		if (perfetto->draws_functions)
			return;
		break;
	case EVENT_FILE_OPEN ... EVENT_FILE_SYNC:
		threads_add_file(perfetto->threads, batch, event);
		return;
	case EVENT_SCHED_SWITCH:
	case EVENT_SCHED_WAKEUP:
	case EVENT_IRQ_ENTRY:
	case EVENT_IRQ_RETURN:
		if (cpu_tracks_add(perfetto->cpus, batch, event))
			return;
		break;
	case EVENT_PROCESS_FORK:
	case EVENT_PROCESS_EXEC:
	case EVENT_PROCESS_RENAME:
		cpu_tracks_add(perfetto->cpus, batch, event);
		break;
	case EVENT_PROCESS_SNAPSHOT:
		threads_describe(perfetto->threads, batch, event);
		return;
	case EVENT_TRACE_SPAN:
		return;
	case RESULT_WAITS:
		wait_tracks_add(&perfetto->waits, batch, event);
		return;
	case RESULT_REQUESTS:
		disk_tracks_request(perfetto->disks, batch, event);
		return;
	case EVENT_TRACE_LOST:
		draw_loss(perfetto, batch, event);
		return;
	default:
		if (!type_is_block(type) || !perfetto->draws_ios)
			break;
		if (type == EVENT_BLOCK_QUEUE)
			disk_tracks_queue(perfetto->disks, batch, event,
					  threads_start_arrow(perfetto->threads, batch, event));
		return;
	}
	threads_add_instant(perfetto->threads, batch, event);
}

static inline void draw(struct perfetto *perfetto, const struct batch *batch, uint32_t event,
			bool selected)
{
	switch (batch->type[event]) {
	case EVENT_SYSCALL_ENTRY:
		threads_enter_syscall(perfetto->threads, batch, event, selected);
		return;
	case RESULT_SYSCALLS:
		threads_leave_syscall(perfetto->threads, batch, event, selected);
		return;
	case EVENT_FUNC_ENTRY:
		if (!perfetto->draws_functions)
			break;
		threads_enter_function(perfetto->threads, batch, event, selected);
		return;
	case RESULT_CALLS:
		threads_leave_function(perfetto->threads, batch, event, selected);
		return;
	case RESULT_IOS:
		disk_tracks_end(perfetto->disks, batch, event, selected);
		return;
	case EVENT_SCHED_SWITCH:
	case EVENT_SCHED_WAKEUP:
		threads_meet(perfetto->threads, batch, event);
		selected = selected || resumes_followed_task(perfetto, batch, event);
		break;
	case EVENT_PROCESS_EXIT:
		threads_exit(perfetto->threads, batch, event);
		break;
	case RESULT_UNFINISHED:
		threads_note_unfinished(perfetto->threads, batch, event);
		return;
	default:
		break;
	}
	if (selected)
		draw_selected(perfetto, batch, event);
}

static void follow_task(struct perfetto *perfetto, const struct batch *batch, uint32_t event)
{
	type_id type = batch->type[event];

	/* These pass a filter for their owner, or for everyone, whichever task is running. */
	if (event < batch->first_result && !type_is_block(type) && type != EVENT_TRACE_LOST)
		map_at(&perfetto->tids,
		       (uint64_t)trace_task_info(batch->trace, batch->task_info[event])->tid, 0);
}

static void perfetto_add(struct perfetto *perfetto, const struct batch *batch)
{
	const bool *selected = pipeline_selected(perfetto->pipeline);
	struct batch_walk walk = batch_walk(batch);

	if (perfetto->spans.pipeline)
		cpu_tracks_expect(perfetto->cpus, &perfetto->spans, drawn_window(perfetto).since);
	for (uint32_t event; batch_walk_next(&walk, &event);) {
		if (perfetto->follows_tasks && selected[event])
			follow_task(perfetto, batch, event);
		draw(perfetto, batch, event, selected[event]);
	}
	cpu_tracks_flush(perfetto->cpus);
}

/* What is missing, other than in gaps, goes over the whole timeline. */
static void draw_missing(struct perfetto *perfetto)
{
	AUTO_VALUE(buffer_free) struct buffer words = { 0 };
	struct packets *packets = &perfetto->packets;
	struct missing missing = missing_from(packets->trace), besides_gaps = missing;

	besides_gaps.gaps = 0;
	if (!missing_anything(&besides_gaps) || missing.start == TIME_MIN)
		return;
	int64_t end = MAX(missing.start, missing.end);
	track_id track = track_pool_take(&perfetto->losses, packets, missing.start, end);

	missing_describe(&missing, &words);
	event_open(packets, PB_SLICE_BEGIN, track, missing.start,
		   trace_name(packets->trace, buffer_string(&words)));
	event_close(packets);
	slice_end(packets, track, end);
}

static void perfetto_finish(struct perfetto *perfetto)
{
	int64_t end = window_end(drawn_window(perfetto), perfetto->packets.trace);

	draw_missing(perfetto);
	threads_finish(perfetto->threads, perfetto->pipeline, end);
	disk_tracks_finish(perfetto->disks);
	cpu_tracks_finish(perfetto->cpus, end);
}

static int run(struct export_job *job, struct error *err)
{
	struct batch *batch;
	int more;

	job->want_events(job);
	struct perfetto *perfetto =
		perfetto_create(job->trace, job->pipeline, job->selection, &job->out->buffer);

	while ((more = job->next(job, &batch, err)) > 0)
		perfetto_add(perfetto, batch);
	if (more == 0)
		perfetto_finish(perfetto);
	perfetto_destroy(perfetto);
	uint64_t bytes = job->out->written + job->out->buffer.size;

	if (more == 0 && bytes > BROWSER_BYTES)
		job->tell(
			"warning: at %s, this may be too large for a browser; cut a part out with "
			"--since, --until, -e or -p",
			size_text(bytes).text);
	return more;
}

static const struct export_format perfetto_format = {
	.name = "perfetto",
	.about = "a timeline for ui.perfetto.dev",
	.output = EXPORT_BINARY,
	.run = run,
};
REGISTER(export_formats, perfetto_format);
