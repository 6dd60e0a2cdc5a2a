/*
 * A chunk is unpacked by whichever thread claims it first. The main one claims when it would
 * otherwise wait, so the two share the work, and a busy machine holds up neither. Only the main
 * one ever touches the trace.
 */
#include "store/read_ahead.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/helper_thread.h"

#define JOBS 2
/* A window or a small file is read before a thread would have started. */
#define EVENTS_READ_ALONE 100000
/* A second chunk ahead costs memory, and helps only if the first keeps being late. */
#define LATENESS_FOR_MORE 8

struct job {
	struct decoder *decoder;
	struct batch *batch;
	struct buffer bytes;
	struct chunk_place place;
	atomic_bool unclaimed;
	sem_t unpacked;
};

struct read_ahead {
	struct job jobs[JOBS]; /* a queue */
	atomic_size_t first;
	size_t count;
	unsigned lateness;
	uint64_t events_read;

	pthread_t thread;
	sem_t begun;
	bool possible, started;
	atomic_bool closing;
};

struct read_ahead *read_ahead_create(struct trace *trace)
{
	struct read_ahead *ahead = NEW(struct read_ahead);

	for (struct job *job = ahead->jobs; job < ahead->jobs + JOBS; job++) {
		job->decoder = decoder_create(trace);
		job->batch = batch_create(trace);
		sem_init(&job->unpacked, 0, 0);
	}
	ahead->possible = spare_cpus() > 0;
	sem_init(&ahead->begun, 0, 0);
	return ahead;
}

static struct job *job_at(struct read_ahead *ahead, size_t place)
{
	return &ahead->jobs[(ahead->first + place) % JOBS];
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0 && errno == EINTR)
		;
}

/* Returns whether there was a chunk to claim. */
static bool unpack_one(struct read_ahead *ahead)
{
	for (size_t first = ahead->first, i = 0; i < JOBS; i++) {
		struct job *job = &ahead->jobs[(first + i) % JOBS];

		if (atomic_exchange(&job->unclaimed, false)) {
			decoder_unpack(job->decoder);
			sem_post(&job->unpacked);
			return true;
		}
	}
	return false;
}

static void *unpack_chunks(void *context)
{
	struct read_ahead *ahead = context;

	for (await(&ahead->begun); !ahead->closing; await(&ahead->begun))
		unpack_one(ahead);
	return NULL;
}

static struct job *take_first(struct read_ahead *ahead)
{
	struct job *job = job_at(ahead, 0);
	bool late = false;

	while (sem_trywait(&job->unpacked) < 0) {
		late = true;
		if (!unpack_one(ahead)) {
			await(&job->unpacked);
			break;
		}
	}
	if (ahead->lateness < LATENESS_FOR_MORE)
		ahead->lateness = late ? ahead->lateness + 1 : 0;
	ahead->first = --ahead->count ? ahead->first + 1 : 0;
	return job;
}

static void drop_all(struct read_ahead *ahead)
{
	for (; ahead->count; ahead->count--, ahead->first++)
		if (!atomic_exchange(&job_at(ahead, 0)->unclaimed, false))
			await(&job_at(ahead, 0)->unpacked);
}

void read_ahead_destroy(struct read_ahead *ahead)
{
	drop_all(ahead);
	ahead->closing = true;
	sem_post(&ahead->begun);
	if (ahead->started)
		pthread_join(ahead->thread, NULL);
	sem_destroy(&ahead->begun);
	for (struct job *job = ahead->jobs; job < ahead->jobs + JOBS; job++) {
		sem_destroy(&job->unpacked);
		decoder_destroy(job->decoder);
		batch_destroy(job->batch);
		buffer_free(&job->bytes);
	}
	free(ahead);
}

static bool is_for(const struct job *job, struct chunk_place place)
{
	return job->place.part == place.part && job->place.offset == place.offset;
}

bool read_ahead_decode(struct read_ahead *ahead, struct chunk_place place, const struct span *span,
		       struct cursor in, struct batch *batch)
{
	ahead->events_read += span->events;
	if (!ahead->count || !is_for(job_at(ahead, 0), place)) {
		drop_all(ahead);
		return decoder_decode(job_at(ahead, 0)->decoder, span, in, batch);
	}
	struct job *job = take_first(ahead);

	if (!decoder_is_current(job->decoder))
		return decoder_decode(job->decoder, span, in, batch);
	bool good = decoder_finish(job->decoder);
	struct batch empty = *batch;

	*batch = *job->batch;
	*job->batch = empty;
	return good;
}

size_t read_ahead_depth(const struct read_ahead *ahead)
{
	if (!ahead->possible || ahead->events_read <= EVENTS_READ_ALONE)
		return 0;
	return ahead->lateness < LATENESS_FOR_MORE ? 1 : JOBS;
}

void read_ahead_begin(struct read_ahead *ahead, struct chunk_place place, const struct span *span,
		      struct cursor in)
{
	if (!ahead->started)
		ahead->possible = ahead->started =
			helper_thread_start(&ahead->thread, unpack_chunks, ahead) == 0;
	if (!ahead->started || ahead->count == JOBS)
		return;
	for (size_t i = 0; i < ahead->count; i++)
		if (is_for(job_at(ahead, i), place))
			return;
	struct job *job = job_at(ahead, ahead->count++);

	job->place = place;
	job->bytes.size = 0;
	buffer_add(&job->bytes, in.at, cursor_left(&in));
	batch_clear(job->batch);
	decoder_prepare(job->decoder, span, buffer_cursor(&job->bytes), job->batch);
	job->unclaimed = true;
	sem_post(&ahead->begun);
}
