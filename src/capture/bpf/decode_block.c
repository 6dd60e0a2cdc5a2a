/* Block I/O. event/builtin.def says what the identities in these events promise. */
#include "capture/bpf/decoder.h"

#include <errno.h>
#include <xxhash.h>

#include "base/pointer_map.h"
#include "capture/bpf/disks.h"
#include "capture/bpf/layers.h"

#define NO_SECTOR UINT64_MAX

static const struct disk_record *disk_record(const struct record *record)
{
	return (const struct disk_record *)record;
}

static string_id cached_name(struct trace *trace, string_id *cache, const char *name)
{
	return *cache ? *cache : (*cache = trace_name(trace, name));
}

static struct disk_spelling spell(struct disks *disks, unsigned op, unsigned flags, uint32_t bytes)
{
	return disk_spelling(&disks->spellings, disks->trace,
			     (struct disk_operation){ op, flags & DISK_LETTER_FLAGS, bytes != 0 });
}

static void set_operation(struct row row, struct disk_spelling spelling)
{
	row_set(row, BLOCK_OP, spelling.op);
	row_set(row, BLOCK_RW, spelling.rw);
}

static uint32_t named(struct disks *disks, uint32_t device)
{
	if (device != disks->last_named && !(*map_at(&disks->named, device, 0))++)
		device_note_name(disks->trace, device);
	return disks->last_named = device;
}

/* What decides whether an event is kept, and what it is about. */
struct subject {
	enum verdict verdict;
	uint64_t id;
};

static struct subject subject_of(const struct decoder *decoder, const struct record *record,
				 const struct transfer *transfer)
{
	if (transfer)
		return (struct subject){ transfer->verdict, transfer->id };
	return (struct subject){ disks_judge_unmatched(decoder->disks, disk_record(record)), 0 };
}

static bool begin_event(struct decoder *decoder, const struct record *record, type_id type,
			struct subject subject, struct row *row)
{
	if (subject.verdict == VERDICT_DROP || !decoder_wants(decoder, type))
		return false;
	*row = decoder_add(decoder, record, type, decoder_task_info(decoder, record));
	if (subject.verdict == VERDICT_OPEN)
		deferred_note(&decoder->disks->deferred, subject.id);
	return true;
}

/* Adds an event with the fields that all share. Returns false if it is not to be there. */
static bool add_event(struct decoder *decoder, const struct disk_record *event, type_id type,
		      const struct transfer *transfer, struct row *row)
{
	const struct record *record = &event->header;
	struct disks *disks = decoder->disks;

	if (!begin_event(decoder, record, type, subject_of(decoder, record, transfer), row))
		return false;
	row_set(*row, BLOCK_DEVICE, named(disks, event->disk));
	row_set(*row, BLOCK_SECTOR, event->sector == NO_SECTOR ? 0 : event->sector);
	row_set(*row, BLOCK_BYTES, record->detail);
	set_operation(*row, spell(disks, event->op, event->flags, record->detail));
	return true;
}

static bool add_io_event(struct decoder *decoder, const struct disk_record *event, type_id type,
			 const struct io *io, struct row *row)
{
	if (!add_event(decoder, event, type, io ? &io->transfer : NULL, row))
		return false;
	if (io)
		row_set(*row, BLOCK_IO, io->transfer.id);
	return true;
}

static bool add_request_event(struct decoder *decoder, const struct disk_record *event,
			      type_id type, const struct request *request, struct row *row)
{
	if (!add_event(decoder, event, type, &request->transfer, row))
		return false;
	row_set(*row, BLOCK_REQUEST, request->transfer.id);
	return true;
}

