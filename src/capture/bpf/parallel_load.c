/*
 * libbpf calls a hook with each program when it is relocated and ready. The hook keeps a copy, and
 * leaves libbpf a program that does nothing.
 */
#include "capture/bpf/parallel_load.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>

#include "base/helper_thread.h"
#include "base/vector.h"
#include "capture/bpf/settings.h"
#include "capture/memory_limit.h"

#define THREADS_MAX 8
/* A check takes up to 16 MiB, which recent kernels charge to the cgroup that asks for it. */
#define MEMORY_FOR_EACH_HELPER (128 << 20)

struct job {
	struct program_load *load;
	struct bpf_prog_load_opts options;
	struct bpf_insn *instructions;
	size_t length;
};

struct work {
	struct program_load *loads;
	bool logged;
	VECTOR(struct job) jobs;
	atomic_size_t taken;
	atomic_int failure;
};

/* The hook has no argument of the caller's. */
static struct work *current;

static int set_aside(struct bpf_program *code, struct bpf_prog_load_opts *options, long cookie)
{
	struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
				      { .code = BPF_JMP | BPF_EXIT } };
	struct program_load *load = current->loads;

	while (load->code != code)
		load++;
	options->attach_btf_id = load->tracepoint_type;
	if (current->logged)
		return 0;
	struct job *job = VECTOR_ADD(current->jobs);

	*job = (struct job){ load, *options, .length = bpf_program__insn_cnt(code) };
	job->options.sz = sizeof(job->options);
	job->instructions = NEW_ARRAY(struct bpf_insn, job->length);
	memcpy(job->instructions, bpf_program__insns(code), job->length * sizeof(struct bpf_insn));
	options->prog_btf_fd = options->func_info_cnt = options->line_info_cnt = 0;
	options->func_info = options->line_info = NULL;
	return bpf_program__set_insns(code, nothing, ARRAY_COUNT(nothing));
}

void parallel_load_register(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_prepare_load_fn = set_aside);
	static bool registered;

	if (registered)
		return;
	registered = true;
	libbpf_register_prog_handler("tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, &handler);
	libbpf_register_prog_handler("tracepoint/", BPF_PROG_TYPE_TRACEPOINT, 0, &handler);
}

static void *take_jobs(void *context)
{
	struct work *work = context;

	for (size_t next; !work->failure && (next = work->taken++) < work->jobs.count;) {
		struct job *job = &work->jobs.items[next];
		const struct bpf_program *code = job->load->code;
		int fd = bpf_prog_load(bpf_program__type(code), bpf_program__name(code),
				       PROGRAMS_LICENSE, job->instructions, job->length,
				       &job->options);

		if (fd < 0)
			work->failure = -fd;
		else
			job->load->fd = fd;
	}
	return NULL;
}

static int longest_first(const void *a, const void *b)
{
	return COMPARE(((const struct job *)b)->length, ((const struct job *)a)->length);
}

static void run_jobs(struct work *work)
{
	pthread_t helpers[THREADS_MAX - 1];
	size_t started = 0, spare = spare_cpus(),
	       affordable = memory_limit_bytes() / MEMORY_FOR_EACH_HELPER;
	size_t wanted = MIN(MIN(spare, affordable), ARRAY_COUNT(helpers));

	VECTOR_SORT(work->jobs, longest_first);
	while (started < wanted && helper_thread_start(&helpers[started], take_jobs, work) == 0)
		started++;
	take_jobs(work);
	while (started)
		pthread_join(helpers[--started], NULL);
}

int parallel_load(struct bpf_object *object, struct program_load *loads, size_t count, bool logged)
{
	struct work work = { loads, logged };

	current = &work;
	work.failure = -bpf_object__load(object);
	current = NULL;
	/* The kernel's types, which have been read and freed, took more than all the rest. */
	malloc_trim(0);
	run_jobs(&work);
	for (size_t i = 0; logged && !work.failure && i < count; i++)
		loads[i].fd = fcntl(bpf_program__fd(loads[i].code), F_DUPFD_CLOEXEC, 0);
	for (size_t i = 0; i < work.jobs.count; i++)
		free(work.jobs.items[i].instructions);
	VECTOR_FREE(work.jobs);
	errno = work.failure;
	return work.failure ? -1 : 0;
}
