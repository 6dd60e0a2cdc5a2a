/*
 * A thread that finds the names of code sites, in the order of asking. Debug information can take
 * seconds to read, and meanwhile the kernel's buffers must be emptied.
 */
#pragma once

#include "symbols/user/module.h"

struct namer *namer_create(struct error *err);
void namer_destroy(struct namer *namer);

/* Gives the site its ticket. Its module must stay until that has been served. */
void namer_ask(struct namer *namer, struct code_site *site);
/* The latest ticket so far. */
uint64_t namer_ticket(const struct namer *namer);
bool namer_has_served(struct namer *namer, uint64_t ticket);
void namer_wait_for(struct namer *namer, uint64_t ticket);
