/*
 * Defines and removes the probe events that record arguments and returns, in the form that
 * ftrace/probe_events.h reads. Definitions are global, so each instance has a system of its own.
 */
#pragma once

#include "capture/ftrace/functions.h"
#include "capture/ftrace/instance.h"
#include "ftrace/signatures.h"

/* What the probes of an instance have in common. */
struct probe_style {
	const struct instance *instance;
	const char *system;
	bool args, returns;
	/* A fetch argument for each kernel variable to record, such as "@jiffies:x64", or NULL. */
	const char *globals[FUNC_GLOBALS];
	unsigned open_calls;  /* how many calls of one function may wait for their return */
	bool keep_glob_event; /* allows probes_unhook_globs */
};

#define PROBE_PATH_MAX 128

/* The events' paths under events/. `exit` is empty if there is no return probe. */
struct probe_pair {
	char entry[PROBE_PATH_MAX], exit[PROBE_PATH_MAX];
};

bool probes_have_kprobes(int root);
bool probes_have_fprobes(int root);

/* Probes that are defined already are used again. They are not enabled yet. */
int probes_add_function(const struct probe_style *style, const struct function_list *list,
			const struct kernel_function *function, const struct signature *signature,
			struct probe_pair *pair, struct error *err);
/* One pair of events for all the globs. `functions` is how many they match. */
int probes_add_globs(const struct probe_style *style, const struct strings *globs, size_t functions,
		     struct probe_pair *pair, struct error *err);

/* Takes the globs out of the kernel's code, and keeps the records that they made readable. */
void probes_unhook_globs(int root, const char *system);
/* They must be disabled. This empties the buffers that they wrote to. */
void probes_remove(int root, const char *system);
/* How many calls and returns the kprobes of a system have missed so far. */
uint64_t probes_missed(int root, const char *system);
