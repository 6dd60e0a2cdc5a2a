/* Copies types from one BTF to another, and numbers them anew. */
#include "capture/bpf/type_subset.h"

#include <string.h>

#include "base/vector.h"

#define TRACEPOINT_PREFIX "btf_trace_"

struct chosen {
	VECTOR(uint32_t) ids; /* the kernel's, in the new order */
	struct map new_ids;
	uint32_t first_id;
};

/* A suffix that begins with three underscores marks a variant of the same type. */
static uint64_t hash_of_name(const char *name)
{
	uint64_t hash = 0;

	for (; *name && (name[0] != '_' || name[1] != '_' || name[2] != '_'); name++)
		hash = hash * 131 + (uint8_t)*name;
	return hash;
}

/* The name by which libbpf would look for this type, or NULL. */
static const char *name_of(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return NULL;
	return btf__name_by_offset(btf, type->name_off);
}

/* Returns the new id. */
static uint32_t choose(struct chosen *chosen, uint32_t id)
{
	uint64_t *new_id = map_at(&chosen->new_ids, id, 0);

	if (id && !*new_id) {
		*new_id = chosen->first_id + chosen->ids.count;
		*VECTOR_ADD(chosen->ids) = id;
	}
	return (uint32_t)*new_id;
}

static void choose_parts(struct chosen *chosen, struct btf_type *copy)
{
	if (btf_is_ptr(copy) || btf_is_func_proto(copy))
		copy->type = 0;
	if (btf_is_typedef(copy) || btf_is_mod(copy))
		copy->type = choose(chosen, copy->type);
	if (btf_is_array(copy)) {
		btf_array(copy)->type = choose(chosen, btf_array(copy)->type);
		btf_array(copy)->index_type = choose(chosen, btf_array(copy)->index_type);
	}
	for (unsigned i = 0; btf_is_func_proto(copy) && i < btf_vlen(copy); i++)
		btf_params(copy)[i].type = 0;
	for (unsigned i = 0; btf_is_composite(copy) && i < btf_vlen(copy); i++)
		btf_members(copy)[i].type = choose(chosen, btf_members(copy)[i].type);
}

static bool starts_with_word(const struct btf *kernel, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(kernel, id);

	if (!btf_is_struct(type) || !btf_vlen(type) || btf_members(type)[0].offset)
		return false;
	int first = btf__resolve_type(kernel, btf_members(type)[0].type);

	type = btf__type_by_id(kernel, (uint32_t)MAX(first, 0));
	return btf_is_int(type) && type->size == sizeof(uint64_t);
}

/* Gives `struct any_word` the number of the kernel's first struct that fits, by padding. */
static void add_any_word(struct btf *subset, const struct btf *kernel)
{
	for (uint32_t id = 1; id < btf__type_cnt(kernel) && !starts_with_word(kernel, id); id++)
		btf__add_const(subset, 0);
	btf__add_struct(subset, "any_word", sizeof(uint64_t));
}

struct btf *type_subset(const struct btf *kernel, const struct btf *programs,
			struct map *tracepoints)
{
	AUTO_VALUE(map_free) struct map names = { 0 };
	struct chosen chosen = { 0 };
	struct btf *subset = btf__new_empty();
	const char *name;

	if (!subset)
		return NULL;
	add_any_word(subset, kernel);
	chosen.first_id = btf__type_cnt(subset);
	for (uint32_t id = 1, count = btf__type_cnt(programs); id < count; id++)
		if ((name = name_of(programs, id)))
			map_at(&names, hash_of_name(name), 0);
	for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
		if (!(name = name_of(kernel, id)))
			continue;
		if (!strncmp(name, TRACEPOINT_PREFIX, strlen(TRACEPOINT_PREFIX)))
			*map_at(tracepoints, hash_of_name(name + strlen(TRACEPOINT_PREFIX)), 0) =
				id;
		else if (map_find(&names, hash_of_name(name), 0))
			choose(&chosen, id);
	}
	for (size_t i = 0; subset && i < chosen.ids.count; i++) {
		int id =
			btf__add_type(subset, kernel, btf__type_by_id(kernel, chosen.ids.items[i]));

		if (id > 0)
			choose_parts(&chosen,
				     (struct btf_type *)btf__type_by_id(subset, (uint32_t)id));
		else
			btf__free(TAKE(subset));
	}
	VECTOR_FREE(chosen.ids);
	map_free(&chosen.new_ids);
	return subset;
}

uint32_t tracepoint_type(const struct map *tracepoints, const char *name)
{
	const uint64_t *id = map_find(tracepoints, hash_of_name(name), 0);

	return id ? (uint32_t)*id : 0;
}
