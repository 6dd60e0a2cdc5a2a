/* Each task's track: system calls and kernel functions as nested slices, the rest as instants. */
#pragma once

#include "export/perfetto/packets.h"
#include "stages/functions.h"

struct threads *threads_create(struct packets *packets);
void threads_destroy(struct threads *threads);

/*
 * These take every entry and result, in the order of batch_walk, and draw those that are
 * `selected`. An entry that gets no result becomes an instant.
 */
void threads_enter_syscall(struct threads *threads, const struct batch *batch, uint32_t event,
			   bool selected);
void threads_leave_syscall(struct threads *threads, const struct batch *batch, uint32_t result,
			   bool selected);
void threads_enter_function(struct threads *threads, const struct batch *batch, uint32_t event,
			    bool selected);
void threads_leave_function(struct threads *threads, const struct batch *batch, uint32_t result,
			    bool selected);
/* Takes every process.exit and trace.lost, after which open calls will get no result. */
void threads_exit(struct threads *threads, const struct batch *batch, uint32_t event);
void threads_note_unfinished(struct threads *threads, const struct batch *batch, uint32_t result);

/* A file event gives its path to its system call, or else stands in for that call. */
void threads_add_file(struct threads *threads, const struct batch *batch, uint32_t event);
/* Tells Perfetto a task's process and name, and draws nothing. */
void threads_describe(struct threads *threads, const struct batch *batch, uint32_t event);
void threads_add_instant(struct threads *threads, const struct batch *batch, uint32_t event);
/* Starts an arrow at the call that queues this I/O. Returns its number, or 0 for no arrow. */
uint64_t threads_start_arrow(struct threads *threads, const struct batch *batch, uint32_t event);
uint64_t threads_new_arrow(struct threads *threads);

/* Makes an event's task known to threads_task_track, and draws nothing. */
void threads_meet(struct threads *threads, const struct batch *batch, uint32_t event);
/* The track of a task by its number, or 0 if it has not been met. */
track_id threads_task_track(struct threads *threads, uint64_t task, int64_t time);
track_id threads_process_track(struct threads *threads, const struct batch *batch, uint32_t event);

/* Draws the calls that are still open as lasting until `end`. */
void threads_finish(struct threads *threads, const struct pipeline *pipeline, int64_t end);
