/* Gives events their user stacks, from the records of user_stack_record.h. */
#pragma once

#include "capture/bpf/decoder.h"

struct user_stacks *user_stacks_create(struct decoder *decoder, struct error *err);
void user_stacks_destroy(struct user_stacks *stacks);
void user_stacks_keep(struct user_stacks *stacks);
/* Now and then: forgets the processes that have ended. */
void user_stacks_tidy(struct user_stacks *stacks, int64_t time);

/* Reads the mappings of a process that is running already, before it can end. */
void user_stacks_expect(struct user_stacks *stacks, const struct thread_facts *process);

/*
 * Takes a batch of new events, which are complete before `*limit`, and gives back those whose
 * stacks have their names by now. Lowers the limit if it holds any back.
 */
void user_stacks_deliver(struct user_stacks *stacks, struct batch *batch, int64_t *limit);
