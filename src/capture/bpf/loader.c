/* The table of programs, and their way into the kernel through libbpf. */
#include "capture/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/bpf/casting.skel.h"
#include "capture/bpf/probing.skel.h"
#include "capture/bpf/rings.h"

struct program {
	struct program_row row;
	struct bpf_program *code;
	struct bpf_link *link;
};

struct loader {
	struct capture_plan *plan;
	struct bpf_object *object;
	struct shared *shared;
	VECTOR(struct program) chosen; /* in the order of attaching */
	uint64_t covered_misses;       /* of the programs with a spare, at the last look */
};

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

static void consider(struct loader *loader, const struct program_row *row, const struct btf *kernel,
		     uint64_t events)
{
	struct bpf_program *code = bpf_object__find_program_by_name(loader->object, row->name);
	bool chosen = row->events & events;

	if (chosen && !kernel_has(kernel, code)) {
		if (!row->optional)
			plan_lacks_tracepoint(loader->plan, row->events, tracepoint_of(code));
		chosen = false;
	}
	bpf_program__set_autoload(code, chosen);
	if (chosen)
		*VECTOR_ADD(loader->chosen) = (struct program){ *row, code };
}

/* The process programs keep the scope up to date, so they always run. */
static void choose_programs(struct loader *loader, const struct btf *kernel, uint64_t events)
{
	struct bpf_map *table = bpf_object__find_map_by_name(loader->object, PROGRAMS_SECTION);
	size_t size;
	const struct program_row *rows = bpf_map__initial_value(table, &size);

	bpf_map__set_autocreate(table, false);
	for (unsigned order = ATTACH_FIRST; order <= ATTACH_LAST; order++)
		for (size_t i = 0; i < size / sizeof(*rows); i++)
			if (rows[i].order == order)
				consider(loader, &rows[i], kernel, events | PROCESS_EVENTS);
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
		choose_programs(loader, kernel, settings->events);
	btf__free(kernel);
	if (!loader->object)
		return -1;
	bpf_map__set_value_size(map_named(loader, "rings"),
				(uint32_t)ring_stride(settings->ring_bytes));
	bpf_map__set_max_entries(map_named(loader, "rings"), settings->ring_count);
	bpf_map__set_max_entries(map_named(loader, "targets"),
				 (uint32_t)loader->plan->targets.count + 1);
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

static struct loader *try_to_load(struct capture_plan *plan, uint64_t events, uint64_t buffer_bytes,
				  struct settings *settings, struct error *err)
{
	AUTO(loader_close) struct loader *loader = NEW(struct loader);

	loader->plan = plan;
	settings_from_plan(settings, plan, events, buffer_bytes);
	if (prepare(loader, settings) == 0 && load(loader) == 0)
		return TAKE(loader);
	error_errno(err, "the kernel refused ktrail's BPF programs");
	return NULL;
}

static bool loads(struct capture_plan *plan, uint64_t events)
{
	struct settings settings;
	struct error ignored;
	AUTO(loader_close)
	struct loader *loader = try_to_load(plan, events, 1, &settings, &ignored);

	return loader;
}

/*
 * One program that reads a field which this kernel lacks makes the whole load fail. So the groups
 * are added one by one, with the smallest buffers, and those that the kernel takes stay.
 */
static uint64_t loadable_events(struct capture_plan *plan)
{
	uint64_t taken = plan->events & (builtin_events(TAKEN_ALWAYS) | FUNC_EVENTS);

	if (!loads(plan, taken))
		return 0;
	for (uint64_t left = plan->events & ~taken; left;) {
		uint64_t group = plan_group(plan, left).events & left;

		left &= ~group;
		if (loads(plan, taken | group))
			taken |= group;
		else
			plan_add_gap(plan, group, "set KTRAIL_BPF_LOG=1 for its reasons",
				     "this kernel refuses some of ktrail's BPF programs");
	}
	return taken;
}

struct loader *loader_load(struct capture_plan *plan, uint64_t buffer_bytes,
			   struct settings *settings, struct error *err)
{
	struct loader *loader = try_to_load(plan, plan->events, buffer_bytes, settings, err);
	uint64_t events = loader ? plan->events : loadable_events(plan);

	if (events == plan->events) {
		if (!loader)
			error_append(err, " (try a smaller --buffer)");
		return loader;
	}
	if (events & ~builtin_events(TAKEN_ALWAYS))
		return try_to_load(plan, events, buffer_bytes, settings, err);
	error_set(err, "the kernel refused ktrail's BPF programs (KTRAIL_BPF_LOG=1 says why)");
	err->code = ENOTSUP;
	return NULL;
}

void loader_close(struct loader *loader)
{
	loader_detach(loader);
	if (loader->shared)
		munmap(loader->shared, sizeof(*loader->shared));
	bpf_object__close(loader->object);
	VECTOR_FREE(loader->chosen);
	free(loader);
}

int loader_attach(struct loader *loader, struct error *err)
{
	for (size_t i = 0; i < loader->chosen.count; i++) {
		struct program *program = &loader->chosen.items[i];

		program->link = bpf_program__attach(program->code);
		if (!program->link)
			return error_errno(err, "attaching to the tracepoint %s",
					   tracepoint_of(program->code));
	}
	return 0;
}

void loader_detach(struct loader *loader)
{
	for (size_t i = loader->chosen.count; i--;)
		bpf_link__destroy(TAKE(loader->chosen.items[i].link));
}

int loader_follow_disks(struct loader *loader, const struct device_list *disks, struct error *err)
{
	for (size_t i = 0; i < disks->count; i++)
		if (bpf_map_update_elem(loader_map(loader, "disks"), &disks->items[i],
					&disks->items[i], BPF_ANY) < 0)
			return error_errno(err, "choosing the devices");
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
	for (size_t i = 0; i < loader->plan->targets.count; i++) {
		const struct plan_target *target = &loader->plan->targets.items[i];
		uint32_t mode = target->at_exec ? TARGET_AT_EXEC : TARGET_NOW;

		if (bpf_map_update_elem(loader_map(loader, "targets"), &target->pid, &mode, 0) < 0)
			return error_errno(err, "adding process %d to the scope", target->pid);
	}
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

	for (size_t i = 0; i < loader->chosen.count; i++) {
		const struct program *program = &loader->chosen.items[i];

		if (program->row.has_spare)
			covered += misses_of(program->code);
		else if (program->row.is_spare)
			spares += misses_of(program->code);
		else
			plain += misses_of(program->code);
	}
	uint64_t rescues = loader_shared(loader)->rescues, due = final ? covered : earlier;

	loader->covered_misses = covered;
	return plain + (due > rescues ? MIN(due - rescues, spares) : 0);
}
