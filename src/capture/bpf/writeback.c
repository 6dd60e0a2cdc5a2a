/* Files are flushed by a thread of their own, so that the rings are drained meanwhile. */
#include "capture/bpf/writeback.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

#define COMPLETION_WAIT_NS (2 * NS_PER_S)
#define IDLE_CHECK_NS (50 * NS_PER_MS)
#define STALLED_SYNC_NS (30 * NS_PER_S)
#define SINGLE_FILES_MAX 64 /* with more, one commit for all is much quicker than one each */

struct dirtied_file {
	char *path;
	uint64_t inode;
};

/* Shared with the thread, which outlives the recording if a disk hangs. */
struct sync_job {
	VECTOR(struct dirtied_file) files;
	bool incomplete; /* the table of dirty pages overflowed */
	atomic_int users;
};

static void job_release(struct sync_job *job)
{
	if (atomic_fetch_sub(&job->users, 1) > 1)
		return;
	for (size_t i = 0; i < job->files.count; i++)
		free(job->files.items[i].path);
	VECTOR_FREE(job->files);
	free(job);
}

/*
 * The path came from a traced program and may lead anywhere by now, so nothing is opened before it
 * is known to be the same file. Returns -1 if it is not.
 */
static int reopen(const struct dirtied_file *file)
{
	int place = open(file->path, O_PATH | O_NOFOLLOW | O_CLOEXEC), fd = -1;
	struct stat about;
	char link[32];

	if (place < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	if (!fstat(place, &about) && about.st_ino == file->inode &&
	    (S_ISREG(about.st_mode) || S_ISBLK(about.st_mode)))
		fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(place);
	return fd;
}

static bool flush_file(const struct dirtied_file *file, bool data_only)
{
	const unsigned write_and_wait =
		SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	int fd = reopen(file);

	if (fd < 0)
		return false;
	int result = data_only ? sync_file_range(fd, 0, 0, write_and_wait) : fsync(fd);

	close(fd);
	return !result;
}

/* A file that was renamed, or lies in another mount namespace, is only reached by sync(). */
static void *flush_files(void *argument)
{
	struct sync_job *job = argument;
	bool all_found = !job->incomplete;

	for (size_t i = 0; i < job->files.count; i++)
		all_found &= flush_file(&job->files.items[i], job->files.count > SINGLE_FILES_MAX);
	if (!all_found)
		sync();
	job_release(job);
	return NULL;
}

static struct sync_job *start_job(const struct disks *disks)
{
	struct sync_job *job = NEW(struct sync_job);
	const struct owners *owners = &disks->owners;
	pthread_t thread;

	MAP_EACH(entry, &owners->dirty.files) {
		const struct known_file *file = known_files_find(&owners->files, entry->key);
		const char *path = file ? trace_string(disks->trace, file->path)->text : "";

		if (dirty_count(&owners->dirty, entry->key))
			*VECTOR_ADD(job->files) = (struct dirtied_file){ memory_copy_string(path),
									 file ? file->inode : 0 };
	}
	job->incomplete = owners->dirty.overflowed;
	atomic_init(&job->users, 2);
	if (pthread_create(&thread, NULL, flush_files, job))
		flush_files(job);
	else
		pthread_detach(thread);
	return job;
}

static bool sync_has_ended(struct writeback *writeback, const struct disks *disks, int64_t now)
{
	if (atomic_load(&writeback->job->users) == 1)
		return writeback->synced = true;
	if (writeback->last_id != disks->io_ids.last_id) {
		writeback->last_id = disks->io_ids.last_id;
		writeback->since = now;
	}
	if (now - writeback->since < STALLED_SYNC_NS)
		return false;
	trace_warn(disks->trace, "--sync gave up, because no I/O was queued for %d s",
		   (int)(STALLED_SYNC_NS / NS_PER_S));
	return true;
}

/* Whether the kernel itself counts what is in flight on these disks, and says that nothing is. */
static bool are_idle(const struct device_list *list)
{
	AUTO_VALUE(diskstats_free) struct diskstats table = { 0 };

	diskstats_read(&table);
	for (size_t i = 0; i < list->count; i++) {
		const struct diskstats_line *line = diskstats_find(&table, list->items[i]);

		if (!line || line->in_flight || !device_queue_setting(line->device, "iostats", 0))
			return false;
	}
	return true;
}

/* A completion that the kernel skipped will never come. */
static bool awaits_completions(const struct writeback *writeback, const struct disks *disks,
			       int64_t now)
{
	struct device_list busy = { 0 };

	io_ids_find_busy(&disks->io_ids, writeback->since, &busy);
	bool awaits = busy.count && (now - writeback->since < IDLE_CHECK_NS || !are_idle(&busy));

	VECTOR_FREE(busy);
	return awaits;
}

bool writeback_settle(struct writeback *writeback, const struct disks *disks, bool sync,
		      int64_t now, int64_t decoded)
{
	switch (writeback->phase) {
	case WRITEBACK_NOT_BEGUN:
		writeback->phase = sync ? WRITEBACK_CATCHING_UP : WRITEBACK_COMPLETING;
		break;
	case WRITEBACK_CATCHING_UP:
		if (decoded < writeback->since)
			return false;
		writeback->sync_began = decoded;
		writeback->job = start_job(disks);
		writeback->phase = WRITEBACK_SYNCING;
		break;
	case WRITEBACK_SYNCING:
		if (!sync_has_ended(writeback, disks, now))
			return false;
		writeback->phase = WRITEBACK_COMPLETING;
		break;
	case WRITEBACK_COMPLETING:
		return decoded >= writeback->since &&
		       (now - writeback->since > COMPLETION_WAIT_NS ||
			!awaits_completions(writeback, disks, now));
	}
	writeback->since = now;
	return false;
}

void writeback_free(struct writeback *writeback)
{
	if (writeback->job)
		job_release(writeback->job);
}

void writeback_report_unwritten(const struct writeback *writeback, const struct disks *disks)
{
	const struct dirty_table *table = &disks->owners.dirty;
	char text[32];
	uint64_t bytes = 0, unseen = 0;

	MAP_EACH(entry, &table->files) {
		bytes += dirty_count(table, entry->key) * PAGE_BYTES;
		if (writeback->synced)
			unseen += dirty_count_before(table, entry->key, writeback->sync_began) *
				  PAGE_BYTES;
	}
	bytes -= unseen;
	if (unseen)
		trace_warn(
			disks->trace,
			"up to %s that the traced processes wrote never went to disk as a file's "
			"pages; the file system may have kept it in its metadata or journal",
			size_text(unseen).text);
	snprintf(text, sizeof(text), "%" PRIu64, bytes);
	trace_set_fact(disks->trace, "unwritten_bytes", text);
	if (!bytes)
		return;
	trace_warn(
		disks->trace,
		"%s that the traced processes wrote was still unwritten at the end, so that disk "
		"I/O is not in the trace (record --sync waits for it)",
		size_text(bytes).text);
}
