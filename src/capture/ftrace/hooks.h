/* Hooks the chosen functions into an instance, each in the cheapest way that gives what is asked.
 */
#pragma once

#include "capture/ftrace/functions.h"
#include "capture/ftrace/instance.h"
#include "event/builtin.h"

/* The kernel adds and removes kprobes one at a time, at up to 40 ms each. */
#define KPROBED_FUNCTIONS_MAX 256

struct hook_request {
	bool args, returns, stacks;
	const char *globals[FUNC_GLOBALS]; /* as in struct probe_style */
	const char *filter;                /* that the probes' records must pass, or NULL */
	/*
	 * The hooks will be lifted and put back while the records stay. In this case a list that is
	 * over the limit gets no kprobes at all, rather than the first so many.
	 */
	bool lasting;
	bool tracer_only; /* the buffer will be read where no probe is defined */
};

/* Sets each function's `hook`, and warns of those that get less than was asked. */
int hooks_install(const struct instance *instance, struct function_list *list,
		  const struct hook_request *request, struct error *err);
/* Takes lasting hooks out of the kernel's code. The records stay, and can still be decoded. */
int hooks_lift(const struct instance *instance, struct error *err);
