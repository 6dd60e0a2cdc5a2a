/* A chain may be thousands of threads long, so the walk keeps its own stack. */
#include "answers/why/walk.h"

#include "answers/why/awaited.h"

/* A coarse clock gives a few wake-ups in a row the same time; a cycle gives any number. */
#define TIES_MAX 8
#define LINKS_MAX (1 << 20)
#define STEPS_FOR_ANY_WALK 1000

/* A thread whose time, or a part of it, stands in for that of the link above. */
struct frame {
	struct thread_history *thread;
	task_info_id who;
	struct window left;
	int64_t woke_at; /* when it woke the link above, or gave birth to it */
	uint32_t above;
	task_info_id queuer; /* of the work that it ran, if it is a worker */
	uint8_t ties;
	bool likely;
};

struct walk {
	struct evidence *evidence;
	struct sched_history *history;
	struct explanation *explanation;
	VECTOR(struct frame) frames;
	int64_t until; /* the subject's own sleeps count up to here */
	uint64_t steps, steps_max;
};

/* A part of a frame's time in which its thread did one thing. */
struct piece {
	const struct frame *frame;
	struct window window;
	struct stretch whole; /* the span that it is a part of */
	struct activity activity;
	uint32_t link;
};

static int64_t length_of(struct window window)
{
	return wrapping_sub(window.until, window.since);
}

static struct share *rest_part(struct walk *walk, const struct piece *piece, struct reason reason,
			       int64_t ns)
{
	reason.link = piece->link;
	reason.likely |= piece->frame->likely;
	uint32_t index = explanation_share(walk->explanation, &reason);
	struct share *share = &walk->explanation->shares.items[index];

	share->ns = wrapping_add(share->ns, ns);
	return share;
}

static void rest(struct walk *walk, const struct piece *piece, struct reason reason)
{
	rest_part(walk, piece, reason, length_of(piece->window));
}

static void dead_end(struct walk *walk, const struct piece *piece, enum dead_end why)
{
	enum cause cause = why <= END_WAKER_OUTSIDE ? CAUSE_BLOCKED : CAUSE_UNKNOWN;

	rest(walk, piece, (struct reason){ .cause = cause, .dead_end = why });
}

/* The same as `rest`, for the cause that an activity always has. Most pieces end here. */
static void rest_plainly(struct walk *walk, const struct piece *piece, enum cause cause, int64_t ns)
{
	struct explanation *explanation = walk->explanation;
	uint32_t *number = &explanation->links.items[piece->link].plain_share;

	if (UNLIKELY(piece->frame->likely)) {
		rest_part(walk, piece, (struct reason){ .cause = cause }, ns);
		return;
	}
	if (UNLIKELY(!*number))
		*number = 1 + explanation_share(explanation,
						&(struct reason){ piece->link, .cause = cause });
	struct share *share = &explanation->shares.items[*number - 1];

	share->ns = wrapping_add(share->ns, ns);
}

static string_id cgroup_of(const struct walk *walk, task_info_id who)
{
	return trace_task_info(walk->history->trace, who)->cgroup;
}

static void rest_on_memory(struct walk *walk, const struct piece *piece)
{
	struct reason reason = { .cause = CAUSE_MEMORY };

	if (piece->activity.traits & WAIT_MEMORY_LIMIT)
		reason.cgroup = cgroup_of(walk, piece->activity.who);
	rest(walk, piece, reason);
}

static bool is_in_chain(const struct walk *walk, uint32_t link, task_info_id who)
{
	const struct trace *trace = walk->history->trace;

	for (; link != NO_LINK; link = link_at(walk->explanation, link)->above)
		if (trace_task_info(trace, link_activity(walk->explanation, link)->who)->task ==
		    trace_task_info(trace, who)->task)
			return true;
	return false;
}

/* A worker runs on behalf of whoever queued its work. */
static void explain_running(struct walk *walk, const struct piece *piece)
{
	task_info_id queuer = piece->frame->queuer;

	if (UNLIKELY(piece->activity.traits & WAIT_FOR_MEMORY))
		rest_on_memory(walk, piece);
	else if (UNLIKELY(queuer != TASK_INFO_NONE))
		rest(walk, piece,
		     (struct reason){ .cause = CAUSE_RUNNING, .culprit = queuer, .likely = true });
	else
		rest_plainly(walk, piece, CAUSE_RUNNING, length_of(piece->window));
}

