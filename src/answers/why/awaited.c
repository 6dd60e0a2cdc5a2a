/*
 * A task that ends just after another may have been told to, through a flag that no trace shows.
 * So a later waker takes a wait over only if it is later by a margin.
 */
#include "answers/why/awaited.h"

#include "base/search.h"
#include "base/units.h"
#include "select/subject.h"

/* The margin is this part of the time at stake. One that is only the first raises doubt. */
#define SMALL_MARGIN_DIVISOR 50
#define CLEAR_MARGIN_DIVISOR 10
/* Between two sleeps that repeat, a thread runs for this long or for a tenth of the first. */
#define BRIEF_RUN_NS NS_PER_MS
#define BRIEF_RUN_DIVISOR 10
/* How soon a thread that a timer's signal has disturbed is back in its wait. */
#define RESUME_NS (50 * NS_PER_MS)
#define SPANS_BETWEEN_MAX 256
#define THREADS_UP_MAX 16

struct search {
	struct sched_history *history;
	const struct awaited_query *query;
	struct sleep_notes *notes;
	struct timeline spans; /* a copy, so that the walk keeps its own place */
};

static const struct stretch no_sleep;

static const struct activity *activity_in(const struct search *search, struct stretch span)
{
	return history_activity(search->history, span.label);
}

static int64_t between(int64_t since, int64_t until)
{
	return wrapping_sub(until, since);
}

static bool is_plain_sleep(const struct activity *activity)
{
	return activity->state == SPAN_BLOCKED && !(activity->flags & ACTIVITY_IN_KERNEL);
}

task_info_id awaited_task(const struct sched_history *history, const struct activity *activity)
{
	if (activity->flags & ACTIVITY_UNFINISHED && activity->wait == WAIT_CHILD)
		return history_youngest_child(history, activity->who);
	return activity->waker.task;
}

static struct thread_history *awaited_thread(const struct search *search, struct stretch sleep)
{
	task_info_id who = awaited_task(search->history, activity_in(search, sleep));

	return who == TASK_INFO_NONE ? NULL : history_thread(search->history, who);
}

static bool holds_for(const struct found_sleep *found, const struct search *search,
		      struct stretch sleep)
{
	return found->limit == search->query->limit && sleep.end >= found->ends.since &&
	       sleep.end < found->ends.until;
}

static bool is_resumed_after_alarm(const struct search *search, struct stretch sleep,
				   struct stretch next)
{
	const struct activity *one = activity_in(search, sleep), *other = activity_in(search, next);

	return one->waker.context == CONTEXT_TIMER && one->traits & WAIT_BY_SIGNAL &&
	       between(sleep.end, next.start) < RESUME_NS && one->wait == other->wait &&
	       one->syscall == other->syscall && one->address == other->address;
}

/* The next sleep if it is the same wait again. A database checks for deadlock in between. */
static struct stretch repeat_of(struct search *search, struct stretch sleep)
{
	int64_t brief = MAX(BRIEF_RUN_NS, between(sleep.start, sleep.end) / BRIEF_RUN_DIVISOR);
	struct stretch span = sleep;
	int64_t ran = 0;

	for (unsigned i = 0; i < SPANS_BETWEEN_MAX && span.end < search->query->limit; i++) {
		span = timeline_at(&search->spans, span.end);
		const struct activity *activity = activity_in(search, span);

		++*search->query->steps;
		if (activity->state == SPAN_UNKNOWN)
			break;
		if (activity->state == SPAN_RUNNING)
			ran = saturating_add(ran, between(span.start, span.end));
		if (!is_plain_sleep(activity))
			continue;
		if ((activity->flags & ACTIVITY_REPEATS && ran <= brief) ||
		    is_resumed_after_alarm(search, sleep, span))
			return span;
		break;
	}
	return no_sleep;
}

/* Whether what ended the sleep may have been what the thread wanted. */
static bool is_answer(const struct activity *activity)
{
	if (activity->wait == WAIT_CHILD && activity->waker.context == CONTEXT_TASK)
		return true;
	return activity->waker.context != CONTEXT_TIMER && !(activity->traits & WAIT_BY_SIGNAL) &&
	       !(activity->flags & (ACTIVITY_UNFINISHED | ACTIVITY_NO_CONTEXT));
}

