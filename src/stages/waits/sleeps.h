/* Gathers what the events say about one sleep: at its switch, in its wait.state, and at its end. */
#pragma once

#include "stages/waits/spans.h"

/* What names and stacks have been classified as, by id. A zeroed one is empty. */
struct class_cache {
	VECTOR(struct wait_class) calls; /* WAIT_NONE until it is looked up */
	struct map stacks;
};

void class_cache_free(struct class_cache *cache);

/* `letter` is the kernel's for the state. The others are absent in a trace without -e wait. */
struct blocking_fields {
	char letter;
	string_id syscall, blocked_on;
	uint64_t address;
};

void sleep_begin(struct sleep *sleep, const struct trace *trace, struct class_cache *cache,
		 const struct blocking_fields *fields);
/* Takes in a wait.state. */
void sleep_describe(struct sleep *sleep, const struct trace *trace, struct class_cache *cache,
		    struct row state);
/* Its waker is filled in. */
void sleep_woken(struct sleep *sleep);

/* The value of a field that names a context. */
enum wake_context context_in(const struct trace *trace, struct row row, unsigned field);

static inline char letter_in(const struct trace *trace, struct row row, unsigned field)
{
	return trace_string(trace, row_get(row, field))->text[0];
}

static inline bool letter_is_dead(char letter)
{
	return letter == 'X' || letter == 'Z' || letter == 'x';
}
