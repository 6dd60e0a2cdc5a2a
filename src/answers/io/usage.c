/* Charges queued bytes to owners or files: from extents, or else from the queue itself. */
#include "answers/io/usage.h"

#include "answers/io/devices.h"
#include "select/subject.h"
#include "stages/block/extent.h"

enum {
	DEVICE,
	KIND,
	REASON,
	INODE,
	READ,
	WRITTEN,
	PATH,
	IDENTITY
};

static const struct column owner_columns[] = {
	[OWNER_DEVICE] = { "device", FIELD_DEVICE },
	[OWNER_KIND] = { "kind", FIELD_STRING },
	[OWNER_REASON] = { "reason", FIELD_STRING, COLUMN_IF_ANY | COLUMN_LATE },
	[OWNER_TASK] = TASK_COLUMN,
	[OWNER_PID] = PID_COLUMN,
	[OWNER_COMM] = COMM_COLUMN,
	[OWNER_READ] = { "read_bytes", FIELD_SIZE, COLUMN_SUM, "READ" },
	[OWNER_WRITTEN] = { "write_bytes", FIELD_SIZE, COLUMN_SUM, "WRITTEN" },
};

static const struct column file_columns[] = {
	[DEVICE] = { "device", FIELD_DEVICE },
	[KIND] = { "kind", FIELD_STRING },
	[REASON] = { "reason", FIELD_STRING, COLUMN_IF_ANY | COLUMN_LATE },
	[INODE] = { "inode", FIELD_UINT, COLUMN_OPTIONAL | COLUMN_OF_RUN },
	[READ] = { "read_bytes", FIELD_SIZE, COLUMN_SUM, "READ" },
	[WRITTEN] = { "write_bytes", FIELD_SIZE, COLUMN_SUM, "WRITTEN" },
	[PATH] = { "path", FIELD_STRING, COLUMN_LABEL },
	/* The capture's number for the file, which outlasts a rename; or else its path. */
	[IDENTITY] = { "identity", FIELD_UINT, COLUMN_HIDDEN },
};

struct usage {
	bool by_file;
	int file_field, reason_field; /* in block.extent, or -1 */
	string_id read, write;
	bool no_extents;
	bool lacks_owners; /* some I/O had no extents, and was charged to the task that queued it */
};

/* A part of an I/O, with as much as is known of it. */
struct share {
	uint64_t device, kind, op, bytes;
	task_info_id owner;
	uint64_t reason; /* why the owner is not known */
	uint64_t inode, path, file;
};

static void want_owners(struct answer *answer)
{
	struct usage *usage = answer->state;
	const struct event_type *extent = trace_type(answer->trace, EVENT_BLOCK_EXTENT);
	uint64_t fields =
		BIT(EXTENT_DEVICE) | BIT(EXTENT_BYTES) | BIT(EXTENT_OP) | BIT(EXTENT_KIND);

	usage->file_field = type_field(extent, "file");
	usage->reason_field = type_field(extent, "reason");
	if (usage->reason_field >= 0)
		fields |= BIT(usage->reason_field);
	if (answer->who_mask)
		fields |= EXTENT_OWNER_FIELDS;
	if (usage->by_file)
		fields |= BIT(EXTENT_INODE) | BIT(EXTENT_PATH);
	if (usage->by_file && usage->file_field >= 0)
		fields |= BIT(usage->file_field);
	usage->no_extents = !answer_want(answer, EVENT_BLOCK_EXTENT, fields) ||
			    (answer->trace->info.surveyed && !extent->total);
	answer_want(answer, EVENT_BLOCK_QUEUE,
		    BIT(BLOCK_DEVICE) | BIT(BLOCK_BYTES) | BIT(BLOCK_OP) | BIT(BLOCK_RW) |
			    BIT(BLOCK_IO));
}

static void want_files(struct answer *answer)
{
	struct usage *usage = answer->state;

	usage->by_file = true;
	/* A summary has less room than `io files`. */
	if (answer->question->rank)
		answer->columns[INODE].flags |= COLUMN_DATA_ONLY;
	want_owners(answer);
}

static void charge(struct answer *answer, const struct share *share)
{
	const struct usage *usage = answer->state;
	bool read = share->op == usage->read;

	if (!usage->by_file) {
		ANSWER_ROW(answer, share->owner, share->device, share->kind, share->reason)
			->values[read ? OWNER_READ : OWNER_WRITTEN] += share->bytes;
		return;
	}
	struct answer_row *row =
		ANSWER_ROW(answer, share->owner, share->device, share->kind, share->reason,
			   share->inode, share->file ? BIT(63) | share->file : share->path);

	row->values[read ? READ : WRITTEN] += share->bytes;
	if (share->path)
		row->values[PATH] = share->path;
}

