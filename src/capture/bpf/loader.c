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

struct program {
	struct program_row row;
	struct bpf_program *code;
	struct bpf_link *link;
};

struct programs {
	VECTOR(struct program) all; /* in the order of attaching */
};

struct loader {
	const struct engine_context *context;
	struct bpf_object *object;
	struct shared *shared;
	struct programs chosen;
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

/* Those that serve any of the events. */
static struct programs list_programs(struct bpf_object *object, uint64_t events)
{
	struct bpf_map *table = bpf_object__find_map_by_name(object, PROGRAMS_SECTION);
	struct programs programs = { 0 };
	size_t size;
	const struct program_row *rows = bpf_map__initial_value(table, &size);

	bpf_map__set_autocreate(table, false);
	for (unsigned order = ATTACH_FIRST; order <= ATTACH_LAST; order++) {
		for (size_t i = 0; i < size / sizeof(*rows); i++) {
			struct bpf_program *code =
				bpf_object__find_program_by_name(object, rows[i].name);

			bpf_program__set_autoload(code, false);
			if (rows[i].order == order && rows[i].events & events)
				*VECTOR_ADD(programs.all) = (struct program){ rows[i], code };
		}
	}
	return programs;
}

/* The group of the first event that the program serves. */
static const char *group_of(struct trace *trace, const struct program *program)
{
	if (program->row.events == NEEDS_OWNERS)
		return "owners";
	const char *name = trace_type(trace, __builtin_ctzll(program->row.events))->name;

	return trace_string(trace, names_add(&trace->names, name, strcspn(name, ".")))->text;
}

/* The process programs keep the scope up to date, so they always run. */
static void choose_programs(struct loader *loader, const struct btf *kernel, uint64_t events)
{
	struct programs wanted = list_programs(loader->object, events | PROCESS_EVENTS);
	struct trace *trace = loader->context->trace;

	for (size_t i = 0; i < wanted.all.count; i++) {
		const struct program *program = &wanted.all.items[i];

		if (kernel_has(kernel, program->code)) {
			bpf_program__set_autoload(program->code, true);
			*VECTOR_ADD(loader->chosen.all) = *program;
		} else if (!program->row.optional && !program->row.is_spare) {
			trace_warn(trace, "this kernel has no tracepoint %s, so %s is incomplete",
				   tracepoint_of(program->code), group_of(trace, program));
		}
	}
	VECTOR_FREE(wanted.all);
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
	VECTOR_FREE(loader->chosen.all);
	free(loader);
}

int loader_attach(struct loader *loader, struct error *err)
{
	for (size_t i = 0; i < loader->chosen.all.count; i++) {
		struct program *program = &loader->chosen.all.items[i];

		program->link = bpf_program__attach(program->code);
		if (!program->link)
			return error_errno(err, "attaching to the tracepoint %s",
					   tracepoint_of(program->code));
	}
	return 0;
}

void loader_detach(struct loader *loader)
{
	for (size_t i = loader->chosen.all.count; i--;)
		bpf_link__destroy(TAKE(loader->chosen.all.items[i].link));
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

	for (size_t i = 0; i < loader->chosen.all.count; i++) {
		const struct program *program = &loader->chosen.all.items[i];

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

static void examine_group(struct trace *trace, const struct programs *programs, const char *group,
			  const struct btf *kernel, capture_check_fn *report, void *context)
{
	char detail[128] = "this kernel has the tracepoints of these events";
	struct capture_check check = { group, true, detail };

	for (size_t i = 0; i < programs->all.count; i++) {
		const struct program *program = &programs->all.items[i];

		if (group_of(trace, program) != group || program->row.optional ||
		    kernel_has(kernel, program->code))
			continue;
		snprintf(detail, sizeof(detail), "this kernel has no tracepoint %s",
			 tracepoint_of(program->code));
		check.works = false;
		check.remedy = "use a kernel that is built with it, such as the distribution's own";
	}
	report(context, &check);
}

void loader_examine(capture_check_fn *report, void *context)
{
	AUTO(trace_destroy) struct trace *trace = trace_create();
	AUTO_VALUE(map_free) struct map seen = { 0 };
	struct btf *kernel = kernel_types();
	struct bpf_object *object = kernel ? open_object(kernel) : NULL;
	struct programs programs = { 0 };

	if (object)
		programs = list_programs(object, UINT64_MAX);
	for (size_t i = 0; i < programs.all.count; i++) {
		const char *group = group_of(trace, &programs.all.items[i]);

		if (!(*map_at(&seen, (uintptr_t)group, 0))++)
			examine_group(trace, &programs, group, kernel, report, context);
	}
	VECTOR_FREE(programs.all);
	btf__free(kernel);
	bpf_object__close(object);
}
