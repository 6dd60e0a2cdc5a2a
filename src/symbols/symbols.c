/* A sorted table of kernel symbols, with a cache from addresses to names. */
#include "symbols/symbols.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/digits.h"
#include "base/search.h"
#include "base/textfile.h"
#include "event/stack.h"

/* Symbols have no sizes. No function is this long, so an address further off has no name. */
#define SYMBOL_SIZE_MAX (256 << 10)
#define TEXT_BLOCK (256 << 10)
#define CACHE_MAX (1 << 18)
#define NAME_IS_SHARED BIT(63) /* in the cache */

struct symbols {
	struct trace *trace;
	VECTOR(struct symbol) all;
	bool sorted;
	VECTOR(char *) blocks;
	char *text_at;
	size_t text_room;
	struct map cache;  /* address to offset << 32 | name */
	struct map shared; /* by its hash, each name that several functions have */
	bool shared_known;
	struct map frames; /* address to stack_frame_id */
	VECTOR(stack_frame_id) stack;
};

struct symbols *symbols_create(struct trace *trace)
{
	struct symbols *symbols = NEW(struct symbols);

	symbols->trace = trace;
	return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->blocks.count; i++)
		free(symbols->blocks.items[i]);
	VECTOR_FREE(symbols->blocks);
	VECTOR_FREE(symbols->all);
	map_free(&symbols->cache);
	map_free(&symbols->shared);
	map_free(&symbols->frames);
	VECTOR_FREE(symbols->stack);
	free(symbols);
}

static const char *copy_text(struct symbols *symbols, const char *text)
{
	size_t size = strlen(text) + 1;

	if (size > symbols->text_room) {
		symbols->text_room = MAX(size, TEXT_BLOCK);
		symbols->text_at = *VECTOR_ADD(symbols->blocks) =
			NEW_ARRAY(char, symbols->text_room);
	}
	symbols->text_room -= size;
	symbols->text_at += size;
	return memcpy(symbols->text_at - size, text, size);
}

void symbols_add(struct symbols *symbols, const struct symbol *symbol)
{
	const char *module =
		symbols->all.count ? symbols->all.items[symbols->all.count - 1].module : NULL;

	if (!symbol->module || !module || strcmp(module, symbol->module) != 0)
		module = symbol->module ? copy_text(symbols, symbol->module) : NULL;
	*VECTOR_ADD(symbols->all) =
		(struct symbol){ symbol->address, copy_text(symbols, symbol->name), module,
				 symbol->kind };
	symbols->sorted = symbols->shared_known = false;
	symbols_forget_names(symbols);
}

/* "ADDRESS KIND NAME", then perhaps a tab and "[MODULE]". */
static void parse_line(struct symbols *symbols, char *line)
{
	char *rest;
	struct symbol symbol = { .address = strtoull(line, &rest, 16) };

	if (!symbol.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;
	symbol.kind = rest[1];
	symbol.name = rest + 3;
	rest += 3 + strcspn(rest + 3, " \t");
	if (*rest) {
		*rest++ = '\0';
		rest += strspn(rest, " \t[");
		rest[strcspn(rest, "]")] = '\0';
		symbol.module = *rest ? rest : NULL;
	}
	/* Absolute symbols are per-CPU offsets, and ARM's '$' symbols mark kinds of code. */
	if (symbol.kind != 'A' && symbol.kind != 'a' && symbol.name[0] != '$')
		symbols_add(symbols, &symbol);
}

void symbols_parse(struct symbols *symbols, const char *text, size_t length)
{
	while (length) {
		const char *newline = memchr(text, '\n', length);
		size_t size = newline ? (size_t)(newline - text) + 1 : length;
		char line[1024];

		if (size < sizeof(line)) {
			*put_bytes(line, text, size - !!newline) = '\0';
			parse_line(symbols, line);
		}
		text += size;
		length -= size;
	}
}

void symbols_load_running(struct symbols *symbols)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	size_t before = symbols->all.count;
	struct error err;

	if (textfile_read(AT_FDCWD, "/proc/kallsyms", &text, &err) < 0) {
		trace_warn(symbols->trace, "%s; kernel addresses are shown as numbers", err.text);
		return;
	}
	symbols_parse(symbols, text.data, text.size);
	if (symbols->all.count == before)
		trace_warn(symbols->trace, "the kernel hides its symbol addresses (see "
					   "kernel.kptr_restrict), so they are shown as numbers");
}

/* Of several names for one address the first added wins, as in the kernel's own text. */
static int by_address(const void *a, const void *b, void *context)
{
	const struct symbol *all = context;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	if (all[left].address != all[right].address)
		return COMPARE(all[left].address, all[right].address);
	return COMPARE(left, right);
}

