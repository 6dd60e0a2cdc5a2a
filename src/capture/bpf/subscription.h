/* What a trace's subscription and scope ask of the BPF programs. Sets of events are masks of type
 * ids. */
#pragma once

#include "capture/bpf/settings.h"
#include "capture/engine.h"

#define EVENT_RANGE(first, last) (BIT((last) + 1) - BIT(first))
#define FILE_EVENTS EVENT_RANGE(EVENT_FILE_OPEN, EVENT_FILE_SYNC)
#define BLOCK_EVENTS EVENT_RANGE(EVENT_BLOCK_QUEUE, EVENT_BLOCK_EXTENT)
#define NEEDS_OWNERS BIT(63) /* no event, but the task and the file behind each page */

/* Whether only the block I/O of some processes is wanted. */
bool subscription_is_for_processes(const struct capture_request *request);

/* The events to capture. */
uint64_t subscription_events(const struct engine_context *context);
/* Those of them that get a backtrace. */
uint64_t subscription_stacks(const struct engine_context *context);
/* Fills in the settings that follow from the subscription. */
void subscription_settle(const struct engine_context *context, struct settings *settings);