static void add_extent(struct decoder *decoder, const struct disk_record *event,
		       const struct io *io, const struct extent *extent)
{
	struct disks *disks = decoder->disks;
	struct row row;

	if (!begin_event(decoder, &event->header, EVENT_BLOCK_EXTENT,
			 subject_of(decoder, &event->header, &io->transfer), &row))
		return;
	row_set(row, EXTENT_DEVICE, named(disks, event->disk));
	row_set(row, EXTENT_IO, io->transfer.id);
	row_set(row, EXTENT_BYTES, extent->bytes);
	row_set(row, EXTENT_OP, spell(disks, event->op, 0, extent->bytes).op);
	row_set(row, EXTENT_KIND,
		cached_name(disks->trace, &disks->kind_names[extent->kind],
			    extent_kind_names[extent->kind]));
	if (extent->kind == KIND_UNKNOWN)
		row_set(row, EXTENT_REASON,
			cached_name(disks->trace, &disks->reason_names[extent->reason],
				    unknown_reason_names[extent->reason]));
	if (extent->owner) {
		const struct task_info *owner = trace_task_info(disks->trace, extent->owner);

		row_set(row, EXTENT_OWNER_TASK, owner->task);
		row_set(row, EXTENT_OWNER_PID, (uint64_t)(int64_t)owner->pid);
		row_set(row, EXTENT_OWNER_TID, (uint64_t)(int64_t)owner->tid);
		row_set_name(row, EXTENT_OWNER_COMM, owner->comm);
		row_set_name(row, EXTENT_OWNER_CGROUP, owner->cgroup);
		row_set_name(row, EXTENT_OWNER_CONTAINER, owner->container);
	}
	if (!extent->file_id)
		return;
	/* The id is made from a kernel address, which a trace must not give away. */
	row_set(row, EXTENT_FILE,
		XXH3_64bits_withSeed(&extent->file_id, sizeof(extent->file_id),
				     decoder->settings->secret) >>
			16);
	if (extent->inode)
		row_set(row, EXTENT_INODE, extent->inode);
	row_set_name(row, EXTENT_PATH, extent->path);
	if (extent->offset >= 0)
		row_set(row, EXTENT_OFFSET, (uint64_t)extent->offset);
}

/* NULL for the recorder. */
static const struct thread *running_thread(struct decoder *decoder, const struct record *record)
{
	return record_has(record, RECORD_NO_TASK) ? NULL : decoder_thread(decoder, record);
}

void decode_pages(struct decoder *decoder, const struct record *record)
{
	const struct pages_record *pages = (const void *)record;
	struct page_range range = { pages->file_id, pages->first_page,
				    pages->first_page + record->detail };
	struct owners *owners = &decoder->disks->owners;
	unsigned kind = label_kind(record->label);

	owners->dirty.now = decoder->time;
	if (kind == RECORD_TRUNCATE)
		dirty_truncate(&owners->dirty, range.file_id, range.first);
	else
		owners_note_dirtier(owners, running_thread(decoder, record), range,
				    kind == RECORD_DEVICE_DIRTY);
}

void decode_file_path(struct decoder *decoder, const struct record *record)
{
	const struct file_path_record *file = (const void *)record;
	string_id path = paths_find(&decoder->paths, decoder->ring, file->path_key);

	known_files_note(&decoder->disks->owners.files, file->file_id,
			 (struct known_file){ file->inode, path, record->detail });
}

static string_id name_of_run(const struct decoder *decoder, const struct run *run)
{
	return run->name_key ? paths_find(&decoder->paths, decoder->ring, run->name_key)
			     : STRING_EMPTY;
}

void decode_run(struct decoder *decoder, const struct record *record)
{
	const struct run_record *early = (const void *)record;

	*VECTOR_ADD(decoder->disks->early_runs) =
		(struct early_run){ early->bio, early->run, name_of_run(decoder, &early->run) };
}

/* An I/O from a layer above already has that one's extents, and its own runs are dropped. */
static void find_extents(struct decoder *decoder, struct io *io, const struct submission *bio,
			 const struct run *last_run)
{
	struct disks *disks = decoder->disks;
	bool inherited = io->extents.count;
	uint32_t bytes = bio->record->header.detail, covered;
	size_t others = 0;

	disks->owners.dirty.now = decoder->time;
	for (size_t i = 0; i < disks->early_runs.count; i++) {
		const struct early_run *early = &disks->early_runs.items[i];

		if (early->bio != io->bio)
			disks->early_runs.items[others++] = *early;
		else if (!inherited)
			owners_add_extents(&disks->owners, bio, &early->run, early->name,
					   &io->extents);
	}
	disks->early_runs.count = others;
	if (!inherited && last_run && last_run->bytes)
		owners_add_extents(&disks->owners, bio, last_run, name_of_run(decoder, last_run),
				   &io->extents);
	covered = (uint32_t)extents_bytes(&io->extents);
	if (covered > bytes)
		io->extents.count = covered = 0;
	if (covered < bytes)
		extents_add(&io->extents,
			    &(struct extent){ .bytes = bytes - covered,
					      .reason = disks->losses ? REASON_LOST
								      : REASON_KERNEL_PAGES });
}