/* The first repeat that is an answer; failing that, the last repeat or the sleep itself. */
static struct stretch next_answer(struct search *search, struct stretch sleep)
{
	struct found_sleep *found = &search->notes->next_answer;
	struct stretch last = sleep;

	if (holds_for(found, search, sleep))
		return found->sleep;
	for (struct stretch next; (next = repeat_of(search, last)).label != LABEL_NONE;) {
		last = next;
		if (is_answer(activity_in(search, last)))
			break;
	}
	*found = (struct found_sleep){ { sleep.end, last.end }, search->query->limit, last };
	return last;
}

/* The last repeat that is an answer, or the sleep itself. */
static struct stretch last_answer(struct search *search, struct stretch sleep)
{
	struct found_sleep *found = &search->notes->last_answer;
	struct stretch last = sleep;

	if (holds_for(found, search, sleep))
		return found->sleep;
	for (struct stretch next = sleep; (next = repeat_of(search, next)).label != LABEL_NONE;)
		if (is_answer(activity_in(search, next)))
			last = next;
	*found = (struct found_sleep){ { sleep.end, last.end }, search->query->limit, last };
	return last;
}

/* A process's last thread may be much younger than the process. */
static const struct thread_history *first_of_process(const struct search *search,
						     const struct thread_history *thread)
{
	const struct trace *trace = search->history->trace;
	int32_t pid = subject_pid(trace_task_info(trace, thread->who));

	if (pid == subject_pid(trace_task_info(trace, search->query->thread->who)))
		return thread;
	for (unsigned i = 0; i < THREADS_UP_MAX && thread->parent_pid == pid; i++)
		thread = history_thread(search->history, thread->parent);
	return thread;
}

/* Since when the waker of a sleep had been going its own way. TIME_MAX if it never was. */
static int64_t independent_since(const struct search *search, struct stretch sleep)
{
	const struct thread_history *waker = awaited_thread(search, sleep);

	if (!waker || waker->killed)
		return TIME_MAX;
	waker = first_of_process(search, waker);
	int64_t since = MAX(waker->born, search->history->trace->info.start);

	return waker->notes.prodded_at < sleep.end ? MAX(since, waker->notes.prodded_at) : since;
}

static bool is_child_of(const struct search *search, const struct thread_history *thread,
			const struct thread_history *parent)
{
	return thread->parent != TASK_INFO_NONE &&
	       history_thread(search->history, thread->parent) == parent;
}

static struct awaited judge_repeats(struct search *search, struct stretch sleep)
{
	const struct activity *activity = activity_in(search, sleep);

	if (!is_answer(activity)) {
		struct stretch next = next_answer(search, sleep);
		/* A task's signal that ends the repeats for good is an answer too, as a latch is.
		 */
		bool counts = activity->traits & WAIT_BY_SIGNAL ||
			      (activity_in(search, next)->waker.context == CONTEXT_TASK &&
			       !search->query->thread->killed);

		if (!is_answer(activity_in(search, next)))
			return (struct awaited){ counts ? next : sleep };
		sleep = next;
	}
	struct stretch last = last_answer(search, sleep);
	const struct thread_history *own = awaited_thread(search, sleep);
	const struct thread_history *rival = awaited_thread(search, last);

	/* A child's signal wakes its parent from any wait, and may have been a mere disturbance. */
	if (last.end == sleep.end && activity_in(search, sleep)->traits & WAIT_BY_SIGNAL)
		return (struct awaited){ sleep, repeat_of(search, sleep).label != LABEL_NONE };
	if (!own || !rival || rival == own || is_child_of(search, own, rival) ||
	    independent_since(search, last) >= sleep.end)
		return (struct awaited){ sleep };
	if (between(sleep.end, last.end) < between(sleep.start, sleep.end) / SMALL_MARGIN_DIVISOR)
		return (struct awaited){ sleep, .in_doubt = true };
	return (struct awaited){ last };
}

/* One that looks at a flag between sleeps ends up to one such sleep late. */
static bool is_clearly_later(const struct search *search, struct stretch last, int64_t at_stake,
			     int64_t margin)
{
	uint64_t period = awaited_thread(search, last)->notes.second_longest;

	return margin >= at_stake / CLEAR_MARGIN_DIVISOR && (uint64_t)margin > period + period / 2;
}

