/* Turns a crashed kernel's virtual addresses into physical ones, on x86-64 and arm64. */
#pragma once

#include "import/crashdump/image.h"

#define TABLE_LEVELS_MAX 5

struct page_tables {
	const char *machine;
	uint64_t top; /* a physical address */
	unsigned levels, page_shift, virtual_bits;
	uint64_t address_mask; /* of an entry */
	/* An entry above the last level maps memory itself if its bits under this mask are so. */
	uint64_t block_mask, block_value;
};

/* False if VMCOREINFO is that of another machine. */
bool page_tables_find(const struct kernel_image *image, struct page_tables *tables);

/* Gives the entry at a physical address, or 0. */
typedef uint64_t table_reader(void *context, unsigned level, uint64_t place);

bool page_tables_translate(const struct page_tables *tables, table_reader *read, void *context,
			   uint64_t address, uint64_t *physical);
