/* Looks functions up in BTF, and decides how each argument is best shown. */
#include "ftrace/signatures.h"

#include <bpf/btf.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/memory.h"

/* BTF may come out of a damaged dump, so chains of types are bounded. */
#define TYPE_CHAIN_MAX 32
#define NAMELESS_DEPTH_MAX 1
#define REGISTER_SIZE 8U

struct signatures {
	btf_source *source;
	void *owner;
	struct map prototypes; /* from a name's hash and a BTF; the hash 0 marks a BTF as indexed */
};

struct signatures *signatures_create(btf_source *source, void *owner)
{
	struct signatures *signatures = NEW(struct signatures);

	*signatures = (struct signatures){ source, owner };
	return signatures;
}

void signatures_destroy(struct signatures *signatures)
{
	map_free(&signatures->prototypes);
	free(signatures);
}

struct signature signature_unknown(unsigned count)
{
	struct signature signature = { .count = count,
				       .result = { "", ARGUMENT_POINTER, REGISTER_SIZE } };

	for (unsigned i = 0; i < count; i++) {
		signature.arguments[i] = signature.result;
		snprintf(signature.arguments[i].name, sizeof(signature.result.name), "arg%u", i);
	}
	return signature;
}

bool signature_has_text(const struct signature *signature)
{
	for (unsigned i = 0; i < signature->count; i++)
		if (signature->arguments[i].text)
			return true;
	return false;
}

static const char *name_in(const struct btf *btf, uint32_t offset)
{
	const char *name = btf__name_by_offset(btf, offset);

	return name ? name : "";
}

static bool mentions_any(const char *name, const char *const *words)
{
	for (; *words; words++)
		if (strstr(name, *words))
			return true;
	return false;
}

/* A type without its typedefs and qualifiers, and what they said about it. */
struct bare_type {
	const struct btf_type *type; /* NULL for void */
	bool is_const, is_bits;
};

static struct bare_type strip(const struct btf *btf, uint32_t id)
{
	static const char *const bit_types[] = {
		"gfp_t", "mode_t", "flags", "opf_t", "addr_t", NULL
	};
	struct bare_type bare = { 0 };

	for (unsigned step = 0; id && step < TYPE_CHAIN_MAX; step++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!type || (!btf_is_mod(type) && !btf_is_typedef(type))) {
			bare.type = type;
			break;
		}
		bare.is_const |= btf_is_const(type);
		bare.is_bits |= mentions_any(name_in(btf, type->name_off), bit_types);
		id = type->type;
	}
	return bare;
}

/* Looks into members without a name too, where Linux 7 has it. */
static bool find_name_member(const struct btf *btf, const struct btf_type *type, unsigned depth,
			     unsigned *offset)
{
	for (unsigned i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *name = name_in(btf, member->name_off);

		*offset = 0;
		if (!strcmp(name, "name") ||
		    (!*name && depth &&
		     find_name_member(btf, strip(btf, member->type).type, depth - 1, offset))) {
			*offset += btf_member_bit_offset(type, i) / 8;
			return true;
		}
	}
	return false;
}

/* Many a `char *` is a buffer: it has no NUL, and holds the user's own data. */
static void find_text(const struct btf *btf, uint32_t target_id, struct argument *argument)
{
	static const char *const buffers[] = { "buf", "data", "src", "from", "page", "ptr", NULL };
	static const char *const names[] = { "name", "path", NULL };
	struct bare_type target = strip(btf, target_id);

	if (!target.type)
		return;
	const char *type_name = name_in(btf, target.type->name_off);

	if (btf_is_int(target.type) && !strcmp(type_name, "char") &&
	    !mentions_any(argument->name, buffers) &&
	    (target.is_const || mentions_any(argument->name, names)))
		argument->text = TEXT_DIRECT;
	if (!strcmp(type_name, "filename") &&
	    find_name_member(btf, target.type, NAMELESS_DEPTH_MAX, &argument->text_offset))
		argument->text = TEXT_IN_MEMBER;
}

/* Returns the value's size, which may be more than a register holds. */
static unsigned describe(const struct btf *btf, uint32_t id, struct argument *argument)
{
	static const char *const bit_names[] = { "flag", "mask", "addr", NULL };
	struct bare_type bare = strip(btf, id);

	if (!bare.type)
		return 0;
	unsigned size = btf_is_ptr(bare.type) ? REGISTER_SIZE : bare.type->size;

	argument->size = size == 1 || size == 2 || size == 4 ? size : REGISTER_SIZE;
	argument->kind = ARGUMENT_BITS;
	if (btf_is_ptr(bare.type)) {
		argument->kind = ARGUMENT_POINTER;
		find_text(btf, bare.type->type, argument);
	} else if (btf_is_any_enum(bare.type)) {
		argument->kind = ARGUMENT_SIGNED;
	} else if (btf_is_int(bare.type) && !bare.is_bits &&
		   !mentions_any(argument->name, bit_names)) {
		argument->kind = btf_int_encoding(bare.type) & BTF_INT_SIGNED ? ARGUMENT_SIGNED
									      : ARGUMENT_UNSIGNED;
	}
	return size;
}

static void read_prototype(const struct btf *btf, const struct btf_type *prototype,
			   struct signature *signature)
{
	*signature = (struct signature){ 0 };
	/* A large result goes through a hidden first argument, which would shift all the others. */
	if (describe(btf, prototype->type, &signature->result) > 2 * REGISTER_SIZE) {
		*signature = signature_unknown(ARGUMENTS_IN_REGISTERS);
		return;
	}
	for (unsigned i = 0; i < btf_vlen(prototype) && signature->count < FUNC_ARGS; i++) {
		const struct btf_param *parameter = &btf_params(prototype)[i];
		const char *name = name_in(btf, parameter->name_off);
		struct argument argument = { 0 };

		if (*name)
			snprintf(argument.name, sizeof(argument.name), "%s", name);
		else
			snprintf(argument.name, sizeof(argument.name), "arg%u", i);
		unsigned size = describe(btf, parameter->type, &argument);
		bool paired = size > REGISTER_SIZE;

		/* After a struct on the stack, the next argument's place is no longer plain. */
		if (!size || size > 2 * REGISTER_SIZE ||
		    (paired && signature->count + 2 > ARGUMENTS_IN_REGISTERS))
			break;
		signature->arguments[signature->count++] = argument;
		if (paired) {
			snprintf(argument.name, sizeof(argument.name), "%.20s_high", name);
			signature->arguments[signature->count++] = argument;
		}
	}
}

static uint64_t hash_of(const char *name)
{
	return XXH3_64bits(name, strlen(name)) | 1;
}

static void index_once(struct map *prototypes, const struct btf *btf)
{
	const struct btf *base = btf__base_btf(btf);

	if (map_find(prototypes, 0, (uintptr_t)btf))
		return;
	map_at(prototypes, 0, (uintptr_t)btf);
	for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_func(type))
			*map_at(prototypes, hash_of(name_in(btf, type->name_off)), (uintptr_t)btf) =
				type->type;
	}
}

bool signatures_find(struct signatures *signatures, const char *module, const char *function,
		     struct signature *signature)
{
	const struct btf *btf = signatures->source(signatures->owner, module);

	if (!btf)
		return false;
	index_once(&signatures->prototypes, btf);
	const uint64_t *id = map_find(&signatures->prototypes, hash_of(function), (uintptr_t)btf);
	const struct btf_type *prototype = id ? btf__type_by_id(btf, (uint32_t)*id) : NULL;

	if (!prototype || !btf_is_func_proto(prototype))
		return false;
	read_prototype(btf, prototype, signature);
	return true;
}
