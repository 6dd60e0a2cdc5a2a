/*
 * A batch of events, as columns. The common keys are arrays in time order; `row` leads from an
 * event to its values among the rows of its type. A batch is reused, so filling one allocates
 * nothing once it has grown.
 *
 * Stages append their results after the events, in the order in which they ended. A selection
 * shortens the common arrays and leaves the rows, so consumers always come in through the former.
 */
#pragma once

#include "base/buffer.h"
#include "event/trace.h"

/* A source should end a batch at about this size, which stays in a core's cache. */
#define BATCH_EVENTS 8192

/* The events of one type. */
struct rows {
	uint32_t count, capacity;
	unsigned column_count;
	uint64_t *present; /* for each row, a bit for each field that has a value */
	uint64_t *columns[FIELDS_MAX];
};

struct batch {
	struct trace *trace;
	uint32_t count, capacity;
	int64_t *time;
	type_id *type;
	uint16_t *cpu;
	task_info_id *task_info;
	uint32_t *row;
	/* For a result, the event that ended it, or NO_EVENT. Nothing for an event. */
	uint32_t *ended_by;
	uint32_t first_result; /* `count` if there are none */
	/* Whom a selection takes each event to be for, if `has_owners`. See batch_owners. */
	task_info_id *owner;
	bool has_owners;

	int64_t watermark;          /* no event before this time will follow */
	VECTOR(struct rows *) rows; /* by type; NULL for a type that has not occurred */
	size_t cells;               /* the room in all their columns */
	struct buffer blobs;
	struct buffer scratch;
};

#define NO_EVENT UINT32_MAX

/* One event's fields, to read or to fill. */
struct row {
	struct rows *rows;
	uint32_t index;
};

struct batch *batch_create(struct trace *trace);
void batch_destroy(struct batch *batch);
DEFINE_AUTO(batch_destroy, struct batch)
void batch_clear(struct batch *batch);

/* For those who fill whole columns: room for `more` events, or rows of a type. */
void batch_reserve(struct batch *batch, uint32_t more);
struct rows *batch_reserve_rows(struct batch *batch, type_id type, uint32_t more);

static inline struct rows *batch_rows(const struct batch *batch, type_id type)
{
	return type < batch->rows.count ? batch->rows.items[type] : NULL;
}

/* Whether any event of a type was added, even if a selection has dropped it since. */
static inline bool batch_has(const struct batch *batch, type_id type)
{
	const struct rows *rows = batch_rows(batch, type);

	return rows && rows->count;
}

/* Appends an event with all its fields absent. The common arrays and the columns may move. */
static inline struct row batch_add(struct batch *batch, type_id type, int64_t time, unsigned cpu,
				   task_info_id task_info)
{
	struct rows *rows = batch_rows(batch, type);

	if (UNLIKELY(!rows || rows->count == rows->capacity ||
		     rows->column_count != trace_type(batch->trace, type)->field_count))
		rows = batch_reserve_rows(batch, type, 1);
	if (UNLIKELY(batch->count == batch->capacity))
		batch_reserve(batch, 1);
	uint32_t i = batch->count++, index = rows->count++;

	batch->time[i] = time;
	batch->type[i] = type;
	batch->cpu[i] = (uint16_t)cpu;
	batch->task_info[i] = task_info;
	batch->row[i] = index;
	rows->present[index] = 0;
	return (struct row){ rows, index };
}

/* The same for a stage's result, which the event `ended_by` (or NO_EVENT) completed. */
static inline struct row batch_add_result(struct batch *batch, type_id type, int64_t time,
					  unsigned cpu, task_info_id task_info, uint32_t ended_by)
{
	struct row row = batch_add(batch, type, time, cpu, task_info);

	batch->ended_by[batch->count - 1] = ended_by;
	return row;
}

static inline struct row batch_row(const struct batch *batch, uint32_t event)
{
	return (struct row){ batch->rows.items[batch->type[event]], batch->row[event] };
}

static inline void row_set(struct row row, unsigned field, uint64_t value)
{
	row.rows->columns[field][row.index] = value;
	row.rows->present[row.index] |= BIT(field);
}

