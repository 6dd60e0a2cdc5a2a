/* Grows, copies and thins out batches. */
#include "event/batch.h"

/* Each type keeps the room of its busiest batch, which over many types would add up. */
#define CELLS_KEPT_MAX (6 << 20)

/*
 * A loop over a batch goes through a dozen arrays in step. Large blocks of memory all begin at the
 * same place in a page, so they would fight over one set of the processor's cache. Each array
 * therefore begins some cache lines into its block, by a number of its own.
 */
#define CACHE_LINE 64
#define STAGGERS 61

static size_t stagger_bytes(unsigned number)
{
	return (size_t)(number * 5 % STAGGERS) * CACHE_LINE;
}

static void *resize_staggered(void *array, size_t bytes, unsigned number)
{
	size_t skip = stagger_bytes(number);

	return (char *)memory_resize(array ? (char *)array - skip : NULL, skip + bytes, 1) + skip;
}

static void free_staggered(void *array, unsigned number)
{
	if (array)
		free((char *)array - stagger_bytes(number));
}

#define RESIZE_STAGGERED(array, count, number)                                                     \
	((array) = resize_staggered(array, (size_t)(count) * sizeof(*(array)), number))

/* Of a type's column, or with FIELDS_MAX of its masks. Other types may be many, and small. */
static unsigned column_stagger(size_t type, unsigned column)
{
	return type < BUILTIN_TYPES ? 8 + (unsigned)type * 11 + column : 0;
}

struct batch *batch_create(struct trace *trace)
{
	struct batch *batch = NEW(struct batch);

	batch->trace = trace;
	batch->watermark = TIME_MIN;
	batch_reserve(batch, 1);
	return batch;
}

static void free_columns(struct batch *batch)
{
	for (size_t type = 0; type < batch->rows.count; type++) {
		struct rows *rows = batch->rows.items[type];

		if (!rows)
			continue;
		for (unsigned i = 0; i < rows->column_count; i++)
			free_staggered(rows->columns[i], column_stagger(type, i));
		free_staggered(rows->present, column_stagger(type, FIELDS_MAX));
		*rows = (struct rows){ 0 };
	}
	batch->cells = 0;
}

void batch_destroy(struct batch *batch)
{
	free_columns(batch);
	for (size_t type = 0; type < batch->rows.count; type++)
		free(batch->rows.items[type]);
	VECTOR_FREE(batch->rows);
	free_staggered(batch->time, 0);
	free_staggered(batch->type, 1);
	free_staggered(batch->cpu, 2);
	free_staggered(batch->task_info, 3);
	free_staggered(batch->row, 4);
	free_staggered(batch->ended_by, 5);
	free_staggered(batch->owner, 6);
	buffer_free(&batch->blobs);
	buffer_free(&batch->scratch);
	free(batch);
}

void batch_clear(struct batch *batch)
{
	if (batch->cells > CELLS_KEPT_MAX)
		free_columns(batch);
	for (size_t type = 0; type < batch->rows.count; type++)
		if (batch->rows.items[type])
			batch->rows.items[type]->count = 0;
	batch->count = batch->first_result = 0;
	batch->blobs.size = 0;
	batch->has_owners = false;
}

void batch_reserve(struct batch *batch, uint32_t more)
{
	if (more <= batch->capacity - batch->count)
		return;
	batch->capacity = MAX(batch->count + more, 2 * batch->capacity + 256);
	RESIZE_STAGGERED(batch->time, batch->capacity, 0);
	RESIZE_STAGGERED(batch->type, batch->capacity, 1);
	RESIZE_STAGGERED(batch->cpu, batch->capacity, 2);
	RESIZE_STAGGERED(batch->task_info, batch->capacity, 3);
	RESIZE_STAGGERED(batch->row, batch->capacity, 4);
	RESIZE_STAGGERED(batch->ended_by, batch->capacity, 5);
	RESIZE_STAGGERED(batch->owner, batch->capacity, 6);
}

struct rows *batch_reserve_rows(struct batch *batch, type_id type, uint32_t more)
{
	struct rows **place = VECTOR_AT(batch->rows, type);
	struct rows *rows = *place ? *place : (*place = NEW(struct rows));
	unsigned first_new = rows->column_count;

	batch->cells -= (size_t)rows->capacity * rows->column_count;
	if (more > rows->capacity - rows->count) {
		rows->capacity = MAX(rows->count + more, 2 * rows->capacity + 8);
		RESIZE_STAGGERED(rows->present, rows->capacity, column_stagger(type, FIELDS_MAX));
		first_new = 0;
	}
	rows->column_count = trace_type(batch->trace, type)->field_count;
	batch->cells += (size_t)rows->capacity * rows->column_count;
	for (unsigned i = first_new; i < rows->column_count; i++)
		RESIZE_STAGGERED(rows->columns[i], rows->capacity, column_stagger(type, i));
	return rows;
}

