/* The one flame graph, weighed by time, that the profile formats write. */
#pragma once

#include "answers/flames/flames.h"
#include "export/format.h"

struct profile {
	struct flames *flames;
	const struct flame_tree *tree;
	const char *measure; /* pprof's name for the weight */
};

/* Reads the whole input, and tells the user what the weight is. Free the profile on failure too. */
int profile_read(struct profile *profile, struct export_job *job, bool keep_frames,
		 struct error *err);
void profile_free(struct profile *profile);

/* The name of a node, which for a task may be unknown. */
struct text profile_name(const struct trace *trace, const struct flame_node *node);
