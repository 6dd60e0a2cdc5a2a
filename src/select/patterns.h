/* The patterns of -e: a group, an event's name or a glob, or a kernel tracepoint as system:name. */
#pragma once

#include "event/source.h"

/* A result such as `ios` matches only its exact name, and a tracepoint only a pattern with ':'. */
bool pattern_matches(const char *pattern, const struct event_type *type);
bool patterns_match(const struct words *patterns, const struct event_type *type);
/* Has the source declare what the pattern names, and refuses one that can match nothing. */
int pattern_check(struct source *source, const char *pattern, struct error *err);
/* For -e, where `wait` means all that `why` needs: adds the other groups. */
void patterns_expand(struct words *patterns);