/* An idle CPU is no culprit, and neither is the thread itself while it is woken before it slept. */
static void explain_runnable(struct walk *walk, const struct piece *piece)
{
	struct sched_history *history = walk->history;
	struct timeline none = { 0 }, *cpu = &none;

	if (piece->activity.cpu < history->cpus.count)
		cpu = &history->cpus.items[piece->activity.cpu];
	for (int64_t at = piece->window.since; at < piece->window.until; walk->steps++) {
		struct stretch turn = timeline_at(cpu, at);
		int64_t end = MIN(turn.end, piece->window.until);
		struct reason reason = {
			.cause = CAUSE_CPU,
			.culprit = turn.label / 2,
			.likely = turn.label % 2 && !walk->evidence->sees_every_switch,
		};

		if (UNLIKELY(walk->steps > walk->steps_max)) {
			end = piece->window.until;
			reason.culprit = TASK_INFO_NONE;
		}
		if (reason.culprit == TASK_INFO_NONE ||
		    history_thread(history, reason.culprit) == piece->frame->thread)
			rest_plainly(walk, piece, CAUSE_CPU, wrapping_sub(end, at));
		else
			rest_part(walk, piece, reason, wrapping_sub(end, at));
		at = end;
	}
}

/* A kernel thread waits for the I/O of the process above it. Only those are in no call. */
static task_info_id waiting_process(const struct walk *walk, uint32_t link)
{
	const struct explanation *explanation = walk->explanation;

	while (link_at(explanation, link)->above != NO_LINK) {
		const struct activity *activity = link_activity(explanation, link);

		if (activity->syscall != STRING_EMPTY || activity->traits & WAIT_IN_FAULT)
			break;
		link = link_at(explanation, link)->above;
	}
	return link_activity(explanation, link)->who;
}

static struct disk_finding look_at_disks(struct walk *walk, const struct piece *piece,
					 bool any_device)
{
	struct disk_query query = {
		.window = piece->window,
		.device = piece->activity.waker.device,
		.waiter = waiting_process(walk, piece->link),
		.tid = trace_task_info(walk->history->trace, piece->activity.who)->tid,
		.any_device = any_device,
	};

	if (walk->steps > walk->steps_max)
		return (struct disk_finding){ .device = query.device };
	return disk_history_find(walk->evidence->disks, &query, &walk->steps);
}

/* `ns` of the piece rest on the disk, or on a limit that kept the I/O from it. */
static void rest_on_disk(struct walk *walk, const struct piece *piece,
			 const struct disk_finding *found, struct reason reason, int64_t ns)
{
	int64_t held = reason.cause == CAUSE_DISK ? MIN(found->held_ns, ns) : 0;

	reason.device = found->device;
	reason.object = found->own_path;
	reason.op = found->own_op;
	if (held > 0) {
		struct reason limit = reason;

		limit.cause = CAUSE_IO_LIMIT;
		limit.cgroup = cgroup_of(walk, found->limited);
		limit.likely |= found->held_is_guess;
		rest_part(walk, piece, limit, held);
	}
	if (found->swaps && reason.cause == CAUSE_DISK) {
		reason.cause = CAUSE_MEMORY;
	} else if (found->culprit != TASK_INFO_NONE) {
		reason.culprit = found->culprit;
		reason.object = found->culprit_path;
		reason.op = found->culprit_op;
		reason.likely = true;
	}
	if (ns > held)
		rest_part(walk, piece, reason, ns - MAX(held, 0))->bytes += found->culprit_bytes;
}

static void explain_by_disk(struct walk *walk, const struct piece *piece, enum cause cause)
{
	struct disk_finding found = look_at_disks(walk, piece, cause == CAUSE_DIRTY_LIMIT);

	rest_on_disk(walk, piece, &found, (struct reason){ .cause = cause },
		     length_of(piece->window));
}

/*
 * For a sleep in the kernel whose waker cannot be followed: the time in which its own I/O, or for
 * a commit anybody's, was under way is probably the disk's. The rest ends as `otherwise` says.
 */
