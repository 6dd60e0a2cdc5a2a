/* Decodes the action word and the payload of blktrace records. */
#include "import/blktrace/events.h"

#include "event/tasks.h"

const struct blk_action blk_actions[BLK_CODES] = {
	[BLK_QUEUE] = { "block.queue", "Q", BLK_IS_QUEUE },
	[BLK_BACKMERGE] = { "block.backmerge", "M", BLK_IS_QUEUE },
	[BLK_FRONTMERGE] = { "block.frontmerge", "F", BLK_IS_QUEUE },
	[BLK_GETRQ] = { "block.getrq", "G", BLK_IS_QUEUE },
	[BLK_SLEEPRQ] = { "block.sleeprq", "S", BLK_IS_QUEUE },
	[BLK_REQUEUE] = { "block.requeue", "R", BLK_IS_REQUEUE | BLK_IS_FS },
	[BLK_ISSUE] = { "block.issue", "D", BLK_IS_ISSUE | BLK_IS_FS },
	[BLK_COMPLETE] = { "block.complete", "C", BLK_IS_COMPLETE | BLK_IS_FS },
	[BLK_PLUG] = { "block.plug", "P", BLK_IS_QUEUE },
	[BLK_UNPLUG] = { "block.unplug", "U", BLK_IS_QUEUE },
	[BLK_UNPLUG_TIMER] = { "block.unplug", "UT", BLK_IS_QUEUE },
	[BLK_INSERT] = { "block.insert", "I", BLK_IS_QUEUE | BLK_IS_FS },
	[BLK_SPLIT] = { "block.split", "X", 0 },
	[BLK_BOUNCE] = { "block.bounce", "B", 0 },
	[BLK_REMAP] = { "block.remap", "A", BLK_IS_QUEUE },
	[BLK_ABORT] = { "block.abort", "", BLK_IS_QUEUE },
	[BLK_DRIVER_DATA] = { "block.driver_data", "", BLK_IS_DRIVER_DATA },
	[BLK_ZONE_PLUG] = { "block.zone_plug", "", BLK_IS_QUEUE },
	[BLK_ZONE_UNPLUG] = { "block.zone_unplug", "", BLK_IS_QUEUE },
};

const struct field blk_message_fields[MESSAGE_FIELDS] = {
	{ "device", FIELD_DEVICE },
	{ "text", FIELD_TEXT },
};

#define CACHE_BITS 8
#define SPELLING_BITS                                                                              \
	(BLK_IS_WRITE | BLK_IS_FLUSH | BLK_IS_SYNC | BLK_IS_PASSTHROUGH | BLK_IS_AHEAD |           \
	 BLK_IS_META | BLK_IS_DISCARD | BLK_IS_FUA | BLK_IS_ZONE_COMMAND)
#define HAS_BYTES 1
#define IS_CACHED 2

/* `op` and `rw` for one set of SPELLING_BITS. */
struct spelling {
	uint64_t key;
	string_id op, rw;
};

struct known_task {
	uint32_t tid;
	task_info_id task_info;
};

/* A field that a type gains when a record first needs it. */
struct extra {
	struct field field;
	uint8_t index[BLK_CODES]; /* 0 until then */
};

struct blk_events {
	struct trace *trace;
	struct tasks *tasks;
	const struct event_type *types[BLK_CODES], *message;
	struct extra command, cgroup;
	struct spelling spellings[1 << CACHE_BITS];
	struct known_task known_tasks[1 << CACHE_BITS];
};

struct blk_events *blk_events_create(struct trace *trace)
{
	struct blk_events *events = NEW(struct blk_events);

	events->trace = trace;
	events->tasks = tasks_create(trace);
	events->command.field = (struct field){ BLK_COMMAND_FIELD, FIELD_BYTES, FIELD_SPARSE };
	events->cgroup.field = (struct field){ "cgroup_id", FIELD_UINT, FIELD_SPARSE };
	return events;
}

void blk_events_destroy(struct blk_events *events)
{
	tasks_destroy(events->tasks);
	free(events);
}

static struct cursor after_cgroup(const struct blk_record *record, uint64_t *cgroup)
{
	struct cursor payload = record->payload;

	*cgroup = 0;
	if (record->action & BLK_HAS_CGROUP)
		cursor_u64(&payload, cgroup);
	return payload;
}

