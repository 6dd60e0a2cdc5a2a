/* How to get from the registers of one frame to those of its caller. */
#pragma once

#include "arch/registers.h"
#include "symbols/user/go_table.h"
#include "symbols/user/libdw.h"

struct registers {
	uint64_t values[DWARF_REGISTERS];
	uint64_t known; /* a bit for each value */
	uint64_t pc;
};

/* A copy of a thread's stack, from `start` on. */
struct stack_copy {
	uint64_t start;
	const char *bytes;
	size_t size;
};

enum rule_base {
	BASE_CFA = DWARF_REGISTERS, /* the lower ones are registers */
	BASE_EXPRESSION,
};

/* A base plus an offset, or what lies at that address. */
struct formula {
	uint8_t target, base;
	bool in_memory;
	uint16_t op_count;
	union {
		int64_t offset;
		const Dwarf_Op *ops; /* they live as long as the Dwarf_CFI */
	};
};

struct unwind_rule {
	bool outermost; /* there is no caller */
	bool signal;    /* the caller did not call, but was interrupted */
	uint8_t count;
	struct formula cfa; /* the stack pointer before the call */
	struct formula saved[];
};

/* Each of these gives NULL if the address has no rule. The caller frees the result. */
struct unwind_rule *unwind_rule_from_cfi(Dwarf_CFI *cfi, uint64_t address);
struct unwind_rule *unwind_rule_from_go(const struct go_place *place);
/* For code that keeps a chain of frame pointers. */
struct unwind_rule *unwind_rule_from_frame_pointer(void);

/* Returns false if the caller cannot be found, and leaves the registers undefined. */
bool unwind_rule_apply(const struct unwind_rule *rule, struct registers *registers,
		       const struct stack_copy *stack);

/* From the registers as the kernel saves them. */
struct registers registers_from_saved(const uint64_t *saved);