static void guess_disk(struct walk *walk, const struct piece *piece, struct reason otherwise)
{
	const struct activity *activity = &piece->activity;
	bool for_all = activity->wait == WAIT_JOURNAL || activity->flags & ACTIVITY_AFTER_DISK;
	int64_t length = length_of(piece->window), ns = 0;

	if (activity->flags & ACTIVITY_IN_KERNEL && activity->wait != WAIT_KERNEL_LOCK) {
		struct disk_finding found = look_at_disks(walk, piece, for_all);
		struct reason reason = { .outside_waker = otherwise.outside_waker,
					 .cause = CAUSE_DISK,
					 .likely = true };

		ns = MIN(saturating_add(for_all ? found.busy_ns : found.own_ns, found.held_ns),
			 length);
		if (ns > 0)
			rest_on_disk(walk, piece, &found, reason, ns);
	}
	if (ns < length)
		rest_part(walk, piece, otherwise, length - MAX(ns, 0));
}

/* `next` has its thread's name, its time and when it acted. Returns false if that cannot be. */
static bool descend(struct walk *walk, const struct frame *from, struct frame next)
{
	next.thread = history_thread(walk->history, next.who);
	next.ties = next.woke_at == from->woke_at ? from->ties + 1 : 0;
	next.likely |= from->likely;
	if (next.woke_at > from->woke_at || next.ties > TIES_MAX || next.thread == from->thread)
		return false;
	*VECTOR_ADD(walk->frames) = next;
	return true;
}

static void follow(struct walk *walk, const struct piece *piece, struct frame next)
{
	next.left = piece->window;
	next.above = piece->link;
	if (next.who == TASK_INFO_NONE || !history_thread(walk->history, next.who)->traced)
		guess_disk(walk, piece,
			   (struct reason){ .outside_waker = next.who,
					    .cause = CAUSE_BLOCKED,
					    .dead_end = END_WAKER_OUTSIDE,
					    .likely = next.likely });
	else if (walk->steps > walk->steps_max || walk->explanation->links.count > LINKS_MAX)
		dead_end(walk, piece, END_TOO_MUCH_TO_FOLLOW);
	else if (!descend(walk, piece->frame, next))
		dead_end(walk, piece, END_NO_WAKER);
}

/* A lock's waker is only its last holder. The earlier ones woke other waiters. */
static void follow_hand_overs(struct walk *walk, const struct piece *piece, struct timeline *lock)
{
	struct piece part = *piece;

	for (; part.window.since < piece->window.until; part.window.since = part.window.until) {
		struct stretch held = timeline_at(lock, part.window.since);
		struct frame next = { .who = held.label, .woke_at = held.end, .likely = true };

		if (held.end >= piece->whole.end || held.label == LABEL_NONE ||
		    ++walk->steps > walk->steps_max)
			next = (struct frame){ .who = piece->activity.waker.task,
					       .woke_at = piece->whole.end };
		part.window.until = MIN(next.woke_at, piece->window.until);
		follow(walk, &part, next);
	}
}

static void follow_task(struct walk *walk, const struct piece *piece)
{
	const struct activity *activity = &piece->activity;
	struct timeline *lock = history_lock(walk->history, activity);
	struct frame next = { .who = activity->waker.task, .woke_at = piece->whole.end };

	if (lock) {
		follow_hand_overs(walk, piece, lock);
		return;
	}
	if (activity->flags & ACTIVITY_QUEUER)
		next.likely = true;
	else if (UNLIKELY(activity->other) && !is_in_chain(walk, piece->link, activity->other))
		next.queuer = activity->other;
	follow(walk, piece, next);
}

/* The trace does not say what ended the sleep, or only that it was an interrupt. */
static void guess_waker(struct walk *walk, const struct piece *piece)
{
	const struct activity *activity = &piece->activity;
	uint32_t call = timeline_at(&piece->frame->thread->calls, piece->whole.start).label;
	bool by_interrupt = activity->waker.context == CONTEXT_INTERRUPT;
	bool may_be_task =
		!(activity->flags & ACTIVITY_IN_KERNEL) || activity->flags & ACTIVITY_FROM_CALL;
	struct stretch waker = { 0 };

	/* A packet on loopback arrives in a softirq. */
	if (by_interrupt ? activity->wait == WAIT_SOCKET : may_be_task)
		waker = likely_waker(&walk->evidence->calls, walk->history, activity, piece->whole);
	if (history_activity(walk->history, call)->flags & ACTIVITY_TIMED_OUT)
		rest(walk, piece, (struct reason){ .cause = CAUSE_TIMER, .likely = true });
	else if (waker.label != TASK_INFO_NONE)
		follow(walk, piece,
		       (struct frame){
			       .who = waker.label, .woke_at = waker.start, .likely = true });
	else
		guess_disk(walk, piece,
			   (struct reason){ .cause = CAUSE_UNKNOWN,
					    .dead_end = by_interrupt ? END_SOME_INTERRUPT
								     : END_NO_WAKER });
}

