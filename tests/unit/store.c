/* The store: any events come back the same, and any damage or failed write costs only its chunk. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/textfile.h"
#include "store/chunk.h"
#include "store/ring.h"
#include "store/writer.h"
#include "support/random_trace.h"

#include <cmocka.h>

#define CHUNKS_MAX 8

/* The write with this number is cut short, and the ones after it fail. */
static int failing_write = -1, writes;

ssize_t write(int fd, const void *data, size_t size)
{
	if (failing_write >= 0 && fd > 2 && writes++ >= failing_write) {
		errno = ENOSPC;
		if (writes > failing_write + 1)
			return -1;
		size /= 2;
	}
	return syscall(SYS_write, fd, data, size);
}

struct recording {
	struct buffer file, lines;
	size_t chunks, file_ends[CHUNKS_MAX], line_ends[CHUNKS_MAX];
	bool failed;
};

static void recording_free(struct recording *made)
{
	buffer_free(&made->file);
	buffer_free(&made->lines);
}

static struct recording record(uint64_t seed, size_t flushes, uint32_t events)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO(batch_destroy) struct batch *batch = batch_create(trace);
	struct output out = { .fd = memfd_create("trace", 0), .name = "memory" };
	AUTO(ktr_writer_destroy) struct ktr_writer *writer = ktr_writer_create(trace, &out);
	AUTO(free) char *path = memory_format("/proc/self/fd/%d", out.fd);
	struct recording made = { 0 };
	struct error err;
	int64_t time = trace->info.start = (int64_t)seed * 1000 - 5000;

	while (made.chunks < flushes && !made.failed) {
		batch_clear(batch);
		random_events(batch, &seed, &time, events);
		made.failed = ktr_writer_add(writer, batch, &err) < 0 ||
			      ktr_writer_flush(writer, &err) < 0;
		if (made.failed)
			break;
		describe_events(&made.lines, batch);
		made.file_ends[made.chunks] = out.written;
		made.line_ends[made.chunks++] = made.lines.size;
		trace_sweep(trace);
	}
	made.failed = made.failed || ktr_writer_finish(writer, &err) < 0;
	failing_write = -1;
	assert_int_equal(textfile_read(AT_FDCWD, path, &made.file, &err), 0);
	close(out.fd);
	buffer_free(&out.buffer);
	return made;
}

static void assert_reads(const void *file, size_t size, int status, const char *lines,
			 size_t length)
{
	AUTO_VALUE(buffer_free) struct buffer found = { 0 };

	assert_int_equal(describe_file(&found, file, size), status);
	assert_int_equal(found.size, length);
	assert_true(!length || !memcmp(found.data, lines, length));
}

static void any_events_come_back_the_same(void **state)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		AUTO_VALUE(recording_free)
		struct recording made =
			record(seed, seed % 3 + 1, seed == 30 ? 70000 : (uint32_t)(seed * seed));

		assert_reads(made.file.data, made.file.size, 0, made.lines.data, made.lines.size);
	}
}

static void a_cut_at_any_byte_leaves_the_finished_chunks(void **state)
{
	AUTO_VALUE(recording_free) struct recording made = record(7, 3, 4);

	for (size_t size = 0; size < made.file.size; size++) {
		size_t length = 0;

		for (size_t i = 0; i < made.chunks && made.file_ends[i] <= size; i++)
			length = made.line_ends[i];
		assert_reads(made.file.data, size, size < 8 ? 1 : 3, made.lines.data, length);
	}
}

static void damage_at_any_byte_costs_at_most_its_chunk(void **state)
{
	AUTO_VALUE(recording_free) struct recording made = record(8, 3, 4);
	AUTO_VALUE(buffer_free) struct buffer rest = { 0 };
	const char *events = memmem(made.file.data, made.file.size, "EVTS", 4);

	for (size_t at = 0; at < made.file.size; at++) {
		size_t file_start = (size_t)(events - made.file.data) - 8, line_start = 0;

		rest.size = 0;
		for (size_t i = 0; i < made.chunks; i++) {
			if (at < file_start || at >= made.file_ends[i])
				buffer_add(&rest, made.lines.data + line_start,
					   made.line_ends[i] - line_start);
			file_start = made.file_ends[i];
			line_start = made.line_ends[i];
		}
		made.file.data[at] ^= 0x10;
		assert_reads(made.file.data, made.file.size, 3, rest.data, rest.size);
		made.file.data[at] ^= 0x10;
	}
}

static void each_failed_write_leaves_the_finished_chunks(void **state)
{
	for (int failing = 0;; failing++) {
		failing_write = failing;
		writes = 0;
		AUTO_VALUE(recording_free) struct recording made = record(9, 5, 300);

		/* Half a header is taken back, which leaves an empty file. */
		int status = !failing ? 1 : made.failed ? 3 : 0;

		assert_reads(made.file.data, made.file.size, status, made.lines.data,
			     made.lines.size);
		if (!made.failed) {
			assert_in_range(failing, 7, 20);
			break;
		}
	}
}

static void a_ring_holds_the_latest_chunks_in_order(void **state)
{
	struct chunk_ring *ring = chunk_ring_create(10000);
	uint64_t seed = 1;
	AUTO_VALUE(buffer_free) struct buffer bytes = { 0 };

	for (uint64_t sequence = 0; sequence < 2000; sequence++) {
		struct encoded chunk = { span_empty(sequence, (int64_t)sequence) };

		bytes.size = 0;
		chunk_begin(&bytes, CHUNK_EVENTS);
		span_write(&bytes, &chunk.span);
		for (size_t left = 1 + random_next(&seed) % 3000; left; left--)
			buffer_add_char(&bytes, (char)sequence);
		chunk_end(&bytes, 0);
		chunk.bytes = bytes.data;
		chunk.size = bytes.size;
		assert_true(chunk_ring_add(ring, &chunk));
		uint64_t expected = chunk_ring_state(ring)->first_sequence;

		for (size_t position = 0; chunk_ring_next(ring, &position, &chunk); expected++) {
			assert_int_equal(chunk.span.sequence, expected);
			assert_memory_equal(chunk.bytes, CHUNK_MARKER, CHUNK_MARKER_SIZE);
			assert_true(chunk.bytes[chunk.size - 1] == (char)expected);
		}
		assert_int_equal(expected, sequence + 1);
		if (sequence > 20)
			assert_in_range(chunk_ring_state(ring)->bytes, 3500, 10000);
	}
	chunk_ring_destroy(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_events_come_back_the_same),
		cmocka_unit_test(a_cut_at_any_byte_leaves_the_finished_chunks),
		cmocka_unit_test(damage_at_any_byte_costs_at_most_its_chunk),
		cmocka_unit_test(each_failed_write_leaves_the_finished_chunks),
		cmocka_unit_test(a_ring_holds_the_latest_chunks_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
