/*
 * What ktracer must remember between calls and the kernel cannot hold: its settings, its list of
 * functions, and the symbols of modules. It is kept in a folder under /run.
 */
#pragma once

#include "capture/ftrace/functions.h"

#define GLOBAL_FETCH_MAX 160

struct ktracer_settings {
	uint64_t records; /* for each CPU; 0 while no buffers are allocated */
	uint64_t pid;     /* the only process to trace, or 0 */
	bool installed, linear;
	enum {
		ARGS_IF_CHEAP,
		ARGS_ALWAYS,
		ARGS_NEVER,
	} args;
	char globals[FUNC_GLOBALS][GLOBAL_FETCH_MAX]; /* as in struct probe_style, or empty */
};

/* Returns false, and leaves them zeroed, if none are saved. */
bool state_load_settings(struct ktracer_settings *settings);
int state_save_settings(const struct ktracer_settings *settings, struct error *err);

/* Chooses those of the saved functions that the kernel still has. False if no list is saved. */
bool state_load_functions(struct function_list *list);
int state_save_functions(const struct function_list *list, struct error *err);
void state_forget_functions(void);

/* The modules' symbols as they were from a time on. */
struct module_epoch {
	int64_t since;
	struct buffer text; /* their layout, an empty line, then their symbols */
};

struct module_epochs {
	VECTOR(struct module_epoch) all; /* the oldest first */
};

/* Begins a new epoch, unless the same modules are in the same places as in the last. */
int state_save_modules(struct function_list *list, struct error *err);
struct module_epochs state_load_modules(void);
void module_epochs_free(struct module_epochs *epochs);
/* Whether the running kernel's own symbols are those of the epoch. */
bool module_epoch_is_current(const struct module_epoch *epoch);
void state_forget_modules(void);

/* Removes the folder. */
void state_forget_all(void);
