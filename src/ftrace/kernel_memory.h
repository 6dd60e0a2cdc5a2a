/*
 * A kernel's structs, read from a crash dump or /proc/kcore with the layouts that its BTF gives.
 * Nothing read here is trusted: any pointer may lead nowhere, or round in a circle.
 */
#pragma once

#include "ftrace/handler.h"

/* The first member of its owner's state. Set all but `structs`, which is zeroed. */
struct kernel_memory {
	/* All of it or nothing. */
	bool (*read)(struct kernel_memory *memory, uint64_t address, void *to, size_t size);
	const struct btf *btf;
	struct ftrace_abi abi;
	uint32_t cpus;      /* nr_cpu_ids: the highest possible CPU plus 1 */
	uint32_t page_size; /* the machine's */
	struct map structs; /* by the hash of a name */
};

void kernel_memory_free(struct kernel_memory *memory);

struct member {
	uint32_t offset, size;
	bool found;
	uint8_t first_bit, bits; /* of a bit field */
};

/*
 * `path` is a struct's name and its members with dots between them, as in
 * "trace_array.array_buffer.buffer"; the name alone gives the struct's size. It is slow enough to
 * keep the result when walking a long list.
 */
struct member kernel_member(struct kernel_memory *memory, const char *path);
/* The value of a constant of an enum without a name. */
bool kernel_constant(struct kernel_memory *memory, const char *name, uint64_t *value);

/* These return false, and give 0 or an empty text, if there is no such member or memory. */
bool kernel_uint(struct kernel_memory *memory, uint64_t address, size_t size, uint64_t *value);
bool kernel_get(struct kernel_memory *memory, uint64_t base, struct member member, uint64_t *value);
/* A longer string is cut to fit. */
bool kernel_string(struct kernel_memory *memory, uint64_t address, char *text, size_t size);

/* Shorthands that give 0 for what cannot be read. */
uint64_t kernel_pointer(struct kernel_memory *memory, uint64_t address);
uint64_t kernel_value(struct kernel_memory *memory, uint64_t base, const char *path);

struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

static inline void addresses_free(struct addresses *addresses)
{
	VECTOR_FREE(*addresses);
}

/* Finds a circle in a walk within twice its length, with no memory of all that it passed. */
struct loop_guard {
	uint64_t mark, steps;
};

static inline bool loop_guard_trips(struct loop_guard *guard, uint64_t address)
{
	if (guard->steps && address == guard->mark)
		return true;
	guard->steps++;
	if (!(guard->steps & (guard->steps - 1)))
		guard->mark = address;
	return false;
}

/*
 * Appends the addresses of the structs on the list at `head`, whose links are at `link` in each.
 * Where a link cannot be read, it takes the rest from the other end and returns 1. A loop, or more
 * than `limit` entries, is an error.
 */
int kernel_list(struct kernel_memory *memory, uint64_t head, struct member link, size_t limit,
		struct addresses *entries, struct error *err);
