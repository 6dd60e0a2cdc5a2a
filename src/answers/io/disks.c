/* Adds up `ios` and `requests` for each device. */
#include "answers/io/disks.h"

/* Each has its histograms, so a forged trace must not make up any number of them. */
#define DISKS_MAX 8192

const char *const latency_phase_names[LATENCY_PHASES] = {
	"q2q", "q2a", "q2g", "g2i", "q2m", "i2d", "m2d", "q2d", "d2c", "q2c",
};

/* d2c comes from `requests`. */
static const uint8_t phase_of_field[FIELDS_MAX] = {
	[IOS_Q2Q] = PHASE_Q2Q, [IOS_Q2A] = PHASE_Q2A, [IOS_Q2G] = PHASE_Q2G,
	[IOS_G2I] = PHASE_G2I, [IOS_Q2M] = PHASE_Q2M, [IOS_I2D] = PHASE_I2D,
	[IOS_M2D] = PHASE_M2D, [IOS_Q2D] = PHASE_Q2D, [IOS_Q2C] = PHASE_Q2C,
};

struct disk_totals {
	struct trace *trace;
	VECTOR(struct disk) all;
	VECTOR(uint64_t) queued_flushes; /* in step with `all` */
	struct map by_number;            /* the index + 1 */
	size_t last;
	uint64_t phase_fields;
	string_id read, write, discard, flush;
	bool overflowed;
};

struct disk_totals *disk_totals_create(struct pipeline *pipeline, struct trace *trace,
				       bool all_phases)
{
	struct disk_totals *disks = NEW(struct disk_totals);

	disks->trace = trace;
	disks->phase_fields = BIT(IOS_Q2D) | BIT(IOS_Q2C) | (all_phases ? IOS_BTT_PHASES : 0);
	disks->read = trace_name(trace, "read");
	disks->write = trace_name(trace, "write");
	disks->discard = trace_name(trace, "discard");
	disks->flush = trace_name(trace, "flush");
	pipeline_want(pipeline, RESULT_IOS,
		      BIT(IOS_DEVICE) | BIT(IOS_OP) | BIT(IOS_BYTES) | BIT(IOS_ERROR) |
			      disks->phase_fields);
	pipeline_want(pipeline, RESULT_REQUESTS,
		      BIT(REQUESTS_DEVICE) | BIT(REQUESTS_OP) | BIT(REQUESTS_D2C) |
			      BIT(REQUESTS_IOS));
	return disks;
}

void disk_totals_destroy(struct disk_totals *disks)
{
	for (size_t i = 0; i < disks->all.count; i++)
		for (size_t phase = 0; phase < LATENCY_PHASES; phase++)
			histogram_free(&disks->all.items[i].phases[phase]);
	VECTOR_FREE(disks->all);
	VECTOR_FREE(disks->queued_flushes);
	map_free(&disks->by_number);
	free(disks);
}

/* Also sets `last`. NULL past the limit. */
static struct disk *disk_of(struct disk_totals *disks, uint64_t device)
{
	if (LIKELY(disks->all.count && disks->all.items[disks->last].device == device))
		return &disks->all.items[disks->last];
	const uint64_t *known = map_find(&disks->by_number, device, 0);

	if (!known && disks->all.count == DISKS_MAX) {
		if (!disks->overflowed)
			trace_warn(disks->trace, "only the first %d devices are counted",
				   DISKS_MAX);
		disks->overflowed = true;
		return NULL;
	}
	if (!known) {
		VECTOR_ADD(disks->all)->device = device;
		*VECTOR_ADD(disks->queued_flushes) = 0;
		*map_at(&disks->by_number, device, 0) = disks->all.count;
	}
	disks->last = (known ? *known : disks->all.count) - 1;
	return &disks->all.items[disks->last];
}

static void add_io(struct disk_totals *disks, struct row row)
{
	struct disk *disk = disk_of(disks, row_get(row, IOS_DEVICE));
	uint64_t op = row_get(row, IOS_OP), bytes = row_get(row, IOS_BYTES);

	if (!disk)
		return;
	if (op == disks->read) {
		disk->reads++;
		disk->read_bytes += bytes;
	} else if (op == disks->write) {
		disk->writes++;
		disk->write_bytes += bytes;
	} else if (op == disks->discard) {
		disk->discards++;
		disk->discard_bytes += bytes;
	} else if (op == disks->flush) {
		disks->queued_flushes.items[disks->last]++;
	}
	disk->errors += row_get(row, IOS_ERROR) != 0;
	disk->unfinished += !row_has(row, IOS_Q2C);
	EACH_BIT(field, row_present(row) & disks->phase_fields)
		histogram_add(&disk->phases[phase_of_field[field]], row_value(row, field));
}

static void add_request(struct disk_totals *disks, struct row row)
{
	struct disk *disk = disk_of(disks, row_get(row, REQUESTS_DEVICE));
	uint64_t op = row_get(row, REQUESTS_OP);

	if (!disk)
		return;
	disk->requests++;
	disk->flushes += op == disks->flush;
	disk->unqueued += !row_get(row, REQUESTS_IOS) &&
			  (op == disks->read || op == disks->write || op == disks->discard);
	if (row_has(row, REQUESTS_D2C))
		histogram_add(&disk->phases[PHASE_D2C], row_value(row, REQUESTS_D2C));
}

void disk_totals_add(struct disk_totals *disks, const struct batch *batch)
{
	if (!batch_has(batch, RESULT_IOS) && !batch_has(batch, RESULT_REQUESTS))
		return;
	for (uint32_t i = batch->first_result; i < batch->count; i++) {
		if (batch->type[i] == RESULT_IOS)
			add_io(disks, batch_row(batch, i));
		else if (batch->type[i] == RESULT_REQUESTS)
			add_request(disks, batch_row(batch, i));
	}
}

static int by_number(const void *a, const void *b)
{
	const struct disk *left = a, *right = b;

	return COMPARE(left->device, right->device);
}

const struct disk *disk_totals_finish(struct disk_totals *disks, size_t *count)
{
	for (size_t i = 0; i < disks->all.count; i++)
		if (!disks->all.items[i].requests)
			disks->all.items[i].flushes = disks->queued_flushes.items[i];
	VECTOR_SORT(disks->all, by_number);
	*count = disks->all.count;
	return disks->all.items;
}