void batch_add_lost(struct batch *batch, int64_t time, unsigned cpu, const char *source,
		    int64_t since, uint64_t count)
{
	struct row row = batch_add(batch, EVENT_TRACE_LOST, time, cpu, TASK_INFO_NONE);

	row_set(row, LOST_SOURCE, trace_name(batch->trace, source));
	if (since != TIME_MIN)
		row_set(row, LOST_SINCE, (uint64_t)since);
	if (count)
		row_set(row, LOST_COUNT, count);
}

void row_copy(struct batch *to, struct row copy, const struct batch *from, struct row original,
	      type_id type)
{
	const struct field *fields = trace_type(from->trace, type)->fields;

	EACH_BIT(field, row_present(original)) {
		uint64_t value = row_value(original, field);

		if (kind_is_blob(fields[field].kind)) {
			struct text text = batch_text(from, FIELD_BYTES, value);

			value = batch_add_blob(to, text.data, text.length);
		}
		row_set(copy, field, value);
	}
}

struct row batch_copy(struct batch *to, const struct batch *from, uint32_t event)
{
	struct row copy = batch_add(to, from->type[event], from->time[event], from->cpu[event],
				    from->task_info[event]);

	row_copy(to, copy, from, batch_row(from, event), from->type[event]);
	return copy;
}

void batch_keep(const struct batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++) {
		const struct field *fields = trace_type(batch->trace, batch->type[i])->fields;
		struct row row = batch_row(batch, i);

		trace_keep_task_info(batch->trace, batch->task_info[i]);
		EACH_BIT(field, row_present(row))
			if (kind_is_name(fields[field].kind))
				trace_keep_name(batch->trace, (string_id)row_value(row, field));
	}
}

task_info_id *batch_owners(struct batch *batch)
{
	if (!batch->has_owners)
		memcpy(batch->owner, batch->task_info, batch->first_result * sizeof(*batch->owner));
	batch->has_owners = true;
	return batch->owner;
}

static void move_events(struct batch *batch, uint32_t to, uint32_t from, uint32_t count)
{
#define MOVE(array) memmove((array) + to, (array) + from, count * sizeof(*(array)))
	MOVE(batch->time);
	MOVE(batch->type);
	MOVE(batch->cpu);
	MOVE(batch->task_info);
	MOVE(batch->row);
#undef MOVE
}

void batch_move_last_first(struct batch *batch, uint32_t count)
{
	if (!count)
		return;
	batch_reserve(batch, count);
	move_events(batch, count, 0, batch->count);
	move_events(batch, 0, batch->count, count);
}

static inline void move_event(const struct batch *batch, uint32_t to, uint32_t from)
{
	batch->time[to] = batch->time[from];
	batch->type[to] = batch->type[from];
	batch->cpu[to] = batch->cpu[from];
	batch->task_info[to] = batch->task_info[from];
	batch->row[to] = batch->row[from];
}

/* Notes where each event came from in its `ended_by`, which events have no other use for. */
static uint32_t retain_events(const struct batch batch, const bool *keep)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < batch.first_result; i++) {
		const bool *next =
			keep[i] ? keep + i : memchr(keep + i, true, batch.first_result - i);

		if (!next)
			break;
		i = (uint32_t)(next - keep);
		if (batch.has_owners)
			batch.owner[kept] = batch.owner[i];
		batch.ended_by[kept] = i;
		move_event(&batch, kept++, i);
	}
	return kept;
}

/* A result whose event has gone follows the nearest one before it, or else the first. */
static uint32_t retain_results(const struct batch batch, const bool *keep, uint32_t events)
{
	uint32_t kept = events, event = 0;

	for (uint32_t i = batch.first_result; i < batch.count; i++) {
		uint32_t ended_by = batch.ended_by[i];

		if (!keep[i])
			continue;
		while (event + 1 < events && batch.ended_by[event + 1] <= ended_by)
			event++;
		batch.ended_by[kept] = ended_by == NO_EVENT ? NO_EVENT : event;
		move_event(&batch, kept++, i);
	}
	return kept;
}

void batch_retain(struct batch *batch, const bool *keep)
{
	uint32_t events = retain_events(*batch, keep);

	batch->count = retain_results(*batch, keep, events);
	batch->first_result = events;
}

void batch_drop_events(struct batch *batch)
{
	batch->count -= batch->first_result;
	move_events(batch, 0, batch->first_result, batch->count);
	batch->first_result = 0;
}
