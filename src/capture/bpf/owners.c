/* The rules of ownership. docs/capture.md states them for users. */
#include "capture/bpf/owners.h"

#include "capture/bpf/settings.h"

void owners_free(struct owners *owners)
{
	dirty_free(&owners->dirty);
	known_files_free(&owners->files);
	VECTOR_FREE(owners->scratch);
	buffer_free(&owners->text);
}

void owners_keep(const struct owners *owners)
{
	dirty_keep(&owners->dirty, owners->trace);
	known_files_keep(&owners->files, owners->trace);
}

void owners_note_file(struct owners *owners, const struct pending_call *call)
{
	known_files_note(&owners->files, call->file.file_id,
			 (struct known_file){ call->file.inode, call->path, PATH_OF_DESCRIPTOR });
}

static bool is_process(const struct thread *thread)
{
	return thread && thread->tid && !(thread->flags & TASK_INFO_KERNEL);
}

static uint32_t entry_for_nobody(const struct owners *owners, enum unknown_reason reason)
{
	return page_without_owner(reason) | (owners->for_processes ? 0 : PAGE_OF_SCOPE);
}

static uint32_t entry_of(const struct owners *owners, const struct thread *thread)
{
	bool of_scope = !owners->for_processes || thread->flags & TASK_INFO_IN_SCOPE;

	return (thread->task_info & PAGE_OWNER) | (of_scope ? PAGE_OF_SCOPE : 0);
}

static struct page_range pages_of(const struct file_use *file, uint64_t bytes)
{
	uint64_t start = (uint64_t)file->offset;

	return (struct page_range){ file->file_id, start >> PAGE_BITS,
				    (start + bytes + PAGE_BYTES - 1) >> PAGE_BITS };
}

static bool is_in_call(const struct thread *thread, unsigned roles, uint64_t file_id)
{
	return thread && thread->call.has_file && thread->call.shape & roles &&
	       thread->call.file.file_id == file_id;
}

void owners_note_write(struct owners *owners, const struct thread *thread, uint64_t bytes)
{
	if (thread->call.file.flags & FILE_CACHED && thread->call.file.flags & FILE_SEEKABLE)
		dirty_set_written(&owners->dirty, pages_of(&thread->call.file, bytes),
				  entry_of(owners, thread));
}

void owners_note_dirtier(struct owners *owners, const struct thread *thread,
			 struct page_range folio, bool of_device)
{
	/* A kernel thread may be writing for someone, or handing back what it could not flush. */
	if (!is_process(thread)) {
		uint32_t nobody =
			entry_for_nobody(owners, thread ? REASON_KERNEL_THREAD : REASON_RECORDER);

		if (of_device)
			dirty_set_folio(&owners->dirty, folio, TASK_INFO_NONE);
		else
			dirty_set_clean_pages(&owners->dirty, folio, nobody | PAGE_DIRTY);
		return;
	}
	uint32_t entry = entry_of(owners, thread);

	if (is_in_call(thread, CALL_WRITES, folio.file_id)) {
		struct page_range own = pages_of(&thread->call.file, thread->call.file.count);

		own.first = MAX(own.first, folio.first);
		own.end = MIN(own.end, folio.end);
		if (own.first != folio.first || own.end != folio.end)
			dirty_set_folio(&owners->dirty, folio, entry);
		dirty_set_folio(&owners->dirty, own, entry | PAGE_DIRTY);
	} else if (of_device) {
		dirty_set_folio(&owners->dirty, folio, TASK_INFO_NONE);
	} else if (!thread->call.name || !(thread->call.shape & CALL_SYNCS)) {
		/* A sync only hands back the pages of others that it could not write. */
		dirty_set_folio(&owners->dirty, folio, entry | PAGE_DIRTY);
	}
}

static string_id mark_deleted(struct owners *owners, string_id path)
{
	const struct string *text = trace_string(owners->trace, path);

	owners->text.size = 0;
	buffer_add(&owners->text, text->text, text->length);
	buffer_add_string(&owners->text, " (deleted)");
	return names_add(&owners->trace->names, owners->text.data, owners->text.size);
}

