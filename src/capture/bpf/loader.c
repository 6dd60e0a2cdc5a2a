/* The table of programs, and their way into the kernel through libbpf. */
#include "capture/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "capture/bpf/call_shapes.h"
#include "capture/bpf/casting.skel.h"
#include "capture/bpf/probing.skel.h"
#include "capture/bpf/rings.h"
#include "capture/bpf/subscription.h"

#define ALWAYS UINT64_MAX
#define FOLLOWS_IO (BLOCK_EVENTS | NEEDS_OWNERS)

/* In the order of attaching: a return is hooked before its entry, and an end before its start. */
static const struct program {
	const char *name;
	const char *group;
	uint64_t events;          /* it is loaded if one of these is wanted */
	bool optional;            /* a kernel without the tracepoint does not need the program */
	bool has_spare, is_spare; /* see block.bpf.c */
} programs[] = {
	{ "process_exit", "process", ALWAYS },
	{ "process_rename", "process", ALWAYS },
	{ "process_exec", "process", ALWAYS },
	{ "process_fork", "process", ALWAYS },
	{ "call_return", "syscall", BIT(EVENT_SYSCALL_RETURN) | FILE_EVENTS | NEEDS_OWNERS },
	{ "call_enter", "syscall", BIT(EVENT_SYSCALL_ENTRY) | FILE_EVENTS | NEEDS_OWNERS },
	{ "sched_switch", "sched", BIT(EVENT_SCHED_SWITCH) },
	{ "sched_wakeup", "sched", BIT(EVENT_SCHED_WAKEUP) },
	{ "sched_wakeup_new", "sched", BIT(EVENT_SCHED_WAKEUP) },
	{ "page_fault", "page", BIT(EVENT_PAGE_FAULT) },
	{ "net_receive", "net", BIT(EVENT_NET_RECEIVE) },
	{ "net_transmit", "net", BIT(EVENT_NET_TRANSMIT) },
	{ "signal_send", "signal", BIT(EVENT_SIGNAL_SEND) },
	{ "signal_deliver", "signal", BIT(EVENT_SIGNAL_DELIVER) },
	{ "irq_return", "irq", BIT(EVENT_IRQ_RETURN) },
	{ "irq_entry", "irq", BIT(EVENT_IRQ_ENTRY) },
	{ "softirq_return", "irq", BIT(EVENT_IRQ_RETURN) },
	{ "softirq_entry", "irq", BIT(EVENT_IRQ_ENTRY) },
	{ "block_complete", "block", FOLLOWS_IO, .has_spare = true },
	{ "block_complete_spare", "block", FOLLOWS_IO, .is_spare = true },
	{ "bio_complete", "block", FOLLOWS_IO, .has_spare = true },
	{ "bio_complete_spare", "block", FOLLOWS_IO, .is_spare = true },
	{ "block_requeue", "block", BIT(EVENT_BLOCK_REQUEUE), .has_spare = true },
	{ "block_requeue_spare", "block", BIT(EVENT_BLOCK_REQUEUE), .is_spare = true },
	{ "block_issue", "block", FOLLOWS_IO },
	{ "block_insert", "block", BIT(EVENT_BLOCK_INSERT) },
	{ "block_absorb", "block", FOLLOWS_IO },
	{ "block_frontmerge", "block", FOLLOWS_IO },
	{ "block_backmerge", "block", FOLLOWS_IO },
	{ "block_getrq", "block", FOLLOWS_IO },
	{ "block_split", "block", FOLLOWS_IO },
	{ "block_queue", "block", FOLLOWS_IO },
	{ "block_remap", "block", FOLLOWS_IO },
	{ "block_request_remap", "block", BIT(EVENT_BLOCK_REMAP) },
	{ "block_unplug", "block", BIT(EVENT_BLOCK_UNPLUG) },
	{ "block_plug", "block", BIT(EVENT_BLOCK_PLUG) },
	{ "direct_begin", "owners", NEEDS_OWNERS, .optional = true },
	{ "direct_step", "owners", NEEDS_OWNERS },
	{ "page_remove", "owners", NEEDS_OWNERS },
	{ "page_dirty", "owners", NEEDS_OWNERS },
};

struct loader {
	const struct engine_context *context;
	struct bpf_object *object;
	struct shared *shared;
	struct bpf_program *chosen[ARRAY_COUNT(programs)];
	struct bpf_link *links[ARRAY_COUNT(programs)];
	uint64_t covered_misses; /* of the programs with a spare, at the last look */
};

