/* Reads what each file says of itself, checks that they belong together, and adds them up. */
#include "store/parts.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/lock.h"
#include "base/units.h"
#include "event/wall_clock.h"
#include "store/chunk.h"
#include "store/part_names.h"
#include "store/reader.h"
#include "store/stream.h"

/* Each recording's numbers begin at a multiple of this, which shows at a glance in decimal. */
#define NUMBERS_PER_RECORDING UINT64_C(1000000000000)
/* Two recordings whose clocks agree with the wall clock this well are of one boot. */
#define SAME_CLOCK_NS NS_PER_S

static int identify(struct part *part, struct error *err)
{
	if (!part->header_body.size ||
	    !header_read(buffer_cursor(&part->header_body), &part->header))
		return 0;
	if (!header_is_known(&part->header))
		return error_set(err,
				 "%s has format version %" PRIu64
				 ", and this ktrail reads up to %d (use a newer one)",
				 part->in->name, part->header.version, KTR_VERSION);
	part->identified = true;
	return 0;
}

/* Looks at the header and the types behind it, and leaves them to be read again in their turn. */
static void peek_at_start(struct trace *trace, struct part *part)
{
	struct chunk chunk;

	if (chunk_peek(part->in, 0, &chunk) != CHUNK_GOOD || chunk.kind != CHUNK_HEADER)
		return;
	buffer_add(&part->header_body, chunk.body.at, cursor_left(&chunk.body));
	if (chunk_peek(part->in, CHUNK_FRAME_SIZE + part->header_body.size, &chunk) == CHUNK_GOOD &&
	    chunk.kind == CHUNK_TYPES)
		types_read(&chunk.body, trace);
}

/* The index has the header as it stood at the end, with the latest facts. */
static void load_index(struct trace *trace, struct part *part)
{
	AUTO_VALUE(buffer_free) struct buffer header = { 0 };
	struct ktr_header ignored;

	part->indexed = part->finished = index_load(&part->index, part->in, trace, &header);
	if (!part->indexed)
		index_free(&part->index);
	if (!header.size || !header_read(buffer_cursor(&header), &ignored))
		return;
	part->header_body.size = 0;
	buffer_add(&part->header_body, header.data, header.size);
}

/* Adds to the totals the counts of the types with which an event chunk begins, after its span. */
static bool count_types(struct trace *trace, struct index *index, struct cursor body,
			struct packer *packer)
{
	AUTO_VALUE(buffer_free) struct buffer room = { 0 };
	struct stored_type stored;
	struct cursor types;
	int64_t base_time;

	if (!cursor_signed(&body, &base_time) || !stream_read(packer, &body, &room, &types))
		return false;
	while (cursor_left(&types)) {
		if (!type_read(&types, trace, &stored))
			return false;
		*VECTOR_AT(index->totals, stored.type->id) += stored.count;
	}
	return true;
}

/* Indexes a part that is still being written, or whose recorder died, if nothing else ails it. */
static void scan(struct trace *trace, struct part *part)
{
	AUTO_VALUE(packer_free) struct packer packer = { 0 };
	enum chunk_state state;
	struct chunk chunk;

	input_seek(part->in, 0);
	while ((state = chunk_read(part->in, &chunk)) == CHUNK_GOOD) {
		struct encoded found = { 0 };

		if (chunk.kind == CHUNK_TYPES)
			types_read(&chunk.body, trace);
		if (chunk.kind == CHUNK_FACTS) {
			part->scanned_facts.size = 0;
			buffer_add(&part->scanned_facts, chunk.body.at, cursor_left(&chunk.body));
		}
		if (chunk.kind != CHUNK_EVENTS)
			continue;
		if (!span_read(&chunk.body, &found.span) ||
		    (found.span.events && !count_types(trace, &part->index, chunk.body, &packer)))
			break;
		index_add(&part->index, chunk.offset, &found);
	}
	part->scanned_bytes = chunk.offset;
	part->indexed = state == CHUNK_NONE_LEFT || (state == CHUNK_CUT && !chunk_resync(part->in));
	if (!part->indexed)
		index_free(&part->index);
}

static void survey_end(struct trace *trace, struct part *part)
{
	bool numbered = part_number(part->in->name),
	     locked = numbered && file_is_locked(part->in->fd);
	struct stat status;

	/* Its recorder may have finished it since it was opened. */
	if (numbered && fstat(part->in->fd, &status) == 0 &&
	    (uint64_t)status.st_size > part->in->size)
		part->in->size = (uint64_t)status.st_size;
	load_index(trace, part);
	if (numbered && !part->finished) {
		scan(trace, part);
		part->growing = locked && part->indexed;
	}
	input_seek(part->in, 0);
}

