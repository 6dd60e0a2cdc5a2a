/* libdw, and liblzma for MiniDebugInfo. They are loaded only when user stacks are asked for. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>

#include "base/library.h"

/* clang-format off */
#define LIBDW_FUNCTIONS(X) \
	X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_begin_elf) X(dwarf_cfi_addrframe) \
	X(dwarf_cfi_end) X(dwarf_child) X(dwarf_end) X(dwarf_filesrc) X(dwarf_formstring) \
	X(dwarf_formudata) X(dwarf_frame_cfa) X(dwarf_frame_info) X(dwarf_frame_register) \
	X(dwarf_get_units) X(dwarf_getcfi) X(dwarf_getcfi_elf) X(dwarf_getsrc_die) \
	X(dwarf_getsrcfiles) X(dwarf_haspc) X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_ranges) \
	X(dwarf_siblingof) X(dwarf_tag) X(dwelf_elf_gnu_build_id) X(dwelf_elf_gnu_debuglink)
#define LIBLZMA_FUNCTIONS(X) X(lzma_stream_buffer_decode)
/* clang-format on */

extern struct libdw {
	LIBDW_FUNCTIONS(LIBRARY_MEMBER)
} libdw;

extern struct liblzma {
	LIBLZMA_FUNCTIONS(LIBRARY_MEMBER)
} liblzma;

/* Call it before anything else in this folder. */
int libdw_load(struct error *err);
