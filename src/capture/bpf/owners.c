/* The rules of ownership. docs/capture.md states them for users. */
#include "capture/bpf/owners.h"

#include "capture/bpf/settings.h"

#define GENERATION_FILES 32768

static void generation_free(struct file_generation *generation)
{
	map_free(&generation->by_id);
	VECTOR_FREE(generation->files);
}

void owners_free(struct owners *owners)
{
	dirty_free(&owners->dirty);
	generation_free(&owners->young);
	generation_free(&owners->old);
	buffer_free(&owners->text);
}

static void generation_keep(const struct file_generation *generation, struct trace *trace)
{
	for (size_t i = 0; i < generation->files.count; i++)
		trace_keep_name(trace, generation->files.items[i].path);
}

void owners_keep(const struct owners *owners)
{
	dirty_keep(&owners->dirty, owners->trace);
	generation_keep(&owners->young, owners->trace);
	generation_keep(&owners->old, owners->trace);
}

static struct known_file *generation_find(const struct file_generation *generation, uint64_t id)
{
	const uint64_t *index = map_find(&generation->by_id, id, 0);

	return index ? &generation->files.items[*index - 1] : NULL;
}

static void generation_put(struct file_generation *generation, uint64_t id, struct known_file file)
{
	uint64_t *index = map_at(&generation->by_id, id, 0);

	if (!*index)
		*index = generation->files.count + 1;
	*VECTOR_AT(generation->files, *index - 1) = file;
}

/* Files with dirty pages live on, because their writeback is still to come. */
static void age_files(struct owners *owners)
{
	struct file_generation oldest = owners->old;

	owners->old = owners->young;
	MAP_EACH(entry, &owners->dirty.files) {
		const struct known_file *file = generation_find(&oldest, entry->key);

		if (file && !generation_find(&owners->old, entry->key))
			generation_put(&owners->old, entry->key, *file);
	}
	map_clear(&oldest.by_id);
	oldest.files.count = 0;
	owners->young = oldest;
}

void owners_note_file(struct owners *owners, const struct pending_call *call)
{
	if (owners->last_id == call->file.file_id && owners->last_path == call->path)
		return;
	owners->last_id = call->file.file_id;
	owners->last_path = call->path;
	if (owners->young.files.count >= GENERATION_FILES)
		age_files(owners);
	generation_put(&owners->young, call->file.file_id,
		       (struct known_file){ call->file.inode, call->path });
}

const struct known_file *owners_find_file(const struct owners *owners, uint64_t file_id)
{
	const struct known_file *file = generation_find(&owners->young, file_id);

	return file ? file : generation_find(&owners->old, file_id);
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
	if (thread->call.file.flags & FILE_CACHED)
		dirty_set_written(&owners->dirty, pages_of(&thread->call.file, bytes),
				  entry_of(owners, thread));
}

void owners_note_dirtier(struct owners *owners, const struct thread *thread,
			 struct page_range folio, bool of_device)
{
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

void extents_add(struct extents *extents, const struct extent *extent)
{
	struct extent *last = extents->count ? &extents->items[extents->count - 1] : NULL;

	if (last && last->kind == extent->kind && last->owner == extent->owner &&
	    last->of_scope == extent->of_scope && last->file_id == extent->file_id &&
	    (!extent->file_id || last->offset + last->bytes == extent->offset))
		last->bytes += extent->bytes;
	else
		*VECTOR_ADD(*extents) = *extent;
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
	const struct known_file *file = owners_find_file(owners, run->file_id);
	struct extent extent = {
		.file_id = run->file_id,
		.inode = file ? file->inode : run->inode,
		.offset = (int64_t)run->offset,
		.path = file && file->path ? file->path : name,
		.bytes = run->bytes,
	};

	if (run->deleted && extent.path)
		extent.path = mark_deleted(owners, extent.path);
	return extent;
}

static void set_owner(struct extent *extent, uint32_t entry)
{
	extent->owner = entry & PAGE_OWNER;
	extent->kind = extent->owner ? KIND_DATA : KIND_UNKNOWN;
	extent->of_scope = entry & PAGE_OF_SCOPE;
}

/* A write call that sends its own pages to disk has not returned yet, so the table lags. */
static uint32_t page_entry(struct owners *owners, const struct thread *submitter, uint64_t file_id,
			   uint64_t page)
{
	uint32_t entry = dirty_take(&owners->dirty, file_id, page);

	/* The page may be one that did not fit, and then it must not just vanish from the trace. */
	if (!entry && owners->dirty.overflowed && owners_find_file(owners, file_id))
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
		set_owner(&page, page_entry(owners, bio->thread, run->file_id, at >> PAGE_BITS));
		if (may_be_metadata && !page.owner && !page.of_scope)
			page = (struct extent){ .bytes = page.bytes, .kind = KIND_METADATA };
		extents_add(extents, &page);
		at += page.bytes;
	}
}

