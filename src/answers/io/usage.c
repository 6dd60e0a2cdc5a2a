/* Charges queued bytes to owners or files: from extents, or else from the queue itself. */
#include "answers/io/usage.h"

#include "select/subject.h"
#include "stages/block/extent.h"

struct usage {
	struct trace *trace;
	enum usage_key key;
	VECTOR(struct usage_row) rows, sorted;
	struct map groups; /* device and kind, to a small number */
	struct map by_key; /* to the index of a row + 1 */
	int file_field;    /* in block.extent, or -1 */
	string_id read, write, metadata, unknown;
	bool no_extents, lacks_owners;
};

struct usage *usage_create(struct pipeline *pipeline, struct trace *trace, enum usage_key key)
{
	struct usage *usage = NEW(struct usage);
	const struct event_type *extent = trace_type(trace, EVENT_BLOCK_EXTENT);
	uint64_t fields = EXTENT_OWNER_FIELDS;

	usage->trace = trace;
	usage->key = key;
	usage->file_field = type_field(extent, "file");
	usage->read = trace_name(trace, "read");
	usage->write = trace_name(trace, "write");
	usage->metadata = trace_name(trace, "metadata");
	usage->unknown = trace_name(trace, "unknown");
	if (key == USAGE_BY_FILE)
		fields = BIT(EXTENT_INODE) | BIT(EXTENT_PATH) |
			 (usage->file_field < 0 ? 0 : BIT(usage->file_field));
	fields |= BIT(EXTENT_DEVICE) | BIT(EXTENT_BYTES) | BIT(EXTENT_OP) | BIT(EXTENT_KIND);
	usage->no_extents = !pipeline_want(pipeline, EVENT_BLOCK_EXTENT, fields) ||
			    (trace->info.surveyed && !extent->total);
	pipeline_want(pipeline, EVENT_BLOCK_QUEUE,
		      BIT(BLOCK_DEVICE) | BIT(BLOCK_BYTES) | BIT(BLOCK_OP) | BIT(BLOCK_RW) |
			      BIT(BLOCK_IO));
	return usage;
}

void usage_destroy(struct usage *usage)
{
	VECTOR_FREE(usage->rows);
	VECTOR_FREE(usage->sorted);
	map_free(&usage->groups);
	map_free(&usage->by_key);
	free(usage);
}

/* `file` is the capture's number for the file, which outlasts a rename; or 0. */
static void charge(struct usage *usage, struct usage_row share, uint64_t file, uint64_t op,
		   uint64_t bytes)
{
	uint64_t *group = map_at(&usage->groups, share.device, share.kind);

	if (!*group)
		*group = usage->groups.count;
	uint64_t key = usage->key == USAGE_BY_OWNER ? share.owner : file ? file : share.inode;
	uint64_t *index =
		map_at(&usage->by_key, key, *group << 32 | (file ? UINT32_MAX : share.path));

	if (!*index) {
		*VECTOR_ADD(usage->rows) = share;
		*index = usage->rows.count;
	}
	struct usage_row *row = &usage->rows.items[*index - 1];

	row->path = share.path ? share.path : row->path;
	*(op == usage->read ? &row->read_bytes : &row->write_bytes) += bytes;
}

static bool moves_data(const struct usage *usage, uint64_t op, uint64_t bytes)
{
	return bytes && (op == usage->read || op == usage->write);
}

static void add_extent(struct usage *usage, struct row row)
{
	uint64_t op = row_get(row, EXTENT_OP), bytes = row_get(row, EXTENT_BYTES), file = 0;
	struct usage_row share = { row_get(row, EXTENT_DEVICE),
				   (string_id)row_get(row, EXTENT_KIND) };

	if (!moves_data(usage, op, bytes))
		return;
	if (usage->key == USAGE_BY_OWNER) {
		share.owner = extent_owner(usage->trace, row);
	} else {
		share.inode = row_get(row, EXTENT_INODE);
		share.path = (string_id)row_get(row, EXTENT_PATH);
		file = usage->file_field < 0 ? 0 : row_get(row, (unsigned)usage->file_field);
	}
	charge(usage, share, file, op, bytes);
}

/* All that a foreign trace says is who queued it, and whether it was marked as metadata. */
static void add_queue(struct usage *usage, struct row row, task_info_id owner)
{
	uint64_t op = row_get(row, BLOCK_OP), bytes = row_get(row, BLOCK_BYTES);

	if (!moves_data(usage, op, bytes) || (row_has(row, BLOCK_IO) && !usage->no_extents))
		return;
	const struct string *rw = trace_string(usage->trace, row_get(row, BLOCK_RW));
	bool metadata = memchr(rw->text, 'M', rw->length);
	struct usage_row share = { row_get(row, BLOCK_DEVICE),
				   metadata ? usage->metadata : usage->unknown,
				   usage->key == USAGE_BY_OWNER ? owner : TASK_INFO_NONE };

	usage->lacks_owners = true;
	charge(usage, share, 0, op, bytes);
}

void usage_add(struct usage *usage, const struct batch *batch, uint32_t first, uint32_t end)
{
	if (!batch_has(batch, EVENT_BLOCK_EXTENT) && !batch_has(batch, EVENT_BLOCK_QUEUE))
		return;
	for (uint32_t i = first; i < end; i++) {
		if (batch->type[i] == EVENT_BLOCK_EXTENT)
			add_extent(usage, batch_row(batch, i));
		else if (batch->type[i] == EVENT_BLOCK_QUEUE)
			add_queue(usage, batch_row(batch, i), event_subject(batch, i));
	}
}

static int by_bytes(const void *a, const void *b, void *context)
{
	const struct usage_row *left = a, *right = b;
	const struct trace *trace = context;
	int order = COMPARE(right->read_bytes + right->write_bytes,
			    left->read_bytes + left->write_bytes);

	order = order ? order : COMPARE(left->device, right->device);
	order = order ? order
		      : COMPARE(trace_task_info(trace, left->owner)->task,
				trace_task_info(trace, right->owner)->task);
	return order ? order : COMPARE(left->inode, right->inode);
}

struct usage_row *usage_rows(struct usage *usage, size_t *count)
{
	*count = usage->rows.count;
	if (!*count)
		return NULL;
	(void)VECTOR_AT(usage->sorted, *count - 1);
	memcpy(usage->sorted.items, usage->rows.items, *count * sizeof(*usage->rows.items));
	qsort_r(usage->sorted.items, *count, sizeof(*usage->rows.items), by_bytes, usage->trace);
	return usage->sorted.items;
}

void usage_clear(struct usage *usage)
{
	usage->rows.count = 0;
	map_free(&usage->by_key);
}

bool usage_lacks_owners(const struct usage *usage)
{
	return usage->lacks_owners;
}
