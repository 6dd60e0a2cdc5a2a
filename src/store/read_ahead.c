/* One decoder serves both threads, in turn. Only the main one ever touches the trace. */
#include "store/read_ahead.h"

#include <errno.h>
#include <semaphore.h>

#include "base/helper_thread.h"

/* A window or a small file is read before a thread would have started. */
#define EVENTS_READ_ALONE 100000

struct read_ahead {
	struct decoder *decoder;
	struct batch *batch;
	struct buffer bytes;
	struct chunk_place place;
	uint64_t events_read;

	pthread_t thread;
	sem_t begun, unpacked;
	bool possible, started, busy, closing;
};

struct read_ahead *read_ahead_create(struct trace *trace)
{
	struct read_ahead *ahead = NEW(struct read_ahead);

	ahead->decoder = decoder_create(trace);
	ahead->batch = batch_create(trace);
	ahead->possible = spare_cpus() > 0;
	sem_init(&ahead->begun, 0, 0);
	sem_init(&ahead->unpacked, 0, 0);
	return ahead;
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0 && errno == EINTR)
		;
}

static void *unpack_chunks(void *context)
{
	struct read_ahead *ahead = context;

	for (await(&ahead->begun); !ahead->closing; await(&ahead->begun)) {
		decoder_unpack(ahead->decoder);
		sem_post(&ahead->unpacked);
	}
	return NULL;
}

/* Returns whether a chunk had been begun. */
static bool take_decoder_back(struct read_ahead *ahead)
{
	if (!ahead->busy)
		return false;
	await(&ahead->unpacked);
	ahead->busy = false;
	return true;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
	take_decoder_back(ahead);
	ahead->closing = true;
	sem_post(&ahead->begun);
	if (ahead->started)
		pthread_join(ahead->thread, NULL);
	sem_destroy(&ahead->begun);
	sem_destroy(&ahead->unpacked);
	decoder_destroy(ahead->decoder);
	batch_destroy(ahead->batch);
	buffer_free(&ahead->bytes);
	free(ahead);
}

bool read_ahead_decode(struct read_ahead *ahead, struct chunk_place place, const struct span *span,
		       struct cursor in, struct batch *batch)
{
	ahead->events_read += span->events;
	if (!take_decoder_back(ahead) || place.part != ahead->place.part ||
	    place.offset != ahead->place.offset || !decoder_is_current(ahead->decoder))
		return decoder_decode(ahead->decoder, span, in, batch);
	bool good = decoder_finish(ahead->decoder);
	struct batch empty = *batch;

	*batch = *ahead->batch;
	*ahead->batch = empty;
	return good;
}

bool read_ahead_pays(const struct read_ahead *ahead)
{
	return ahead->possible && ahead->events_read > EVENTS_READ_ALONE;
}

void read_ahead_begin(struct read_ahead *ahead, struct chunk_place place, const struct span *span,
		      struct cursor in)
{
	if (!ahead->started) {
		ahead->started = helper_thread_start(&ahead->thread, unpack_chunks, ahead) == 0;
		ahead->possible = ahead->started;
		if (!ahead->started)
			return;
	}
	take_decoder_back(ahead);
	ahead->place = place;
	ahead->bytes.size = 0;
	buffer_add(&ahead->bytes, in.at, cursor_left(&in));
	batch_clear(ahead->batch);
	decoder_prepare(ahead->decoder, span, buffer_cursor(&ahead->bytes), ahead->batch);
	ahead->busy = true;
	sem_post(&ahead->begun);
}
