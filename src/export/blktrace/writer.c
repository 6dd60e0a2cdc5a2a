/* Writes blktrace records. They are numbered afresh, and a loss becomes a gap in the numbers. */
#include "export/blktrace/writer.h"

#include <endian.h>

#include "base/units.h"
#include "export/blktrace/codes.h"

#define PAYLOAD_MAX 128 /* the kernel's own limit for a message */

struct blk_writer {
	struct blk_types types;
	struct map sequences;     /* by device and CPU */
	struct map names;         /* the last one announced for each thread */
	VECTOR(uint32_t) actions; /* by the string_id of an `rw` */
	uint64_t lost;            /* since the last record */
	string_id other, write;
	bool one_cpu, stamped;
};

struct blk_writer *blk_writer_create(struct pipeline *pipeline, struct trace *trace, bool one_cpu)
{
	struct blk_writer *writer = NEW(struct blk_writer);

	writer->one_cpu = one_cpu;
	writer->other = trace_name(trace, disk_op_names[DISK_OTHER]);
	writer->write = trace_name(trace, disk_op_names[DISK_WRITE]);
	blk_types_want(pipeline);
	pipeline_want_loss(pipeline);
	return writer;
}

void blk_writer_destroy(struct blk_writer *writer)
{
	VECTOR_FREE(writer->types.by_id);
	VECTOR_FREE(writer->actions);
	map_free(&writer->sequences);
	map_free(&writer->names);
	free(writer);
}

static void add_record(struct buffer *out, const struct blk_record *record, const void *payload,
		       size_t size)
{
	size = MIN(size, PAYLOAD_MAX);
	buffer_add_uint(out, BLK_MAGIC_V1, 4);
	buffer_add_uint(out, record->sequence, 4);
	buffer_add_uint(out, record->time, 8);
	buffer_add_uint(out, record->sector, 8);
	buffer_add_uint(out, record->bytes, 4);
	buffer_add_uint(out, record->action, 4);
	buffer_add_uint(out, record->pid, 4);
	buffer_add_uint(out, record->device, 4);
	buffer_add_uint(out, record->cpu, 4);
	buffer_add_uint(out, record->error, 2);
	buffer_add_uint(out, size, 2);
	buffer_add(out, payload, size);
}

/* At the time, and on the device and CPU, of `event`. */
static void add_note(struct buffer *out, const struct blk_record *event, enum blk_note code,
		     const void *payload, size_t size)
{
	struct blk_record note = {
		.time = event->time,
		.action = BLK_IS_NOTE | code,
		.pid = code == BLK_NOTE_PROCESS ? event->pid : 0,
		.device = event->device,
		.cpu = event->cpu,
	};

	add_record(out, &note, payload, size);
}

static void add_timestamp(struct buffer *out, const struct trace_info *info,
			  const struct blk_record *event)
{
	int64_t wall =
		wrapping_add(info->wall_start, wrapping_sub((int64_t)event->time, info->start));
	uint32_t payload[] = { htole32((uint32_t)(wall / NS_PER_S)),
			       htole32((uint32_t)(wall % NS_PER_S)) };

	if (info->wall_start)
		add_note(out, event, BLK_NOTE_TIMESTAMP, payload, sizeof(payload));
}

static void announce_task(struct blk_writer *writer, struct buffer *out, const struct trace *trace,
			  const struct blk_record *event, string_id comm)
{
	uint64_t *announced = map_at(&writer->names, event->pid, 0);
	const struct string *name = trace_string(trace, comm);
	char payload[BLK_COMM_SIZE] = "";

	/* The idle tasks all have the number 0, and would be announced in turn for ever. */
	if (*announced == comm || !comm || (*announced && !event->pid))
		return;
	*announced = comm;
	memcpy(payload, name->text, MIN(name->length, sizeof(payload) - 1));
	add_note(out, event, BLK_NOTE_PROCESS, payload, sizeof(payload));
}