static void explain_by_waker(struct walk *walk, const struct piece *piece)
{
	const struct activity *activity = &piece->activity;
	enum wake_context context = activity->waker.context;

	if (context == CONTEXT_TASK && activity->flags & ACTIVITY_SUMMED)
		rest(walk, piece,
		     (struct reason){ .outside_waker = activity->waker.task,
				      .cause = CAUSE_BLOCKED,
				      .dead_end = END_SUMMED });
	else if (context == CONTEXT_TASK)
		follow_task(walk, piece);
	else if (context == CONTEXT_DISK)
		explain_by_disk(walk, piece, CAUSE_DISK);
	else if (context == CONTEXT_NETWORK)
		rest(walk, piece, (struct reason){ .cause = CAUSE_NETWORK });
	else if (context == CONTEXT_INTERRUPT && walk->evidence->names_interrupts)
		rest(walk, piece, (struct reason){ .cause = CAUSE_DEVICE });
	else if (context != CONTEXT_TIMER)
		guess_waker(walk, piece);
	else
		rest(walk, piece, (struct reason){ .cause = CAUSE_TIMER });
}

/* A wait that outlasts the trace has no waker, but one for a child is likely for the youngest. */
static void explain_unfinished(struct walk *walk, const struct piece *piece)
{
	task_info_id child = awaited_task(walk->history, &piece->activity);

	if (child == TASK_INFO_NONE)
		dead_end(walk, piece, END_STILL_WAITING);
	else
		follow(walk, piece,
		       (struct frame){ .who = child, .woke_at = piece->whole.end, .likely = true });
}

static void rest_on_swap(struct walk *walk, const struct piece *piece)
{
	rest(walk, piece,
	     (struct reason){ .cause = CAUSE_MEMORY,
			      .device = look_at_disks(walk, piece, false).device });
}

static bool waits_for_swap(const struct activity *activity)
{
	return activity->traits & WAIT_FOR_MEMORY && !(activity->traits & WAIT_MEMORY_LIMIT) &&
	       activity->wait == WAIT_PAGE && activity->waker.context == CONTEXT_DISK;
}

/* Some waits are their own cause, whatever ends them. */
static void explain_blocked(struct walk *walk, const struct piece *piece)
{
	const struct activity *activity = &piece->activity;

	if (activity->traits & WAIT_DIRTY_LIMIT)
		explain_by_disk(walk, piece, CAUSE_DIRTY_LIMIT);
	else if (waits_for_swap(activity))
		rest_on_swap(walk, piece);
	else if (activity->traits & WAIT_FOR_MEMORY)
		rest_on_memory(walk, piece);
	else if (activity->wait == WAIT_SLEEP)
		rest(walk, piece, (struct reason){ .cause = CAUSE_TIMER });
	else if (activity->wait == WAIT_DISK && activity->flags & ACTIVITY_BY_STACK)
		explain_by_disk(walk, piece, CAUSE_DISK);
	else if (activity->flags & ACTIVITY_UNFINISHED)
		explain_unfinished(walk, piece);
	else
		explain_by_waker(walk, piece);
}

/* Cuts a piece to what a timeline has at its start. */
static struct stretch cut_to(struct timeline *timeline, struct window *window)
{
	struct stretch stretch = timeline_at(timeline, window->since);

	window->until = MIN(window->until, stretch.end);
	return stretch;
}

/* Before its birth, a thread is its parent. Returns whether the parent takes the piece. */
static bool go_to_parent(struct walk *walk, const struct piece *piece)
{
	const struct thread_history *thread = piece->frame->thread;
	struct frame parent = { .who = thread->parent,
				.left = piece->window,
				.woke_at = thread->born,
				.above = piece->frame->above };

	return piece->window.until <= thread->born && piece->frame->above != NO_LINK &&
	       ++walk->steps < walk->steps_max &&
	       history_thread(walk->history, thread->parent)->traced &&
	       descend(walk, piece->frame, parent);
}

