/* Describes the block events. */
#include "event/builtin_block.h"

/* clang-format off */
#define BLOCK_FIELDS \
	{ "device", FIELD_DEVICE }, \
	{ "sector", FIELD_UINT }, \
	{ "bytes", FIELD_SIZE }, \
	{ "op", FIELD_STRING }, \
	{ "rw", FIELD_STRING }, \
	{ "sequence", FIELD_UINT, FIELD_SPARSE }, \
	{ "io", FIELD_UINT, FIELD_SPARSE | FIELD_QUIET }, \
	{ "request", FIELD_UINT, FIELD_SPARSE | FIELD_QUIET }
/* clang-format on */

const struct field block_fields[] = { BLOCK_FIELDS, { 0 } };
const struct field block_split_fields[] = { BLOCK_FIELDS, { "split_sector", FIELD_UINT }, { 0 } };

const struct field block_queue_fields[] = {
	BLOCK_FIELDS,
	{ "parent", FIELD_UINT, FIELD_SPARSE | FIELD_QUIET },
	{ 0 },
};

const struct field block_merge_fields[] = {
	BLOCK_FIELDS,
	{ "absorbed", FIELD_UINT, FIELD_SPARSE | FIELD_QUIET },
	{ 0 },
};

const struct field block_error_fields[] = {
	BLOCK_FIELDS,
	{ "error", FIELD_RESULT },
	{ "last", FIELD_BOOL, FIELD_SPARSE | FIELD_QUIET },
	{ 0 },
};

const struct field block_remap_fields[] = {
	BLOCK_FIELDS,
	{ "from_device", FIELD_DEVICE },
	{ "from_sector", FIELD_UINT },
	{ 0 },
};

const struct field block_unplug_fields[] = {
	BLOCK_FIELDS,
	{ "requests", FIELD_UINT },
	{ "timer", FIELD_BOOL },
	{ 0 },
};

const struct field block_extent_fields[] = {
	{ "device", FIELD_DEVICE },
	{ "io", FIELD_UINT },
	{ "bytes", FIELD_SIZE },
	{ "op", FIELD_STRING },
	{ "kind", FIELD_STRING },
	{ "owner_task", FIELD_UINT },
	{ "owner_pid", FIELD_INT },
	{ "owner_tid", FIELD_INT },
	{ "owner_comm", FIELD_STRING },
	{ "inode", FIELD_UINT },
	{ "path", FIELD_STRING, FIELD_CONTEXT },
	{ "offset", FIELD_INT },
	{ "file", FIELD_UINT, FIELD_SPARSE | FIELD_QUIET },
	{ 0 },
};
