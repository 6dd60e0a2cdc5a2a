/*
 * libdw takes about as long to find one rule as applying a whole stack's rules takes here, so each
 * is translated once. Nearly all are a register plus an offset. PLTs, signal frames and functions
 * that realign their stack need DWARF expressions, of which the operations in use are evaluated.
 */
#include "symbols/user/unwind_rule.h"

#include "base/memory.h"

#define EXPRESSION_DEPTH_MAX 16
#define EXPRESSION_OPS_MAX 64
#define WORD_BYTES 8

struct frame_state {
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t cfa;
};

struct registers registers_from_saved(const uint64_t *saved)
{
	struct registers registers = { .known = BIT(DWARF_REGISTERS) - 1, .pc = saved[SAVED_PC] };

	for (unsigned i = 0; i < DWARF_REGISTERS; i++)
		registers.values[i] = saved[SAVED_PLACE(i)];
	return registers;
}

static struct unwind_rule *rule_of(struct formula cfa, const struct formula *saved, size_t count)
{
	struct unwind_rule *rule = memory_new(1, sizeof(*rule) + count * sizeof(*saved));

	rule->cfa = cfa;
	rule->count = (uint8_t)count;
	for (size_t i = 0; i < count; i++)
		rule->saved[i] = saved[i];
	return rule;
}

static struct formula saved_at(unsigned target, int64_t offset)
{
	return (struct formula){ (uint8_t)target, BASE_CFA, true, .offset = offset };
}

struct unwind_rule *unwind_rule_from_frame_pointer(void)
{
	const struct formula saved[] = { saved_at(DWARF_FP, -2 * WORD_BYTES),
					 saved_at(DWARF_RETURN, -WORD_BYTES) };

	return rule_of((struct formula){ .base = DWARF_FP, .offset = 2 * WORD_BYTES }, saved, 2);
}

/* Where calls push nothing, Go saves the return address at the bottom of a frame. */
struct unwind_rule *unwind_rule_from_go(const struct go_place *place)
{
	int64_t bytes = place->frame_bytes;

	if (!place->outermost && (bytes < 0 || bytes > INT32_MAX))
		return NULL;
	bytes = place->outermost ? 0 : bytes + CALL_PUSHES_RETURN * WORD_BYTES;
	struct formula saved = saved_at(DWARF_RETURN, CALL_PUSHES_RETURN ? -WORD_BYTES : -bytes);
	struct unwind_rule *rule =
		rule_of((struct formula){ .base = DWARF_SP, .offset = bytes }, &saved, bytes > 0);

	rule->outermost = place->outermost;
	return rule;
}

/* libdw spells even the plain cases as expressions, in memory that does not last. */
static struct formula formula_of(const Dwarf_Op *ops, size_t count, bool in_memory)
{
	struct formula formula = { .base = BASE_EXPRESSION };

	if (ops[count - 1].atom == DW_OP_stack_value) {
		in_memory = false;
		count--;
	}
	formula.in_memory = in_memory;
	if (count == 1 && (ops[0].atom == DW_OP_bregx || ops[0].atom == DW_OP_regx)) {
		if (ops[0].number >= DWARF_REGISTERS)
			return formula;
		formula.base = (uint8_t)ops[0].number;
		formula.in_memory = in_memory && ops[0].atom == DW_OP_bregx;
		formula.offset = ops[0].atom == DW_OP_bregx ? (int64_t)ops[0].number2 : 0;
	} else if (count && ops[0].atom == DW_OP_call_frame_cfa &&
		   (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst))) {
		formula.base = BASE_CFA;
		formula.offset = count == 2 ? (int64_t)ops[1].number : 0;
	} else if (count <= EXPRESSION_OPS_MAX) {
		formula.ops = ops;
		formula.op_count = (uint16_t)count;
	}
	return formula;
}

struct unwind_rule *unwind_rule_from_cfi(Dwarf_CFI *cfi, uint64_t address)
{
	AUTO(free) Dwarf_Frame *frame = NULL;
	struct formula saved[DWARF_REGISTERS];
	bool signal, outermost = false;
	size_t count = 0, op_count;
	Dwarf_Op room[3], *ops;