static void explain_unknown(struct walk *walk, struct piece *piece, enum dead_end why)
{
	const struct activity unknown = { .who = piece->activity.who ? piece->activity.who
								     : piece->frame->who };

	piece->link = explanation_link(walk->explanation, piece->frame->above,
				       history_label(walk->history, &unknown));
	dead_end(walk, piece, why);
}

/* Puts in the place of a sleep the later one that it was a part of. Returns whether it guessed. */
static bool turn_to_awaited(struct walk *walk, struct piece *piece)
{
	const struct frame *frame = piece->frame;
	const struct awaited_query query = {
		.thread = frame->thread,
		.sleep = piece->whole,
		.limit = frame->above == NO_LINK ? walk->until : frame->woke_at,
		.woke_at_limit = frame->above != NO_LINK,
		.steps = &walk->steps,
	};

	if (walk->steps > walk->steps_max)
		return true;
	struct awaited awaited = search_awaited(walk->history, &query);
	const struct activity *later = history_activity(walk->history, awaited.sleep.label);
	bool differs = later->waker.context != piece->activity.waker.context ||
		       later->waker.task != piece->activity.waker.task;

	piece->whole = awaited.sleep;
	piece->activity = *later;
	/* What the thread did after this one is not known, and it may have other children. */
	if (later->wait == WAIT_CHILD && awaited.sleep.end >= history_horizon(walk->history))
		return true;
	return differs || awaited.in_doubt;
}

/* Explains the first piece of the top frame. It works on a copy, because frames may be added. */
static void step(struct walk *walk)
{
	struct frame *top = &walk->frames.items[walk->frames.count - 1];
	struct frame frame = *top;
	struct sched_history *history = walk->history;
	struct piece piece;

	piece.frame = &frame;
	piece.window = frame.left;
	piece.whole = cut_to(&frame.thread->spans, &piece.window);
	if (UNLIKELY(!history->has_switches) && piece.window.since >= frame.thread->born)
		piece.whole = cut_to(&frame.thread->calls, &piece.window);
	bool lost = UNLIKELY(history->gaps.count) && cut_to(&history->gaps, &piece.window).label;

	top->left.since = piece.window.until;
	if (top->left.since >= top->left.until)
		walk->frames.count--;
	piece.activity = *history_activity(history, piece.whole.label);
	if (UNLIKELY(lost || piece.activity.state == SPAN_UNKNOWN)) {
		if (lost || !go_to_parent(walk, &piece))
			explain_unknown(walk, &piece, lost ? END_LOST_EVENTS : END_NOT_RECORDED);
		return;
	}
	frame.likely |= (piece.activity.flags & ACTIVITY_SUMMED) != 0;
	if (piece.activity.state == SPAN_BLOCKED && needs_search(frame.thread, &piece.activity))
		frame.likely |= turn_to_awaited(walk, &piece);
	piece.link = explanation_link(walk->explanation, frame.above, piece.whole.label);
	if (piece.activity.state == SPAN_RUNNING)
		explain_running(walk, &piece);
	else if (piece.activity.state == SPAN_RUNNABLE)
		explain_runnable(walk, &piece);
	else if (piece.activity.state == SPAN_BLOCKED)
		explain_blocked(walk, &piece);
	else
		rest(walk, &piece,
		     (struct reason){ .cause = CAUSE_CPU_LIMIT,
				      .cgroup = piece.activity.cause_name });
}

void walk_thread(struct evidence *evidence, struct explanation *explanation, task_info_id who,
		 struct window window, bool is_cut)
{
	int64_t until = is_cut ? history_horizon(&evidence->history) : window.until;
	struct walk walk = { evidence, &evidence->history, explanation, .until = until,
			     .steps_max = STEPS_FOR_ANY_WALK + evidence->steps_left / 2 };

	if (window.since >= window.until)
		return;
	*VECTOR_ADD(walk.frames) =
		(struct frame){ history_thread(walk.history, who), who, window, TIME_MAX };
	for (; walk.frames.count; walk.steps++)
		step(&walk);
	evidence->steps_left -= MIN(walk.steps, evidence->steps_left);
	VECTOR_FREE(walk.frames);
}
