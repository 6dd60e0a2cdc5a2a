/* Puts the BPF programs that a subscription needs into the kernel, and takes them out again. */
#pragma once

#include "base/buffer.h"
#include "capture/bpf/settings.h"
#include "capture/devices.h"
#include "capture/engine.h"

/* Chooses the programs and their settings, but for the size of the rings. */
void loader_plan(const struct engine_context *context, struct settings *settings);

/* A program whose tracepoint this kernel lacks is left out, with a warning. */
struct loader *loader_load(const struct engine_context *context, const struct settings *settings,
			   struct error *err);
void loader_close(struct loader *loader);
DEFINE_AUTO(loader_close, struct loader)

int loader_attach(struct loader *loader, struct error *err);
void loader_detach(struct loader *loader);

int loader_follow_disks(struct loader *loader, const struct device_list *disks, struct error *err);

/* Opens the scope. Fills `found` with a struct thread_facts for each thread that is in it. */
int loader_find_scope(struct loader *loader, struct buffer *found, struct error *err);

/* The descriptor of one of the programs' maps. */
int loader_map(const struct loader *loader, const char *name);
const volatile struct shared *loader_shared(const struct loader *loader);

/* How often the kernel has skipped a program because it was already running on that CPU. */
uint64_t loader_misses(struct loader *loader, bool final);

/* Reports each group of events, and whether this kernel has its tracepoints. */
void loader_examine(capture_check_fn *report, void *context);