/* NULL if the thread is gone, and its tid may be another's. */
static const struct thread *thread_of_origin(struct decoder *decoder, const struct origin *origin)
{
	const struct thread *thread = pointer_find(&decoder->threads.by_tid, origin->tid, 0);

	if (!thread || thread->address != origin->address)
		return NULL;
	return thread;
}

/* How long io.max has held a bio; or -1. Direct I/O to a device began with its system call. */
static int64_t time_held(const struct decoder *decoder, const struct queue_record *queued,
			 const struct thread *thread)
{
	const struct pending_call *call = thread ? &thread->call : NULL;

	if (queued->origin.time_ns)
		return (int64_t)(queued->disk.header.time_ns - queued->origin.time_ns);
	if (call && call->has_file && call->time && call->shape & (CALL_READS | CALL_WRITES) &&
	    !(call->file.flags & FILE_CACHED) && call->file.file_id == queued->last_run.file_id)
		return decoder->time - call->time;
	return -1;
}

static void set_throttled(struct row row, int64_t held_ns)
{
	row_set(row, QUEUE_LIMITED, true);
	if (held_ns >= 0)
		row_set(row, QUEUE_THROTTLED, (uint64_t)held_ns);
}

/* `queued` is NULL if the kernel had no event for it. */
static void queue(struct decoder *decoder, const struct disk_record *event, struct io *io,
		  const struct queue_record *queued)
{
	struct disks *disks = decoder->disks;
	struct submission bio = { event, running_thread(decoder, &event->header) };
	const struct thread *origin = NULL;
	struct row row;

	if (queued && queued->origin.tid) {
		origin = thread_of_origin(decoder, &queued->origin);
		bio.thread = origin ? origin : bio.thread;
		bio.of_scope = queued->origin.in_scope;
	}
	if (decoder->settings->owners)
		find_extents(decoder, io, &bio, queued ? &queued->last_run : NULL);
	io_ids_queue(&disks->io_ids, io, event, disks_judge_io(disks, io, &bio));
	if (add_io_event(decoder, event, EVENT_BLOCK_QUEUE, io, &row)) {
		if (io->parent)
			row_set(row, QUEUE_PARENT, io->parent);
		if (queued && event->flags & DISK_THROTTLED)
			set_throttled(row, time_held(decoder, queued, origin));
	}
	for (size_t i = 0; i < io->extents.count; i++)
		add_extent(decoder, event, io, &io->extents.items[i]);
}

/* The I/O that a remap has begun for this bio, or else a new one. */
static struct io *unqueued_io(struct decoder *decoder, const struct disk_record *event)
{
	struct io_ids *io_ids = &decoder->disks->io_ids;
	struct io *io = io_ids_find_bio(io_ids, event->object);

	if (io && !io->queued && io->transfer.disk == event->disk)
		return io;
	return io_ids_add_io(io_ids, event, decoder->time);
}

void decode_queue(struct decoder *decoder, const struct record *record)
{
	const struct queue_record *queued = (const void *)record;

	queue(decoder, &queued->disk, unqueued_io(decoder, &queued->disk), queued);
}

/* A bio that a layer passes down as it is, and not a copy of it, gets no second queue event. */
static struct io *queued_io(struct decoder *decoder, const struct disk_record *event, uint64_t bio)
{
	struct io *io = io_ids_find_bio(&decoder->disks->io_ids, bio);

	if (io && !io->queued)
		queue(decoder, event, io, NULL);
	return io;
}

static void set_origin(struct disks *disks, struct row row, const struct disk_record *remap)
{
	row_set(row, REMAP_FROM_DEVICE, named(disks, (uint32_t)remap->from_device));
	row_set(row, REMAP_FROM_SECTOR, remap->from_sector);
}