static int survey_part(struct trace *trace, struct part *part, struct error *err)
{
	struct cursor head = input_peek(part->in, 1);

	if (cursor_left(&head) && !ktr_recognises(part->in) && !ktr_recognises_damaged(part->in))
		return error_set(err, "%s is not a .ktr file like the others", part->in->name);
	peek_at_start(trace, part);
	if (part->in->seekable)
		survey_end(trace, part);
	return identify(part, err);
}

static bool same_recording(const struct part *a, const struct part *b)
{
	return !memcmp(a->header.id, b->header.id, sizeof(a->header.id));
}

/* A file that cannot be placed was probably being begun when the recorder died. */
static int by_sequence(const void *a, const void *b)
{
	const struct part *left = a, *right = b;

	if (left->identified != right->identified)
		return left->identified ? -1 : 1;
	return COMPARE(left->header.first_sequence, right->header.first_sequence);
}

static int by_number(const void *a, const void *b)
{
	const struct part *left = a, *right = b;
	uint64_t numbers[] = { part_number(left->in->name), part_number(right->in->name) };

	return numbers[0] == numbers[1] ? by_sequence(a, b) : COMPARE(numbers[0], numbers[1]);
}

static int refuse_different(const struct part *a, const struct part *b, struct error *err)
{
	bool rotated = part_number(a->in->name) || part_number(b->in->name);

	return error_set(err, "%s and %s are different recordings (read them one at a time%s)",
			 a->in->name, b->in->name,
			 rotated ? "; a name without its number stands for all of its parts" : "");
}

static int put_in_order(struct parts *parts, struct error *err)
{
	const struct part *first = parts->all.items;
	bool several = false;

	VECTOR_SORT(parts->all, by_sequence);
	for (const struct part *part = first; part < first + parts->all.count; part++) {
		if (!part->identified || same_recording(first, part))
			continue;
		if (!parts_are_of_one_series(first->in->name, part->in->name))
			return refuse_different(first, part, err);
		several = true;
	}
	if (several)
		VECTOR_SORT(parts->all, by_number);
	return 0;
}

static int join_same(struct part *part, const struct part *before, struct error *err)
{
	uint64_t first = part->header.first_sequence, first_before = before->header.first_sequence;

	if (first <= first_before || first - first_before < before->index.chunks)
		return error_set(err, "%s and %s hold the same part of one recording",
				 before->in->name, part->in->name);
	if (before->finished && first - first_before > before->index.chunks)
		part->join = PART_AFTER_MISSING_FILE;
	part->recording = before->recording;
	part->shift = before->shift;
	return 0;
}

static int join_later(struct trace *trace, struct part *part, const struct part *before,
		      struct error *err)
{
	const struct ktr_header *header = &part->header;
	const char *host = header_host(header), *host_before = header_host(&before->header);
	int64_t earliest = before->end == TIME_MAX ? before->start : before->end;

	if (!header->wall_start || !before->header.wall_start || strcmp(host, host_before) != 0 ||
	    part_number(part->in->name) == part_number(before->in->name))
		return refuse_different(before, part, err);
	int64_t elapsed = wrapping_sub(header->wall_start, trace_wall_time(trace, earliest));
	int64_t start = saturating_add(earliest, MAX(elapsed, 1));
	int64_t if_same_boot = wrapping_add(header->start, before->shift);

	if (if_same_boot > earliest && if_same_boot > wrapping_sub(start, SAME_CLOCK_NS) &&
	    if_same_boot < wrapping_add(start, SAME_CLOCK_NS))
		start = if_same_boot;
	part->join = PART_AFTER_RESTART;
	part->recording = before->recording + 1;
	part->shift = wrapping_sub(start, header->start);
	trace_add_clock_step(trace, start, header->wall_start);
	*VECTOR_ADD(trace->info.pauses) = (struct pause){ earliest, start };
	return 0;
}

static void place(struct trace *trace, struct part *part)
{
	for (size_t i = 0; i < part->index.entries.count; i++)
		span_shift(&part->index.entries.items[i].span, part->shift);
	struct span all = index_span(&part->index);

	part->start = part->identified ? time_shifted(part->header.start, part->shift) : TIME_MIN;
	part->end = part->indexed ? MAX(MAX(all.watermark, all.last), part->start) : TIME_MAX;
	if (part->identified)
		header_apply(&part->header, trace, part->shift);
	if (part->scanned_facts.size) {
		struct cursor facts = buffer_cursor(&part->scanned_facts);

		facts_read(&facts, trace, part->shift);
	}
}

