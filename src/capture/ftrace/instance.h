/*
 * An ftrace instance: a set of buffers with settings of its own. A recording's private instance
 * ends with it, and one that a killed recording left is removed by the next.
 */
#pragma once

#include "capture/ftrace/files.h"

struct instance {
	int root;   /* tracefs's top folder */
	int folder; /* the instance's own */
	/* Also names the system of its probe events. Empty for the top-level buffer. */
	char *name;
	int pin;               /* keeps a private instance from being swept; else -1 */
	bool traces_functions; /* its owner sets it, to have the pid filter cover them too */
};

/* Switched off, and on the monotonic clock. */
struct instance *instance_create_private(struct error *err);
/* The same, but it stays when it is closed. */
struct instance *instance_create(const char *name, struct error *err);
/* One that is there already; the error's code is ENOENT if it is not. */
struct instance *instance_open(const char *name, struct error *err);
/* Removes a private instance. */
void instance_close(struct instance *instance);
DEFINE_AUTO(instance_close, struct instance)
/* Removes it with its probes. Fails while another program has one of its files open. */
int instance_remove(const struct instance *instance, struct error *err);

/* Removes the private instances and probes of recordings that no longer run. */
void instance_sweep(void);

/* Refuses buffers that the machine has no memory for. */
int instance_check_size(uint64_t bytes_per_cpu, struct error *err);
/* Checks the size first. */
int instance_resize(const struct instance *instance, uint64_t bytes_per_cpu, struct error *err);
/* The size of the pages that its buffers are made of. */
size_t instance_page_size(const struct instance *instance);

/* Under the function tracer, switching on empties the buffers. */
int instance_switch(const struct instance *instance, bool on, struct error *err);
/* Switches on, and keeps the records. */
int instance_resume(const struct instance *instance, struct error *err);
bool instance_is_on(const struct instance *instance);
/* Whether its buffers are in memory that the kernel keeps across a reset. */
bool instance_is_persistent(const struct instance *instance);
/* A counter from one CPU's statistics, such as "entries" or "overrun". */
uint64_t instance_count(const struct instance *instance, unsigned cpu, const char *counter);
/* One more than the highest CPU that may have a buffer. */
unsigned instance_cpus(const struct instance *instance);
/* By its own clock, to the microsecond, which no time namespace shifts. 0 if it is not known. */
int64_t instance_now(const struct instance *instance);

/* Writes to one of an event's files; `event` is "system/name", or a system. */
int instance_set_event(const struct instance *instance, const char *event, const char *file,
		       const char *text, struct error *err);
/* Gives an event a trigger, such as "traceoff", for the records that pass `filter`. */
int instance_add_trigger(const struct instance *instance, const char *event, const char *action,
			 const char *filter, struct error *err);
/* `filter` may be empty. With `stack`, a backtrace follows each record. */
int instance_enable(const struct instance *instance, const char *event, const char *filter,
		    bool stack, struct error *err);
