/*
 * For each batch: finds the candidates, takes them in the order in which they happened, and
 * settles the hits that were waiting for an I/O or a call. Without a hit, only a batch's last few
 * events are copied.
 */
#include "answers/watch/trigger.h"

#include "answers/watch/hangs.h"
#include "answers/watch/overdue.h"
#include "answers/watch/saver.h"
#include "answers/watch/subscription.h"
#include "base/search.h"
#include "base/units.h"
#include "stages/block/follow.h"

/* How long after its hit an I/O may complete and still be shown whole. */
#define GRACE_NS NS_PER_S
/* How far back a saved history can reach for the beginning of the cause. */
#define SAVED_EVENTS_MAX 250000

struct candidate {
	int64_t time;
	uint32_t position; /* how many of the batch's events came before it, or were it */
	uint32_t index;
	const struct batch *batch;
	bool overdue;
};

struct pending {
	enum {
		HIT_WAITING,
		HIT_READY,
		HIT_WITHDRAWN
	} state;
	struct hit hit;
	uint32_t cause;  /* in trigger.causes */
	int64_t ended;   /* when the cause ended, or else how far it has been followed */
	int64_t noticed; /* live: by then, the kernel has told of any loss that hides a return */
};

struct trigger {
	struct trigger_setting setting;
	struct trace *trace;
	struct trigger_subscription subscription;
	struct overdue overdue;
	struct hangs hangs;
	struct syscall_stage *calls;
	struct history shown;
	struct saver saver;
	int64_t reached; /* all before this time has been looked at */

	VECTOR(struct candidate) candidates;
	VECTOR(bool) marks;
	struct batch *open_ios, *causes, *cause;

	VECTOR(struct pending) queue;
	size_t queue_head;
	uint64_t queue_base; /* the serial number of queue.items[0], from 1 */
	/* Open I/Os of the stacks that have had their hit: its serial number, or 0 for a relative.
	 */
	struct map spent;
	uint64_t taken;
};

static void keep(void *context)
{
	const struct trigger *trigger = context;

	history_keep(&trigger->shown);
	history_keep(&trigger->saver.history);
	batch_keep(trigger->causes);
}

struct trigger *trigger_create(const struct trigger_setting *setting, struct error *err)
{
	AUTO(trigger_destroy) struct trigger *trigger = NEW(struct trigger);
	struct trace *trace = trigger->trace = setting->source->trace;

	trigger->setting = *setting;
	trigger->reached = TIME_MIN;
	trigger->queue_base = 1;
	trigger->saver = (struct saver){ setting->writer, MAX(setting->last, SAVED_EVENTS_MAX),
					 setting->files };
	trigger->open_ios = batch_create(trace);
	trigger->causes = batch_create(trace);
	trigger->cause = batch_create(trace);
	trace_add_holder(trace, keep, trigger);
	if (trigger_subscription_init(&trigger->subscription, &trigger->setting, err) < 0)
		return NULL;
	overdue_init(&trigger->overdue, trigger->subscription.where, trace);
	hangs_init(&trigger->hangs, trigger->subscription.where, trace,
		   trigger->subscription.tried);
	return TAKE(trigger);
}

void trigger_destroy(struct trigger *trigger)
{
	trigger_subscription_free(&trigger->subscription);
	trace_drop_holder(trigger->trace, trigger);
	overdue_free(&trigger->overdue);
	hangs_free(&trigger->hangs);
	history_free(&trigger->shown);
	saver_free(&trigger->saver);
	VECTOR_FREE(trigger->candidates);
	VECTOR_FREE(trigger->marks);
	VECTOR_FREE(trigger->queue);
	batch_destroy(trigger->open_ios);
	batch_destroy(trigger->causes);
	batch_destroy(trigger->cause);
	map_free(&trigger->spent);
	free(trigger);
}

bool trigger_tries(const struct trigger *trigger, type_id type)
{
	return trigger->subscription.tried[type];
}

static uint32_t events_up_to(const struct batch *batch, int64_t time)
{
	return (uint32_t)COUNT_WHILE(batch->first_result, i, batch->time[i] <= time);
}

/* Up to when a finished `ios` row is known to have been outstanding. */
static int64_t outstanding_until(const struct batch *batch, uint32_t io, int64_t now)
{
	struct row row = batch_row(batch, io);
	uint32_t ender = batch->ended_by[io];

	if (row_has(row, IOS_Q2C))
		return wrapping_add(batch->time[io], (int64_t)row_value(row, IOS_Q2C));
	if (ender == NO_EVENT || batch->type[ender] != EVENT_TRACE_LOST)
		return ender == NO_EVENT ? now : batch->time[ender];
	struct row loss = batch_row(batch, ender);

	return row_has(loss, LOST_SINCE) ? (int64_t)row_value(loss, LOST_SINCE) : batch->time[io];
}