static uint64_t action_of(struct blk_writer *writer, const struct trace *trace,
			  const struct blk_event *event)
{
	uint64_t rw = row_get(event->row, BLOCK_RW), op = row_get(event->row, BLOCK_OP);
	uint32_t *letters = VECTOR_AT(writer->actions, rw);

	if (UNLIKELY(!*letters))
		*letters = blk_operation_bits(
			disk_operation_parse(trace_string(trace, rw)->text, false));
	uint64_t action = *letters | blk_actions[event->code].category | event->code;
	bool is_command = op == writer->other && row_get(event->row, BLOCK_BYTES);

	/* The kernel's tracepoints spell a write of zeros as N. */
	if (op == writer->write)
		action = (action & ~BLK_IS_READ) | BLK_IS_WRITE;
	if (event->passthrough || (is_command && action & BLK_IS_FS))
		action = (action & ~BLK_IS_FS) | BLK_IS_PASSTHROUGH;
	return action;
}

static void add_with_payload(struct buffer *out, const struct blk_record *record,
			     const struct blk_event *event)
{
	struct row row = event->row;

	if (event->code == BLK_REMAP) {
		uint64_t payload[] = { htobe64(row_get(row, REMAP_FROM_DEVICE) << 32 |
					       record->device),
				       htobe64(row_get(row, REMAP_FROM_SECTOR)) };

		add_record(out, record, payload, sizeof(payload));
	} else if (event->code == BLK_SPLIT || event->code == BLK_UNPLUG ||
		   event->code == BLK_UNPLUG_TIMER) {
		uint64_t payload = htobe64(
			row_get(row, event->code == BLK_SPLIT ? SPLIT_SECTOR : UNPLUG_REQUESTS));

		add_record(out, record, &payload, sizeof(payload));
	} else {
		add_record(out, record, event->command.data, event->command.length);
	}
}

static void add_event(struct blk_writer *writer, struct buffer *out, const struct batch *batch,
		      uint32_t index, const struct blk_event *event)
{
	const struct trace *trace = batch->trace;
	const struct task_info *task_info = trace_task_info(trace, batch->task_info[index]);
	struct blk_record record = {
		.time = (uint64_t)MAX(batch->time[index], 0),
		.pid = blk_pid(task_info),
		.device = (uint32_t)row_get(event->row, BLOCK_DEVICE),
		.cpu = writer->one_cpu ? 0 : blk_cpu(batch, index),
	};

	if (!writer->stamped)
		add_timestamp(out, &trace->info, &record);
	writer->stamped = true;
	if (event->code == BLK_MESSAGE) {
		struct text text = batch_text(batch, FIELD_TEXT, row_get(event->row, MESSAGE_TEXT));

		add_note(out, &record, BLK_NOTE_MESSAGE, text.data, text.length);
		return;
	}
	uint64_t *sequence = map_at(&writer->sequences, record.device, record.cpu);

	/* Nothing marks a gap before a CPU's first record, so the loss waits for another. */
	if (*sequence) {
		*sequence += MIN(writer->lost, INT32_MAX);
		writer->lost = 0;
	}
	record.sequence = (uint32_t)++ * sequence;
	record.sector = row_get(event->row, BLOCK_SECTOR);
	record.bytes = (uint32_t)row_get(event->row, BLOCK_BYTES);
	record.action = action_of(writer, trace, event);
	if (event->code == BLK_COMPLETE || event->code == BLK_REQUEUE)
		record.error = (uint16_t)row_get(event->row, BLOCK_ERROR);
	announce_task(writer, out, trace, &record, task_info->comm);
	add_with_payload(out, &record, event);
}

void blk_writer_add(struct blk_writer *writer, struct buffer *out, const struct batch *batch,
		    uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++) {
		struct blk_event event = blk_event_at(&writer->types, batch, i);

		if (batch->type[i] == EVENT_TRACE_LOST)
			writer->lost += MAX(row_get(event.row, LOST_COUNT), 1);
		else if (event.code != BLK_NO_CODE)
			add_event(writer, out, batch, i, &event);
	}
}
