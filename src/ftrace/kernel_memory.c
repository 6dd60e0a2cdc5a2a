/* Finds members in BTF, and reads numbers, strings and lists. */
#include "ftrace/kernel_memory.h"

#include <bpf/btf.h>
#include <inttypes.h>
#include <xxhash.h>

/* No system has smaller pages, so a read that stays within this much is all there or all gone. */
#define SMALLEST_PAGE 4096
#define NESTING_MAX 8
#define MEMBERS_VISITED_MAX 100000

void kernel_memory_free(struct kernel_memory *memory)
{
	map_free(&memory->structs);
}

static const char *name_at(const struct btf *btf, uint32_t offset)
{
	const char *name = btf__name_by_offset(btf, offset);

	return name ? name : "";
}

static uint32_t find_struct(struct kernel_memory *memory, const char *name, size_t length)
{
	bool indexed = memory->structs.count;

	for (uint32_t id = btf__type_cnt(memory->btf) - 1; !indexed && id; id--) {
		const struct btf_type *type = btf__type_by_id(memory->btf, id);
		const char *own = btf_is_struct(type) ? name_at(memory->btf, type->name_off) : "";

		if (own[0])
			*map_at(&memory->structs, XXH3_64bits(own, strlen(own)), 0) = id;
	}
	const uint64_t *id = map_find(&memory->structs, XXH3_64bits(name, length), 0);

	return id ? (uint32_t)*id : 0;
}

struct search {
	const struct btf *btf;
	const char *name;
	size_t length;
	unsigned visited;
	uint32_t offset;
	uint8_t first_bit, bits;
};

/* Returns the member's type, or 0, and adds to the offset. Looks into members without a name. */
static uint32_t find_member(struct search *search, uint32_t id, unsigned depth)
{
	int resolved = btf__resolve_type(search->btf, id);
	const struct btf_type *type = resolved > 0 ? btf__type_by_id(search->btf, resolved) : NULL;

	if (!type || !btf_is_composite(type) || depth > NESTING_MAX)
		return 0;
	for (unsigned i = 0; i < btf_vlen(type) && search->visited++ < MEMBERS_VISITED_MAX; i++) {
		const struct btf_member *member = btf_members(type) + i;
		const char *name = name_at(search->btf, member->name_off);
		uint32_t found = 0;

		if (!name[0])
			found = find_member(search, member->type, depth + 1);
		else if (!strncmp(name, search->name, search->length) && !name[search->length])
			found = member->type;
		if (found && name[0]) {
			search->first_bit = btf_member_bit_offset(type, i) % 8;
			search->bits = (uint8_t)btf_member_bitfield_size(type, i);
		}
		if (found) {
			search->offset += btf_member_bit_offset(type, i) / 8;
			return found;
		}
	}
	return 0;
}

struct member kernel_member(struct kernel_memory *memory, const char *path)
{
	struct search search = { memory->btf, path, strcspn(path, ".") };
	uint32_t id = find_struct(memory, path, search.length);

	while (id && search.name[search.length]) {
		search.name += search.length + 1;
		search.length = strcspn(search.name, ".");
		id = find_member(&search, id, 0);
	}
	int64_t size = id ? btf__resolve_size(memory->btf, id) : -1;

	return size < 0 ? (struct member){ 0 }
			: (struct member){ search.offset, (uint32_t)size, true, search.first_bit,
					   search.bits };
}

bool kernel_constant(struct kernel_memory *memory, const char *name, uint64_t *value)
{
	for (uint32_t id = 1; id < btf__type_cnt(memory->btf); id++) {
		const struct btf_type *type = btf__type_by_id(memory->btf, id);

		for (unsigned i = 0; btf_is_enum(type) && i < btf_vlen(type); i++) {
			if (!strcmp(name_at(memory->btf, btf_enum(type)[i].name_off), name)) {
				*value = (uint32_t)btf_enum(type)[i].val;
				return true;
			}
		}
	}
	return false;
}

bool kernel_uint(struct kernel_memory *memory, uint64_t address, size_t size, uint64_t *value)
{
	uint8_t bytes[8];
	bool read = size && size <= sizeof(bytes) && memory->read(memory, address, bytes, size);

	*value = read ? ftrace_load(bytes, size, memory->abi.big_endian) : 0;
	return read;
}

bool kernel_get(struct kernel_memory *memory, uint64_t base, struct member member, uint64_t *value)
{
	if (!kernel_uint(memory, base + member.offset, base ? member.size : 0, value))
		return false;
	if (member.bits) {
		unsigned from_top = 8 * member.size - member.first_bit - member.bits;

		*value >>= (memory->abi.big_endian ? from_top : member.first_bit) % 64;
		*value &= BIT(member.bits % 64) - 1;
	}
	return true;
}

bool kernel_string(struct kernel_memory *memory, uint64_t address, char *text, size_t size)
{
	for (size_t done = 0, step; done < size - 1; done += step) {
		step = MIN(size - 1 - done, SMALLEST_PAGE - (address + done) % SMALLEST_PAGE);
		if (!address || !memory->read(memory, address + done, text + done, step)) {
			text[0] = '\0';
			return false;
		}
		if (memchr(text + done, 0, step))
			break;
	}
	text[size - 1] = '\0';
	return true;
}

uint64_t kernel_pointer(struct kernel_memory *memory, uint64_t address)
{
	uint64_t value;

	kernel_uint(memory, address, memory->abi.long_size, &value);
	return value;
}

uint64_t kernel_value(struct kernel_memory *memory, uint64_t base, const char *path)
{
	uint64_t value;

	kernel_get(memory, base, kernel_member(memory, path), &value);
	return value;
}

/* Follows the pointer at `step` in each link until `stop`. Returns 1 if it cannot get there. */
static int follow(struct kernel_memory *memory, uint64_t head, unsigned step, uint64_t stop,
		  size_t limit, struct addresses *links, struct error *err)
{
	struct loop_guard guard = { 0 };

	for (uint64_t at = head; (at = kernel_pointer(memory, at + step));) {
		if (at == head || at == stop)
			return 0;
		if (loop_guard_trips(&guard, at))
			return error_set(err, "the list at 0x%" PRIx64 " runs in a loop", head);
		if (links->count >= limit)
			return error_set(err, "the list at 0x%" PRIx64 " has over %zu entries",
					 head, limit);
		*VECTOR_ADD(*links) = at;
	}
	return 1;
}

int kernel_list(struct kernel_memory *memory, uint64_t head, struct member link, size_t limit,
		struct addresses *entries, struct error *err)
{
	AUTO_VALUE(addresses_free) struct addresses front = { 0 }, back = { 0 };
	int broken = follow(memory, head, 0, head, limit, &front, err);
	uint64_t last = front.count ? front.items[front.count - 1] : head;

	if (broken < 0 ||
	    (broken && follow(memory, head, memory->abi.long_size, last, limit, &back, err) < 0))
		return -1;
	for (size_t i = 0; i < front.count; i++)
		*VECTOR_ADD(*entries) = front.items[i] - link.offset;
	while (back.count)
		*VECTOR_ADD(*entries) = back.items[--back.count] - link.offset;
	return broken;
}
