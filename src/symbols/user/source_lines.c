/* Walks DWARF with libdw. The units are indexed here, since clang and Go write no such index. */
#include "symbols/user/source_lines.h"

#include "base/search.h"
#include "symbols/user/elf_file.h"

#define NESTING_MAX 128

/* The functions around an address, the outermost first. */
struct nest {
	Dwarf_Die functions[INLINE_DEPTH_MAX];
	size_t count;
};

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct unit_range *)a)->start,
		       ((const struct unit_range *)b)->start);
}

bool source_lines_open(struct source_lines *lines, Elf *elf)
{
	struct unit_range range;
	Dwarf_CU *unit = NULL;
	GElf_Shdr header;
	Dwarf_Addr base;

	if (elf_section(elf, ".debug_info", &header) || elf_section(elf, ".zdebug_info", &header))
		lines->dwarf = libdw.dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	while (lines->dwarf && libdw.dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL,
						     &range.unit, NULL) == 0) {
		ptrdiff_t at = 0;

		/* The linker leaves the code that it has dropped at address 0. */
		while (range.unit.addr && (at = libdw.dwarf_ranges(&range.unit, at, &base,
								   &range.start, &range.end)) > 0)
			if (range.start && range.start < range.end)
				*VECTOR_ADD(lines->ranges) = range;
	}
	VECTOR_SORT(lines->ranges, by_start);
	return lines->dwarf;
}

void source_lines_close(struct source_lines *lines)
{
	if (lines->dwarf)
		libdw.dwarf_end(lines->dwarf);
	VECTOR_FREE(lines->ranges);
}

static const struct unit_range *range_at(const struct source_lines *lines, uint64_t address)
{
	const struct unit_range *all = lines->ranges.items;
	size_t begun = COUNT_WHILE(lines->ranges.count, i, all[i].start <= address);

	return begun && address < all[begun - 1].end ? &all[begun - 1] : NULL;
}

static bool may_hold_definitions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_enumeration_type;
}

/* Returns whether any child has the address. */
static bool descend(Dwarf_Die *parent, uint64_t address, unsigned depth, struct nest *nest)
{
	Dwarf_Die die;

	if (depth == NESTING_MAX || libdw.dwarf_child(parent, &die) != 0)
		return false;
	do {
		int tag = libdw.dwarf_tag(&die);
		bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

		if (may_hold_definitions(tag) && descend(&die, address, depth + 1, nest))
			return true;
		if ((!is_function && tag != DW_TAG_lexical_block) ||
		    libdw.dwarf_haspc(&die, address) != 1)
			continue;
		if (is_function && nest->count == INLINE_DEPTH_MAX)
			return true;
		if (is_function)
			nest->functions[nest->count++] = die;
		descend(&die, address, depth + 1, nest);
		return true;
	} while (libdw.dwarf_siblingof(&die, &die) == 0);
	return false;
}

static const char *symbol_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;

	if (libdw.dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute) ||
	    libdw.dwarf_attr_integrate(function, DW_AT_name, &attribute))
		return libdw.dwarf_formstring(&attribute);
	return NULL;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return libdw.dwarf_attr(die, name, &attribute) &&
	       libdw.dwarf_formudata(&attribute, number) == 0;
}

static struct source_place place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (!number_of(inlined, DW_AT_call_file, &file) ||
	    !number_of(inlined, DW_AT_call_line, &line) ||
	    libdw.dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return (struct source_place){ 0 };
	return (struct source_place){ NULL, libdw.dwarf_filesrc(files, file, NULL, NULL),
				      (uint32_t)line };
}

static struct source_place place_of_code(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = libdw.dwarf_getsrc_die(unit, address);
	int line;

	if (!row || libdw.dwarf_lineno(row, &line) != 0 || line <= 0)
		return (struct source_place){ 0 };
	return (struct source_place){ NULL, libdw.dwarf_linesrc(row, NULL, NULL), (uint32_t)line };
}

size_t source_lines_find(const struct source_lines *lines, uint64_t address,
			 struct source_place *places)
{
	const struct unit_range *range = range_at(lines, address);
	struct nest nest = { .count = 0 };

	if (!range)
		return 0;
	Dwarf_Die unit = range->unit;

	descend(&unit, address, 0, &nest);
	places[0] = place_of_code(&unit, address);
	for (size_t i = 0; i < nest.count; i++) {
		Dwarf_Die *function = &nest.functions[nest.count - 1 - i];

		if (i)
			places[i] = place_of_call(&unit, function + 1);
		places[i].symbol = symbol_of(function);
	}
	return MAX(nest.count, 1);
}
