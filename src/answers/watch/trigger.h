/*
 * Watches a pipeline for a condition, and hands over each hit with the events before it.
 *
 * An I/O that outlasts a limit in the condition is a hit at the moment when it does so, whether or
 * not it completes later, so the batches' edges never decide which hit comes first. That hit is
 * held back for a moment: the completion tells where the time went, and a loss withdraws it. So it
 * is with a system call, but that one which returns in time is a hit at its return instead.
 */
#pragma once

#include "answers/watch/history.h"
#include "answers/watch/hit_files.h"
#include "stages/pipeline.h"

#define TRIGGER_LAST_MAX 1000000

/* All of it is borrowed. */
struct trigger_setting {
	const char *condition;
	uint64_t last;  /* events to show with a hit */
	uint64_t count; /* hits to find, or 0 for all */
	struct source *source;
	struct pipeline *pipeline;
	const struct selection *selection;
	/* A bit for each built-in event that a condition is tried on if it does not say. */
	uint64_t usual_events;
	struct ktr_writer *writer; /* to save the history of each hit, or NULL */
	struct hit_files *files;   /* or to save each in a file of its own */
	int64_t after_ns;          /* how much more to save */
};

static inline bool trigger_saves(const struct trigger_setting *setting)
{
	return setting->writer || setting->files;
}

struct hit {
	uint64_t number; /* from 1 */
	int64_t time;
	const struct batch *cause; /* one event or result */
	bool outstanding;          /* the cause had not ended, and has its time so far */
	const struct history *history;
	uint64_t first, end; /* the events to show */
};

/* Refuses a condition that nothing can meet, and states the subscription. */
struct trigger *trigger_create(const struct trigger_setting *setting, struct error *err);
void trigger_destroy(struct trigger *trigger);
DEFINE_AUTO(trigger_destroy, struct trigger)

/* Whether a hit's cause can be of this type. */
bool trigger_tries(const struct trigger *trigger, type_id type);
/* Takes the pipeline's next batch. */
int trigger_feed(struct trigger *trigger, const struct batch *batch, struct error *err);
/* Takes the next hit that is ready, which is good until the next call of either. */
bool trigger_next_hit(struct trigger *trigger, struct hit *hit);
/* Whether all hits were taken and saved. */
bool trigger_done(const struct trigger *trigger);
/* Makes the last of the setting's `files` whole. */
int trigger_finish(struct trigger *trigger, struct error *err);
