/* Gathers each device's heat map and charts, and writes those of the busiest. */
#include "export/html/disk_rows.h"

#include "answers/io/disks.h"
#include "answers/io/latency.h"
#include "export/html/throughput.h"

#define CHARTED_DISKS 8 /* the busiest */
#define HEATS_MAX 256   /* the first devices to complete an I/O */

struct disk_rows {
	struct axis *axis;
	struct answer *latency;
	struct throughput *throughput;
	VECTOR(struct heat) heats;
	struct map heat_places; /* by device */
};

struct disk_rows *disk_rows_create(const struct answer_options *options, struct axis *axis)
{
	struct disk_rows *disks = NEW(struct disk_rows);

	disks->axis = axis;
	disks->latency = answer_create(question_find("main_latency"), options);
	disks->throughput = throughput_create(options, axis);
	return disks;
}

void disk_rows_destroy(struct disk_rows *disks)
{
	answer_destroy(disks->latency);
	throughput_destroy(disks->throughput);
	VECTOR_FREE(disks->heats);
	map_free(&disks->heat_places);
	free(disks);
}

static struct heat *find_heat(const struct disk_rows *disks, uint64_t device)
{
	const uint64_t *place = map_find(&disks->heat_places, device, 0);

	return place ? &disks->heats.items[*place] : NULL;
}

static void add_completed(struct disk_rows *disks, int64_t time, struct row io)
{
	uint64_t device = row_get(io, IOS_DEVICE);
	struct heat *heat = find_heat(disks, device);

	if (!heat && disks->heats.count < HEATS_MAX) {
		*map_at(&disks->heat_places, device, 0) = disks->heats.count;
		heat = VECTOR_ADD(disks->heats);
	}
	if (heat)
		heat_add(heat, disks->axis, axis_step(disks->axis, time), row_value(io, IOS_Q2C));
}

void disk_rows_add(struct disk_rows *disks, const struct batch *batch)
{
	answer_add(disks->latency, batch);
	throughput_add(disks->throughput, batch);
	for (uint32_t i = batch->first_result; i < batch->count && batch_has(batch, RESULT_IOS);
	     i++)
		if (batch->type[i] == RESULT_IOS && row_has(batch_row(batch, i), IOS_Q2C))
			add_completed(disks, batch->time[i], batch_row(batch, i));
}

static void write_charts(struct disk_rows *disks, uint64_t device, struct page_rows *rows)
{
	static const struct column columns[] = { { "device", FIELD_DEVICE } };
	const struct heat *heat = find_heat(disks, device);

	PAGE_ROW(rows, "charted", columns, cell_number(device));
	for (size_t i = 0; i < disks->latency->rows.count; i++)
		if (disks->latency->rows.items[i]->values[LATENCY_DEVICE] == device)
			page_answer_row(rows, "latency", disks->latency, i);
	if (heat)
		page_heat(rows, disks->axis, heat, cell_number(device));
	throughput_write(disks->throughput, device, rows);
}

void disk_rows_write(struct disk_rows *disks, struct answer *totals, struct page_rows *rows)
{
	answer_finish(disks->latency);
	throughput_finish(disks->throughput);
	answer_sort(totals, (struct order_step){ BIT(DISK_READ_BYTES) | BIT(DISK_WRITE_BYTES),
						 DESCENDING });
	for (size_t i = 0; i < MIN(totals->rows.count, CHARTED_DISKS); i++)
		write_charts(disks, totals->rows.items[i]->values[DISK_DEVICE], rows);
}
