/* Puts a stack's records together, and keeps an address space for each process. */
#include "capture/bpf/user_stacks.h"

#include <unistd.h>

#include "base/pointer_map.h"
#include "base/units.h"
#include "capture/bpf/naming_queue.h"
#include "capture/bpf/user_stack_record.h"
#include "capture/bpf/wait_stacks.h"
#include "capture/clocks.h"
#include "event/wall_clock.h"

/* How many threads of one CPU may be between their stack and their event, as some are preempted. */
#define COPIES_PER_RING 8
/* Events are piling up meanwhile. Any further process is read when it first has a stack. */
#define EXPECTED_MAX 64
#define TIDY_INTERVAL_NS NS_PER_S

struct stack_in_ring {
	uint32_t tid;
	uint64_t number; /* the higher, the newer; 0 if the place is unused */
	bool has_stack;
	struct user_process process;
	struct registers registers;
	struct buffer bytes;
};

struct user_stacks {
	struct decoder *decoder;
	struct unwinder *unwinder;
	struct naming_queue queue;
	struct wait_stacks waits;
	struct map spaces; /* by pid */
	struct stack_in_ring *copies;
	size_t copy_count;
	uint64_t copies_made;
	uint32_t mappings_dropped;
	int64_t clock_offset, tidied_at;
};

struct user_stacks *user_stacks_create(struct decoder *decoder, struct error *err)
{
	struct unwinder *unwinder = unwinder_create(decoder->trace, err);

	if (!unwinder) {
		error_wrap(err, "--user-stack");
		return NULL;
	}
	struct user_stacks *stacks = NEW(struct user_stacks);

	stacks->decoder = decoder;
	stacks->unwinder = unwinder;
	naming_queue_init(&stacks->queue, unwinder, decoder->settings->event_user_stacks);
	stacks->waits = (struct wait_stacks){ unwinder, stacks->queue.fields[EVENT_WAIT_STATE] };
	stacks->queue.types &= ~EVENT_BIT(WAIT_STATE);
	stacks->copy_count = (size_t)decoder->settings->ring_count * COPIES_PER_RING;
	stacks->copies = NEW_ARRAY(struct stack_in_ring, stacks->copy_count);
	stacks->clock_offset = clocks_namespace_offset();
	stacks->tidied_at = monotonic_ns();
	return stacks;
}

static void destroy_space(struct address_space *space)
{
	address_space_clear(space);
	free(space);
}

void user_stacks_destroy(struct user_stacks *stacks)
{
	MAP_EACH(entry, &stacks->spaces)
		destroy_space(pointer_in(entry->value));
	map_free(&stacks->spaces);
	for (size_t i = 0; i < stacks->copy_count; i++)
		buffer_free(&stacks->copies[i].bytes);
	free(stacks->copies);
	naming_queue_free(&stacks->queue);
	wait_stacks_free(&stacks->waits);
	unwinder_destroy(stacks->unwinder);
	free(stacks);
}

void user_stacks_keep(struct user_stacks *stacks)
{
	unwinder_forget(stacks->unwinder);
	naming_queue_keep(&stacks->queue);
	wait_stacks_keep(&stacks->waits);
}

void user_stacks_deliver(struct user_stacks *stacks, struct batch *batch, int64_t *limit)
{
	naming_queue_pass(&stacks->queue, batch, limit,
			  wait_stacks_whole_before(&stacks->waits, *limit));
	wait_stacks_fill(&stacks->waits, batch, *limit);
}

void user_stacks_tidy(struct user_stacks *stacks, int64_t time)
{
	struct map kept = { 0 };

	if (time - stacks->tidied_at < TIDY_INTERVAL_NS)
		return;
	MAP_EACH(entry, &stacks->spaces) {
		if (map_find(&stacks->decoder->threads.by_tid, entry->key, 0))
			*map_at(&kept, entry->key, 0) = entry->value;
		else
			destroy_space(pointer_in(entry->value));
	}
	map_free(&stacks->spaces);
	stacks->spaces = kept;
	if (!stacks->queue.held.count)
		unwinder_tidy(stacks->unwinder, time - stacks->tidied_at);
	stacks->tidied_at = time;
}

static struct address_space *space_at(struct user_stacks *stacks, uint32_t pid)
{
	uint64_t *entry = map_at(&stacks->spaces, pid, 0);

	if (!*entry)
		*entry = (uintptr_t)NEW(struct address_space);
	return pointer_in(*entry);
}

void user_stacks_expect(struct user_stacks *stacks, const struct thread_facts *process)
{
	if (process->tid != process->pid || process->flags & TASK_INFO_ARMED ||
	    stacks->spaces.count >= EXPECTED_MAX)
		return;
	struct address_space *space = space_at(stacks, process->pid);

	space->pids[0] = (pid_t)process->local_pid;
	address_space_read_proc(space, &stacks->unwinder->modules);
}

/* Another layout means that the process has called exec, or that its pid has passed on. */
static struct address_space *space_of(struct user_stacks *stacks,
				      const struct user_process *process)
{
	struct address_space *space = space_at(stacks, process->pid);
	struct exec_layout layout = { process->code_start, process->code_end,
				      process->stack_start };

	if (memcmp(&layout, &space->layout, sizeof(layout)) != 0)
		address_space_clear(space);
	space->layout = layout;
	space->pids[0] = (pid_t)process->local_pid;
	space->pids[1] = (pid_t)process->local_ppid;
	space->inner_pid = (pid_t)process->inner_pid;
	space->born = trace_wall_time(stacks->decoder->trace,
				      (int64_t)process->start_ns + stacks->clock_offset);
	return space;
}

