/*
 * Scheduling and interrupts as ftrace events, which is the only form from which Perfetto makes
 * its CPU and thread-state tracks.
 */
#pragma once

#include "export/perfetto/packets.h"
#include "stages/waits/spans.h"

/* Perfetto refuses a whole file that has a higher number. */
#define PERFETTO_CPUS_MAX 1024

struct cpu_tracks *cpu_tracks_create(struct packets *packets);
void cpu_tracks_destroy(struct cpu_tracks *cpus);

/* Before each batch: reads the spans that end in it. No run is drawn from before `since`. */
void cpu_tracks_expect(struct cpu_tracks *cpus, struct span_reader *reader, int64_t since);
/*
 * Takes sched and irq events, forks, execs and renames. Returns false for an event that it
 * cannot show, because of its CPU.
 */
bool cpu_tracks_add(struct cpu_tracks *cpus, const struct batch *batch, uint32_t event);
/* Takes a trace.lost, whose gap began at `since`. */
void cpu_tracks_lose(struct cpu_tracks *cpus, const struct batch *batch, uint32_t event,
		     int64_t since);
/* Writes what has gathered. */
void cpu_tracks_flush(struct cpu_tracks *cpus);
/* What still runs does so until `end`. */
void cpu_tracks_finish(struct cpu_tracks *cpus, int64_t end);
