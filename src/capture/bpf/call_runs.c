/* Decodes whole calls, an entry and its return at a time. */
#include "capture/bpf/call_runs.h"

#include "arch/arch.h"

#define CALL_EVENTS (EVENT_BIT(SYSCALL_ENTRY) | EVENT_BIT(SYSCALL_RETURN))

/* The record at a position, or NULL unless it is whole and has this label. */
static inline const struct record *record_at(const struct ring *ring, const struct rings *rings,
					     uint64_t position, uint32_t label)
{
	const struct record *record = (const void *)(ring->bytes + (position & rings->mask));

	if (position == ring->head || __atomic_load_n(&record->seal, __ATOMIC_ACQUIRE) !=
					      record_seal(position, rings->secret))
		return NULL;
	return record->label == label ? record : NULL;
}

static inline void put_event(const struct batch *batch, uint32_t event, type_id type, int64_t time,
			     uint16_t cpu, task_info_id task_info, uint32_t row)
{
	batch->time[event] = time;
	batch->type[event] = type;
	batch->cpu[event] = cpu;
	batch->task_info[event] = task_info;
	batch->row[event] = row;
}

/* Returns how many calls it took, and moves the ring on. The batch has room for `most`. */
static uint32_t take_calls(struct decoder *decoder, struct rings *all, task_info_id task_info,
			   int64_t offset, uint32_t most)
{
	const struct rings rings = *all;
	const struct ring ring = *rings_first(all);
	const struct batch batch = *decoder->batch;
	const struct rows *entries = batch_rows(&batch, EVENT_SYSCALL_ENTRY);
	const struct rows *returns = batch_rows(&batch, EVENT_SYSCALL_RETURN);
	uint64_t *entry_present = entries->present, *entry_names = entries->columns[SYSCALL_NAME];
	uint64_t *return_present = returns->present, *return_names = returns->columns[SYSCALL_NAME];
	uint64_t *results = returns->columns[SYSCALL_RET];
	const string_id *names = decoder->call_names[SYSCALL_ABI_64];
	const __u16 *shapes = decoder->settings->calls[SYSCALL_ABI_64];
	uint32_t tid = label_tid(ring.next->label), first_entry = entries->count,
		 first_return = returns->count, taken = 0;
	int64_t until = rings_turn_ends(all), time = decoder->time;
	uint64_t position = ring.position;

	for (; taken < most; taken++) {
		const struct entry_record *entry = (const void *)record_at(
			&ring, &rings, position, record_label(tid, RECORD_CALL_ENTRY, 0));

		if (!entry || entry->header.detail >= CALL_NUMBERS)
			break;
		uint32_t number = entry->header.detail, shape = shapes[number];
		const struct return_record *returned =
			(const void *)record_at(&ring, &rings, position + entry->header.size,
						record_label(tid, RECORD_CALL_RETURN, 0));
		string_id name = names[number];

		if (!returned || returned->header.detail != number || !name ||
		    shape & CALL_NAMELESS || (int64_t)returned->header.time_ns >= until)
			break;
		uint32_t event = batch.count + 2 * taken, count = shape & CALL_ARGS_MASK;
		uint32_t entry_row = first_entry + taken, return_row = first_return + taken;

		__builtin_prefetch((const char *)entry + PREFETCH_BYTES);
		position += entry->header.size + sizeof(*returned);
		time = MAX(time, (int64_t)entry->header.time_ns + offset);
		put_event(&batch, event, EVENT_SYSCALL_ENTRY, time, entry->header.cpu, task_info,
			  entry_row);
		entry_names[entry_row] = name;
		entry_present[entry_row] = BIT(SYSCALL_ARG0 + count) - 1;
		for (uint32_t i = 0; i < count; i++)
			entries->columns[SYSCALL_ARG0 + i][entry_row] = entry->args[i];

		time = MAX(time, (int64_t)returned->header.time_ns + offset);
		put_event(&batch, event + 1, EVENT_SYSCALL_RETURN, time, returned->header.cpu,
			  task_info, return_row);
		return_names[return_row] = name;
		results[return_row] = (uint64_t)returned->ret;
		return_present[return_row] = BIT(SYSCALL_NAME) | BIT(SYSCALL_RET);
	}
	if (taken) {
		decoder->time = time;
		rings_move_to(all, rings_first(all), position, time - offset);
	}
	return taken;
}

bool decode_call_run(struct decoder *decoder, struct rings *rings, int64_t offset, uint32_t full)
{
	struct batch *batch = decoder->batch;
	struct thread *thread = decoder_thread(decoder, rings_first(rings)->next);

	if ((decoder->events & CALL_EVENTS) != CALL_EVENTS || batch->count >= full ||
	    thread->began_at || decoder->user_stacks || decoder->arguments.gathered.count)
		return false;
	uint32_t most = (full - batch->count) / 2;
	struct rows *entries = batch_reserve_rows(batch, EVENT_SYSCALL_ENTRY, most);
	struct rows *returns = batch_reserve_rows(batch, EVENT_SYSCALL_RETURN, most);

	batch_reserve(batch, 2 * most);
	uint32_t taken = take_calls(decoder, rings, thread->task_info, offset, most);

	if (!taken)
		return false;
	batch->count += 2 * taken;
	entries->count += taken;
	returns->count += taken;
	thread->call.name = STRING_EMPTY;
	thread->call.has_file = false;
	return true;
}
