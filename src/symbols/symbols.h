/* A kernel's symbols, from /proc/kallsyms, a trace file or a dump: addresses to names. */
#pragma once

#include "event/trace.h"

struct symbol {
	uint64_t address;
	const char *name;
	const char *module; /* NULL for the kernel itself */
	char kind;          /* nm's letter */
};

struct symbols *symbols_create(struct trace *trace);
void symbols_destroy(struct symbols *symbols);
DEFINE_AUTO(symbols_destroy, struct symbols)

/* In any order, and at any time. The text is copied. */
void symbols_add(struct symbols *symbols, const struct symbol *symbol);
/* Adds text in the form of /proc/kallsyms. Hidden (zero) addresses are left out. */
void symbols_parse(struct symbols *symbols, const char *text, size_t length);
/* Adds the running kernel's, and warns if their addresses are hidden. */
void symbols_load_running(struct symbols *symbols);

/* All of them, by address. */
const struct symbol *symbols_all(struct symbols *symbols, size_t *count);
/* The symbol that an address lies in, or NULL if none is near. */
const struct symbol *symbols_find(struct symbols *symbols, uint64_t address);
/* A slow search; the first by address. */
const struct symbol *symbols_find_name(struct symbols *symbols, const char *name);

/*
 * The name for a FIELD_SYMBOL, or the address in hexadecimal if there is none. It is cached, and
 * cheap enough to call for every event. `offset` may be NULL.
 */
string_id symbols_name(struct symbols *symbols, uint64_t address, uint64_t *offset);
/*
 * The same for a function. Static functions may share a name: `copy` is then the address of this
 * one, and otherwise 0.
 */
string_id symbols_function(struct symbols *symbols, uint64_t address, uint64_t *copy);
/* The value for a FIELD_STACK; the innermost frame comes first. */
string_id symbols_stack(struct symbols *symbols, const uint64_t *frames, size_t count);
/* The same for one that filled the room it had, so that its callers may be missing. */
string_id symbols_cut_stack(struct symbols *symbols, const uint64_t *frames, size_t count);
/* Call before trace_sweep: drops the cached names. */
void symbols_forget_names(struct symbols *symbols);
