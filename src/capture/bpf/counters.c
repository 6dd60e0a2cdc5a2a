/* Decides what the programs count, and turns their counts into events. */
#include "capture/bpf/counters.h"

#include <sys/mman.h>

#include "capture/bpf/counter_record.h"
#include "capture/kept_calls.h"
#include "select/call_filter.h"

#define MAPPING_BYTES (CALL_COUNTERS * sizeof(struct call_counter))

/* A counter that a thread has taken. */
struct taken {
	uint32_t index, number;
	enum syscall_abi abi;
	int64_t since;
	struct call_totals told;
	uint64_t entry_told; /* the `entry_ns` of the last call that was found open */
};

struct counted_thread {
	uint32_t tid;
	uint64_t start_ns; /* as in its struct thread */
	VECTOR(struct taken) taken;
};

struct counters {
	volatile struct call_counter *all;
	int64_t clock_offset, next_totals;
	VECTOR(struct counted_thread) threads;
	struct map by_tid; /* to the index + 1 */
};

/* A call that hangs is told of from its counter, which has nothing but the registers. */
static bool needs_its_entry(const struct settings *settings, enum syscall_abi abi, int number)
{
	if (settings->only_failed)
		return false;
	return (settings->event_stacks | settings->event_user_stacks) & EVENT_BIT(SYSCALL_ENTRY) ||
	       (settings->decode && settings->readings[abi][number].traits & READ_AT_ENTRY);
}

static unsigned handling_of(const struct settings *settings, const struct call_choice *choice,
			    enum syscall_abi abi, int number)
{
	const struct syscall *call = syscall_find(arch_native(), abi, number);
	unsigned shape = settings->calls[abi][number];
	unsigned handling = HANDLE_COUNT;

	if (!call || call_is_irregular(call->name))
		return 0;
	if (!choice->names.count || syscall_is_named(&choice->names, arch_native(), call->name)) {
		if (!choice_needs_return(choice) || needs_its_entry(settings, abi, number))
			return 0;
		handling |= HANDLE_TIME;
	}
	if (settings->owners && shape & (CALL_OPENS | CALL_SYNCS))
		return 0;
	return settings->owners && shape & CALL_USES_FILE ? handling | HANDLE_FILE : handling;
}

void counters_plan(struct settings *settings, const struct capture_plan *plan)
{
	settings->slower_than_ns = (uint64_t)plan->request->calls.slower_than_ns;
	settings->only_failed = plan->request->calls.failed;
	settings->counts_calls = plan->filters_calls;
	for (enum syscall_abi abi = 0; plan->filters_calls && abi < SYSCALL_ABIS; abi++)
		for (int number = 0; number < CALL_NUMBERS; number++)
			settings->handling[abi][number] =
				(__u8)handling_of(settings, &plan->request->calls, abi, number);
}

struct counters *counters_map(int map_fd, int64_t clock_offset, struct error *err)
{
	void *mapping = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);

	if (mapping == MAP_FAILED) {
		error_errno(err, "mapping the counters of system calls");
		return NULL;
	}
	struct counters *counters = NEW(struct counters);

	counters->all = mapping;
	counters->clock_offset = clock_offset;
	return counters;
}

void counters_destroy(struct counters *counters)
{
	munmap((void *)counters->all, MAPPING_BYTES);
	for (size_t i = 0; i < counters->threads.count; i++)
		VECTOR_FREE(counters->threads.items[i].taken);
	VECTOR_FREE(counters->threads);
	map_free(&counters->by_tid);
	free(counters);
}

static string_id name_of(struct decoder *decoder, const struct taken *taken)
{
	return trace_name(decoder->trace,
			  syscall_find(arch_native(), taken->abi, taken->number)->name);
}

/*
 * The thread may be writing meanwhile, but what one reading misses the next one has. The longest
 * call is known only when it is longer than all before. Returns whether there was news.
 */
static bool tell_totals(struct decoder *decoder, struct taken *taken, task_info_id task_info)
{
	const volatile struct call_counter *counter = &decoder->counters->all[taken->index];
	struct call_totals now = { counter->calls, counter->errors, counter->total_ns,
				   counter->max_ns };
	struct call_totals news = {
		.calls = now.calls - taken->told.calls,
		.errors = now.errors - taken->told.errors,
		.total_ns = now.total_ns - taken->told.total_ns,
		.max_ns = now.max_ns > taken->told.max_ns ? now.max_ns : 0,
		.timed = decoder->settings->handling[taken->abi][taken->number] & HANDLE_TIME,
	};

	if (news.calls) {
		batch_add_omitted(decoder->batch, taken->since, decoder->time, task_info,
				  name_of(decoder, taken), &news);
		taken->told = now;
	}
	taken->since = decoder->time;
	return news.calls;
}

