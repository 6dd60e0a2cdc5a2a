/* Tries the user's own globs first, and then the prefixes that the most functions share. */
#include "capture/ftrace/glob_cover.h"

/* A glob is worth an unwanted match only if it has this many wanted functions for each. */
#define WANTED_PER_UNWANTED 8

struct tally {
	size_t wanted, unwanted, taken;
};

/* A prefix, as the functions from `first` up to `end` by name; or the user's glob `first`. */
struct candidate {
	size_t first, end;
	struct tally tally;
};

struct search {
	struct glob_cover cover;
	struct cover_limits limits;
	enum hook from;
	VECTOR(struct kernel_function *) by_name;
	VECTOR(bool) taken; /* it matches one of the globs so far */
	VECTOR(struct candidate) prefixes;
};

static int by_name(const void *a, const void *b)
{
	return strcmp((*(struct kernel_function *const *)a)->name,
		      (*(struct kernel_function *const *)b)->name);
}

static int by_most_wanted(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)b)->tally.wanted,
		       ((const struct candidate *)a)->tally.wanted);
}

static const char *name_at(const struct search *search, size_t at)
{
	return search->by_name.items[at]->name;
}

static void count(const struct search *search, size_t at, struct tally *tally)
{
	if (search->taken.items[at])
		tally->taken++;
	else if (search->by_name.items[at]->hook == search->from)
		tally->wanted++;
	else
		tally->unwanted++;
}

static bool is_worthwhile(const struct search *search, const struct tally *tally)
{
	return !tally->taken && tally->wanted >= search->limits.smallest &&
	       search->cover.globs.count < search->limits.globs &&
	       tally->unwanted + search->cover.unwanted.count <= search->limits.unwanted &&
	       tally->unwanted * WANTED_PER_UNWANTED <= tally->wanted;
}

static void take(struct search *search, size_t at)
{
	struct kernel_function *function = search->by_name.items[at];

	search->taken.items[at] = true;
	if (function->hook == search->from)
		function->hook = HOOK_GLOB;
	else
		*VECTOR_ADD(search->cover.unwanted) = function;
}

static struct tally tally_glob(const struct search *search, const char *glob)
{
	struct tally tally = { 0 };

	for (size_t i = 0; i < search->by_name.count; i++)
		if (name_fits(name_at(search, i), glob))
			count(search, i, &tally);
	return tally;
}

static void try_glob(struct search *search, const char *glob)
{
	struct tally tally = tally_glob(search, glob);

	if (!is_worthwhile(search, &tally))
		return;
	strings_add(&search->cover.globs, glob);
	for (size_t i = 0; i < search->by_name.count; i++)
		if (name_fits(name_at(search, i), glob))
			take(search, i);
}

static void try_largest_first(struct search *search, const struct strings *globs)
{
	VECTOR(struct candidate) ranked = { 0 };

	for (size_t i = 0; i < globs->count; i++)
		*VECTOR_ADD(ranked) =
			(struct candidate){ .first = i,
					    .tally = tally_glob(search, globs->items[i]) };
	VECTOR_SORT(ranked, by_most_wanted);
	for (size_t i = 0; i < ranked.count; i++)
		try_glob(search, globs->items[ranked.items[i].first]);
	VECTOR_FREE(ranked);
}

/* The names in the range have their first `depth` bytes in common. */
static void find_prefixes(struct search *search, size_t first, size_t end, size_t depth)
{
	struct candidate prefix = { first, end };

	for (size_t i = first; i < end; i++)
		count(search, i, &prefix.tally);
	if (is_worthwhile(search, &prefix.tally)) {
		*VECTOR_ADD(search->prefixes) = prefix;
		return;
	}
	if (prefix.tally.wanted < search->limits.smallest)
		return;
	for (size_t next = first; first < end; first = next) {
		char byte = name_at(search, first)[depth];

		while (next < end && name_at(search, next)[depth] == byte)
			next++;
		if (byte)
			find_prefixes(search, first, next, depth + 1);
	}
}

static void take_prefix(struct search *search, const struct candidate *prefix)
{
	const char *low = name_at(search, prefix->first), *high = name_at(search, prefix->end - 1);
	int length = 0;

	while (low[length] && low[length] == high[length])
		length++;
	*VECTOR_ADD(search->cover.globs) =
		memory_format("%.*s%s", length, low, high[length] ? "*" : "");
	for (size_t i = prefix->first; i < prefix->end; i++)
		take(search, i);
}

struct glob_cover glob_cover_make(struct function_list *list, enum hook from,
				  struct cover_limits limits)
{
	struct search search = { .limits = limits, .from = from };

	for (size_t i = 0; i < list->all.count; i++) {
		*VECTOR_ADD(search.by_name) = &list->all.items[i];
		*VECTOR_ADD(search.taken) = false;
	}
	VECTOR_SORT(search.by_name, by_name);
	try_largest_first(&search, &list->globs);
	find_prefixes(&search, 0, search.by_name.count, 0);
	VECTOR_SORT(search.prefixes, by_most_wanted);
	for (size_t i = 0; i < search.prefixes.count; i++)
		if (is_worthwhile(&search, &search.prefixes.items[i].tally))
			take_prefix(&search, &search.prefixes.items[i]);
	VECTOR_FREE(search.by_name);
	VECTOR_FREE(search.taken);
	VECTOR_FREE(search.prefixes);
	return search.cover;
}

void glob_cover_free(struct glob_cover *cover)
{
	strings_free(&cover->globs);
	VECTOR_FREE(cover->unwanted);
}
