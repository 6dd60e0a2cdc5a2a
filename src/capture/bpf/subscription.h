/* What a trace's subscription and scope ask of the BPF programs. Sets of events are masks of type
 * ids. */
#pragma once

#include "capture/bpf/settings.h"
#include "capture/engine.h"

/* Whether only the block I/O of some processes is wanted. */
bool subscription_is_for_processes(const struct capture_request *request);

/* Fills in the settings that follow from the subscription. */
void subscription_settle(const struct engine_context *context, struct settings *settings);