static bool add_if_overdue(struct trigger *trigger, const struct batch *events,
			   const struct batch *rows, uint32_t io, int64_t until)
{
	int64_t age_ns =
		overdue_age(&trigger->overdue, rows, io, wrapping_sub(until, rows->time[io]));
	int64_t time = wrapping_add(rows->time[io], age_ns);

	if (age_ns >= 0)
		*VECTOR_ADD(trigger->candidates) =
			(struct candidate){ time, events_up_to(events, time), io, rows, true };
	return age_ns >= 0;
}

/* Drops the candidates from `first` on, all of one batch, that the user's selection leaves out. */
static void select_candidates(struct trigger *trigger, const struct batch *batch, size_t first)
{
	struct candidate *candidates = trigger->candidates.items;
	size_t kept = first;

	if (first == trigger->candidates.count)
		return;
	trigger->marks.count = 0;
	(void)VECTOR_AT(trigger->marks, batch->count);
	for (size_t i = first; i < trigger->candidates.count; i++)
		trigger->marks.items[candidates[i].index] = true;
	selector_apply(trigger->subscription.selector, batch, trigger->marks.items);
	/* A call's return and the call itself are one hit, and the call says more. */
	for (uint32_t i = batch->first_result; i < batch->count; i++)
		if (trigger->marks.items[i] && batch->ended_by[i] != NO_EVENT)
			trigger->marks.items[batch->ended_by[i]] = false;
	for (size_t i = first; i < trigger->candidates.count; i++)
		if (trigger->marks.items[candidates[i].index])
			candidates[kept++] = candidates[i];
	trigger->candidates.count = kept;
}

static void find_in_batch(struct trigger *trigger, const struct batch *batch, int64_t now)
{
	for (uint32_t i = 0; i < batch->count; i++) {
		if (!trigger->subscription.tried[batch->type[i]])
			continue;
		if (batch->type[i] == RESULT_IOS &&
		    add_if_overdue(trigger, batch, batch, i, outstanding_until(batch, i, now)))
			continue;
		if (!where_matches(trigger->subscription.where, batch, i))
			continue;
		uint32_t ender = i < batch->first_result ? i : batch->ended_by[i];

		*VECTOR_ADD(trigger->candidates) =
			ender == NO_EVENT
				? (struct candidate){ now, batch->first_result, i, batch }
				: (struct candidate){ batch->time[ender], ender + 1, i, batch };
	}
	select_candidates(trigger, batch, 0);
}

static struct pending *waiting_for(struct trigger *trigger, uint64_t io)
{
	const uint64_t *serial = map_find(&trigger->spent, io, 0);

	if (!serial || *serial < trigger->queue_base + trigger->queue_head)
		return NULL;
	struct pending *pending = &trigger->queue.items[*serial - trigger->queue_base];

	return pending->state == HIT_WAITING ? pending : NULL;
}

static bool is_old(const struct trigger *trigger, const struct io *io, int64_t now)
{
	return io && wrapping_sub(now, block_io_time(io)) > trigger->overdue.soonest_ns;
}

static void find_outstanding(struct trigger *trigger, struct block_stage *block,
			     const struct batch *batch, int64_t now)
{
	struct batch *rows = trigger->open_ios;
	size_t first = trigger->candidates.count;

	batch_clear(rows);
	for (const struct io *io = block_oldest_io(block); is_old(trigger, io, now);
	     io = block_newer_io(io)) {
		if (saturating_add(block_io_time(io), trigger->overdue.latest_ns) <
			    trigger->reached ||
		    map_find(&trigger->spent, block_io_id(io), 0))
			continue;
		block_add_outstanding(block, rows, io, now);
		rows->ended_by[rows->count - 1] = NO_EVENT;
		add_if_overdue(trigger, batch, rows, rows->count - 1, now);
	}
	select_candidates(trigger, rows, first);
}

static void find_hangs(struct trigger *trigger, const struct batch *batch, int64_t now)
{
	const struct batch *found = trigger->hangs.found;
	size_t first = trigger->candidates.count;

	hangs_find(&trigger->hangs, trigger->calls, batch, trigger->reached, now);
	for (uint32_t i = 0; i < found->count; i++) {
		int64_t time = hang_time(found, i);

		*VECTOR_ADD(trigger->candidates) =
			(struct candidate){ time, events_up_to(batch, time), i, found, true };
	}
	select_candidates(trigger, found, first);
}

