/*
 * The static libdw and libelf of Debian 13 call these helpers, and are built without them. Each is
 * a function of <search.h> on a tree whose root is the first member of its structure. They are
 * weak, so that they do not clash with a library that has its own.
 */
#include <search.h>
#include <stddef.h>

#define WEAK __attribute__((weak))

typedef int compare_fn(const void *, const void *);
typedef void free_fn(void *);

WEAK void eu_search_tree_init(void **root);
WEAK void eu_search_tree_fini(void **root, free_fn *free_node);
WEAK void eu_tdestroy(void **root, free_fn *free_node);
WEAK void *eu_tsearch(const void *key, void **root, compare_fn *compare);
WEAK void *eu_tfind(const void *key, void **root, compare_fn *compare);
WEAK void *eu_tdelete(const void *key, void **root, compare_fn *compare);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, free_fn *free_node)
{
	eu_tdestroy(root, free_node);
}

void eu_tdestroy(void **root, free_fn *free_node)
{
	tdestroy(*root, free_node);
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, compare_fn *compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, compare_fn *compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, compare_fn *compare)
{
	return tdelete(key, root, compare);
}
