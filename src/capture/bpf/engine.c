/* The BPF engine: starts the programs, drains the rings into batches, and accounts for loss. */
#include "capture/engine.h"

#include <bpf/libbpf.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/bpf/call_runs.h"
#include "capture/bpf/cgroup_maps.h"
#include "capture/bpf/counters.h"
#include "capture/bpf/decoder.h"
#include "capture/bpf/last_stacks.h"
#include "capture/bpf/loader.h"
#include "capture/bpf/probe.h"
#include "capture/bpf/rings.h"
#include "capture/bpf/user_stacks.h"
#include "capture/bpf/writeback.h"
#include "capture/clocks.h"

#define SOURCE_NAME "bpf"
#define TIDY_INTERVAL_NS (100 * NS_PER_MS)
/* Asking the kernel for each program's skips is most of what an idle recorder would cost. */
#define IDLE_MISS_INTERVAL_NS NS_PER_S
#define WRITER_WAIT_US 200
#define VERDICT_WAIT_US 5000

struct bpf_engine {
	struct engine base;
	struct engine_context *context;
	struct settings settings;
	struct loader *loader;
	struct rings rings;
	struct ring_buffer *doorbell;
	struct decoder decoder;
	struct writeback writeback;
	struct last_stacks last_stacks;
	struct buffer found; /* the threads of the scope, until their snapshots are delivered */

	/* Times are on the recorder's clock, which in a time namespace is not the kernel's. */
	int64_t clock_offset;
	int64_t start_time, stop_time;
	int64_t reached; /* all records before this time are decoded */

	uint64_t losses, misses; /* as far as they are reported */
	uint64_t process_skips;  /* as far as the scope has been mended */
	uint64_t unseen_completions;
	int64_t last_miss_check, last_tidy;
	int64_t last_busy; /* the time of a recent record */
};

static const struct engine_ops bpf_engine_ops;

static struct bpf_engine *self(struct engine *base)
{
	return CONTAINER_OF(base, struct bpf_engine, base);
}

static uint64_t bpf_events(void)
{
	return UINT64_MAX;
}

static struct engine *bpf_open(struct engine_context *context)
{
	struct bpf_engine *engine = NEW(struct bpf_engine);

	engine->base = (struct engine){ .ops = &bpf_engine_ops, .wake_fd = -1 };
	engine->context = context;
	return &engine->base;
}

static const struct thread_facts *found_threads(const struct bpf_engine *engine, size_t *count)
{
	*count = engine->found.size / sizeof(struct thread_facts);
	return (const struct thread_facts *)engine->found.data;
}

/* A target that was not found would make an empty trace that looks like a success. */
static int check_target(const struct bpf_engine *engine, pid_t pid, struct error *err)
{
	size_t count;
	const struct thread_facts *threads = found_threads(engine, &count);

	for (size_t i = 0; i < count; i++)
		if (threads[i].local_pid == (uint32_t)pid)
			return 0;
	return error_set(err, "there is no process %d to trace", pid);
}

static void expect_user_stacks(const struct bpf_engine *engine)
{
	size_t count;
	const struct thread_facts *threads = found_threads(engine, &count);

	for (size_t i = 0; engine->decoder.user_stacks && i < count; i++)
		user_stacks_expect(engine->decoder.user_stacks, &threads[i]);
}

/* From a pid namespace between the initial one and the thread's own, only its process is known. */
static pid_t local_tid(const struct thread_facts *thread)
{
	if (thread->local_pid == thread->pid)
		return (pid_t)thread->tid;
	if (thread->local_pid == thread->ns_pid)
		return (pid_t)thread->ns_tid;
	return thread->tid == thread->pid ? (pid_t)thread->local_pid : 0;
}

static void note_found_threads(const struct bpf_engine *engine)
{
	size_t count;
	const struct thread_facts *threads = found_threads(engine, &count);

	for (size_t i = 0; i < count; i++)
		*VECTOR_ADD(engine->context->open_calls->threads) =
			(struct found_thread){ (int32_t)threads[i].tid, local_tid(&threads[i]) };
}

static int open_scope(struct bpf_engine *engine, struct error *err)
{
	const struct capture_plan *plan = engine->context->plan;

	if (loader_find_scope(engine->loader, &engine->found, err) < 0)
		return -1;
	expect_user_stacks(engine);
	note_found_threads(engine);
	for (size_t i = 0; i < plan->targets.count; i++)
		if (check_target(engine, plan->targets.items[i].pid, err) < 0)
			return -1;
	return 0;
}

static int create_user_stacks(struct bpf_engine *engine, struct error *err)
{
	if (!engine->settings.event_user_stacks)
		return 0;
	engine->decoder.user_stacks = user_stacks_create(&engine->decoder, err);
	return engine->decoder.user_stacks ? 0 : -1;
}