static int by_occurrence(const void *a, const void *b)
{
	const struct candidate *left = a, *right = b;

	if (left->position != right->position)
		return COMPARE(left->position, right->position);
	if (left->time != right->time)
		return COMPARE(left->time, right->time);
	if (left->batch->type[left->index] == RESULT_IOS &&
	    right->batch->type[right->index] == RESULT_IOS)
		return COMPARE(row_get(batch_row(left->batch, left->index), IOS_ID),
			       row_get(batch_row(right->batch, right->index), IOS_ID));
	if (left->batch->type[left->index] != right->batch->type[right->index])
		return COMPARE(left->batch->type[left->index], right->batch->type[right->index]);
	return COMPARE(
		trace_task_info(left->batch->trace, left->batch->task_info[left->index])->task,
		trace_task_info(right->batch->trace, right->batch->task_info[right->index])->task);
}

/* Adds those of the events from `first` up to `end` that a hit at `end` would show. */
static void remember(struct trigger *trigger, const struct batch *batch, uint32_t first,
		     uint32_t end)
{
	const bool *selected = pipeline_selected(trigger->setting.pipeline);
	uint32_t from = end;

	for (uint64_t found = 0; from > first && found < trigger->setting.last;)
		found += selected[--from];
	for (; from < end; from++)
		if (selected[from])
			history_add(&trigger->shown, batch, from);
}

/* A slow or failed I/O is so on every layer of its stack, and that is one hit. */
static bool claim_stack(struct trigger *trigger, struct row io)
{
	uint64_t id = row_get(io, IOS_ID), parent = row_get(io, IOS_PARENT);
	bool stacked = row_has(io, IOS_PARENT);
	bool spent = map_find(&trigger->spent, id, 0) ||
		     (stacked && map_find(&trigger->spent, parent, 0));

	if (stacked)
		map_at(&trigger->spent, parent, 0);
	uint64_t *serial = map_at(&trigger->spent, id, 0);

	if (!spent)
		*serial = trigger->queue_base + trigger->queue.count;
	return !spent;
}

static uint64_t hits_wanted(const struct trigger *trigger)
{
	return trigger->setting.count ? trigger->setting.count - trigger->taken : UINT32_MAX;
}

/* Returns false if the I/O or the call has had its hit. */
static bool claim(struct trigger *trigger, const struct candidate *found)
{
	if (found->batch->type[found->index] == RESULT_IOS)
		return claim_stack(trigger, batch_row(found->batch, found->index));
	if (!found->overdue)
		return !hangs_cover(&trigger->hangs, found->batch, found->index, found->time);
	hangs_spend(&trigger->hangs, found->index);
	return true;
}

/* Only a call that is a hit has its arguments written out. */
static void add_cause(struct trigger *trigger, const struct candidate *found)
{
	if (found->batch->type[found->index] == RESULT_SYSCALLS && !found->overdue)
		syscall_add_returned(trigger->calls, found->batch, found->index, trigger->causes);
	else
		batch_copy(trigger->causes, found->batch, found->index);
}

static void take_candidates(struct trigger *trigger, const struct batch *batch)
{
	uint32_t position = 0;
	uint64_t ready = 0;

	for (size_t i = trigger->queue_head; i < trigger->queue.count; i++)
		ready += trigger->queue.items[i].state == HIT_READY;
	VECTOR_SORT(trigger->candidates, by_occurrence);
	for (size_t i = 0; i < trigger->candidates.count && ready < hits_wanted(trigger); i++) {
		const struct candidate *found = &trigger->candidates.items[i];

		if (!claim(trigger, found))
			continue;
		ready += !found->overdue;
		remember(trigger, batch, position, found->position);
		position = found->position;
		uint64_t end = trigger->shown.end;

		*VECTOR_ADD(trigger->queue) = (struct pending){
			.state = found->overdue ? HIT_WAITING : HIT_READY,
			.hit = { .time = found->time,
				 .outstanding =
					 found->batch->type[found->index] == RESULT_UNFINISHED,
				 .first = end - MIN(end, trigger->setting.last),
				 .end = end },
			.cause = trigger->causes->count,
			.ended = found->time,
			.noticed = trigger->trace->info.live ? monotonic_ns() : TIME_MIN,
		};
		add_cause(trigger, found);
	}
	remember(trigger, batch, position, batch->first_result);
}

