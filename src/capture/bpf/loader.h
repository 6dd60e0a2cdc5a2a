/* Puts the BPF programs that a plan needs into the kernel, and takes them out again. */
#pragma once

#include "base/buffer.h"
#include "capture/bpf/settings.h"
#include "capture/plan.h"

/* The settings for some of the plan's events. */
void settings_from_plan(struct settings *settings, const struct capture_plan *plan, uint64_t events,
			uint64_t buffer_bytes);

/*
 * Loads the programs for as much of the plan as this kernel takes, notes the rest as gaps, and
 * fills in the settings. The error's code is ENOTSUP if that leaves nothing of use.
 */
struct loader *loader_load(struct capture_plan *plan, uint64_t buffer_bytes,
			   struct settings *settings, struct error *err);
void loader_close(struct loader *loader);
DEFINE_AUTO(loader_close, struct loader)

int loader_attach(struct loader *loader, struct error *err);
void loader_detach(struct loader *loader);

int loader_follow_disks(struct loader *loader, const struct device_list *disks, struct error *err);

/* Opens the scope. Fills `found` with a struct thread_facts for each thread that is in it. */
int loader_find_scope(struct loader *loader, struct buffer *found, struct error *err);
/* The same for the scope as it is now, which also takes in the threads whose fork was skipped. */
int loader_review_scope(struct loader *loader, bool names_doubted, struct buffer *found,
			struct error *err);

/* Has a wait.state sent for each thread of the scope, and for each neighbour that is runnable. */
int loader_survey_sleepers(struct loader *loader, struct error *err);

/* The descriptor of one of the programs' maps. */
int loader_map(const struct loader *loader, const char *name);
const volatile struct shared *loader_shared(const struct loader *loader);

/* What the kernel has skipped so far, because the program was already running on that CPU. */
struct skips {
	uint64_t events;
	uint64_t of_processes; /* at most this many forks, execs, renames and exits */
};

struct skips loader_skips(struct loader *loader, bool final);

/* For running one program apart from a capture: all of them, not loaded yet; or NULL. */
struct bpf_object *loader_open_object(void);
struct bpf_program;
struct bpf_iter_attach_opts;
/* Appends all that a loaded iterator writes. On -1 the reason is in errno. */
int loader_run_iterator(struct bpf_program *iterator, const struct bpf_iter_attach_opts *options,
			struct buffer *output);
