/* Formats blkparse's lines. */
#include "export/blktrace/lines.h"

#include "base/digits.h"
#include "base/escape.h"
#include "export/blktrace/codes.h"

/* For the numbers of a line, with what writing them scribbles on. */
#define LINE_ROOM 256
#define BYTES_PER_SECTOR 512

struct blkparse_lines {
	struct blk_types types;
	struct map sequences; /* by device and CPU, for events that have no number of their own */
	int64_t origin;
	bool has_origin;
};

struct blkparse_lines *blkparse_lines_create(struct pipeline *pipeline)
{
	blk_types_want(pipeline);
	return NEW(struct blkparse_lines);
}

void blkparse_lines_destroy(struct blkparse_lines *lines)
{
	VECTOR_FREE(lines->types.by_id);
	map_free(&lines->sequences);
	free(lines);
}

/* Like printf's %*u, for a width of up to 8. */
static inline char *put_padded(char *at, uint64_t value, unsigned width)
{
	if (UNLIKELY(value >= 100000000))
		return put_uint(at, value);
	uint64_t digits = eight_digits((uint32_t)value);
	unsigned zeros = (unsigned)__builtin_ctzll(digits | BIT(56)) / 8;
	unsigned skip = MIN(zeros, 8 - width);
	/* '0' less 0x10 is a space. */
	uint64_t text =
		(digits | ASCII_ZEROS) ^ (UINT64_C(0x1010101010101010) & (BIT(8 * zeros) - 1));

	return put_word(at, text >> 8 * skip, 8 - skip);
}

static inline void add_name(struct buffer *out, const struct string *name, size_t width)
{
	if (name->length < width)
		buffer_add_repeated(out, ' ', width - name->length);
	if (LIKELY(name->plain))
		buffer_add(out, name->text, name->length);
	else
		escape_text(out, name->text, name->length);
}

/* All up to the action's letters. */
static inline char *put_start(char *at, uint64_t device, unsigned cpu, uint64_t sequence,
			      uint64_t time, uint32_t pid)
{
	at = put_padded(at, device_major(device), 3);
	*at++ = ',';
	char *minor = at;

	at = put_uint(at, device_minor(device));
	PUT_LITERAL(at, "    ");
	at = MAX(at, minor + 3) + 1;
	at = PUT_LITERAL(put_padded(at, cpu, 2), " ");
	at = PUT_LITERAL(put_padded(at, sequence, 8), " ");
	at = PUT_LITERAL(put_padded(at, time / 1000000000, 5), ".");
	*at++ = (char)('0' + time % 1000000000 / 100000000);
	at = PUT_LITERAL(put_eight_digits(at, (uint32_t)(time % 100000000)), " ");
	return PUT_LITERAL(put_padded(at, pid, 5), " ");
}

/* Zeros at its end are left out. */
static void add_command(struct buffer *out, struct text command)
{
	size_t used = command.length;

	while (used && !command.data[used - 1])
		used--;
	for (size_t i = 0; i < command.length && i <= used; i++)
		buffer_printf(out, "%c%02x", i ? ' ' : '(', (uint8_t)command.data[i]);
	if (command.length)
		buffer_add_string(out, used < command.length ? " ..) " : ") ");
}

static inline char *put_range(char *at, struct row row)
{
	at = PUT_LITERAL(put_uint(at, row_get(row, BLOCK_SECTOR)), " + ");
	return PUT_LITERAL(put_uint(at, row_get(row, BLOCK_BYTES) / BYTES_PER_SECTOR), " ");
}

static inline char *put_remap(char *at, struct row row)
{
	uint64_t from = row_get(row, REMAP_FROM_DEVICE);

	at = PUT_LITERAL(put_range(at, row), "<- (");
	at = PUT_LITERAL(put_uint(at, device_major(from)), ",");
	at = PUT_LITERAL(put_uint(at, device_minor(from)), ") ");
	return put_uint(at, row_get(row, REMAP_FROM_SECTOR));
}

static inline bool shows_error(unsigned code)
{
	return code == BLK_COMPLETE || code == BLK_REQUEUE;
}