	if (!cfi || libdw.dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
	    libdw.dwarf_frame_info(frame, NULL, NULL, &signal) != DWARF_RETURN)
		return NULL;
	for (int number = 0; number < DWARF_REGISTERS; number++) {
		if (libdw.dwarf_frame_register(frame, number, room, &ops, &op_count) != 0)
			return NULL;
		/* Without operations, a register is undefined if there is `ops`, else unchanged. */
		if (!op_count && ops && number == DWARF_RETURN)
			outermost = true;
		if (!op_count)
			continue;
		saved[count] = formula_of(ops, op_count, true);
		saved[count++].target = (uint8_t)number;
	}
	if (libdw.dwarf_frame_cfa(frame, &ops, &op_count) != 0 || !op_count)
		return NULL;
	struct unwind_rule *rule = rule_of(formula_of(ops, op_count, false), saved, count);

	rule->signal = signal;
	rule->outermost = outermost;
	return rule;
}

static inline bool read_word(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	if (stack->size < WORD_BYTES || address - stack->start > stack->size - WORD_BYTES)
		return false;
	memcpy(word, stack->bytes + (address - stack->start), WORD_BYTES);
	return true;
}

static inline bool read_register(const struct registers *registers, uint64_t number,
				 uint64_t *value)
{
	if (number >= DWARF_REGISTERS || !(registers->known & BIT(number)))
		return false;
	*value = registers->values[number];
	return true;
}

/* The operations that take nothing and give one value. */
static bool operand_of(const Dwarf_Op *op, const struct frame_state *state, uint64_t *value)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		if (!read_register(state->registers, op->atom - DW_OP_breg0, value))
			return false;
		*value += op->number;
	} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		*value = op->atom - DW_OP_lit0;
	} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		*value = op->number;
	} else if (op->atom == DW_OP_call_frame_cfa) {
		*value = state->cfa;
	} else {
		return false;
	}
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool evaluate(const struct formula *formula, const struct frame_state *state,
		     uint64_t *result)
{
	uint64_t values[EXPRESSION_DEPTH_MAX];
	size_t depth = 0;

	for (size_t i = 0; i < formula->op_count; i++) {
		const Dwarf_Op *op = &formula->ops[i];

		if (depth < EXPRESSION_DEPTH_MAX && operand_of(op, state, &values[depth])) {
			depth++;
		} else if (depth && op->atom == DW_OP_plus_uconst) {
			values[depth - 1] += op->number;
		} else if (depth && op->atom == DW_OP_deref) {
			if (!read_word(state->stack, values[depth - 1], &values[depth - 1]))
				return false;
		} else if (depth > 1 && combine(op->atom, &values[depth - 2], values[depth - 1])) {
			depth--;
		} else {
			return false;
		}
	}
	if (depth)
		*result = values[depth - 1];
	return depth;
}

static inline bool compute(const struct formula *formula, const struct frame_state *state,
			   uint64_t *value)
{
	if (UNLIKELY(formula->base == BASE_EXPRESSION)) {
		if (!evaluate(formula, state, value))
			return false;
	} else if (formula->base == BASE_CFA) {
		*value = state->cfa + (uint64_t)formula->offset;
	} else if (read_register(state->registers, formula->base, value)) {
		*value += (uint64_t)formula->offset;
	} else {
		return false;
	}
	return !formula->in_memory || read_word(state->stack, *value, value);
}

/* An epilogue's rules still name the slots of what it has popped, which lie below the copy. */
static bool is_restored_already(const struct formula *formula, const struct frame_state *state)
{
	return formula->base == BASE_CFA &&
	       state->cfa + (uint64_t)formula->offset < state->stack->start;
}

bool unwind_rule_apply(const struct unwind_rule *rule, struct registers *registers,
		       const struct stack_copy *stack)
{
	struct frame_state state = { registers, stack };
	uint64_t values[DWARF_REGISTERS], found = 0, lost = 0, cfa;

	if (!compute(&rule->cfa, &state, &cfa))
		return false;
	state.cfa = cfa;
	for (const struct formula *saved = rule->saved; saved < rule->saved + rule->count;
	     saved++) {
		if (compute(saved, &state, &values[saved->target]))
			found |= BIT(saved->target);
		else if (!is_restored_already(saved, &state))
			lost |= BIT(saved->target);
	}
	registers->values[DWARF_SP] = cfa;
	EACH_BIT(number, found)
		registers->values[number] = values[number];
	registers->known = (registers->known | found | BIT(DWARF_SP)) & ~lost;
	registers->pc = registers->values[DWARF_RETURN] & CODE_ADDRESS_MASK;
	return registers->known & BIT(DWARF_RETURN);
}