static struct extent file_extent(struct owners *owners, const struct run *run, string_id name)
{
	const struct known_file *file = known_files_find(&owners->files, run->file_id);
	struct extent extent = {
		.file_id = run->file_id,
		.inode = file ? file->inode : run->inode,
		.offset = (int64_t)run->offset,
		.path = file && file->path ? file->path : name,
		.bytes = run->bytes,
	};

	/* An overlay's copy gets its name only when it is whole. */
	if (run->deleted && extent.path && !(file && file->source == PATH_OF_COPY))
		extent.path = mark_deleted(owners, extent.path);
	return extent;
}

/* Why the table has nothing on a page that is being written. */
static enum unknown_reason reason_for_missing_page(const struct owners *owners)
{
	if (owners->dirty.overflowed)
		return REASON_TABLE_FULL;
	if (owners->dirty.doubted)
		return REASON_LOST;
	return owners->sees_all ? REASON_BEFORE_START : REASON_UNTRACED;
}

static void set_owner(const struct owners *owners, struct extent *extent, uint32_t entry)
{
	extent->owner = entry & PAGE_OWNER;
	extent->kind = extent->owner ? KIND_DATA : KIND_UNKNOWN;
	extent->of_scope = entry & PAGE_OF_SCOPE;
	if (entry & PAGE_REASON)
		extent->reason = (uint8_t)(((entry & PAGE_REASON) >> PAGE_REASON_SHIFT) - 1);
	else if (!extent->owner)
		extent->reason = (uint8_t)reason_for_missing_page(owners);
}

/* A kernel thread works for someone else, and so owns nothing. */
static uint32_t submitter_entry(const struct owners *owners, const struct submission *bio)
{
	enum unknown_reason reason = REASON_KERNEL_THREAD;

	if (is_process(bio->thread))
		return entry_of(owners, bio->thread);
	if (!bio->thread)
		reason = REASON_RECORDER;
	else if (bio->record->flags & DISK_THROTTLED)
		reason = REASON_THROTTLED;
	return entry_for_nobody(owners, reason) | (bio->of_scope ? PAGE_OF_SCOPE : 0);
}

/* A write call that sends its own pages to disk has not returned yet, so the table lags. */
static uint32_t page_entry(struct owners *owners, const struct thread *submitter, uint64_t file_id,
			   uint64_t page)
{
	uint32_t entry = dirty_take(&owners->dirty, file_id, page);

	/* The page may be one that did not fit, and then it must not just vanish from the trace. */
	if (!entry && owners->dirty.overflowed && known_files_find(&owners->files, file_id))
		entry = PAGE_OF_SCOPE;

	if (!is_in_call(submitter, CALL_WRITES, file_id) ||
	    !(submitter->call.file.flags & FILE_CACHED))
		return entry;
	struct page_range own = pages_of(&submitter->call.file, submitter->call.file.count);

	return page >= own.first && page < own.end ? entry_of(owners, submitter) : entry;
}

/* A page of a device's own cache that no write call filled is a file system's. */
static void add_written_pages(struct owners *owners, const struct submission *bio,
			      const struct run *run, struct extent whole, struct extents *extents)
{
	bool may_be_metadata = run->source == RUN_DEVICE && bio->record->flags & DISK_HELD;

	for (uint64_t at = run->offset, end = at + run->bytes; at < end;) {
		struct extent page = whole;

		page.offset = (int64_t)at;
		page.bytes = (uint32_t)(MIN(end, (at | (PAGE_BYTES - 1)) + 1) - at);
		set_owner(owners, &page,
			  page_entry(owners, bio->thread, run->file_id, at >> PAGE_BITS));
		if (may_be_metadata && !page.owner && !page.of_scope)
			page = (struct extent){ .bytes = page.bytes, .kind = KIND_METADATA };
		extents_add(extents, &page);
		at += page.bytes;
	}
}

/* Compressed bytes are shared out among the owners of the pages that they were made from. */
static void add_packed_pages(struct owners *owners, const struct submission *bio,
			     const struct run *run, struct extent whole, struct extents *extents)
{
	struct run pages = *run;

	pages.bytes = run->unpacked_bytes;
	owners->scratch.count = 0;
	add_written_pages(owners, bio, &pages, whole, &owners->scratch);
	extents_add_scaled(extents, &owners->scratch, run->bytes);
}

