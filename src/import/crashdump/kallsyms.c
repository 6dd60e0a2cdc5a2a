/*
 * Unpacks the kernel's own table of symbols. Each name is a count and that many tokens, which stand
 * for runs of letters; the first letter is the symbol's kind.
 */
#include <inttypes.h>

#include "import/crashdump/kallsyms_places.h"
#include "import/crashdump/kernel.h"

#define SYMBOLS_MAX (1 << 21)
#define TOKENS 256
#define NAME_SIZE 512
#define NAME_BYTES_MAX (128 << 20)

static const char *const landmark_names[LANDMARKS] = {
	"__start_BTF", "__stop_BTF",  "ftrace_trace_arrays", "ftrace_events", "savedcmd",
	"modules",     "btf_modules", "init_task",           "init_uts_ns",   "nr_cpu_ids",
};

/* What a symbol's 32-bit offset means has changed, and the kernel does not say which it uses. */
enum scheme {
	ABOVE_BASE,
	BELOW_BASE_IF_NEGATIVE, /* and a per-CPU offset otherwise */
	FROM_ITS_PLACE,
	WHOLE_ADDRESSES,
};

struct table {
	struct kernel_memory *memory;
	uint64_t names, offsets, base;
	enum scheme scheme;
	char tokens[TOKENS][NAME_SIZE];
	bool certain[LANDMARKS];
};

static bool read_tokens(struct table *table, const struct kallsyms_places *places)
{
	uint64_t texts = places->token_table, index = places->token_index, offset;

	for (size_t i = 0; i < TOKENS; i++)
		if (!kernel_uint(table->memory, index + 2 * i, 2, &offset) ||
		    !kernel_string(table->memory, texts + offset, table->tokens[i], NAME_SIZE))
			return false;
	return true;
}

/* Returns the name's length with its kind, or -1. */
static int take_name(struct table *table, char name[NAME_SIZE])
{
	uint64_t count, high = 0;
	uint8_t tokens[NAME_SIZE];
	int length = 0;

	if (!kernel_uint(table->memory, table->names++, 1, &count) ||
	    (count & 0x80 && !kernel_uint(table->memory, table->names++, 1, &high)))
		return -1;
	count = (count & 0x7f) | high << 7;
	if (count > sizeof(tokens) ||
	    !table->memory->read(table->memory, table->names, tokens, count))
		return -1;
	table->names += count;
	for (size_t i = 0; i < count; i++)
		for (const char *at = table->tokens[tokens[i]]; *at && length < NAME_SIZE - 1; at++)
			name[length++] = *at;
	name[length] = '\0';
	return length;
}

static bool address_of(const struct table *table, uint64_t index, uint64_t *address)
{
	size_t size = table->scheme == WHOLE_ADDRESSES ? table->memory->abi.long_size : 4;
	uint64_t place = table->offsets + index * size;

	if (!kernel_uint(table->memory, place, size, address))
		return false;
	uint64_t offset = sign_extend(*address, size);

	if (table->scheme == ABOVE_BASE)
		*address += table->base;
	else if (table->scheme == BELOW_BASE_IF_NEGATIVE && (int64_t)offset < 0)
		*address = table->base - 1 - offset;
	else if (table->scheme == FROM_ITS_PLACE && size < table->memory->abi.long_size)
		*address = place + offset;
	return true;
}

/* The table is sorted by address, so the last symbol is never a per-CPU one. */
static bool choose_scheme(struct table *table, const struct kallsyms_places *places, uint64_t count)
{
	uint64_t base = places->relative_base, last;

	table->offsets = places->offsets;
	table->scheme = FROM_ITS_PLACE;
	if (!places->offsets) {
		table->offsets = places->addresses;
		table->scheme = WHOLE_ADDRESSES;
	}
	if (!base)
		return true;
	if (!kernel_uint(table->memory, base, table->memory->abi.long_size, &table->base) ||
	    !kernel_uint(table->memory, table->offsets + 4 * (count - 1), 4, &last))
		return false;
	table->scheme = (int32_t)last < 0 ? BELOW_BASE_IF_NEGATIVE : ABOVE_BASE;
	return true;
}

/*
 * Some kernels give their variables the kind of code. So such a symbol will do for a landmark,
 * until one of the same name comes that is certainly a variable.
 */
static void add_symbol(struct dead_kernel *kernel, struct table *table, const struct symbol *symbol)
{
	bool variable = symbol->kind != 't' && symbol->kind != 'T';

	if (symbol->kind == 'A' || symbol->kind == 'a')
		return;
	symbols_add(kernel->symbols, symbol);
	for (size_t i = 0; i < LANDMARKS; i++) {
		if (table->certain[i] || strcmp(symbol->name, landmark_names[i]) != 0)
			continue;
		if (variable || !kernel->at[i])
			kernel->at[i] = symbol->address;
		table->certain[i] = variable;
	}
}

static bool add_symbols(struct dead_kernel *kernel, struct table *table, uint64_t count)
{
	char name[NAME_SIZE];
	size_t bytes = 0;

	for (uint64_t i = 0; i < count; i++) {
		struct symbol symbol = { .name = name + 1 };
		int length = take_name(table, name);

		bytes += (size_t)length;
		if (length < 0 || bytes > NAME_BYTES_MAX || !address_of(table, i, &symbol.address))
			return false;
		symbol.kind = name[0];
		if (length > 1)
			add_symbol(kernel, table, &symbol);
	}
	return true;
}

int kallsyms_read(struct dead_kernel *kernel, struct error *err)
{
	AUTO(free) struct table *table = NEW(struct table);
	struct kallsyms_places places;
	uint64_t count;

	if (kallsyms_locate(kernel->image, &places, err) < 0)
		return -1;
	table->memory = kernel->memory;
	table->names = places.names;
	kernel_uint(kernel->memory, places.num_syms, 4, &count);
	if (count > SYMBOLS_MAX)
		return error_set(err, "it claims %" PRIu64 " symbols, and the limit is %d", count,
				 SYMBOLS_MAX);
	if (!count || !read_tokens(table, &places) || !choose_scheme(table, &places, count) ||
	    !add_symbols(kernel, table, count))
		return error_set(err, "its table of symbols is missing: %s",
				 kernel_image_excuse(kernel->image));
	return 0;
}
