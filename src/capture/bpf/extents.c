/* Joins, cuts and scales lists of extents. */
#include "capture/bpf/extents.h"

#define SECTOR_BYTES 512

const char *const extent_kind_names[EXTENT_KINDS] = {
	[KIND_UNKNOWN] = "unknown", [KIND_DATA] = "data", [KIND_METADATA] = "metadata",
	[KIND_JOURNAL] = "journal", [KIND_SWAP] = "swap",
};

const char *const unknown_reason_names[UNKNOWN_REASONS] = {
	[REASON_KERNEL_PAGES] = "kernel_pages", [REASON_KERNEL_THREAD] = "kernel_thread",
	[REASON_BEFORE_START] = "before_start", [REASON_UNTRACED] = "untraced",
	[REASON_THROTTLED] = "throttled",       [REASON_LOST] = "lost",
	[REASON_TABLE_FULL] = "table_full",     [REASON_RECORDER] = "ktrail",
};

static bool goes_on_from(const struct extent *extent, const struct extent *last)
{
	if (last->kind != extent->kind || last->reason != extent->reason ||
	    last->owner != extent->owner || last->of_scope != extent->of_scope ||
	    last->file_id != extent->file_id)
		return false;
	if (!extent->file_id)
		return true;
	return last->offset < 0 ? extent->offset < 0 : last->offset + last->bytes == extent->offset;
}

void extents_add(struct extents *extents, const struct extent *extent)
{
	if (extents->count && goes_on_from(extent, &extents->items[extents->count - 1]))
		extents->items[extents->count - 1].bytes += extent->bytes;
	else
		*VECTOR_ADD(*extents) = *extent;
}

uint32_t extents_add_part(struct extents *extents, const struct extents *from, uint64_t skip,
			  uint32_t bytes)
{
	uint32_t added = 0;

	for (size_t i = 0; i < from->count && added < bytes; i++) {
		struct extent part = from->items[i];

		if (skip >= part.bytes) {
			skip -= part.bytes;
			continue;
		}
		if (part.offset >= 0)
			part.offset += (int64_t)skip;
		part.bytes = MIN(part.bytes - (uint32_t)skip, bytes - added);
		extents_add(extents, &part);
		added += part.bytes;
		skip = 0;
	}
	return added;
}

void extents_add_scaled(struct extents *extents, const struct extents *from, uint32_t bytes)
{
	uint64_t whole = extents_bytes(from), passed = 0;
	uint32_t added = 0;

	for (size_t i = 0; whole && i < from->count; i++) {
		struct extent share = from->items[i];

		passed += share.bytes;
		share.bytes =
			(uint32_t)(bytes * passed / whole / SECTOR_BYTES * SECTOR_BYTES) - added;
		share.offset = -1;
		if (share.bytes)
			extents_add(extents, &share);
		added += share.bytes;
	}
}

uint64_t extents_bytes(const struct extents *extents)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < extents->count; i++)
		bytes += extents->items[i].bytes;
	return bytes;
}
