/* Who reads a page in, who dirties it, and which dirty pages go away without being written. */
#include "capture/bpf/programs/marks.h"
#include "capture/bpf/programs/origin.h"
#include "capture/bpf/programs/path.h"

#define TRUNCATION_SLOTS 1024 /* a divisor of DIRTIED_SLOTS */

static __always_inline int send_pages(const __u32 kind, __u32 flags, __u64 file_id,
				      __u64 first_page, __u32 pages)
{
	struct pages_record *record;
	struct claim claim;

	record = disk_claim(&claim, sizeof(*record), kind, flags, pages);
	if (!record)
		return 0;
	record->file_id = file_id;
	record->first_page = first_page;
	ring_seal(&claim);
	return 0;
}

/* This is the last moment at which a read is still in the hands of the task that wants it. */
PROGRAM(page_add, mm_filemap_add_to_page_cache, NEEDS_OWNERS, .order = ATTACH_MIDDLE)
{
	struct folio *folio = (void *)raw_argument(ctx, 0);
	struct inode *inode = PEEK(PEEK(folio, mapping), host);

	if (!is_of_interest(bpf_get_current_task_btf()) || !inode_is_followed(inode))
		return 0;
	if (current_may_be_throttled())
		note_folio_origin((__u64)folio);
	if (inode_format(inode) == S_IFREG)
		name_file_once((__u64)inode, inode_id(inode));
	return 0;
}

/*
 * A device's cache mostly holds a file system's metadata. That matters only where it replaces
 * what a write call put there, such as one of mkfs.
 */
PROGRAM(page_dirty, writeback_dirty_folio, NEEDS_OWNERS, .order = ATTACH_LAST)
{
	struct folio *folio = (void *)raw_argument(ctx, 0);
	struct inode *inode = PEEK((struct address_space *)raw_argument(ctx, 1), host);
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 format = inode_format(inode);
	__u64 file_id = inode_id(inode);
	bool by_process = !(task->flags & PF_KTHREAD) && !is_recorder(task);

	if (format == S_IFBLK && may_have_pages(file_id))
		return send_pages(RECORD_DEVICE_DIRTY, 0, file_id, PEEK(folio, index),
				  folio_pages(folio));
	if (format != S_IFREG || !inode_is_followed(inode) || is_btrfs_tree(inode) ||
	    !mark_writer(file_id, by_process && in_scope(task)))
		return 0;
	if (!(task->flags & PF_KTHREAD))
		name_file_once((__u64)inode, file_id);
	return send_pages(RECORD_DIRTY, is_recorder(task) ? RECORD_NO_TASK : 0, file_id,
			  PEEK(folio, index), folio_pages(folio));
}

/* The truncations that were sent last, by the slot of their file's mark. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, TRUNCATION_SLOTS);
} truncations SEC(".maps");

/* Another file may have cleared a shared mark, but then it has taken this place too. */
static __always_inline bool is_new_truncation(__u8 *mark, __u64 file_id, __u64 end)
{
	__u32 slot = (file_id >> 32) % TRUNCATION_SLOTS;
	__u64 *last = bpf_map_lookup_elem(&truncations, &slot), truncation = mix(file_id, end);

	if (!last || (!(*mark & MARK_FRESH) && *last == truncation))
		return false;
	*mark &= ~MARK_FRESH;
	*last = truncation;
	return true;
}

/* This fires for every folio that leaves the cache. One record is enough for a whole file. */
PROGRAM(page_remove, mm_filemap_delete_from_page_cache, NEEDS_OWNERS)
{
	struct folio *folio = ARGUMENT(struct folio *, 0);
	struct inode *inode = PEEK(PEEK(folio, mapping), host);
	bool gone = !PEEK(inode, i_nlink) && !PEEK(inode, i_count.counter);
	__u64 end = gone ? 0 : (PEEK(inode, i_size) + PAGE_BYTES - 1) >> PAGE_BITS;
	__u64 file_id;
	__u8 *mark;

	if (PEEK(folio, index) < end)
		return 0;
	file_id = inode_id(inode);
	mark = dirtied_mark(file_id);
	if (!mark || !may_have_pages(file_id) || !is_new_truncation(mark, file_id, end))
		return 0;
	if (!end && settings.owners == OWNERS_OF_SCOPE)
		scope_files_remove(file_id);
	return send_pages(RECORD_TRUNCATE, RECORD_NO_TASK, file_id, end, 0);
}
