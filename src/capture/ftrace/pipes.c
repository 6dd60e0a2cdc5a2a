/* Reads trace_pipe_raw, and counts what the kernel overwrote before it could be read. */
#include "capture/ftrace/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "capture/clocks.h"
#include "ftrace/page.h"

struct page_header {
	uint64_t stamp;
	unsigned long length; /* with the flags that say that records were lost */
};

struct pipe {
	struct ftrace_stream stream;
	const struct instance *instance;
	int fd;
	uint64_t overruns_told;
	size_t page_size;
	struct page_header *page;
	int64_t clock_offset;
};

struct pipes {
	VECTOR(struct pipe *) all;
};

/* A page counts the records lost before it only if it has room; the CPU's statistics always do. */
static void count_loss(struct pipe *pipe)
{
	uint64_t overruns = instance_count(pipe->instance, pipe->stream.cpu, "overrun");

	pipe->page->length &= FTRACE_PAGE_LENGTH;
	pipe->stream.gap = true;
	pipe->stream.missing = overruns - pipe->overruns_told;
	pipe->overruns_told = overruns;
}

static int next_page(struct ftrace_stream *stream, struct cursor *page, struct error *err)
{
	struct pipe *pipe = CONTAINER_OF(stream, struct pipe, stream);
	ssize_t size = read(pipe->fd, pipe->page, pipe->page_size);

	/* ENODEV is a CPU that has never been online. */
	if (size < 0 && errno != EAGAIN && errno != EINTR && errno != ENODEV)
		return error_errno(err, "cannot read the trace buffer of CPU %u", stream->cpu);
	if (size < (ssize_t)sizeof(*pipe->page))
		return 0;
	if (pipe->page->length > FTRACE_PAGE_LENGTH)
		count_loss(pipe);
	*page = cursor_over(pipe->page, (size_t)size);
	return 1;
}

static int64_t convert_time(struct ftrace_stream *stream, uint64_t stamp)
{
	return (int64_t)stamp + CONTAINER_OF(stream, struct pipe, stream)->clock_offset;
}

struct pipes *pipes_open(const struct instance *instance, struct ftrace_merge *merge,
			 struct error *err)
{
	AUTO(pipes_close) struct pipes *pipes = NEW(struct pipes);
	size_t page_size = instance_page_size(instance);
	int64_t clock_offset = clocks_namespace_offset();

	for (unsigned cpu = 0, cpus = instance_cpus(instance); cpu < cpus; cpu++) {
		AUTO(free) char *path = memory_format("per_cpu/cpu%u/trace_pipe_raw", cpu);
		int fd = openat(instance->folder, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0 && errno == ENOENT)
			continue;
		if (fd < 0) {
			error_errno(err, "cannot open tracefs's %s", path);
			return NULL;
		}
		struct pipe *pipe = *VECTOR_ADD(pipes->all) = NEW(struct pipe);

		*pipe = (struct pipe){ { next_page, cpu },       instance,    fd, 0, page_size,
				       memory_new(1, page_size), clock_offset };
		if (clock_offset)
			pipe->stream.convert_time = convert_time;
	}
	for (size_t i = 0; i < pipes->all.count; i++)
		ftrace_merge_add(merge, &pipes->all.items[i]->stream);
	return TAKE(pipes);
}

void pipes_close(struct pipes *pipes)
{
	for (size_t i = 0; i < pipes->all.count; i++) {
		close(pipes->all.items[i]->fd);
		free(pipes->all.items[i]->page);
		free(pipes->all.items[i]);
	}
	VECTOR_FREE(pipes->all);
	free(pipes);
}