/* The table of dirty pages may grow as large as the rings. */
static int follow_disks(struct bpf_engine *engine, struct error *err)
{
	size_t ring_bytes = (size_t)engine->settings.ring_count * engine->settings.ring_bytes;
	struct decoder *decoder = &engine->decoder;
	struct device_list list = { 0 };

	if (!(decoder->events & FOLLOWS_IO))
		return 0;
	decoder->disks = disks_create(engine->context->plan, &decoder->threads, ring_bytes);
	disks_to_follow(decoder->disks, &list);
	int result = loader_follow_disks(engine->loader, &list, err);

	VECTOR_FREE(list);
	return result;
}

static int ignore_record(void *context, void *record, size_t size)
{
	return 0;
}

static int open_doorbell(struct bpf_engine *engine, struct error *err)
{
	engine->base.wake_fd = loader_map(engine->loader, "doorbell");
	engine->doorbell = ring_buffer__new(engine->base.wake_fd, ignore_record, NULL, NULL);
	return engine->doorbell ? 0 : error_errno(err, "mapping the buffers");
}

/*
 * A thread without events is taken to have stayed as it was. That holds only while all programs
 * are attached, so such a trace begins after the last is, and ends before the first goes.
 */
static bool follows_threads(const struct bpf_engine *engine)
{
	return engine->settings.events & EVENT_BIT(SCHED_SWITCH);
}

static int survey_sleepers(struct bpf_engine *engine, struct error *err)
{
	if (!(engine->settings.events & EVENT_BIT(WAIT_STATE)))
		return 0;
	return loader_survey_sleepers(engine->loader, err);
}

static void stamp_start(struct bpf_engine *engine)
{
	clocks_stamp_start(engine->context->trace);
	engine->start_time = engine->reached = monotonic_ns();
	engine->last_miss_check = engine->start_time;
}

static void note_moment(struct bpf_engine *engine, enum tally_moment moment)
{
	if (engine->decoder.disks)
		disks_note_moment(engine->decoder.disks, moment);
}

static int bpf_start(struct engine *base, struct error *err)
{
	struct bpf_engine *engine = self(base);
	struct settings *settings = &engine->settings;

	engine->loader =
		loader_load(engine->context->plan, engine->context->buffer_bytes, settings, err);
	if (!engine->loader)
		return -1;
	decoder_init(&engine->decoder, engine->context, settings);
	if (create_user_stacks(engine, err) < 0 || follow_disks(engine, err) < 0 ||
	    open_doorbell(engine, err) < 0 ||
	    cgroup_map_choose(loader_map(engine->loader, "chosen_cgroups"),
			      &engine->context->plan->cgroups, err) < 0 ||
	    rings_map(&engine->rings, loader_map(engine->loader, "rings"), settings, err) < 0)
		return -1;
	engine->clock_offset = clocks_namespace_offset();
	if (settings->counts_calls) {
		engine->decoder.counters = counters_map(loader_map(engine->loader, "call_counters"),
							engine->clock_offset, err);
		if (!engine->decoder.counters)
			return -1;
	}
	stamp_start(engine);
	note_moment(engine, BEFORE_START);
	if (loader_attach(engine->loader, err) < 0)
		return -1;
	note_moment(engine, AFTER_START);
	if (!follows_threads(engine))
		return open_scope(engine, err);
	stamp_start(engine);
	return open_scope(engine, err) < 0 ? -1 : survey_sleepers(engine, err);
}

static void deliver_snapshots(struct bpf_engine *engine)
{
	size_t count;
	const struct thread_facts *threads = found_threads(engine, &count);
	int cgroups = loader_map(engine->loader, "found_cgroups");

	engine->decoder.time = engine->start_time;
	for (size_t i = 0; i < count; i++)
		if (!(threads[i].flags & TASK_INFO_ARMED))
			decode_snapshot(&engine->decoder, &threads[i],
					cgroup_map_found(cgroups, &engine->decoder.paths,
							 threads[i].cgroup_key));
	buffer_free(&engine->found);
}

static void add_loss(struct bpf_engine *engine, uint32_t cpu, int64_t since, uint64_t count)
{
	struct decoder *decoder = &engine->decoder;

	batch_add_lost(decoder->batch, decoder->time, MIN(cpu, CPU_UNKNOWN), SOURCE_NAME,
		       MIN(since, decoder->time), count);
}

/* Every ring tells of each drop, and the first to do so counts. */
static void report_drops(struct bpf_engine *engine, struct losses losses)
{
	if (engine->decoder.disks)
		disks_note_losses(engine->decoder.disks, losses.disk_records);
	if (losses.events <= engine->losses)
		return;
	add_loss(engine, losses.cpu, (int64_t)losses.since_ns + engine->clock_offset,
		 losses.events - engine->losses);
	engine->losses = losses.events;
}

