/* Saves and merges tables of symbols, module by module. */
#include "capture/ftrace/module_symbols.h"

#include <inttypes.h>
#include <unistd.h>

#include "capture/ftrace/functions.h"

#define NOBODYS "?"

/* From a module's first function to its last. */
struct extent {
	const char *module;
	uint64_t first, last;
};

struct extents {
	VECTOR(struct extent) all;
	struct map by_module; /* to an index + 1 */
	bool has_kernel;
};

static void extents_free(struct extents *extents)
{
	VECTOR_FREE(extents->all);
	map_free(&extents->by_module);
}

/* The kernel lists BPF programs and trampolines as modules, scattered among the real ones. */
static bool in_real_module(const struct symbol *symbol)
{
	return symbol->module && strcmp(symbol->module, "bpf") != 0 &&
	       strncmp(symbol->module, "__builtin__", strlen("__builtin__")) != 0 &&
	       strcmp(symbol->name, NOBODYS) != 0;
}

void module_symbols_write(struct symbols *symbols, struct buffer *text)
{
	size_t count;
	const struct symbol *all = symbols_all(symbols, &count);

	for (size_t i = 0; i < count; i++)
		if (in_real_module(&all[i]))
			buffer_printf(text, "%" PRIx64 " %c %s\t[%s]\n", all[i].address,
				      all[i].kind, all[i].name, all[i].module);
}

static struct extents extents_of(struct symbols *symbols)
{
	struct extents extents = { 0 };
	size_t count;
	const struct symbol *all = symbols_all(symbols, &count);

	for (size_t i = 0; i < count; i++) {
		extents.has_kernel |= !all[i].module;
		if (!in_real_module(&all[i]) || (all[i].kind != 't' && all[i].kind != 'T'))
			continue;
		uint64_t *index = map_at(&extents.by_module, name_hash(all[i].module), 0);

		if (!*index) {
			*VECTOR_ADD(extents.all) = (struct extent){ all[i].module, all[i].address };
			*index = extents.all.count;
		}
		extents.all.items[*index - 1].last = all[i].address;
	}
	return extents;
}

static bool overlaps(const struct extents *extents, const struct extent *other)
{
	for (size_t i = 0; i < extents->all.count; i++)
		if (extents->all.items[i].first <= other->last &&
		    other->first <= extents->all.items[i].last)
			return true;
	return false;
}

/* Otherwise a module that nobody saw would pass for the last function of the one below it. */
static void add_fences(struct symbols *symbols)
{
	AUTO_VALUE(extents_free) struct extents extents = extents_of(symbols);
	VECTOR(struct symbol) fences = { 0 };
	uint64_t page = (uint64_t)getpagesize();

	for (size_t i = 0; i < extents.all.count; i++) {
		const struct extent *extent = &extents.all.items[i];
		uint64_t end = (extent->last | (page - 1)) + 1 + page;
		const struct symbol *before = symbols_find(symbols, end);

		if (before && before->address == extent->last)
			*VECTOR_ADD(fences) = (struct symbol){ end, NOBODYS, extent->module, 't' };
	}
	for (size_t i = 0; i < fences.count; i++)
		symbols_add(symbols, &fences.items[i]);
	VECTOR_FREE(fences);
}

void module_symbols_merge(struct symbols *symbols, struct symbols *others)
{
	AUTO_VALUE(extents_free) struct extents ours = extents_of(symbols);
	AUTO_VALUE(extents_free) struct extents theirs = extents_of(others);
	size_t count;
	const struct symbol *all = symbols_all(others, &count);

	for (size_t i = 0; i < theirs.all.count; i++)
		if (overlaps(&ours, &theirs.all.items[i]))
			map_remove(&theirs.by_module, name_hash(theirs.all.items[i].module), 0);
	for (size_t i = 0; i < count; i++)
		if (all[i].module ? in_real_module(&all[i]) &&
					    map_find(&theirs.by_module, name_hash(all[i].module), 0)
				  : !ours.has_kernel)
			symbols_add(symbols, &all[i]);
	add_fences(symbols);
}