static bool is_jbd2(const struct owners *owners, const struct thread *thread)
{
	if (!thread || !(thread->flags & TASK_INFO_KERNEL))
		return false;
	const struct string *comm = trace_string(
		owners->trace, trace_task_info(owners->trace, thread->task_info)->comm);

	return comm->length > 5 && !memcmp(comm->text, "jbd2/", 5);
}

/* KIND_DATA if an owner is to be looked for. */
static enum extent_kind kind_of(const struct owners *owners, const struct submission *bio,
				const struct run *run)
{
	const unsigned log_write = DISK_META | DISK_SYNC | DISK_IDLE; /* as XFS marks its log */
	unsigned flags = bio->record->flags;
	bool writing = bio->record->op == DISK_WRITE;

	if (run->source == RUN_SWAP || flags & DISK_SWAP)
		return KIND_SWAP;
	if (run->source == RUN_LAYER)
		return KIND_METADATA;
	if (run->source == RUN_JOURNAL ||
	    (run->source != RUN_FILE && writing && is_jbd2(owners, bio->thread)) ||
	    (run->source == RUN_UNKNOWN && writing && (flags & log_write) == log_write))
		return KIND_JOURNAL;
	if (run->source == RUN_METADATA || flags & DISK_META)
		return KIND_METADATA;
	if (run->source == RUN_DEVICE && !writing && flags & DISK_HELD &&
	    !is_in_call(bio->thread, CALL_READS | CALL_WRITES, run->file_id))
		return KIND_METADATA;
	if (run->source != RUN_UNKNOWN)
		return KIND_DATA;
	if (!is_process(bio->thread))
		return KIND_UNKNOWN;
	/* The kernel's own pages, such as compressed ones, may hold anyone's data. */
	return flags & DISK_PAGELESS || !(flags & DISK_HELD) ||
			       is_in_call(bio->thread, CALL_USES_FILE, run->file_id)
		       ? KIND_DATA
		       : KIND_UNKNOWN;
}

/* Direct I/O that iomap did not make: to a device, or to the file of the call that is under way. */
static struct extent uncached_extent(struct owners *owners, const struct submission *bio,
				     const struct run *run)
{
	if (!is_process(bio->thread))
		return (struct extent){ .bytes = run->bytes };
	const struct pending_call *call = &bio->thread->call;
	bool in_direct_call = call->has_file && call->shape & (CALL_READS | CALL_WRITES) &&
			      !(call->file.flags & FILE_CACHED) && call->file.file_id;
	struct run file = {
		.file_id = in_direct_call ? call->file.file_id : run->file_id,
		.offset = NO_OFFSET,
		.bytes = run->bytes,
	};

	if ((!in_direct_call && bio->record->flags & DISK_HELD) ||
	    !known_files_find(&owners->files, file.file_id))
		return (struct extent){ .bytes = run->bytes };
	return file_extent(owners, &file, STRING_EMPTY);
}

void owners_add_extents(struct owners *owners, const struct submission *bio, const struct run *run,
			string_id name, struct extents *extents)
{
	struct extent extent = { .bytes = run->bytes, .kind = (uint8_t)kind_of(owners, bio, run) };
	bool writing = bio->record->op == DISK_WRITE;

	if (extent.kind != KIND_DATA) {
		extents_add(extents, &extent);
		return;
	}
	if (run->source == RUN_UNKNOWN || run->source == RUN_USER)
		extent = uncached_extent(owners, bio, run);
	else
		extent = file_extent(owners, run, name);
	if (writing && (run->source == RUN_FILE || run->source == RUN_DEVICE)) {
		add_written_pages(owners, bio, run, extent, extents);
	} else if (writing && run->source == RUN_PACKED) {
		add_packed_pages(owners, bio, run, extent, extents);
	} else {
		if (run->source == RUN_PACKED)
			extent.offset = -1;
		set_owner(owners, &extent, submitter_entry(owners, bio));
		extents_add(extents, &extent);
	}
}
