/* Finds the parts of the kernel's own table of symbols. */
#pragma once

#include "import/crashdump/image.h"

/* The address of each kallsyms_* variable, or 0 for one that this kernel lacks. */
struct kallsyms_places {
	uint64_t names, num_syms, token_table, token_index;
	uint64_t offsets, relative_base, addresses;
};

int kallsyms_locate(struct kernel_image *image, struct kallsyms_places *places, struct error *err);