void decode_remap(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *remap = disk_record(record);
	struct io_ids *io_ids = &decoder->disks->io_ids;
	bool from_partition = remap->from_device == remap->device;
	struct io *io = from_partition ? unqueued_io(decoder, remap)
				       : layers_add_lower(io_ids, &decoder->disks->stripes, remap,
							  decoder->time);
	struct row row;

	io->transfer.disk = remap->disk;
	if (!decoder->disks->for_processes && !decoder->disks->chosen.count)
		io->transfer.verdict = VERDICT_KEEP;
	if (!add_io_event(decoder, remap, EVENT_BLOCK_REMAP, io, &row))
		return;
	if (!from_partition)
		row_set(row, BLOCK_DEVICE, named(decoder->disks, remap->device));
	set_origin(decoder->disks, row, remap);
}

/* Mostly the event names a new bio for the front, but dm names the old one, already cut short. */
void decode_split(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *split = disk_record(record);
	struct io_ids *io_ids = &decoder->disks->io_ids;
	struct io *io = io_ids_find_bio(io_ids, split->object);
	struct row row;

	if (!io || !(split->flags & DISK_NO_REQUESTS) || io->transfer.disk != split->disk) {
		io = queued_io(decoder, split, split->parent_bio);
		if (io)
			io_ids_add_piece(io_ids, io, split->object);
	}
	if (add_io_event(decoder, split, EVENT_BLOCK_SPLIT, io, &row))
		row_set(row, SPLIT_SECTOR, split->split_sector);
}

static void join(struct decoder *decoder, const struct disk_record *event, type_id type,
		 struct io *io, struct request *request)
{
	struct io_ids *io_ids = &decoder->disks->io_ids;
	struct row row;

	if (request)
		io_ids_join(io_ids, request, io, event);
	if (add_io_event(decoder, event, type, io, &row) && request)
		row_set(row, BLOCK_REQUEST, request->transfer.id);
	io_ids_end_piece(io_ids, event->object);
}

void decode_getrq(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	struct io *io = queued_io(decoder, event, event->object);
	enum verdict verdict = subject_of(decoder, record, io ? &io->transfer : NULL).verdict;

	join(decoder, event, EVENT_BLOCK_GETRQ, io,
	     io_ids_add_request(&decoder->disks->io_ids, event, decoder->time, verdict));
}

void decode_merge(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	bool front = label_kind(record->label) == RECORD_FRONTMERGE;
	struct io *io = queued_io(decoder, event, event->object);

	join(decoder, event, front ? EVENT_BLOCK_FRONTMERGE : EVENT_BLOCK_BACKMERGE, io,
	     io_ids_find_neighbour(&decoder->disks->io_ids, event, front));
}

/* The kernel's blk_status_t. The later numbers have changed between versions. */
static int64_t error_of(unsigned status)
{
	static const int errors[] = { 0,         EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK,
				      EREMOTEIO, EBADE,      ENODATA,   EILSEQ, ENOMEM,
				      EIO,       EREMCHG,    EAGAIN,    EBUSY };

	return -(status < ARRAY_COUNT(errors) ? errors[status] : EIO);
}

/* By now the bio's own sector and size may have been used up, so the I/O's are given. */
static void complete_io(struct decoder *decoder, const struct disk_record *event,
			const struct io *io)
{
	const struct transfer *transfer = &io->transfer;
	uint32_t bytes = (uint32_t)(transfer->end_sector - transfer->sector) << SECTOR_BITS;
	struct row row;

	if (!add_io_event(decoder, event, EVENT_BLOCK_COMPLETE, io, &row))
		return;
	row_set(row, BLOCK_DEVICE, transfer->disk);
	row_set(row, BLOCK_SECTOR, transfer->sector);
	row_set(row, BLOCK_BYTES, bytes);
	set_operation(row, spell(decoder->disks, transfer->op, io->flags, bytes));
	row_set(row, BLOCK_ERROR, (uint64_t)error_of(event->status));
	row_set(row, BLOCK_LAST, true);
}

/* The kernel says nothing when a bio that a layer passed down as it was is done on that layer. */
static void complete_above(struct decoder *decoder, const struct disk_record *event)
{
	const struct io_ids *io_ids = &decoder->disks->io_ids;

	for (size_t i = 0; i < io_ids->ended_above.count; i++)
		complete_io(decoder, event, &io_ids->ended_above.items[i]);
}