/* Returns whether a thread of the scope is alive. If that cannot be told, one may be. */
static bool review_scope(struct bpf_engine *engine, bool names_doubted)
{
	AUTO_VALUE(buffer_free) struct buffer found = { 0 };
	struct error ignored;

	if (loader_review_scope(engine->loader, names_doubted, &found, &ignored) < 0)
		return true;
	const struct thread_facts *threads = (const struct thread_facts *)found.data;

	for (size_t i = 0; i < found.size / sizeof(*threads); i++)
		if (!(threads[i].flags & TASK_INFO_EXITING))
			return true;
	return false;
}

/* These take nothing from any task's story. Some may be among the skips that the kernel counted. */
static void report_unseen_completions(struct bpf_engine *engine)
{
	struct decoder *decoder = &engine->decoder;
	struct io_ids *io_ids = &decoder->disks->io_ids;
	uint64_t unseen = io_ids->unseen_completions;
	int64_t since = io_ids->unseen_since;
	uint64_t told = engine->misses + engine->unseen_completions;

	io_ids->unseen_since = 0;
	if (unseen <= told)
		return;
	add_loss(engine, SEVERAL_CPUS, since, unseen - told);
	row_set(batch_row(decoder->batch, decoder->batch->count - 1), LOST_ONLY,
		trace_name(decoder->trace, "block"));
	decoder->trace->info.skipped += unseen - told;
	engine->unseen_completions += unseen - told;
}

/*
 * The kernel only counts these, so they are placed between two looks at the count. A completion
 * that it skipped without counting shows when the request is used again.
 */
static void report_misses(struct bpf_engine *engine, bool final)
{
	struct skips skips = loader_skips(engine->loader, final);
	uint64_t misses = skips.events;

	if (skips.of_processes > engine->process_skips && !final)
		review_scope(engine, true);
	engine->process_skips = skips.of_processes;
	if (misses > engine->misses) {
		add_loss(engine, SEVERAL_CPUS, engine->last_miss_check, misses - engine->misses);
		engine->context->trace->info.skipped += misses - engine->misses;
		engine->misses = misses;
	}
	if (engine->decoder.disks)
		report_unseen_completions(engine);
	engine->last_miss_check = engine->decoder.time;
}

/*
 * Decodes the records before `limit`, and returns how far it got.
 *
 * A writer that stalls between reading the clock and claiming its space may bring a time that has
 * been passed. It was in the midst of its event all that while, so the later time is as true.
 */
static int64_t drain(struct bpf_engine *engine, int64_t limit)
{
	struct decoder *decoder = &engine->decoder;
	struct rings *rings = &engine->rings;
	uint32_t full = decoder->batch->count + BATCH_EVENTS;
	int64_t offset = engine->clock_offset, time = engine->reached;
	struct ring *ring;

	rings_begin(rings, limit == TIME_MAX ? limit : limit - offset);
	if (rings_first(rings))
		engine->last_busy = time;
	while ((ring = rings_first(rings))) {
		const struct record *record = ring->next;
		unsigned kind = label_kind(record->label);

		if (UNLIKELY(decoder->batch->count >= full) && ring->key.time + offset > time)
			break;
		decoder->time = time = MAX(time, ring->key.time + offset);
		decoder->ring = ring->index;
		if (may_begin_run(rings, record) && !decoder->user_stacks &&
		    decode_call_run(decoder, rings, offset, full)) {
			time = decoder->time;
			continue;
		}
		if (UNLIKELY(kind == RECORD_LOST))
			report_drops(engine, ((const struct lost_record *)record)->losses);
		else
			decoders[kind].decode(decoder, record);
		rings_advance(rings, ring);
	}
	rings_release(rings);
	if (ring)
		return ring->key.time + offset;
	if (rings->limit == (limit == TIME_MAX ? limit : limit - offset))
		return MAX(limit, time);
	/* A record is half written. */
	usleep(WRITER_WAIT_US);
	return time;
}

/* The work that is not done for each record. */
static void tidy(struct bpf_engine *engine, int64_t time, bool final)
{
	struct decoder *decoder = &engine->decoder;

	decoder->time = MAX(decoder->time, time);
	if (final)
		report_drops(engine, loader_shared(engine->loader)->losses);
	if (final || engine->last_busy >= engine->last_miss_check - TIDY_INTERVAL_NS ||
	    time - engine->last_miss_check >= IDLE_MISS_INTERVAL_NS)
		report_misses(engine, final);
	engine->last_tidy = time;
	if (decoder->counters)
		counters_review(decoder, final);
	threads_sweep(&decoder->threads, time);
	if (decoder->user_stacks)
		user_stacks_tidy(decoder->user_stacks, time);
	if (!decoder->disks)
		return;
	disks_tidy(decoder->disks, time);
	if (final && decoder->disks->for_processes)
		writeback_report_unwritten(&engine->writeback, decoder->disks);
	if (final)
		disks_check_totals(decoder->disks);
}