void loader_plan(const struct engine_context *context, struct settings *settings)
{
	*settings = (struct settings){ .whole_system = context->request->all };
	subscription_settle(context, settings);
	call_shapes_fill(settings->calls);
	if (getrandom(&settings->secret, sizeof(settings->secret), GRND_INSECURE) < 0)
		settings->secret = (uint32_t)getpid() * 0x9e3779b9U;
}

static const char *tracepoint_of(const struct bpf_program *program)
{
	return strchr(bpf_program__section_name(program), '/') + 1;
}

static bool kernel_has(const struct btf *kernel, const struct bpf_program *program)
{
	char name[128];

	snprintf(name, sizeof(name), "btf_trace_%s", tracepoint_of(program));
	return btf__find_by_name_kind(kernel, name, BTF_KIND_TYPEDEF) > 0;
}

static void choose_programs(struct loader *loader, const struct btf *kernel)
{
	uint64_t events = subscription_events(loader->context);

	for (size_t i = 0; i < ARRAY_COUNT(programs); i++) {
		struct bpf_program *program =
			bpf_object__find_program_by_name(loader->object, programs[i].name);
		bool chosen = programs[i].events == ALWAYS || programs[i].events & events;

		if (chosen && !kernel_has(kernel, program)) {
			if (!programs[i].optional && !programs[i].is_spare)
				trace_warn(loader->context->trace,
					   "this kernel has no tracepoint %s, so %s is incomplete",
					   tracepoint_of(program), programs[i].group);
			chosen = false;
		}
		bpf_program__set_autoload(program, chosen);
		loader->chosen[i] = chosen ? program : NULL;
	}
}

static struct btf *kernel_types(void)
{
	/* A verifier log is no use to a user, but is to someone who ports the programs. */
	if (!getenv("KTRAIL_BPF_LOG"))
		libbpf_set_print(NULL);
	return btf__load_vmlinux_btf();
}

static struct bpf_object *open_object(const struct btf *kernel)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "ktrail");
	bool can_cast = btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
	size_t size;
	const void *bytes = can_cast ? casting__elf_bytes(&size) : probing__elf_bytes(&size);

	return bpf_object__open_mem(bytes, size, &options);
}

static struct bpf_map *map_named(const struct loader *loader, const char *name)
{
	return bpf_object__find_map_by_name(loader->object, name);
}

/* These two return -1 and leave the reason in errno. */
static int prepare(struct loader *loader, const struct settings *settings)
{
	struct btf *kernel = kernel_types();

	loader->object = kernel ? open_object(kernel) : NULL;
	if (loader->object)
		choose_programs(loader, kernel);
	btf__free(kernel);
	if (!loader->object)
		return -1;
	bpf_map__set_value_size(map_named(loader, "rings"),
				(uint32_t)ring_stride(settings->ring_bytes));
	bpf_map__set_max_entries(map_named(loader, "rings"), settings->ring_count);
	bpf_map__set_max_entries(map_named(loader, "targets"),
				 (uint32_t)loader->context->request->pids.count + 1);
	return bpf_map__set_initial_value(map_named(loader, SETTINGS_SECTION), settings,
					  sizeof(*settings)) < 0
		       ? -1
		       : 0;
}

static int load(struct loader *loader)
{
	if (bpf_object__load(loader->object) < 0)
		return -1;
	void *shared = mmap(NULL, sizeof(struct shared), PROT_READ, MAP_SHARED,
			    loader_map(loader, SHARED_SECTION), 0);

	loader->shared = shared == MAP_FAILED ? NULL : shared;
	return loader->shared ? 0 : -1;
}

static int explain_load(struct error *err)
{
	error_errno(err, "the kernel refused ktrail's BPF programs");
	if (err->code == ENOMEM || err->code == E2BIG)
		return error_append(err, " (try a smaller --buffer)");
	return error_append(err, " (they need Linux 6.1 or later; see `ktrail doctor`, or set "
				 "KTRAIL_BPF_LOG=1 for the kernel's reasons)");
}

struct loader *loader_load(const struct engine_context *context, const struct settings *settings,
			   struct error *err)
{
	AUTO(loader_close) struct loader *loader = NEW(struct loader);

	loader->context = context;
	if (prepare(loader, settings) < 0 || load(loader) < 0) {
		explain_load(err);
		return NULL;
	}
	return TAKE(loader);
}

void loader_close(struct loader *loader)
{
	loader_detach(loader);
	if (loader->shared)
		munmap(loader->shared, sizeof(*loader->shared));
	bpf_object__close(loader->object);
	free(loader);
}