static int64_t end_of_grace(const struct trigger *trigger, const struct pending *pending)
{
	switch (trigger->causes->type[pending->cause]) {
	case RESULT_SYSCALLS:
		return saturating_add(pending->hit.time, trigger->hangs.grace_ns);
	case RESULT_UNFINISHED:
		return saturating_add(pending->hit.time, 1);
	default:
		return saturating_add(pending->hit.time, GRACE_NS);
	}
}

/* A file that is known to have losses can be read on, to see whether one hides the end. */
static bool loss_may_follow(const struct trigger *trigger)
{
	return trigger->trace->info.surveyed && trigger->trace->info.gaps;
}

/* `until` is as in outstanding_until. */
static void settle(struct trigger *trigger, struct pending *pending, const struct batch *batch,
		   uint32_t io, int64_t until, bool completed)
{
	pending->ended = MIN(until, end_of_grace(trigger, pending));
	pending->hit.outstanding = !completed || until > pending->ended;
	pending->cause = trigger->causes->count;
	struct row cause = batch_copy(trigger->causes, batch, io);

	if (pending->hit.outstanding)
		io_rewind(cause, wrapping_sub(pending->ended, batch->time[io]));
	bool holds = pending->hit.outstanding
			     ? until > pending->hit.time
			     : where_matches(trigger->subscription.where, batch, io);

	pending->state = holds ? HIT_READY : HIT_WITHDRAWN;
}

static void settle_finished(struct trigger *trigger, const struct batch *batch, int64_t now)
{
	for (uint32_t i = batch->first_result; trigger->spent.count && i < batch->count; i++) {
		if (batch->type[i] != RESULT_IOS)
			continue;
		struct row row = batch_row(batch, i);
		struct pending *pending = waiting_for(trigger, row_get(row, IOS_ID));

		if (pending)
			settle(trigger, pending, batch, i, outstanding_until(batch, i, now),
			       row_has(row, IOS_Q2C));
		map_remove(&trigger->spent, row_get(row, IOS_ID), 0);
	}
}

static void settle_outstanding(struct trigger *trigger, struct block_stage *block, int64_t now)
{
	if (trigger->queue_head == trigger->queue.count || loss_may_follow(trigger))
		return;
	for (const struct io *io = block_oldest_io(block); is_old(trigger, io, now);
	     io = block_newer_io(io)) {
		struct pending *pending = waiting_for(trigger, block_io_id(io));

		if (pending && now > end_of_grace(trigger, pending)) {
			batch_clear(trigger->open_ios);
			block_add_outstanding(block, trigger->open_ios, io,
					      end_of_grace(trigger, pending));
			settle(trigger, pending, trigger->open_ios, 0, now, false);
		}
	}
}

static void settle_hang(struct trigger *trigger, struct pending *pending, bool at_end)
{
	const struct batch *causes = trigger->causes;
	const struct call_stretch *call = hangs_stretch(&trigger->hangs, causes, pending->cause);
	int64_t last = end_of_grace(trigger, pending);

	if (!call || call->until <= pending->hit.time ||
	    (call->fate == CALL_RETURNED && call->until <= last &&
	     causes->type[pending->cause] == RESULT_SYSCALLS)) {
		pending->state = HIT_WITHDRAWN;
		return;
	}
	if (call->fate == CALL_OPEN && !at_end &&
	    (call->until <= MAX(last, pending->noticed) || loss_may_follow(trigger)))
		return;
	pending->state = HIT_READY;
	pending->ended = MIN(call->until, last);
	pending->hit.outstanding = true;
	row_set(batch_row(causes, pending->cause), SYSCALLS_DURATION,
		(uint64_t)wrapping_sub(pending->ended, call->call.time));
}

static void settle_hangs(struct trigger *trigger)
{
	bool at_end = pipeline_finished(trigger->setting.pipeline);

	for (size_t i = trigger->queue_head; i < trigger->queue.count; i++) {
		struct pending *pending = &trigger->queue.items[i];

		if (pending->state == HIT_WAITING &&
		    trigger->causes->type[pending->cause] != RESULT_IOS)
			settle_hang(trigger, pending, at_end);
	}
}