static void decode_until(struct bpf_engine *engine, int64_t limit)
{
	if (engine->found.size)
		deliver_snapshots(engine);
	int64_t end = engine->base.cut_at ? engine->base.cut_at : TIME_MAX;
	int64_t reached = drain(engine, MIN(limit, end));

	if (reached >= end)
		reached = limit;
	if (reached == TIME_MAX)
		tidy(engine, MAX(engine->reached, engine->stop_time), true);
	else if (reached > engine->reached && reached - engine->last_tidy > TIDY_INTERVAL_NS)
		tidy(engine, reached - 1, false);
	engine->reached = reached;
}

static int bpf_read(struct engine *base, struct batch *batch, int64_t *limit, struct error *err)
{
	struct bpf_engine *engine = self(base);
	struct disks *disks = engine->decoder.disks;
	int64_t asked = *limit;

	ring_buffer__consume(engine->doorbell);
	engine->decoder.batch = disks ? deferred_target(&disks->deferred, batch) : batch;
	if (asked > engine->reached)
		decode_until(engine, asked);
	*limit = MIN(asked, engine->reached);
	/* A lower limit brings the next read at once, which is of no use before a verdict comes. */
	if (disks && deferred_release(&disks->deferred, batch, limit) && engine->reached >= asked)
		usleep(VERDICT_WAIT_US);
	if (engine->decoder.user_stacks)
		user_stacks_deliver(engine->decoder.user_stacks, batch, limit);
	last_stacks_fill(&engine->last_stacks, batch);
	return 0;
}

static bool bpf_settle(struct engine *base)
{
	struct bpf_engine *engine = self(base);
	const struct disks *disks = engine->decoder.disks;

	return !disks ||
	       writeback_settle(&engine->writeback, disks, engine->context->plan->request->sync,
				monotonic_ns(), engine->reached);
}

static bool bpf_scope_lives(struct engine *base)
{
	return review_scope(self(base), false);
}

static void expect_last_stacks(struct bpf_engine *engine)
{
	AUTO_VALUE(buffer_free) struct buffer found = { 0 };
	struct error ignored;

	if (!(engine->settings.event_user_stacks & EVENT_BIT(WAIT_STATE)) ||
	    loader_review_scope(engine->loader, false, &found, &ignored) < 0)
		return;
	const struct thread_facts *threads = (const struct thread_facts *)found.data;

	for (size_t i = 0; i < found.size / sizeof(*threads); i++)
		if (!(threads[i].flags & (TASK_INFO_EXITING | TASK_INFO_KERNEL)))
			last_stacks_expect(&engine->last_stacks, (int32_t)threads[i].tid,
					   (pid_t)threads[i].local_pid, local_tid(&threads[i]));
}

static void bpf_stop(struct engine *base)
{
	struct bpf_engine *engine = self(base);
	struct error failure;

	expect_last_stacks(engine);
	if (survey_sleepers(engine, &failure) < 0)
		trace_warn(engine->context->trace, "%s", failure.text);
	if (follows_threads(engine))
		base->cut_at = engine->stop_time = monotonic_ns();
	note_moment(engine, BEFORE_STOP);
	loader_detach(engine->loader);
	note_moment(engine, AFTER_STOP);
	if (!base->cut_at)
		engine->stop_time = monotonic_ns();
	last_stacks_read(&engine->last_stacks, engine->context->trace);
}

static void bpf_keep(struct engine *base)
{
	decoder_keep(&self(base)->decoder);
	last_stacks_keep(&self(base)->last_stacks, self(base)->context->trace);
}

static void bpf_close(struct engine *base)
{
	struct bpf_engine *engine = self(base);

	ring_buffer__free(engine->doorbell);
	if (engine->loader)
		loader_close(engine->loader);
	rings_unmap(&engine->rings);
	writeback_free(&engine->writeback);
	decoder_free(&engine->decoder);
	buffer_free(&engine->found);
	VECTOR_FREE(engine->last_stacks.all);
	free(engine);
}

static const struct engine_ops bpf_engine_ops = {
	.name = SOURCE_NAME,
	.rank = 0,
	.has_neighbours = true,
	.available = probe_bpf,
	.events = bpf_events,
	.open = bpf_open,
	.start = bpf_start,
	.read = bpf_read,
	.settle = bpf_settle,
	.scope_lives = bpf_scope_lives,
	.stop = bpf_stop,
	.keep = bpf_keep,
	.close = bpf_close,
	.examine = probe_examine,
};
REGISTER(engines, bpf_engine_ops);
