/* Adds up `ios` and `requests` for each device. */
#include "answers/io/disks.h"

#include "answers/io/devices.h"
#include "event/device_names.h"

static const struct column columns[] = {
	[DISK_DEVICE] = { "device", FIELD_DEVICE },
	[DISK_NAME] = { "name", FIELD_STRING, COLUMN_LABEL },
	[DISK_READS] = { "reads", FIELD_UINT, COLUMN_TALLY },
	[DISK_READ_BYTES] = { "read_bytes", FIELD_SIZE, COLUMN_SUM, "READ" },
	[DISK_WRITES] = { "writes", FIELD_UINT, COLUMN_TALLY },
	[DISK_WRITE_BYTES] = { "write_bytes", FIELD_SIZE, COLUMN_SUM, "WRITTEN" },
	[DISK_DISCARDS] = { "discards", FIELD_UINT, COLUMN_SUM | COLUMN_DATA_ONLY },
	[DISK_DISCARD_BYTES] = { "discard_bytes", FIELD_SIZE, COLUMN_SUM, "DISCARDED" },
	[DISK_FLUSHES] = { "flushes", FIELD_UINT, COLUMN_TALLY },
	[DISK_ERRORS] = { "errors", FIELD_UINT, COLUMN_TALLY },
	[DISK_UNFINISHED] = { "unfinished", FIELD_UINT, COLUMN_TALLY },
	[DISK_MEAN] = { "mean", FIELD_DURATION, COLUMN_LABEL },
	[DISK_P99] = { "p99", FIELD_DURATION, COLUMN_LABEL },
	[DISK_LONGEST] = { "max", FIELD_DURATION, COLUMN_MAX },
	[DISK_TOTAL] = { "total", FIELD_DURATION, COLUMN_SUM | COLUMN_HIDDEN },
	[DISK_REQUESTS] = { "requests", FIELD_UINT, COLUMN_SUM | COLUMN_HIDDEN },
	[DISK_UNQUEUED] = { "unqueued", FIELD_UINT, COLUMN_SUM | COLUMN_HIDDEN },
	[DISK_QUEUED_FLUSHES] = { "queued_flushes", FIELD_UINT, COLUMN_SUM | COLUMN_HIDDEN },
};

struct disks {
	struct map seen;
	bool overflowed;
};

struct ops {
	string_id read, write, discard, flush;
};

static void want(struct answer *answer)
{
	answer_want(answer, RESULT_IOS,
		    BIT(IOS_DEVICE) | BIT(IOS_OP) | BIT(IOS_BYTES) | BIT(IOS_ERROR) | BIT(IOS_Q2C));
	answer_want(answer, RESULT_REQUESTS,
		    BIT(REQUESTS_DEVICE) | BIT(REQUESTS_OP) | BIT(REQUESTS_IOS));
}

/* NULL past the limit. */
static struct answer_row *disk_of(struct answer *answer, uint64_t device)
{
	struct disks *disks = answer->state;

	if (device_admit(&disks->seen, device))
		return ANSWER_ROW(answer, TASK_INFO_NONE, device);
	if (!disks->overflowed)
		trace_warn(answer->trace, "only the first %d devices are counted", DEVICES_MAX);
	disks->overflowed = true;
	return NULL;
}

static void add_io(struct answer_row *disk, const struct ops *ops, struct row io)
{
	uint64_t op = row_get(io, IOS_OP), bytes = row_get(io, IOS_BYTES);

	if (op == ops->read) {
		disk->values[DISK_READS]++;
		disk->values[DISK_READ_BYTES] += bytes;
	} else if (op == ops->write) {
		disk->values[DISK_WRITES]++;
		disk->values[DISK_WRITE_BYTES] += bytes;
	} else if (op == ops->discard) {
		disk->values[DISK_DISCARDS]++;
		disk->values[DISK_DISCARD_BYTES] += bytes;
	} else if (op == ops->flush) {
		disk->values[DISK_QUEUED_FLUSHES]++;
	}
	disk->values[DISK_ERRORS] += row_get(io, IOS_ERROR) != 0;
	if (row_has(io, IOS_Q2C))
		histogram_add(answer_histogram(disk), row_value(io, IOS_Q2C));
	else
		disk->values[DISK_UNFINISHED]++;
}

static void add_request(struct answer_row *disk, const struct ops *ops, struct row request)
{
	uint64_t op = row_get(request, REQUESTS_OP);

	disk->values[DISK_REQUESTS]++;
	if (op == ops->flush)
		disk->values[DISK_FLUSHES]++;
	else if (op == ops->read || op == ops->write || op == ops->discard)
		disk->values[DISK_UNQUEUED] += !row_get(request, REQUESTS_IOS);
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	struct trace *trace = answer->trace;
	const struct ops ops = { trace_name(trace, "read"), trace_name(trace, "write"),
				 trace_name(trace, "discard"), trace_name(trace, "flush") };
	struct answer_row *disk = NULL;

	for (uint32_t i = first; i < end; i++) {
		bool is_io = batch->type[i] == RESULT_IOS;

		if (!is_io && batch->type[i] != RESULT_REQUESTS)
			continue;
		struct row result = batch_row(batch, i);
		uint64_t device = row_get(result, is_io ? IOS_DEVICE : REQUESTS_DEVICE);

		if (!disk || disk->values[DISK_DEVICE] != device)
			disk = disk_of(answer, device);
		if (disk && is_io)
			add_io(disk, &ops, result);
		else if (disk)
			add_request(disk, &ops, result);
	}
}

static void derive(struct answer *answer, struct answer_row *disk)
{
	const char *name = device_name(answer->trace, disk->values[DISK_DEVICE]);
	const struct histogram *times = disk->histogram;

	if (name)
		disk->values[DISK_NAME] = trace_name(answer->trace, name);
	if (!disk->values[DISK_REQUESTS])
		disk->values[DISK_FLUSHES] = disk->values[DISK_QUEUED_FLUSHES];
	if (!times) {
		disk->nulls |= BIT(DISK_MEAN) | BIT(DISK_P99) | BIT(DISK_LONGEST);
		return;
	}
	disk->values[DISK_TOTAL] = times->sum;
	disk->values[DISK_MEAN] = times->sum / times->count;
	disk->values[DISK_P99] = histogram_percentile(times, 99);
	disk->values[DISK_LONGEST] = times->max;
}

static void release(struct answer *answer)
{
	struct disks *disks = answer->state;

	map_free(&disks->seen);
}

static const struct question disks_question = {
	.layout = { "disks", "Disks, with times from queue to completion",
		    LAYOUT_COLUMNS(columns) },
	.order = { { BIT(DISK_DEVICE) } },
	.rank = 400,
	.state_size = sizeof(struct disks),
	.open = want,
	.add = add,
	.derive = derive,
	.close = release,
};
REGISTER(questions, disks_question);
