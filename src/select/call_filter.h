/*
 * The part of a selection that asks how a call went: --syscall, --slower-than and --failed. What
 * cannot answer, such as a context switch, does not pass.
 */
#pragma once

#include "arch/arch.h"
#include "select/selection.h"

/* Borrows both. Refuses the name of a call that no kernel has. */
struct call_filter *call_filter_create(struct trace *trace, const struct selection *selection,
				       struct error *err);
void call_filter_destroy(struct call_filter *filter);

bool call_filter_takes(struct call_filter *filter, const struct event_type *type);
/* The fields that it reads to decide. */
uint64_t call_filter_fields(struct call_filter *filter, const struct event_type *type);
/* Adds what it must see besides to the trace's subscription. */
void call_filter_start(struct call_filter *filter);
/* It must be shown every event, in order, before it is asked about that one. */
void call_filter_follow(struct call_filter *filter, const struct batch *batch, uint32_t event);
bool call_filter_passes(struct call_filter *filter, const struct batch *batch, uint32_t event);
/* Empties what it remembers by id. */
void call_filter_forget(struct call_filter *filter);

/* Fails, with the nearest names, unless this name, glob or number can be a system call. */
int syscall_name_check(const char *name, struct error *err);
/* Whether one of these names, globs or numbers stands for the call. */
bool syscall_is_named(const struct words *names, const struct arch *arch, const char *call);
