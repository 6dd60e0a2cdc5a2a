/* The queue between the recorder and the thread that reads debug information. */
#include "symbols/user/namer.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/helper_thread.h"
#include "base/vector.h"

/* Names can wait, but the kernel's buffers cannot, so this thread yields to the recorder. */
#define NICENESS 10

struct sites {
	VECTOR(struct code_site *) all;
};

struct namer {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct sites waiting;
	uint64_t asked, served;
	bool closing;
};

static void *serve(void *context)
{
	struct namer *namer = context;

	setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
	pthread_mutex_lock(&namer->lock);
	while (!namer->closing) {
		struct sites taken = namer->waiting;

		if (!taken.all.count) {
			pthread_cond_wait(&namer->changed, &namer->lock);
			continue;
		}
		namer->waiting = (struct sites){ 0 };
		for (size_t i = 0; i < taken.all.count && !namer->closing; i++) {
			pthread_mutex_unlock(&namer->lock);
			module_name_site(taken.all.items[i]);
			pthread_mutex_lock(&namer->lock);
			namer->served++;
			pthread_cond_broadcast(&namer->changed);
		}
		VECTOR_FREE(taken.all);
	}
	pthread_mutex_unlock(&namer->lock);
	return NULL;
}

struct namer *namer_create(struct error *err)
{
	AUTO(free) struct namer *namer = NEW(struct namer);

	pthread_mutex_init(&namer->lock, NULL);
	pthread_cond_init(&namer->changed, NULL);
	int failure = helper_thread_start(&namer->thread, serve, namer);

	if (!failure)
		return TAKE(namer);
	errno = failure;
	error_errno(err, "cannot start a thread");
	return NULL;
}

void namer_destroy(struct namer *namer)
{
	pthread_mutex_lock(&namer->lock);
	namer->closing = true;
	pthread_cond_broadcast(&namer->changed);
	pthread_mutex_unlock(&namer->lock);
	pthread_join(namer->thread, NULL);
	VECTOR_FREE(namer->waiting.all);
	free(namer);
}

void namer_ask(struct namer *namer, struct code_site *site)
{
	site->ticket = ++namer->asked;
	pthread_mutex_lock(&namer->lock);
	*VECTOR_ADD(namer->waiting.all) = site;
	pthread_cond_broadcast(&namer->changed);
	pthread_mutex_unlock(&namer->lock);
}

uint64_t namer_ticket(const struct namer *namer)
{
	return namer->asked;
}

bool namer_has_served(struct namer *namer, uint64_t ticket)
{
	pthread_mutex_lock(&namer->lock);
	bool served = namer->served >= ticket;

	pthread_mutex_unlock(&namer->lock);
	return served;
}

void namer_wait_for(struct namer *namer, uint64_t ticket)
{
	pthread_mutex_lock(&namer->lock);
	while (namer->served < ticket)
		pthread_cond_wait(&namer->changed, &namer->lock);
	pthread_mutex_unlock(&namer->lock);
}
