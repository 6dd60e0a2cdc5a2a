/*
 * Scheduling and interrupts as ftrace events, which is the only form from which Perfetto makes
 * its CPU and thread-state tracks.
 */
#pragma once

#include "export/perfetto/packets.h"

/* Perfetto refuses a whole file that has a higher number. */
#define PERFETTO_CPUS_MAX 1024

struct cpu_tracks *cpu_tracks_create(struct packets *packets);
void cpu_tracks_destroy(struct cpu_tracks *cpus);

/*
 * Takes sched and irq events, forks, renames and losses. Returns false for an event that it
 * cannot show, because of its CPU.
 */
bool cpu_tracks_add(struct cpu_tracks *cpus, const struct batch *batch, uint32_t event);
/* Writes what has gathered. */
void cpu_tracks_flush(struct cpu_tracks *cpus);
void cpu_tracks_finish(struct cpu_tracks *cpus);