/* Goes back from the last ending, along the children that each held the thread up longest. */
static void judge_endings(struct search *search, size_t count)
{
	struct ending *endings = search->notes->endings.items;
	size_t awaited = count - 1;
	bool taken_over = false;

	*search->query->steps += count;
	endings[awaited].awaited = (uint32_t)awaited;
	endings[awaited].in_doubt = false;
	for (size_t i = awaited; i--;) {
		struct stretch last = endings[awaited].sleep, own = endings[i].sleep;
		int64_t since = independent_since(search, last),
			margin = between(own.end, last.end);
		int64_t at_stake = between(MAX(since, endings[0].sleep.start), last.end);
		bool is_rival = since < own.end &&
				awaited_thread(search, own) != awaited_thread(search, last);

		taken_over = is_rival &&
			     (taken_over || is_clearly_later(search, last, at_stake, margin));
		endings[i].in_doubt =
			is_rival && !taken_over && margin >= at_stake / SMALL_MARGIN_DIVISOR;
		if (!taken_over)
			awaited = i;
		endings[i].awaited = (uint32_t)awaited;
	}
	search->notes->endings_judged = count;
}

static size_t endings_before(const struct sleep_notes *notes, int64_t time)
{
	return COUNT_WHILE(notes->endings.count, i, notes->endings.items[i].sleep.start < time);
}

static void follow_endings(struct search *search, struct awaited *awaited)
{
	const struct sleep_notes *notes = search->notes;
	size_t count = endings_before(notes, search->query->limit);
	size_t own = endings_before(notes, awaited->sleep.end);

	if (!own || own >= count || notes->endings.items[own - 1].sleep.end != awaited->sleep.end)
		return;
	if (notes->endings_judged != count)
		judge_endings(search, count);
	const struct ending *ending = &notes->endings.items[own - 1];

	awaited->sleep = notes->endings.items[ending->awaited].sleep;
	awaited->in_doubt |= ending->in_doubt;
}

/* The thread's last sleep before the limit, which is the one that led to its act. */
static struct stretch last_sleep(struct search *search, struct stretch sleep)
{
	struct found_sleep *found = &search->notes->last_sleep;
	struct stretch span = { .start = search->query->limit };

	if (holds_for(found, search, sleep))
		return found->sleep;
	for (unsigned i = 0; i < SPANS_BETWEEN_MAX && span.start > sleep.end; i++) {
		span = timeline_at(&search->spans, span.start - 1);
		++*search->query->steps;
		if (is_plain_sleep(activity_in(search, span))) {
			*found = (struct found_sleep){ { sleep.end, span.end },
						       search->query->limit,
						       span };
			return span;
		}
	}
	return sleep;
}

static void follow_exchange(struct search *search, struct awaited *awaited)
{
	const struct sleep_notes *notes = search->notes;
	struct stretch own = awaited->sleep, last = last_sleep(search, own);
	const struct activity *one = activity_in(search, own), *other = activity_in(search, last);
	size_t count = COUNT_WHILE(notes->exchanges.count, i,
				   notes->exchanges.items[i].answer.end <= last.end);
	const struct exchange *exchange = count ? &notes->exchanges.items[count - 1] : NULL;

	if (other->wait != WAIT_POLL ||
	    (one->waker.context == other->waker.context &&
	     awaited_thread(search, own) == awaited_thread(search, last)))
		return;
	if (exchange && exchange->answer.end == last.end && exchange->asked_at < own.end)
		awaited->sleep = last;
	else if (one->waker.context != CONTEXT_TIMER)
		awaited->in_doubt = true;
}

struct awaited search_awaited(struct sched_history *history, const struct awaited_query *query)
{
	struct search search = { history, query, &query->thread->notes, query->thread->spans };
	struct awaited awaited = { query->sleep };

	if (query->woke_at_limit && is_idle_worker(activity_in(&search, query->sleep))) {
		struct stretch last = last_sleep(&search, query->sleep);

		return is_idle_worker(activity_in(&search, last)) ? (struct awaited){ last }
								  : awaited;
	}
	if (search.notes->may_repeat)
		awaited = judge_repeats(&search, query->sleep);
	if (search.notes->endings.count)
		follow_endings(&search, &awaited);
	if (query->woke_at_limit && activity_in(&search, awaited.sleep)->wait == WAIT_POLL)
		follow_exchange(&search, &awaited);
	return awaited;
}