/* With no file cut and none missing, the indexes tell all that reading would. */
static void add_up(const struct parts *parts, struct trace *trace)
{
	struct span all = span_empty(0, TIME_MIN);
	bool whole = true;

	for (size_t i = 0; i < parts->all.count; i++) {
		const struct part *part = &parts->all.items[i];

		if (!(part->finished || part->growing) || part->join == PART_AFTER_MISSING_FILE)
			whole = false;
		if (part->growing)
			trace->info.growing = true;
		if (part->indexed)
			trace->info.end = MAX(trace->info.end, part->end);
	}
	for (size_t i = 0; whole && i < parts->all.count; i++) {
		const struct index *index = &parts->all.items[i].index;
		struct span span = index_span(index);

		span_join(&all, &span);
		for (size_t type = 0; type < index->totals.count; type++)
			trace_type(trace, (type_id)type)->total += index->totals.items[type];
	}
	if (!whole)
		return;
	trace->info.surveyed = true;
	trace->info.lost = all.lost;
	trace->info.gaps = all.gaps + trace->info.pauses.count;
	trace->info.gaps_uncounted = all.gaps_uncounted + trace->info.pauses.count;
	trace_type(trace, EVENT_TRACE_LOST)->total += trace->info.pauses.count;
}

static int join(struct trace *trace, struct part *part, const struct part *before,
		struct error *err)
{
	if (!part->identified) {
		part->recording = before->recording;
		part->shift = before->shift;
		return 0;
	}
	if (same_recording(part, before))
		return join_same(part, before, err);
	return join_later(trace, part, before, err);
}

int parts_survey(struct parts *parts, struct trace *trace, struct input *const *inputs,
		 size_t count, struct error *err)
{
	const struct part *before = NULL;

	for (size_t i = 0; i < count; i++) {
		struct part *part = VECTOR_ADD(parts->all);

		part->in = inputs[i];
		if (survey_part(trace, part, err) < 0)
			return -1;
	}
	if (put_in_order(parts, err) < 0)
		return -1;
	for (struct part *part = parts->all.items; part < parts->all.items + count; part++) {
		if (before && join(trace, part, before, err) < 0)
			return -1;
		place(trace, part);
		if (part->identified)
			before = part;
	}
	add_up(parts, trace);
	return 0;
}

void parts_free(struct parts *parts)
{
	for (size_t i = 0; i < parts->all.count; i++) {
		index_free(&parts->all.items[i].index);
		buffer_free(&parts->all.items[i].header_body);
		buffer_free(&parts->all.items[i].scanned_facts);
	}
	VECTOR_FREE(parts->all);
}

/* The fields that hold a number which is unique only within a recording. */
static bool is_numbering(const struct event_type *type, const struct field *field)
{
	static const char *const names[] = { "io", "request", "parent", "absorbed", "file" };
	const char *last_word = strrchr(field->name, '_');

	if (type->id >= BUILTIN_TYPES || field->kind != FIELD_UINT)
		return false;
	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (!strcmp(field->name, names[i]))
			return true;
	return last_word && !strcmp(last_word, "_task");
}

static void place_rows(const struct part *part, const struct event_type *type, struct rows *rows)
{
	for (unsigned field = 0; field < rows->column_count; field++) {
		bool numbering = is_numbering(type, &type->fields[field]);
		uint64_t step =
			numbering ? part->recording * NUMBERS_PER_RECORDING : (uint64_t)part->shift;

		if (!numbering && type->fields[field].kind != FIELD_TIME)
			continue;
		for (uint32_t row = 0; row < rows->count; row++)
			if (rows->present[row] & BIT(field) && rows->columns[field][row])
				rows->columns[field][row] += step;
	}
}

void part_place_events(const struct part *part, struct batch *batch)
{
	AUTO_VALUE(map_free) struct map moved = { 0 };
	struct trace *trace = batch->trace;

	if (!part->recording)
		return;
	for (uint32_t i = 0; i < batch->count; i++) {
		batch->time[i] = time_shifted(batch->time[i], part->shift);
		if (batch->task_info[i] == TASK_INFO_NONE)
			continue;
		uint64_t *id = map_at(&moved, batch->task_info[i], 0);

		if (!*id) {
			struct task_info task_info = *trace_task_info(trace, batch->task_info[i]);

			task_info.task += part->recording * NUMBERS_PER_RECORDING;
			*id = trace_intern_task_info(trace, &task_info);
		}
		batch->task_info[i] = (task_info_id)*id;
	}
	for (size_t id = 0; id < batch->rows.count; id++)
		if (batch_has(batch, (type_id)id))
			place_rows(part, trace_type(trace, (type_id)id), batch->rows.items[id]);
}