/* A task is announced once, and not again after exec, so another name is another task. */
void blk_events_name_task(struct blk_events *events, const struct blk_record *note)
{
	uint64_t cgroup;
	struct cursor text = after_cgroup(note, &cgroup);
	size_t length = strnlen((const char *)text.at, MIN(cursor_left(&text), BLK_COMM_SIZE));
	int32_t tid = (int32_t)note->pid;

	if (tid <= 0)
		return;
	string_id comm = names_add(&events->trace->names, (const char *)text.at, length);
	string_id before = trace_task_info(events->trace, tasks_find(events->tasks, tid))->comm;

	if (before && before != comm)
		tasks_begin(events->tasks, (int64_t)note->time, tid, ID_UNKNOWN, comm);
	else
		tasks_update(events->tasks, (int64_t)note->time, tid, ID_UNKNOWN, comm);
	events->known_tasks[note->pid % BIT(CACHE_BITS)].task_info = TASK_INFO_NONE;
}

static inline task_info_id task_info_of(struct blk_events *events, const struct blk_record *record)
{
	/* Each CPU has an idle task of its own. */
	uint32_t tid = record->pid ? record->pid : ~record->cpu;
	struct known_task *known = &events->known_tasks[tid % BIT(CACHE_BITS)];

	if (UNLIKELY(known->tid != tid || !known->task_info))
		*known =
			(struct known_task){ tid, tasks_current(events->tasks, (int32_t)record->pid,
								record->cpu) };
	return known->task_info;
}

/* For each of enum disk_letter_flag. */
static const uint32_t flag_bits[] = { BLK_IS_FLUSH, BLK_IS_FUA, BLK_IS_AHEAD, BLK_IS_SYNC,
				      BLK_IS_META };

uint32_t blk_operation_bits(struct disk_operation operation)
{
	uint32_t bits = BLK_IS_READ;

	if (operation.op == DISK_WRITE)
		bits = BLK_IS_WRITE;
	else if (operation.op == DISK_DISCARD)
		bits = BLK_IS_WRITE | BLK_IS_DISCARD;
	EACH_BIT(flag, operation.flags & DISK_LETTER_FLAGS)
		bits |= flag_bits[flag];
	return bits;
}

static struct spelling spell(struct trace *trace, uint64_t bits)
{
	struct disk_operation operation = { DISK_READ, 0, bits & HAS_BYTES };

	if (bits & BLK_IS_DISCARD)
		operation.op = DISK_DISCARD;
	else if (bits & BLK_IS_WRITE)
		operation.op = DISK_WRITE;
	for (unsigned flag = 0; flag < ARRAY_COUNT(flag_bits); flag++)
		if (bits & flag_bits[flag])
			operation.flags |= 1U << flag;
	struct disk_spelling names = disk_operation_spell(trace, operation);

	/* A driver's own command has a direction for its letter, but reads or writes no sector. */
	if (bits & (BLK_IS_PASSTHROUGH | BLK_IS_ZONE_COMMAND))
		names.op = trace_name(trace, disk_op_names[DISK_OTHER]);
	return (struct spelling){ bits, names.op, names.rw };
}

static inline const struct spelling *spelling_of(struct blk_events *events,
						 const struct blk_record *record)
{
	uint64_t key =
		(record->action & SPELLING_BITS) | (record->bytes ? HAS_BYTES : 0) | IS_CACHED;
	struct spelling *spelling =
		&events->spellings[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];

	if (UNLIKELY(spelling->key != key))
		*spelling = spell(events->trace, key);
	return spelling;
}

/* These definitions are few and small, so they stay within every limit. */
static const struct event_type *define(struct trace *trace, const char *name,
				       const struct field *fields, size_t count, uint8_t *indexes)
{
	struct error never;

	return trace_define(trace, name, fields, count, indexes, &never);
}

static const struct event_type *type_of(struct blk_events *events, unsigned code)
{
	const char *name = blk_actions[code].event;
	const struct event_type *type = trace_find_type(events->trace, name);

	return type ? type : define(events->trace, name, block_fields, BLOCK_OWN_FIELDS, NULL);
}

static void add_message(struct blk_events *events, struct batch *batch,
			const struct blk_record *record)
{
	uint64_t cgroup;
	struct cursor text = after_cgroup(record, &cgroup);

	if (!events->message)
		events->message = define(events->trace, BLK_MESSAGE_EVENT, blk_message_fields,
					 MESSAGE_FIELDS, NULL);
	if (!events->message->wanted)
		return;
	struct row row = batch_add(batch, events->message->id, (int64_t)record->time, record->cpu,
				   TASK_INFO_NONE);

	row_set(row, MESSAGE_DEVICE, record->device);
	row_set(row, MESSAGE_TEXT, batch_add_blob(batch, text.at, cursor_left(&text)));
}

