/* Turns a request for columns and times into a pass's subscription, and its batches into rows. */
#include "dataset/scan.h"

static uint64_t fields_read(const struct scan_request *request)
{
	uint64_t fields = 0;

	for (unsigned i = 0; i < request->table->type->field_count; i++)
		if (scan_reads(request, COMMON_KEYS + i))
			fields |= BIT(i);
	return fields;
}

struct scan *scan_open(struct dataset *dataset, const struct scan_request *request,
		       struct error *err)
{
	AUTO(scan_close) struct scan *scan = NEW(struct scan);
	const struct data_table *table = request->table;

	scan->dataset = dataset;
	scan->request = *request;
	if (table->content > CONTENT_EVENTS) {
		if (catalog_needed(table->content, request->columns) &&
		    catalog_take(dataset, err) < 0)
			return NULL;
		return TAKE(scan);
	}
	scan->pass = pass_open(dataset, request->first, request->last, err);
	if (!scan->pass)
		return NULL;
	if (table->type)
		pipeline_want(scan->pass->pipeline, table->type->id, fields_read(request));
	else
		pass_want_events(scan->pass);
	return TAKE(scan);
}

void scan_close(struct scan *scan)
{
	if (scan->pass)
		pass_close(scan->pass);
	free(scan);
}

static int next_event(struct scan *scan, struct error *err)
{
	scan->event++;
	while (!scan->batch || scan->event >= scan->batch->count) {
		int more = pass_next(scan->pass, &scan->batch, err);

		if (more <= 0)
			return more;
		scan->event = 0;
	}
	return 1;
}

int scan_next(struct scan *scan, struct error *err)
{
	const struct scan_request *request = &scan->request;
	int more;

	if (!scan->pass)
		return catalog_row(scan->dataset, request->table->content, scan->rows++,
				   scan->cells);
	do
		more = next_event(scan, err);
	while (more > 0 && (scan->batch->time[scan->event] < request->first ||
			    scan->batch->time[scan->event] > request->last));
	scan->rows++;
	return more;
}
