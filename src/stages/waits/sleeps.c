/* A stack says best what a sleep is for, but only a long one has it. The call says the rest. */
#include "stages/waits/sleeps.h"

#include <inttypes.h>
#include <stdio.h>

#include "event/device_names.h"
#include "event/stack.h"

void class_cache_free(struct class_cache *cache)
{
	VECTOR_FREE(cache->calls);
	map_free(&cache->stacks);
}

static struct wait_class class_of_call(const struct trace *trace, struct class_cache *cache,
				       string_id syscall)
{
	struct wait_class *class = VECTOR_AT(cache->calls, syscall);

	if (UNLIKELY(class->kind == WAIT_NONE)) {
		*class = classify_call(trace_string(trace, syscall)->text);
		if (class->kind == WAIT_NONE)
			class->kind = WAIT_OTHER;
	}
	return *class;
}

static void classify_stack(const struct trace *trace, string_id id, uint32_t depth,
			   struct wait_class *class,
			   void (*classify)(struct wait_class *, const char *))
{
	const struct stack *stack = stack_of(trace, id);

	for (uint32_t i = 0; i < MIN(stack->count, depth); i++)
		classify(class,
			 trace_string(trace, stack_frame_of(trace, stack->frames[i])->name)->text);
}

static struct wait_class class_of_stacks(const struct trace *trace, struct class_cache *cache,
					 string_id own, string_id wakers)
{
	const uint64_t *known = map_find(&cache->stacks, own, wakers);
	struct wait_class class = { 0 };

	if (known)
		return (struct wait_class){ (uint32_t)*known, (unsigned)(*known >> 32) };
	classify_stack(trace, own, UINT32_MAX, &class, classify_sleeper_frame);
	classify_stack(trace, own, 1, &class, classify_innermost_frame);
	classify_stack(trace, wakers, UINT32_MAX, &class, classify_waker_frame);
	*map_at(&cache->stacks, own, wakers) = (uint64_t) class.traits << 32 | class.kind;
	return class;
}

void sleep_begin(struct sleep *sleep, const struct trace *trace, struct class_cache *cache,
		 const struct blocking_fields *fields)
{
	/* "io", "pipe", "socket" or "lock" */
	char on = trace_string(trace, fields->blocked_on)->text[0];
	struct wait_class *class = &sleep->class;

	sleep->syscall = fields->syscall;
	sleep->address = fields->address;
	sleep->uninterruptible = fields->letter == 'D';
	sleep->for_io = on == 'i';
	sleep->is_lock = on == 'l';
	*class = class_of_call(trace, cache, fields->syscall);
	if (fields->letter == 'T' || fields->letter == 't')
		*class = (struct wait_class){ WAIT_STOPPED };
	else if (fields->letter == 'I')
		*class = (struct wait_class){ WAIT_OTHER, WAIT_IDLE };
	else if (sleep->uninterruptible && class->kind != WAIT_CHILD)
		*class = (struct wait_class){ sleep->for_io ? WAIT_PAGE : WAIT_OTHER };
	else if (on == 'p')
		class->kind = WAIT_PIPE;
	else if (on == 's')
		class->kind = WAIT_SOCKET;
	else if (sleep->address && !sleep->is_lock)
		class->traits |= WAIT_IDLE;
}

void sleep_describe(struct sleep *sleep, const struct trace *trace, struct class_cache *cache,
		    struct row state)
{
	string_id stack = (string_id)row_get(state, SLEEPER_STACK);
	int user_stack = type_field(trace_type(trace, EVENT_WAIT_STATE), USER_STACK_FIELD);
	struct wait_class class = class_of_stacks(trace, cache, stack,
						  (string_id)row_get(state, SLEEPER_WAKER_STACK));

	sleep_begin(sleep, trace, cache,
		    &(struct blocking_fields){ letter_in(trace, state, SLEEPER_STATE),
					       (string_id)row_get(state, SLEEPER_SYSCALL),
					       (string_id)row_get(state, SLEEPER_BLOCKED_ON),
					       row_get(state, SLEEPER_ADDRESS) });
	sleep->by_stack = class.kind != WAIT_NONE;
	if (sleep->by_stack && class.kind != sleep->class.kind)
		sleep->class = (struct wait_class){ class.kind };
	sleep->class.traits |= class.traits;
	if (stack != STRING_EMPTY)
		sleep->stack = stack;
	if (user_stack >= 0 && row_has(state, (unsigned)user_stack))
		sleep->user_stack = (string_id)row_value(state, (unsigned)user_stack);
	sleep->work = (string_id)row_get(state, SLEEPER_WORK);
	sleep->interrupt = (string_id)row_get(state, SLEEPER_INTERRUPT);
	sleep->object = (string_id)row_get(state, SLEEPER_PATH);
	if (sleep->class.kind == WAIT_SOCKET || sleep->class.kind == WAIT_POLL ||
	    sleep->object == STRING_EMPTY)
		sleep->object = (string_id)row_get(state, SLEEPER_PEER);
	if (sleep->class.kind != WAIT_FUTEX)
		sleep->address = 0;
	sleep->is_lock = sleep->address ? sleep->is_lock : sleep->class.kind == WAIT_FILE_LOCK;
}

void sleep_woken(struct sleep *sleep)
{
	enum wait_kind kind = sleep->class.kind;

	if (!sleep->by_stack && sleep->waker.context == CONTEXT_DISK &&
	    (kind == WAIT_OTHER || kind == WAIT_PAGE) && !(sleep->class.traits & WAIT_IDLE))
		sleep->class.kind = WAIT_DISK;
}

enum wake_context context_in(const struct trace *trace, struct row row, unsigned field)
{
	const char *name = trace_string(trace, row_get(row, field))->text;

	for (enum wake_context context = CONTEXT_TASK; context < WAKE_CONTEXTS; context++) {
		const char *known = wake_context_name(context);

		if (name[0] == known[0] && name[1] == known[1])
			return context;
	}
	return CONTEXT_UNKNOWN;
}

string_id sleep_object(struct trace *trace, const struct sleep *sleep)
{
	uint32_t device = sleep->waker.device ? sleep->waker.device : sleep->queuer.device;
	char address[24];

	if (sleep->class.kind == WAIT_WORK && sleep->work != STRING_EMPTY)
		return sleep->work;
	if (sleep->object != STRING_EMPTY)
		return sleep->object;
	if (device)
		return device_label(trace, device);
	if (!sleep->address)
		return sleep->interrupt;
	snprintf(address, sizeof(address), "0x%" PRIx64, sleep->address);
	return trace_name(trace, address);
}