/* Of an I/O that was split, only the last piece counts. */
void decode_bio_complete(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	struct io_ids *io_ids = &decoder->disks->io_ids;
	struct io *io = io_ids_find_bio(io_ids, event->object);
	struct row row;

	if (io && io->queued && io->bio == event->object) {
		complete_io(decoder, event, io);
		io->completed = true;
	} else if (!io && add_io_event(decoder, event, EVENT_BLOCK_COMPLETE, NULL, &row)) {
		row_set(row, BLOCK_ERROR, (uint64_t)error_of(event->status));
		row_set(row, BLOCK_LAST, true);
	}
	io_ids->ended_above.count = 0;
	io_ids_end_piece(io_ids, event->object);
	complete_above(decoder, event);
}

static struct request *request_of(struct decoder *decoder, const struct disk_record *event)
{
	struct disks *disks = decoder->disks;
	struct request *request = io_ids_find_request(&disks->io_ids, event);

	return request ? request
		       : io_ids_add_request(&disks->io_ids, event, decoder->time,
					    disks_judge_unmatched(disks, event));
}

void decode_absorb(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	struct io_ids *io_ids = &decoder->disks->io_ids;
	struct request *absorbed = request_of(decoder, event);
	struct request *into = io_ids_find_neighbour(io_ids, event, false);
	struct row row;

	if (into == absorbed)
		into = NULL;
	if (into)
		io_ids_absorb(io_ids, into, absorbed);
	if (add_event(decoder, event, EVENT_BLOCK_BACKMERGE, &absorbed->transfer, &row)) {
		row_set(row, MERGE_ABSORBED, absorbed->transfer.id);
		if (into)
			row_set(row, BLOCK_REQUEST, into->transfer.id);
	}
	io_ids_end_request(io_ids, absorbed);
}

void decode_dispatch(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	struct request *request = request_of(decoder, event);
	unsigned kind = label_kind(record->label);
	type_id type = kind == RECORD_ISSUE    ? EVENT_BLOCK_ISSUE
		       : kind == RECORD_INSERT ? EVENT_BLOCK_INSERT
					       : EVENT_BLOCK_REQUEUE;
	struct row row;

	if (kind != RECORD_INSERT)
		io_ids_set_issued(&decoder->disks->io_ids, request, kind == RECORD_ISSUE);
	if (add_request_event(decoder, event, type, request, &row) && kind == RECORD_REQUEUE)
		row_set(row, BLOCK_ERROR, 0);
}

void decode_complete(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	struct request *request = request_of(decoder, event);
	/* A flush sequence takes over the request's callback, and gives it back before the end. */
	bool last =
		event->flags & DISK_WHOLE && !(request->from_getrq && event->flags & DISK_WATCHED);
	struct row row;

	if (add_request_event(decoder, event, EVENT_BLOCK_COMPLETE, request, &row)) {
		row_set(row, BLOCK_ERROR, (uint64_t)error_of(event->status));
		row_set(row, BLOCK_LAST, last);
	}
	if (!last)
		return;
	decoder->disks->io_ids.ended_above.count = 0;
	io_ids_end_request(&decoder->disks->io_ids, request);
	complete_above(decoder, event);
}

/* dm-multipath hands a copy of a whole request to the path that it chose. */
void decode_request_remap(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	struct row row;

	if (add_request_event(decoder, event, EVENT_BLOCK_REMAP, request_of(decoder, event), &row))
		set_origin(decoder->disks, row, event);
}

void decode_plugging(struct decoder *decoder, const struct record *record)
{
	const struct disk_record *event = disk_record(record);
	bool unplug = label_kind(record->label) == RECORD_UNPLUG;
	struct disks *disks = decoder->disks;
	struct row row;

	if (!disks_show_part_of(disks, event->disk) ||
	    !begin_event(decoder, record, unplug ? EVENT_BLOCK_UNPLUG : EVENT_BLOCK_PLUG,
			 (struct subject){ VERDICT_KEEP }, &row))
		return;
	row_set(row, BLOCK_DEVICE, named(disks, event->disk));
	set_operation(row, spell(disks, event->op, event->flags, 0));
	if (unplug) {
		row_set(row, UNPLUG_REQUESTS, record->detail);
		row_set(row, UNPLUG_TIMER, !!(event->flags & DISK_TIMER));
	}
}