static bool moves_data(const struct usage *usage, const struct share *share)
{
	return share->bytes && (share->op == usage->read || share->op == usage->write);
}

static void add_extent(struct answer *answer, struct row extent)
{
	const struct usage *usage = answer->state;
	struct share share = { row_get(extent, EXTENT_DEVICE), row_get(extent, EXTENT_KIND),
			       row_get(extent, EXTENT_OP), row_get(extent, EXTENT_BYTES) };

	if (!moves_data(usage, &share))
		return;
	if (answer->who_mask)
		share.owner = extent_owner(answer->trace, extent);
	share.inode = row_get(extent, EXTENT_INODE);
	share.path = row_get(extent, EXTENT_PATH);
	if (usage->reason_field >= 0)
		share.reason = row_get(extent, (unsigned)usage->reason_field);
	if (usage->file_field >= 0)
		share.file = row_get(extent, (unsigned)usage->file_field);
	charge(answer, &share);
}

/* All that a foreign trace says is who queued it, and whether it was marked as metadata. */
static void add_queue(struct answer *answer, struct row queue, task_info_id owner)
{
	struct usage *usage = answer->state;
	struct share share = { row_get(queue, BLOCK_DEVICE), STRING_EMPTY, row_get(queue, BLOCK_OP),
			       row_get(queue, BLOCK_BYTES), owner };

	if (!moves_data(usage, &share) || (row_has(queue, BLOCK_IO) && !usage->no_extents))
		return;
	const struct string *rw = trace_string(answer->trace, row_get(queue, BLOCK_RW));

	share.kind = trace_name(answer->trace,
				memchr(rw->text, 'M', rw->length) ? "metadata" : "unknown");
	usage->lacks_owners = true;
	charge(answer, &share);
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	struct usage *usage = answer->state;

	usage->read = trace_name(answer->trace, "read");
	usage->write = trace_name(answer->trace, "write");
	for (uint32_t i = first; i < end; i++) {
		if (batch->type[i] == EVENT_BLOCK_EXTENT)
			add_extent(answer, batch_row(batch, i));
		else if (batch->type[i] == EVENT_BLOCK_QUEUE)
			add_queue(answer, batch_row(batch, i), event_subject(batch, i));
	}
}

static void finish(struct answer *answer)
{
	const struct usage *usage = answer->state;

	if (!usage->lacks_owners)
		return;
	if (!usage->by_file)
		answer_note(answer,
			    "warning: this trace does not say who dirtied each page, so I/O "
			    "is charged to the thread that queued it, often a kernel thread "
			    "(ktrail record knows the owners)");
	else if (!answer->question->rank)
		answer_note(answer, "warning: this trace has no files or paths, so only each "
				    "device's total is known (ktrail record knows the files)");
	else
		answer_clear(answer); /* in a summary it would only repeat the disks */
}

static void point_to_file_calls(struct answer *answer)
{
	note_no_disk_io(answer);
	answer_note(answer, "files on NFS, FUSE or tmpfs, and cached reads, reach no local disk; "
			    "ktrail summary --section files shows the calls on them");
}

static const struct question owners_question = {
	.layout = { "owners", "Disk I/O by process", LAYOUT_COLUMNS(owner_columns) },
	.order = { { BIT(OWNER_READ) | BIT(OWNER_WRITTEN), DESCENDING },
		   { BIT(OWNER_DEVICE) },
		   { BIT(OWNER_TASK) } },
	.parts_by_name = true,
	.divisible = true,
	.state_size = sizeof(struct usage),
	.open = want_owners,
	.add = add,
	.finish = finish,
	.if_empty = note_no_disk_io,
};
REGISTER(questions, owners_question);

#define FILES_QUESTION(section)                                                                    \
	.layout = { section, "Files by bytes to and from disks", LAYOUT_COLUMNS(file_columns) },   \
	.order = { { BIT(READ) | BIT(WRITTEN), DESCENDING }, { BIT(DEVICE) }, { BIT(INODE) } },    \
	.state_size = sizeof(struct usage), .open = want_files, .add = add, .finish = finish

static const struct question disk_files_question = { FILES_QUESTION("disk_files"), .rank = 500,
						     .divisible = true };
REGISTER(questions, disk_files_question);

static const struct question io_files_question = { FILES_QUESTION("io_files"),
						   .if_empty = point_to_file_calls };
REGISTER(questions, io_files_question);
