/*
 * A condition on events. As in SQL, a test of a field that is absent is neither true nor false,
 * and only what is true matches.
 */
#pragma once

#include "event/source.h"
#include "select/where_syntax.h"

/* Refuses unknown events and fields, with near matches, and values that don't fit their field. */
struct where *where_create(struct source *source, const char *text, struct error *err);
void where_destroy(struct where *where);
DEFINE_AUTO(where_destroy, struct where)

const struct where_tree *where_tree(const struct where *where);
/* Whether any event of this type could match. */
bool where_can_match(struct where *where, const struct event_type *type);
/* The fields of this type that the condition reads. */
uint64_t where_fields(struct where *where, const struct event_type *type);
/* Whether it tests who an event is for, and so needs to know the owners of block events. */
bool where_by_task(const struct where *where);
/* Warns of a test that cannot be what the user means, such as of a misspelt system call. */
void where_explain_start(struct where *where);
/* At the end: warns of names that were cut short and, if nothing passed, of values never seen. */
void where_explain_end(struct where *where, bool any_passed);
/* Appends to a message the events that could match. */
void where_say_who_can(struct where *where, struct error *hint);
/* `task`, `pid`, `tid` and `comm` are those of the event's subject, as for -p and --comm. */
bool where_matches(struct where *where, const struct batch *batch, uint32_t event);
