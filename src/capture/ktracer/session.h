/*
 * ktracer's session. No process holds it: the buffers and hooks stay in the kernel, in the
 * instance "ktracer", and the rest in ktracer_state.h's files. After a boot with ktracer's
 * parameters, the session is the top-level buffer instead, until that is freed.
 */
#pragma once

#include "capture/ftrace/instance.h"
#include "capture/ktracer/state.h"

#define KTRACER_RECORDS_DEFAULT 2048
/* Enough for a call with eight arguments. One without takes 28, so more of those fit. */
#define KTRACER_RECORD_BYTES 128

struct ktracer {
	struct trace *trace;       /* for warnings */
	int lock;                  /* one ktracer at a time */
	struct instance *instance; /* NULL if there is none */
	struct ktracer_settings settings;
	struct function_list *list; /* NULL until it is needed */
	bool list_changed, changed;
};

/* The session's instance, without the lock. NULL with the code ENOENT if there is none. */
struct instance *ktracer_instance(struct error *err);
/* Whether that instance holds what the kernel recorded before the last reset. */
bool ktracer_holds_last_boot(const struct instance *instance);

struct ktracer *ktracer_open(struct trace *trace, struct error *err);
/* Writes what has changed. */
int ktracer_save(struct ktracer *session, struct error *err);
void ktracer_close(struct ktracer *session);
DEFINE_AUTO(ktracer_close, struct ktracer)

bool ktracer_is_on(const struct ktracer *session);

/* The list as it is. */
struct function_list *ktracer_functions(struct ktracer *session, struct error *err);
/* The list, for a change: halts first. */
struct function_list *ktracer_edit(struct ktracer *session, struct error *err);
int ktracer_empty_list(struct ktracer *session, struct error *err);
/* Adds a kernel variable, "NAME" or "NAME:BYTES", to each record. NULL removes them all. */
int ktracer_add_global(struct ktracer *session, const char *variable, struct error *err);
int ktracer_set_args(struct ktracer *session, bool args, struct error *err);
/* 0 traces every process. */
int ktracer_set_pid(struct ktracer *session, uint64_t pid, struct error *err);
int ktracer_set_linear(struct ktracer *session, bool linear, struct error *err);

/* Makes empty buffers and switches off. The hooks stay. */
int ktracer_allocate(struct ktracer *session, uint64_t records, struct error *err);
/* Halts, and empties the buffers. */
int ktracer_zero(struct ktracer *session, struct error *err);
int ktracer_install(struct ktracer *session, struct error *err);
/* Allocates and installs as needed, and switches on. */
int ktracer_begin(struct ktracer *session, struct error *err);
/* Switches off and lifts the hooks. The records stay. */
int ktracer_halt(struct ktracer *session, struct error *err);
/* Leaves nothing of the session, in the kernel or in files. */
int ktracer_free(struct ktracer *session, struct error *err);