int loader_attach(struct loader *loader, struct error *err)
{
	for (size_t i = 0; i < ARRAY_COUNT(programs); i++) {
		if (!loader->chosen[i])
			continue;
		loader->links[i] = bpf_program__attach(loader->chosen[i]);
		if (!loader->links[i])
			return error_errno(err, "attaching to the tracepoint %s",
					   tracepoint_of(loader->chosen[i]));
	}
	return 0;
}

void loader_detach(struct loader *loader)
{
	for (size_t i = ARRAY_COUNT(programs); i--;)
		bpf_link__destroy(TAKE(loader->links[i]));
}

int loader_follow_disks(struct loader *loader, const struct device_list *disks, struct error *err)
{
	for (size_t i = 0; i < disks->count; i++)
		if (bpf_map_update_elem(loader_map(loader, "disks"), &disks->items[i],
					&disks->items[i], BPF_ANY) < 0)
			return error_errno(err, "choosing the devices");
	return 0;
}

static int add_target(struct loader *loader, pid_t pid, uint32_t mode, struct error *err)
{
	if (bpf_map_update_elem(loader_map(loader, "targets"), &pid, &mode, BPF_ANY) < 0)
		return error_errno(err, "adding process %d to the scope", pid);
	return 0;
}

static int read_all(int fd, struct buffer *content)
{
	const size_t step = 64 << 10;

	for (;;) {
		ssize_t got = read(fd, buffer_reserve(content, step), step);

		/* The iterator gives up with EAGAIN after a long run of tasks without output. */
		if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
			return (int)got;
		content->size += (size_t)MAX(got, 0);
	}
}

int loader_find_scope(struct loader *loader, struct buffer *found, struct error *err)
{
	const struct engine_context *context = loader->context;

	for (size_t i = 0; i < context->request->pids.count; i++)
		if (add_target(loader, context->request->pids.items[i], TARGET_NOW, err) < 0)
			return -1;
	if (context->command && add_target(loader, context->command, TARGET_AT_EXEC, err) < 0)
		return -1;
	struct bpf_link *link = bpf_program__attach_iter(
		bpf_object__find_program_by_name(loader->object, "find_scope"), NULL);
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	int result = fd < 0 || read_all(fd, found) < 0 ? error_errno(err, "listing the tasks") : 0;

	if (fd >= 0)
		close(fd);
	bpf_link__destroy(link);
	return result;
}

int loader_map(const struct loader *loader, const char *name)
{
	return bpf_object__find_map_fd_by_name(loader->object, name);
}

const volatile struct shared *loader_shared(const struct loader *loader)
{
	return loader->shared;
}

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) < 0
		       ? 0
		       : info.recursion_misses;
}

/*
 * An event with a spare is lost only if both programs were skipped. The spare counts its rescue a
 * moment after the kernel counts the miss, so until the end the misses are taken one look late.
 */
uint64_t loader_misses(struct loader *loader, bool final)
{
	uint64_t plain = 0, covered = 0, spares = 0, earlier = loader->covered_misses;

	for (size_t i = 0; i < ARRAY_COUNT(programs); i++) {
		uint64_t misses = loader->chosen[i] ? misses_of(loader->chosen[i]) : 0;

		*(programs[i].has_spare  ? &covered
		  : programs[i].is_spare ? &spares
					 : &plain) += misses;
	}
	uint64_t rescues = loader_shared(loader)->rescues, due = final ? covered : earlier;

	loader->covered_misses = covered;
	return plain + (due > rescues ? MIN(due - rescues, spares) : 0);
}

/* Examines the run of rows that share the group of row `first`, and returns the row after it. */
static size_t examine_group(const struct bpf_object *object, const struct btf *kernel, size_t first,
			    capture_check_fn *report, void *context)
{
	struct capture_check check = { .feature = programs[first].group, .works = true };
	char detail[128] = "this kernel has the tracepoints of these events";
	size_t i = first;

	for (; i < ARRAY_COUNT(programs) && !strcmp(programs[i].group, check.feature); i++) {
		const struct bpf_program *program =
			bpf_object__find_program_by_name(object, programs[i].name);

		if (programs[i].optional || kernel_has(kernel, program))
			continue;
		snprintf(detail, sizeof(detail), "this kernel has no tracepoint %s",
			 tracepoint_of(program));
		check.works = false;
		check.remedy = "use a kernel that is built with it, such as the distribution's own";
	}
	check.detail = detail;
	report(context, &check);
	return i;
}

void loader_examine(capture_check_fn *report, void *context)
{
	struct btf *kernel = kernel_types();
	struct bpf_object *object = kernel ? open_object(kernel) : NULL;

	for (size_t i = 0; object && i < ARRAY_COUNT(programs);)
		i = examine_group(object, kernel, i, report, context);
	btf__free(kernel);
	bpf_object__close(object);
}
