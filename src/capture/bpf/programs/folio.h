/* Pages and folios, in a way that does not depend on where a kernel keeps a folio's size. */
#pragma once

#include "capture/bpf/programs/kernel.h"

#define FOLIO_ORDER_MAX 12
#define MAPPING_TAGS 3 /* set in the `mapping` of anonymous and other movable memory */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page {
	unsigned long compound_info;
};

struct page___old {
	unsigned long compound_head;
};

struct folio {
	struct address_space *mapping;
	unsigned long index;
	void *private;
};

#pragma clang attribute pop

enum pageflags {
	PG_locked,
	PG_writeback,
	PG_private,
	PG_swapcache,
	PG_swapbacked,
};

/* The flags come first in every kernel, under one type or another. */
#define FOLIO_IS(folio, flag) (peek(folio, 8) >> bpf_core_enum_value(enum pageflags, flag) & 1)

static __always_inline struct page *page_after(const void *page, __u64 count)
{
	return (void *)page + count * bpf_core_type_size(struct page);
}

/* A tail page has its head's address plus one or, in newer kernels, a mask that gives it. */
static __always_inline struct folio *folio_of(struct page *page)
{
	__u64 link = bpf_core_field_exists(page->compound_info)
			     ? PEEK(page, compound_info)
			     : PEEK((struct page___old *)page, compound_head);

	if (!(link & 1))
		return (void *)page;
	return (void *)(link >> 32 == 0xffffffff ? (__u64)page & link & ~1ULL : link - 1);
}

static __always_inline __u32 folio_pages(struct folio *folio)
{
	__u32 pages = 1;

#pragma clang loop unroll(disable)
	for (int order = 0; order < FOLIO_ORDER_MAX; order++) {
		if (folio_of(page_after(folio, pages)) != folio)
			break;
		pages *= 2;
	}
	return pages;
}