/* The child may be too short-lived to be asked, and has what its parent had before the trace. */
static void follow_fork(struct user_stacks *stacks, struct address_space *parent, uint32_t pid)
{
	struct address_space *child = space_at(stacks, pid);

	if (!parent->proc_read_at) {
		parent->proc_read_at = stacks->decoder->time;
		address_space_read_proc(parent, &stacks->unwinder->modules);
	}
	address_space_clear(child);
	address_space_inherit(child, parent);
}

static struct module *module_of(struct user_stacks *stacks, const struct address_space *space,
				const struct mapping_record *record)
{
	const struct decoder *decoder = stacks->decoder;
	string_id path = paths_find(&decoder->paths, decoder->ring, record->path_key);
	struct mapped_file file = {
		.path = trace_string(decoder->trace, path)->text,
		.version = { record->inode, record->size, record->modified_ns },
		.start = record->start,
		.end = record->end,
		.pids = { space->pids[0], space->pids[1] },
	};

	return modules_find(&stacks->unwinder->modules, &file);
}

void decode_user_mapping(struct decoder *decoder, const struct record *header)
{
	const struct mapping_record *record = (const void *)header;
	struct user_stacks *stacks = decoder->user_stacks;
	struct address_space *space = space_of(stacks, &record->process);
	struct code_mapping mapping = { record->start, record->end, record->offset };

	if (header->detail == MAPS_CHILD) {
		follow_fork(stacks, space, (uint32_t)record->start);
		return;
	}
	if (header->detail == MAPS_UNKNOWN) {
		address_space_unmap(space, record->start, record->end);
		space->proc_read_at = 0;
		return;
	}
	if (header->detail == MAPS_VDSO)
		mapping = (struct code_mapping){ record->start, record->end, 0,
						 modules_vdso(&stacks->unwinder->modules) };
	else if (header->detail == MAPS_FILE)
		mapping.module = module_of(stacks, space, record);
	address_space_map(space, mapping);
}

/* The thread's place among those of the ring at hand, or else the oldest. */
static struct stack_in_ring *copy_for(const struct decoder *decoder, const struct record *record)
{
	struct stack_in_ring *copies =
		&decoder->user_stacks->copies[(size_t)decoder->ring * COPIES_PER_RING];
	struct stack_in_ring *oldest = copies;

	for (struct stack_in_ring *copy = copies; copy < copies + COPIES_PER_RING; copy++) {
		if (copy->tid == label_tid(record->label))
			return copy;
		if (copy->number < oldest->number)
			oldest = copy;
	}
	return oldest;
}

/* Any process may now have other code at an address than was told. */
static void doubt_mappings(struct user_stacks *stacks, uint32_t dropped)
{
	if ((int32_t)(dropped - stacks->mappings_dropped) <= 0)
		return;
	stacks->mappings_dropped = dropped;
	MAP_EACH(entry, &stacks->spaces)
		address_space_clear(pointer_in(entry->value));
}

void decode_user_stack(struct decoder *decoder, const struct record *header)
{
	const struct user_stack_record *record = (const void *)header;
	struct stack_in_ring *copy = copy_for(decoder, header);

	copy->tid = label_tid(header->label);
	copy->number = ++decoder->user_stacks->copies_made;
	copy->has_stack = header->size >= sizeof(*record);
	copy->bytes.size = 0;
	if (!copy->has_stack)
		return;
	doubt_mappings(decoder->user_stacks, header->detail);
	copy->process = record->process;
	copy->registers = registers_from_saved((const uint64_t *)record->registers);
}

/* An interrupt with a stack of its own may come between the pages, and then some come twice. */
void decode_stack_page(struct decoder *decoder, const struct record *header)
{
	const struct stack_page_record *record = (const void *)header;
	struct stack_in_ring *copy = copy_for(decoder, header);

	if (copy->tid != label_tid(header->label) ||
	    record->address != copy->registers.values[DWARF_SP] + copy->bytes.size)
		return;
	/* No code is at an address of all ones, so a stack that needs such a page is cut there. */
	if (header->detail & STACK_PAGE_ABSENT)
		buffer_add_repeated(&copy->bytes, '\xff', header->detail & ~STACK_PAGE_ABSENT);
	else
		buffer_add(&copy->bytes, record->bytes, header->detail);
}

/* The bare stack that was sent just before the record, or STRING_EMPTY. */
static string_id stack_before(struct decoder *decoder, const struct record *record)
{
	struct user_stacks *stacks = decoder->user_stacks;
	const struct stack_in_ring *copy = copy_for(decoder, record);
	struct stack_copy bytes = { copy->registers.values[DWARF_SP], copy->bytes.data,
				    copy->bytes.size };

	if (copy->tid != label_tid(record->label) || !copy->has_stack)
		return STRING_EMPTY;
	return unwinder_walk(stacks->unwinder, space_of(stacks, &copy->process), copy->registers,
			     &bytes, decoder->time);
}

void decode_wait_stack(struct decoder *decoder, const struct record *record)
{
	struct wait_stacks *waits = &decoder->user_stacks->waits;

	if (record->detail == WAIT_STACK_EXPECTED)
		wait_stacks_expect(waits, label_tid(record->label), decoder->time);
	else
		wait_stacks_take(waits, label_tid(record->label), stack_before(decoder, record));
}

void decoder_set_user_stack(struct decoder *decoder, const struct record *record, type_id type,
			    struct row row)
{
	const struct naming_queue *queue = &decoder->user_stacks->queue;

	if (queue->types & BIT(type) && !record_has(record, RECORD_NO_TASK) &&
	    !record_has(record, RECORD_FOREIGN))
		row_set_name(row, queue->fields[type], stack_before(decoder, record));
}