static bool is_process(const struct thread *thread)
{
	return thread && thread->tid && !(thread->flags & TASK_INFO_KERNEL);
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
	if (run->source == RUN_JOURNAL ||
	    (run->source != RUN_FILE && writing && is_jbd2(owners, bio->thread)) ||
	    (run->source == RUN_UNKNOWN && writing && (flags & log_write) == log_write))
		return KIND_JOURNAL;
	if (run->source == RUN_METADATA || flags & DISK_META)
		return KIND_METADATA;
	if (run->source == RUN_DEVICE && !writing && flags & DISK_HELD &&
	    !is_in_call(bio->thread, CALL_READS | CALL_WRITES, run->file_id))
		return KIND_METADATA;
	if (run->source != RUN_UNKNOWN && run->source != RUN_USER)
		return KIND_DATA;
	if (!is_process(bio->thread))
		return KIND_UNKNOWN;
	/* The kernel's own pages, such as compressed ones, may hold anyone's data. */
	return run->source == RUN_USER || flags & DISK_PAGELESS || !(flags & DISK_HELD) ||
			       is_in_call(bio->thread, CALL_USES_FILE, run->file_id)
		       ? KIND_DATA
		       : KIND_UNKNOWN;
}

/* Direct I/O that iomap did not make: to a device, or to the file of the call that is under way. */
static struct extent uncached_extent(struct owners *owners, const struct submission *bio,
				     const struct run *run)
{
	const struct pending_call *call = &bio->thread->call;
	bool in_direct_call = call->has_file && call->shape & (CALL_READS | CALL_WRITES) &&
			      !(call->file.flags & FILE_CACHED) && call->file.file_id;
	struct run file = {
		.file_id = in_direct_call ? call->file.file_id : run->file_id,
		.offset = UINT64_MAX,
		.bytes = run->bytes,
	};

	if ((!in_direct_call && bio->record->flags & DISK_HELD) ||
	    !owners_find_file(owners, file.file_id))
		return (struct extent){ .bytes = run->bytes };
	return file_extent(owners, &file, STRING_EMPTY);
}

void owners_add_extents(struct owners *owners, const struct submission *bio, const struct run *run,
			string_id name, struct extents *extents)
{
	struct extent extent = { .bytes = run->bytes, .kind = (uint8_t)kind_of(owners, bio, run) };
	bool cached = run->source == RUN_FILE || run->source == RUN_DEVICE;

	if (extent.kind == KIND_DATA) {
		extent = cached || run->source == RUN_DIRECT ? file_extent(owners, run, name)
							     : uncached_extent(owners, bio, run);
		if (cached && bio->record->op == DISK_WRITE) {
			add_written_pages(owners, bio, run, extent, extents);
			return;
		}
		set_owner(&extent, bio->thread ? entry_of(owners, bio->thread) : TASK_INFO_NONE);
	}
	extents_add(extents, &extent);
}