/* What stands between the letters and the brackets. */
static inline char *put_position(char *at, const struct blk_event *event)
{
	struct row row = event->row;
	uint64_t bytes = row_get(row, BLOCK_BYTES);

	if (event->code == BLK_REMAP)
		return put_remap(at, row);
	if (UNLIKELY(event->passthrough))
		return shows_error(event->code) ? at : PUT_LITERAL(put_uint(at, bytes), " ");
	if (event->code == BLK_SPLIT) {
		at = PUT_LITERAL(put_uint(at, row_get(row, BLOCK_SECTOR)), " / ");
		return PUT_LITERAL(put_uint(at, row_get(row, SPLIT_SECTOR)), " ");
	}
	if (bytes >= BYTES_PER_SECTOR)
		return put_range(at, row);
	if (shows_error(event->code))
		return PUT_LITERAL(put_uint(at, row_get(row, BLOCK_SECTOR)), " ");
	return at;
}

static inline void add_rest(struct buffer *out, const struct trace *trace,
			    const struct blk_event *event, const struct task_info *task_info)
{
	char *at = PUT_LITERAL(buffer_reserve(out, LINE_ROOM), " ");

	buffer_commit(out, put_position(at, event));
	if (UNLIKELY(event->passthrough))
		add_command(out, event->command);
	if (event->code == BLK_REMAP) {
		buffer_add_char(out, '\n');
		return;
	}
	buffer_add_char(out, '[');
	if (shows_error(event->code))
		buffer_commit(out, put_uint(buffer_reserve(out, LINE_ROOM),
					    (uint16_t)row_get(event->row, BLOCK_ERROR)));
	else if (task_info->comm)
		add_name(out, trace_string(trace, task_info->comm), 0);
	else
		buffer_add_string(out, "(null)");
	at = PUT_LITERAL(buffer_reserve(out, LINE_ROOM), "]");
	if (event->code == BLK_UNPLUG || event->code == BLK_UNPLUG_TIMER)
		at = put_uint(PUT_LITERAL(at, " "), row_get(event->row, UNPLUG_REQUESTS));
	buffer_commit(out, PUT_LITERAL(at, "\n"));
}

/* blkparse counts from its first event, also where it shows only later ones. */
static inline uint64_t line_time(struct blkparse_lines *lines, const struct batch *batch,
				 uint32_t index, bool imported)
{
	if (UNLIKELY(!lines->has_origin)) {
		lines->origin = imported ? batch->trace->info.start : batch->time[index];
		lines->has_origin = true;
	}
	return (uint64_t)MAX(wrapping_sub(batch->time[index], lines->origin), 0);
}

static void add_message(struct blkparse_lines *lines, struct buffer *out, const struct batch *batch,
			uint32_t index)
{
	struct row row = batch_row(batch, index);
	struct text text = batch_text(batch, FIELD_TEXT, row_get(row, MESSAGE_TEXT));
	char *at = put_start(buffer_reserve(out, LINE_ROOM), row_get(row, MESSAGE_DEVICE),
			     blk_cpu(batch, index), 0, line_time(lines, batch, index, true), 0);

	buffer_commit(out, PUT_LITERAL(at, " m   N "));
	escape_text(out, text.data, text.length);
	buffer_add_char(out, '\n');
}

static inline void add_line(struct blkparse_lines *lines, struct buffer *out,
			    const struct batch *batch, uint32_t index,
			    const struct blk_event *event)
{
	const struct task_info *task_info = trace_task_info(batch->trace, batch->task_info[index]);
	const char *letters = blk_actions[event->code].letters;
	uint64_t device = row_get(event->row, BLOCK_DEVICE), rw = row_get(event->row, BLOCK_RW);
	unsigned cpu = blk_cpu(batch, index);
	bool imported = row_has(event->row, BLOCK_SEQUENCE);
	uint64_t sequence = imported ? row_value(event->row, BLOCK_SEQUENCE)
				     : ++*map_at(&lines->sequences, device, cpu);
	char *at = put_start(buffer_reserve(out, LINE_ROOM), device, cpu, sequence,
			     line_time(lines, batch, index, imported), blk_pid(task_info));

	at[0] = letters[1] ? letters[0] : ' ';
	at[1] = letters[1] ? letters[1] : letters[0];
	at[2] = ' ';
	buffer_commit(out, at + 3);
	if (LIKELY(rw))
		add_name(out, trace_string(batch->trace, rw), 3);
	else
		buffer_add_string(out, "  N");
	add_rest(out, batch->trace, event, task_info);
}

void blkparse_lines_add(struct blkparse_lines *lines, struct buffer *out, const struct batch *batch,
			uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		struct blk_event event = blk_event_at(&lines->types, batch, i);

		if (UNLIKELY(event.code == BLK_MESSAGE))
			add_message(lines, out, batch, i);
		else if (blk_actions[event.code].letters[0])
			add_line(lines, out, batch, i, &event);
	}
}