/* TASK_INFO_NONE if the thread's end was lost, and it is gone. */
static task_info_id task_info_of(struct decoder *decoder, const struct counted_thread *counted)
{
	const struct thread *thread = threads_get(&decoder->threads, counted->tid);

	return thread->start_ns == counted->start_ns ? thread->task_info : TASK_INFO_NONE;
}

void counters_end_thread(struct decoder *decoder, uint32_t tid)
{
	struct counters *counters = decoder->counters;
	const uint64_t *found = counters ? map_find(&counters->by_tid, tid, 0) : NULL;

	if (!found)
		return;
	uint64_t place = *found;
	struct counted_thread *counted = &counters->threads.items[place - 1];

	for (size_t i = 0; i < counted->taken.count; i++) {
		volatile struct call_counter *counter =
			&counters->all[counted->taken.items[i].index];

		tell_totals(decoder, &counted->taken.items[i], task_info_of(decoder, counted));
		counter->calls = counter->errors = counter->total_ns = counter->max_ns = 0;
		counter->entry_ns = 0;
		__atomic_store_n(&counter->key, 0, __ATOMIC_RELEASE);
	}
	VECTOR_FREE(counted->taken);
	*counted = counters->threads.items[--counters->threads.count];
	*map_at(&counters->by_tid, counted->tid, 0) = place;
	map_remove(&counters->by_tid, tid, 0);
}

void decode_counter(struct decoder *decoder, const struct record *record)
{
	struct counters *counters = decoder->counters;
	const struct thread *thread = decoder_thread(decoder, record);
	const uint64_t *found = map_find(&counters->by_tid, thread->tid, 0);

	if (found && counters->threads.items[*found - 1].start_ns != thread->start_ns)
		counters_end_thread(decoder, thread->tid);
	uint64_t *place = map_at(&counters->by_tid, thread->tid, 0);

	if (!*place) {
		*VECTOR_ADD(counters->threads) =
			(struct counted_thread){ thread->tid, thread->start_ns };
		*place = counters->threads.count;
	}
	*VECTOR_ADD(counters->threads.items[*place - 1].taken) = (struct taken){
		.index = (uint32_t)((const struct counter_record *)record)->value,
		.number = record->detail,
		.abi = record_has(record, RECORD_COMPAT) ? SYSCALL_ABI_32 : SYSCALL_ABI_64,
		.since = decoder->time,
	};
}

void decode_call_began(struct decoder *decoder, const struct record *record)
{
	const struct counter_record *began = (const void *)record;
	struct thread *thread = decoder_thread(decoder, record);

	thread->began_at = (int64_t)began->value + decoder->counters->clock_offset;
	thread->began_on = (uint16_t)began->entry_cpu;
}

static void tell_if_slow(struct decoder *decoder, struct taken *taken,
			 const struct counted_thread *counted)
{
	const volatile struct call_counter *counter = &decoder->counters->all[taken->index];
	uint64_t entry_ns = counter->entry_ns;
	int64_t time = (int64_t)entry_ns + decoder->counters->clock_offset;

	if (entry_ns <= 1 || entry_ns == taken->entry_told ||
	    decoder->time - time <= (int64_t)decoder->settings->slower_than_ns)
		return;
	struct call_counter copy = *counter;

	/* If the call has returned meanwhile, its entry is in the ring. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (counter->entry_ns != entry_ns)
		return;
	struct row row = batch_add(decoder->batch, EVENT_SYSCALL_ENTRY, time,
				   (unsigned)copy.entry_cpu, task_info_of(decoder, counted));
	unsigned count = decoder->settings->calls[taken->abi][taken->number] & CALL_ARGS_MASK;

	row_set(row, SYSCALL_NAME, name_of(decoder, taken));
	for (unsigned i = 0; i < count; i++)
		row_set(row, SYSCALL_ARG0 + i, copy.args[i]);
	taken->entry_told = entry_ns;
}

void counters_review(struct decoder *decoder, bool final)
{
	struct counters *counters = decoder->counters;
	bool totals = final || decoder->time >= counters->next_totals;
	bool slow = decoder->settings->slower_than_ns && !decoder->settings->only_failed;
	size_t events = 0;

	for (size_t i = 0; (totals || slow) && i < counters->threads.count; i++) {
		struct counted_thread *counted = &counters->threads.items[i];

		for (size_t k = 0; k < counted->taken.count; k++) {
			if (slow)
				tell_if_slow(decoder, &counted->taken.items[k], counted);
			if (totals)
				events += tell_totals(decoder, &counted->taken.items[k],
						      task_info_of(decoder, counted));
		}
	}
	if (totals)
		counters->next_totals = decoder->time + omitted_period_ns(events);
}
