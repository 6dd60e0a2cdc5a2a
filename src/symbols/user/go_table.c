/* Reads .gopclntab. The file is a stranger's, so every offset passes the cursor. */
#include "symbols/user/go_table.h"

#include "base/search.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define INDEX_ENTRY_BYTES 8
#define INLINE_TREE_TABLE 2

enum function_flag {
	TOP_FRAME = 1,
	WRITES_SP = 2, /* it switches stacks, so its caller is not where the table says */
};

/* How a function's entry begins. */
struct go_function {
	uint32_t entry, name, arguments, defer_return;
	uint32_t frame_sizes, files, lines, table_count, unit;
};

static struct cursor from_offset(struct cursor whole, uint64_t offset)
{
	return cursor_skip(&whole, offset) ? whole : cursor_over(NULL, 0);
}

static bool word_at(struct cursor whole, uint64_t offset, uint32_t *word)
{
	return cursor_skip(&whole, offset) && cursor_u32(&whole, word);
}

static const char *text_at(struct cursor whole, uint64_t offset)
{
	const char *text;

	return cursor_skip(&whole, offset) && cursor_string(&whole, &text) && *text ? text : NULL;
}

static bool read_header(struct cursor whole, struct go_table *table)
{
	struct cursor *parts[] = { &table->names, &table->units, &table->files, &table->values,
				   &table->functions };
	struct cursor in = whole;
	uint8_t unit, pointer_bytes;
	uint32_t magic;
	uint64_t offset;

	if (!cursor_u32(&in, &magic) || (magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    !cursor_skip(&in, 2) || !cursor_u8(&in, &unit) || !cursor_u8(&in, &pointer_bytes) ||
	    pointer_bytes != 8 || !cursor_u64(&in, &table->count) || !cursor_skip(&in, 8) ||
	    !cursor_u64(&in, &table->text_start))
		return false;
	for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
		if (!cursor_u64(&in, &offset))
			return false;
		*parts[i] = from_offset(whole, offset);
	}
	table->instruction_unit = unit;
	table->has_start_lines = magic == MAGIC_1_20;
	return table->count < cursor_left(&table->functions) / INDEX_ENTRY_BYTES;
}

/* The function's entry, as a cursor. The index has one more start, which is the end of the text. */
static bool find_function(const struct go_table *table, uint64_t address, struct cursor *entry)
{
	uint64_t offset = address - table->text_start;
	uint32_t word = 0;
	size_t begun = COUNT_WHILE(table->count ? table->count + 1 : 0, i,
				   word_at(table->functions, i * INDEX_ENTRY_BYTES, &word) &&
					   word <= offset);

	if (!begun || begun > table->count ||
	    !word_at(table->functions, (begun - 1) * INDEX_ENTRY_BYTES + 4, &word))
		return false;
	*entry = from_offset(table->functions, word);
	return true;
}

/*
 * The header may leave the start of the text to the loader. It is then that of the section, but
 * only if Go's own linker made the file, which shows in who the entry point belongs to.
 */
static bool guess_text_start(struct go_table *table, Elf *elf)
{
	struct go_place place;
	GElf_Ehdr file;
	GElf_Shdr text;

	if (!gelf_getehdr(elf, &file) || !elf_section(elf, ".text", &text))
		return false;
	table->text_start = text.sh_addr;
	return go_table_look_up(table, file.e_entry, &place) &&
	       !strncmp(place.function, "_rt0_", strlen("_rt0_"));
}

struct go_table go_table_find(Elf *elf)
{
	struct cursor whole = elf_section_bytes(elf, ".gopclntab");
	struct go_table table = { 0 };

	if (!cursor_left(&whole))
		whole = elf_section_bytes(elf, ".data.rel.ro.gopclntab");
	if (read_header(whole, &table) && (table.text_start || guess_text_start(&table, elf)))
		return table;
	return (struct go_table){ 0 };
}

/* A value as steps: a change of the value, and for how much code it then holds. -1 for none. */
static int64_t value_at(const struct go_table *table, uint32_t steps, uint64_t into_function)
{
	struct cursor in = from_offset(table->values, steps);
	int64_t value = -1, change;
	uint64_t covered = 0, length;

	while (steps && cursor_signed(&in, &change) && (change || !covered) &&
	       cursor_varint(&in, &length)) {
		value = wrapping_add(value, change);
		covered += length * table->instruction_unit;
		if (into_function < covered)
			return value;
	}
	return -1;
}

static void find_line(const struct go_table *table, const struct go_function *function,
		      uint64_t into, struct go_place *place)
{
	int64_t file = value_at(table, function->files, into);
	int64_t line = value_at(table, function->lines, into);
	uint32_t name;

	if (file < 0 || line <= 0 ||
	    !word_at(table->units, (function->unit + (uint64_t)file) * sizeof(name), &name))
		return;
	place->file = text_at(table->files, name);
	place->line = (uint32_t)line;
}

bool go_table_look_up(const struct go_table *table, uint64_t address, struct go_place *place)
{
	struct go_function function;
	uint32_t inline_tree = 0;
	struct cursor in;
	uint8_t flags;

	if (!find_function(table, address, &in) || !cursor_copy(&in, &function, sizeof(function)) ||
	    !cursor_skip(&in, table->has_start_lines ? 5 : 1) || !cursor_u8(&in, &flags) ||
	    !cursor_skip(&in, 2))
		return false;
	uint64_t into = address - table->text_start - function.entry;

	*place = (struct go_place){
		.function = text_at(table->names, function.name),
		.frame_bytes = flags & WRITES_SP ? -1 : value_at(table, function.frame_sizes, into),
		.outermost = flags & TOP_FRAME,
	};
	if (function.table_count > INLINE_TREE_TABLE)
		word_at(in, INLINE_TREE_TABLE * sizeof(inline_tree), &inline_tree);
	if (value_at(table, inline_tree, into) < 0)
		find_line(table, &function, into, place);
	return place->function;
}