/* These payloads are big-endian on every host. */
static void set_payload(struct row row, unsigned code, struct cursor payload)
{
	uint32_t from, to;
	uint64_t value;

	payload.big_endian = true;
	if (code == BLK_REMAP && cursor_u32(&payload, &from) && cursor_u32(&payload, &to) &&
	    cursor_u64(&payload, &value)) {
		row_set(row, REMAP_FROM_DEVICE, from);
		row_set(row, REMAP_FROM_SECTOR, value);
		if (to)
			row_set(row, BLOCK_DEVICE, to);
	} else if (code == BLK_SPLIT && cursor_u64(&payload, &value)) {
		row_set(row, SPLIT_SECTOR, value);
	} else if ((code == BLK_UNPLUG || code == BLK_UNPLUG_TIMER) &&
		   cursor_u64(&payload, &value)) {
		row_set(row, UNPLUG_REQUESTS, value);
	}
}

static void need_extra(struct blk_events *events, struct extra *extra, unsigned code)
{
	if (!extra->index[code])
		define(events->trace, blk_actions[code].event, &extra->field, 1,
		       &extra->index[code]);
}

static inline __attribute__((always_inline)) struct row add_row(struct blk_events *events,
								struct batch *batch, type_id type,
								const struct blk_record *record)
{
	const struct spelling *spelling = spelling_of(events, record);
	struct row row = batch_add(batch, type, (int64_t)record->time, record->cpu,
				   task_info_of(events, record));
	unsigned code = blk_code(record);
	bool is_plug = code >= BLK_PLUG && code <= BLK_UNPLUG_TIMER;
	/* The loads come first, so that none has to wait for the address of a store. */
	uint64_t *const *columns = row.rows->columns, *present = row.rows->present;
	uint64_t *devices = columns[BLOCK_DEVICE], *sectors = columns[BLOCK_SECTOR];
	uint64_t *sizes = columns[BLOCK_BYTES], *sequences = columns[BLOCK_SEQUENCE];
	uint64_t *ops = columns[BLOCK_OP], *rws = columns[BLOCK_RW];

	devices[row.index] = record->device;
	sectors[row.index] = record->sector;
	sizes[row.index] = record->bytes;
	sequences[row.index] = record->sequence;
	ops[row.index] = spelling->op;
	rws[row.index] = spelling->rw;
	present[row.index] = (BIT(BLOCK_SEQUENCE + 1) - 1) &
			     ~(is_plug ? BIT(BLOCK_SECTOR) | BIT(BLOCK_BYTES) : 0);
	if (code == BLK_COMPLETE || code == BLK_REQUEUE)
		row_set(row, BLOCK_ERROR, (uint64_t)(int16_t)record->error);
	else if (code == BLK_UNPLUG || code == BLK_UNPLUG_TIMER)
		row_set(row, UNPLUG_TIMER, code == BLK_UNPLUG_TIMER);
	return row;
}

static __attribute__((noinline)) void add_with_extras(struct blk_events *events,
						      struct batch *batch, type_id type,
						      const struct blk_record *record)
{
	unsigned code = blk_code(record);
	bool passthrough = record->action & BLK_IS_PASSTHROUGH;
	uint64_t cgroup;
	struct cursor payload = after_cgroup(record, &cgroup);

	if (cgroup)
		need_extra(events, &events->cgroup, code);
	if (passthrough)
		need_extra(events, &events->command, code);
	struct row row = add_row(events, batch, type, record);

	set_payload(row, code, payload);
	if (cgroup)
		row_set(row, events->cgroup.index[code], cgroup);
	if (passthrough)
		row_set(row, events->command.index[code],
			batch_add_blob(batch, payload.at, cursor_left(&payload)));
}

void blk_events_add(struct blk_events *events, struct batch *batch, const struct blk_record *record)
{
	unsigned code = blk_code(record);

	if (UNLIKELY(blk_is_note(record))) {
		if (code == BLK_NOTE_MESSAGE)
			add_message(events, batch, record);
		return;
	}
	if (UNLIKELY(!events->types[code]))
		events->types[code] = type_of(events, code);
	const struct event_type *type = events->types[code];

	if (!type->wanted) {
		/* Tasks are numbered as they appear, whatever is wanted. */
		task_info_of(events, record);
	} else if (UNLIKELY(record->action & (BLK_HAS_CGROUP | BLK_IS_PASSTHROUGH))) {
		add_with_extras(events, batch, type->id, record);
	} else {
		struct row row = add_row(events, batch, type->id, record);

		if (cursor_left(&record->payload))
			set_payload(row, code, record->payload);
	}
}