const struct symbol *symbols_all(struct symbols *symbols, size_t *count)
{
	*count = symbols->all.count;
	if (symbols->sorted)
		return symbols->all.items;
	AUTO(free) uint32_t *order = NEW_ARRAY(uint32_t, *count);
	struct symbol *sorted = NEW_ARRAY(struct symbol, *count);

	for (size_t i = 0; i < *count; i++)
		order[i] = (uint32_t)i;
	qsort_r(order, *count, sizeof(*order), by_address, symbols->all.items);
	for (size_t i = 0; i < *count; i++)
		sorted[i] = symbols->all.items[order[i]];
	free(symbols->all.items);
	symbols->all.items = sorted;
	symbols->all.capacity = *count;
	symbols->sorted = true;
	return sorted;
}

const struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
	size_t count;
	const struct symbol *all = symbols_all(symbols, &count);
	size_t low = COUNT_WHILE(count, i, all[i].address <= address);

	if (!low || address - all[low - 1].address >= SYMBOL_SIZE_MAX)
		return NULL;
	while (low > 1 && all[low - 2].address == all[low - 1].address)
		low--;
	return &all[low - 1];
}

const struct symbol *symbols_find_name(struct symbols *symbols, const char *name)
{
	size_t count;
	const struct symbol *all = symbols_all(symbols, &count);

	for (size_t i = 0; i < count; i++)
		if (!strcmp(all[i].name, name))
			return &all[i];
	return NULL;
}

static uint64_t resolve(struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbols_find(symbols, address);
	char number[DIGITS_ROOM];

	if (symbol)
		return (address - symbol->address) << 32 | trace_name(symbols->trace, symbol->name);
	*put_hex(number, address) = '\0';
	return trace_name(symbols->trace, number);
}

static uint64_t hash_of(const struct symbol *symbol)
{
	return XXH3_64bits(symbol->name, strlen(symbol->name));
}

static void find_shared_names(struct symbols *symbols)
{
	AUTO_VALUE(map_free) struct map addresses = { 0 };

	map_clear(&symbols->shared);
	for (size_t i = 0; i < symbols->all.count; i++) {
		const struct symbol *symbol = &symbols->all.items[i];

		if (symbol->kind != 't' && symbol->kind != 'T')
			continue;
		uint64_t *first = map_at(&addresses, hash_of(symbol), 0);

		if (*first && *first != symbol->address)
			map_at(&symbols->shared, hash_of(symbol), 0);
		*first = symbol->address;
	}
	symbols->shared_known = true;
}

static uint64_t resolve_function(struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbols_find(symbols, address);
	uint64_t found = resolve(symbols, address);

	if (!symbols->shared_known)
		find_shared_names(symbols);
	if (symbol && map_find(&symbols->shared, hash_of(symbol), 0))
		found |= NAME_IS_SHARED;
	return found;
}

static inline uint64_t look_up(struct symbols *symbols, uint64_t address, bool function)
{
	const uint64_t *cached = map_find(&symbols->cache, address, function);

	if (LIKELY(cached))
		return *cached;
	uint64_t found = function ? resolve_function(symbols, address) : resolve(symbols, address);

	if (symbols->cache.count >= CACHE_MAX)
		map_clear(&symbols->cache);
	*map_at(&symbols->cache, address, function) = found;
	return found;
}

string_id symbols_function(struct symbols *symbols, uint64_t address, uint64_t *copy)
{
	uint64_t found = look_up(symbols, address, true);

	*copy = found & NAME_IS_SHARED ? address - ((found & ~NAME_IS_SHARED) >> 32) : 0;
	return (string_id)found;
}

string_id symbols_name(struct symbols *symbols, uint64_t address, uint64_t *offset)
{
	uint64_t found = look_up(symbols, address, false);

	if (offset)
		*offset = found >> 32;
	return (string_id)found;
}

static stack_frame_id frame_at(struct symbols *symbols, uint64_t address)
{
	const uint64_t *cached = map_find(&symbols->frames, address, 0);

	if (cached)
		return (stack_frame_id)*cached;
	const struct symbol *symbol = symbols_find(symbols, address);
	struct stack_frame frame = { 0 };

	frame.name = symbols_name(symbols, address, &frame.address);
	if (symbol && symbol->module)
		frame.module = trace_name(symbols->trace, symbol->module);
	stack_frame_id id = stack_frame_add(symbols->trace, &frame);

	*map_at(&symbols->frames, address, 0) = id;
	return id;
}

static string_id add_stack(struct symbols *symbols, const uint64_t *frames, size_t count, bool cut)
{
	(void)VECTOR_AT(symbols->stack, count);
	for (size_t i = 0; i < count; i++)
		symbols->stack.items[i] = frame_at(symbols, frames[i]);
	return stack_add(symbols->trace, symbols->stack.items, count, cut);
}

string_id symbols_stack(struct symbols *symbols, const uint64_t *frames, size_t count)
{
	return add_stack(symbols, frames, count, false);
}

string_id symbols_cut_stack(struct symbols *symbols, const uint64_t *frames, size_t count)
{
	return add_stack(symbols, frames, count, true);
}

void symbols_forget_names(struct symbols *symbols)
{
	map_clear(&symbols->cache);
	map_clear(&symbols->frames);
}