/* Lets go of the hits that were taken, and of the events that only they would show. */
static void tidy(struct trigger *trigger)
{
	struct pending *queue = trigger->queue.items;
	size_t left = trigger->queue.count - trigger->queue_head;
	uint64_t end = trigger->shown.end;

	if (trigger->queue_head) {
		struct batch *kept = trigger->cause;

		batch_clear(kept);
		for (uint32_t i = 0; i < left; i++) {
			queue[i] = queue[trigger->queue_head + i];
			batch_copy(kept, trigger->causes, queue[i].cause);
			queue[i].cause = i;
		}
		trigger->cause = trigger->causes;
		trigger->causes = kept;
		trigger->queue_base += trigger->queue_head;
		trigger->queue.count = left;
		trigger->queue_head = 0;
	}
	history_forget_before(&trigger->shown,
			      left ? queue[0].hit.first : end - MIN(end, trigger->setting.last));
}

static int save_hits(struct trigger *trigger, int64_t now, struct error *err)
{
	uint64_t wanted = hits_wanted(trigger);

	for (size_t i = 0; wanted && i < trigger->queue.count; i++) {
		const struct pending *pending = &trigger->queue.items[i];
		const struct hit *hit = &pending->hit;
		int64_t since = trigger->causes->time[pending->cause];
		int64_t ended = pending->state == HIT_WAITING
					? MIN(now, end_of_grace(trigger, pending))
					: pending->ended;

		if (pending->state == HIT_WITHDRAWN)
			continue;
		wanted--;
		if (hit->first < hit->end)
			since = MIN(since, history_time(&trigger->shown, hit->first));
		/* Such a call may yet return, and be a hit with another history. */
		if (pending->state == HIT_WAITING &&
		    trigger->causes->type[pending->cause] == RESULT_SYSCALLS &&
		    saver_can_wait(&trigger->saver, since))
			break;
		if (saver_save(&trigger->saver, since,
			       MAX(ended, saturating_add(hit->time, trigger->setting.after_ns)),
			       err) < 0)
			return -1;
	}
	return 0;
}

int trigger_feed(struct trigger *trigger, const struct batch *batch, struct error *err)
{
	int64_t end = trigger->trace->info.end;
	int64_t now = trigger->setting.source->ended ? end : MIN(batch->watermark, end);
	bool timed = trigger->subscription.tried[RESULT_IOS] && trigger->overdue.limits.count;
	struct block_stage *block = timed ? block_stage_of(trigger->setting.pipeline) : NULL;

	trigger->calls = syscall_stage_of(trigger->setting.pipeline);
	tidy(trigger);
	trigger->candidates.count = 0;
	if (hits_wanted(trigger))
		find_in_batch(trigger, batch, now);
	if (hits_wanted(trigger) && block)
		find_outstanding(trigger, block, batch, now);
	if (hits_wanted(trigger))
		find_hangs(trigger, batch, now);
	take_candidates(trigger, batch);
	settle_finished(trigger, batch, now);
	settle_hangs(trigger);
	if (block)
		settle_outstanding(trigger, block, now);
	trigger->reached = now;
	if (!trigger_saves(&trigger->setting))
		return 0;
	return saver_add(&trigger->saver, batch, err) < 0 ? -1 : save_hits(trigger, now, err);
}

/* The I/O before may not be in the saved history, where the hit must read the same. */
static void forget_previous_io(struct trigger *trigger, struct row io)
{
	uint64_t asked =
		where_fields(trigger->subscription.where, trace_type(trigger->trace, RESULT_IOS));

	io.rows->present[io.index] &= ~BIT(IOS_Q2Q) | asked;
}

bool trigger_next_hit(struct trigger *trigger, struct hit *hit)
{
	while (hits_wanted(trigger) && trigger->queue_head < trigger->queue.count) {
		const struct pending *pending = &trigger->queue.items[trigger->queue_head];

		if (pending->state == HIT_WAITING)
			break;
		trigger->queue_head++;
		if (pending->state == HIT_WITHDRAWN)
			continue;
		batch_clear(trigger->cause);
		struct row cause = batch_copy(trigger->cause, trigger->causes, pending->cause);

		if (trigger->cause->type[0] == RESULT_IOS)
			forget_previous_io(trigger, cause);
		*hit = pending->hit;
		hit->number = ++trigger->taken;
		hit->cause = trigger->cause;
		hit->history = &trigger->shown;
		return true;
	}
	return false;
}

bool trigger_done(const struct trigger *trigger)
{
	return !hits_wanted(trigger) &&
	       (!trigger_saves(&trigger->setting) || trigger->reached > trigger->saver.until);
}

int trigger_finish(struct trigger *trigger, struct error *err)
{
	return saver_finish(&trigger->saver, err);
}