static inline void row_unset(struct row row, unsigned field)
{
	row.rows->present[row.index] &= ~BIT(field);
}

static inline uint64_t row_present(struct row row)
{
	return row.rows->present[row.index];
}

static inline bool row_has(struct row row, unsigned field)
{
	return row_present(row) & BIT(field);
}

/* The value of a field that is known to be present. */
static inline uint64_t row_value(struct row row, unsigned field)
{
	return row.rows->columns[field][row.index];
}

/* 0 if it is absent, which for a name is STRING_EMPTY. */
static inline uint64_t row_get(struct row row, unsigned field)
{
	return row_has(row, field) ? row_value(row, field) : 0;
}

/* Copies bytes into the batch, and returns the value for a field whose kind is a blob. */
static inline uint64_t batch_add_blob(struct batch *batch, const void *data, size_t size)
{
	uint64_t offset = batch->blobs.size;

	size = MIN(size, STRING_LENGTH_MAX);
	buffer_add(&batch->blobs, data, size);
	return offset << 24 | size;
}

struct text {
	const char *data; /* not always followed by a NUL */
	size_t length;
};

/* The bytes behind a value whose kind is a name or a blob. */
static inline struct text batch_text(const struct batch *batch, enum field_kind kind,
				     uint64_t value)
{
	if (kind_is_blob(kind))
		return (struct text){ value & 0xffffff ? batch->blobs.data + (value >> 24) : "",
				      value & 0xffffff };
	const struct string *string = trace_string(batch->trace, value);

	return (struct text){ string->text, string->length };
}

/* Takes the first item off the bytes of a FIELD_LIST. The last may lack its NUL. */
static inline bool list_next(struct text *list, struct text *item)
{
	if (!list->length)
		return false;
	*item = (struct text){ list->data, strnlen(list->data, list->length) };
	size_t taken = MIN(item->length + 1, list->length);

	list->data += taken;
	list->length -= taken;
	return true;
}

/* Appends a trace.lost. `count` is 0 if it is not known, and `cpu` may be CPU_UNKNOWN. */
void batch_add_lost(struct batch *batch, int64_t time, unsigned cpu, const char *source,
		    int64_t since, uint64_t count);
/* Appends a copy of an event from another batch of the same trace. */
struct row batch_copy(struct batch *to, const struct batch *from, uint32_t event);
/* Copies the fields of a row of this type. */
void row_copy(struct batch *to, struct row copy, const struct batch *from, struct row original,
	      type_id type);
/* Marks the names and task_infos of its events and results for trace_sweep. */
void batch_keep(const struct batch *batch);
/* Puts the events from `first` on in time order, keeping the order of equal times. */
void batch_sort(struct batch *batch, uint32_t first);
/* Moves the `count` events that were added last to the front. */
void batch_move_last_first(struct batch *batch, uint32_t count);
/* The owner of each event (not result), for a stage to correct. At first it is the task_info. */
task_info_id *batch_owners(struct batch *batch);
/* Keeps the events and results whose `keep` is set, and renumbers `ended_by` to match. */
void batch_retain(struct batch *batch, const bool *keep);
/* Keeps only the results. */
void batch_drop_events(struct batch *batch);

/* Walks a batch as things happened: each result right after the event that ended it. */
struct batch_walk {
	const struct batch *batch;
	uint32_t event, result;
};

static inline struct batch_walk batch_walk(const struct batch *batch)
{
	return (struct batch_walk){ batch, 0, batch->first_result };
}

static inline bool batch_walk_next(struct batch_walk *walk, uint32_t *index)
{
	const struct batch *batch = walk->batch;
	bool events_left = walk->event < batch->first_result;

	if (walk->result < batch->count &&
	    (!events_left || batch->ended_by[walk->result] < walk->event))
		*index = walk->result++;
	else if (events_left)
		*index = walk->event++;
	else
		return false;
	return true;
}

/* Orders the results of several stages by `ended_by`, as batch_walk needs. */
void batch_sort_results(struct batch *batch);
