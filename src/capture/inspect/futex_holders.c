/*
 * Only a priority-inheriting futex tells the kernel who holds it. For the rest, this recognises
 * the structs of the GNU C library around the word that a thread waits on. Any program may use a
 * futex in a way of its own, so every member must fit before a holder is named.
 */
#include "capture/inspect/holders.h"

#include <linux/futex.h>

#define TID_LIMIT (1U << 22)
#define MUTEX_CONTENDED 2
/* The type, robust, priority protection, shared and elision; and a priority's ceiling is not set.
 */
#define MUTEX_KIND_BITS 0x3d3
#define MUTEX_SHARED 0x80
#define RWLOCK_WRITER_HOLDS 3 /* in the write phase, and locked */

struct mutex {
	uint32_t lock, count, owner;
	uint32_t users, kind; /* the other way round in a 32-bit program */
};

struct rwlock {
	uint32_t readers, writers;
	uint32_t phase_futex, writers_futex;
	uint32_t padding[2];
	uint32_t writer, shared;
};

/* A lock in shared memory may be held in another process. */
static struct awaited held_by(struct inspector *inspector, enum awaited_kind kind, uint32_t owner,
			      bool shared, const struct inner_ids *ids)
{
	const uint64_t *tid = map_find(&ids->tids, owner, 0);
	struct thread_status other;

	if (tid)
		return (struct awaited){ kind, (pid_t)*tid };
	if (!ids->same)
		return (struct awaited){ kind, .gone = !shared };
	return (struct awaited){ kind, (pid_t)owner,
				 .gone = !shared ||
					 !inspect_status(inspector, (pid_t)owner, &other) };
}

static struct awaited find_mutex(struct inspector *inspector, pid_t tid,
				 const struct thread_call *call, const struct inner_ids *ids)
{
	uint32_t expected = (uint32_t)call->arguments.values[2];
	struct mutex mutex;

	if (inspect_memory(tid, call->arguments.values[0], &mutex, sizeof(mutex)) != sizeof(mutex))
		return (struct awaited){ 0 };
	uint32_t users = call->abi == SYSCALL_ABI_32 ? mutex.kind : mutex.users;
	uint32_t kind = call->abi == SYSCALL_ABI_32 ? mutex.users : mutex.kind;
	bool robust = expected == (FUTEX_WAITERS | mutex.owner);

	if ((expected != MUTEX_CONTENDED && !robust) || mutex.lock != expected || !mutex.owner ||
	    mutex.owner >= TID_LIMIT || !users || users >= TID_LIMIT || kind & ~MUTEX_KIND_BITS)
		return (struct awaited){ 0 };
	return held_by(inspector, AWAITS_MUTEX, mutex.owner, kind & MUTEX_SHARED, ids);
}

/* Readers leave no trace of who they are, so only a writer is found. */
static struct awaited find_rwlock(pid_t tid, const struct thread_call *call,
				  const struct inner_ids *ids)
{
	static const size_t words[] = { offsetof(struct rwlock, phase_futex),
					offsetof(struct rwlock, writers_futex) };
	struct rwlock lock;

	for (size_t i = 0; call->abi == SYSCALL_ABI_64 && i < ARRAY_COUNT(words); i++) {
		if (inspect_memory(tid, call->arguments.values[0] - words[i], &lock,
				   sizeof(lock)) != sizeof(lock))
			continue;
		const uint64_t *writer = map_find(&ids->tids, lock.writer, 0);

		if (writer && (lock.readers & RWLOCK_WRITER_HOLDS) == RWLOCK_WRITER_HOLDS &&
		    !lock.padding[0] && !lock.padding[1] && lock.shared <= 1)
			return (struct awaited){ AWAITS_RWLOCK, (pid_t)*writer };
	}
	return (struct awaited){ 0 };
}

/* pthread_join waits for the kernel to clear the word with the thread's id, which is not private.
 */
static struct awaited find_joined(pid_t tid, const struct thread_call *call,
				  const struct inner_ids *ids)
{
	uint32_t expected = (uint32_t)call->arguments.values[2], words[2] = { 0 };
	const uint64_t *joined = map_find(&ids->tids, expected, 0);

	inspect_memory(tid, call->arguments.values[0], words, sizeof(words));
	if (!joined || words[0] != expected || call->arguments.values[1] & FUTEX_PRIVATE_FLAG)
		return (struct awaited){ 0 };
	return (struct awaited){ AWAITS_THREAD, (pid_t)*joined };
}

static struct awaited find_inheriting(struct inspector *inspector, pid_t tid,
				      const struct thread_call *call, const struct inner_ids *ids)
{
	uint32_t word = 0;

	inspect_memory(tid, call->arguments.values[0], &word, sizeof(word));
	if (!(word & FUTEX_TID_MASK))
		return (struct awaited){ AWAITS_MUTEX };
	return held_by(inspector, AWAITS_MUTEX, word & FUTEX_TID_MASK,
		       !(call->arguments.values[1] & FUTEX_PRIVATE_FLAG), ids);
}

struct awaited inspect_futex(struct inspector *inspector, pid_t tid, const struct thread_call *call,
			     const struct inner_ids *ids)
{
	uint32_t operation = (uint32_t)call->arguments.values[1] & (uint32_t)FUTEX_CMD_MASK;
	struct awaited found = { 0 };

	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2) {
		found = find_inheriting(inspector, tid, call, ids);
	} else if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) {
		found = find_mutex(inspector, tid, call, ids);
		if (!found.kind)
			found = find_rwlock(tid, call, ids);
		if (!found.kind)
			found = find_joined(tid, call, ids);
	}
	found.times_out = call->arguments.values[3];
	return found;
}
