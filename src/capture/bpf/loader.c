/* The table of programs, and their way into the kernel through libbpf. */
#include "capture/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/bpf/casting.skel.h"
#include "capture/bpf/counter_record.h"
#include "capture/bpf/parallel_load.h"
#include "capture/bpf/preemption.h"
#include "capture/bpf/probing.skel.h"
#include "capture/bpf/rings.h"
#include "capture/bpf/type_subset.h"
#include "capture/ftrace/files.h"

#define SURVEY_PROGRAM "survey_sleepers"

struct program {
	struct program_row row;
	unsigned copy_count; /* the program itself, and its spares */
	size_t first_copy;   /* among the loads */
};

struct loader {
	struct capture_plan *plan;
	struct bpf_object *object;
	struct shared *shared;
	VECTOR(struct program) chosen; /* in the order of attaching */
	VECTOR(struct program_load) loads;
	VECTOR(int) links;
	struct map tracepoints;
	int types;          /* a file with what type_subset() gives; or -1 */
	int tracefs;        /* only for classic programs; or -1 */
	uint64_t unrescued; /* at the last look */
};

static const char *tracepoint_of(const struct bpf_program *program)
{
	return strrchr(bpf_program__section_name(program), '/') + 1;
}

static void add_copy(struct loader *loader, struct program *program, const char *suffix)
{
	AUTO(free) char *name = memory_format("%s%s", program->row.name, suffix);
	struct bpf_program *code = bpf_object__find_program_by_name(loader->object, name);

	bpf_program__set_autoload(code, true);
	*VECTOR_ADD(loader->loads) = (struct program_load){
		code,
		bpf_program__type(code) == BPF_PROG_TYPE_TRACING
			? tracepoint_type(&loader->tracepoints, tracepoint_of(code))
			: 0,
		.fd = -1,
	};
	program->copy_count++;
}

static void consider(struct loader *loader, const struct program_row *row,
		     const struct settings *settings)
{
	static const char *const suffixes[1 + SPARES_MAX] = { "", "_1", "_2", "_3" };
	struct bpf_program *code = bpf_object__find_program_by_name(loader->object, row->name);

	/* The process programs keep the scope up to date, so they always run. */
	if (!(row->events & (settings->events | PROCESS_EVENTS)))
		return;
	if (!tracepoint_type(&loader->tracepoints, tracepoint_of(code))) {
		if (!row->optional)
			plan_lacks_tracepoint(loader->plan, row->events, tracepoint_of(code));
		return;
	}
	struct program *program = VECTOR_ADD(loader->chosen);

	*program = (struct program){ *row, .first_copy = loader->loads.count };
	if (settings->classic && row->has_classic) {
		add_copy(loader, program, "_classic");
		return;
	}
	for (unsigned copy = 0; copy <= program_spares(row, settings->spares); copy++)
		add_copy(loader, program, suffixes[copy]);
}

static void choose_programs(struct loader *loader, const struct settings *settings)
{
	struct bpf_map *table = bpf_object__find_map_by_name(loader->object, PROGRAMS_SECTION);
	size_t size;
	const struct program_row *rows = bpf_map__initial_value(table, &size);
	struct bpf_program *code;

	bpf_map__set_autocreate(table, false);
	bpf_object__for_each_program(code, loader->object) bpf_program__set_autoload(
		code, bpf_program__expected_attach_type(code) == BPF_TRACE_ITER &&
			      strcmp(bpf_program__name(code), "list_registers") != 0);
	for (unsigned order = ATTACH_FIRST; order <= ATTACH_LAST; order++)
		for (size_t i = 0; i < size / sizeof(*rows); i++)
			if (rows[i].order == order)
				consider(loader, &rows[i], settings);
}

/* Opens a tracepoint, "system/name", for a classic program. It counts nothing. */
static int open_perf_event(int tracefs, const char *tracepoint)
{
	AUTO(free) char *path = memory_format("events/%s/id", tracepoint);
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.config = tracefs_number(tracefs, path, ""),
		.disabled = true,
	};

	return (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Containers often forbid the call itself. It fails with EFAULT if it is allowed. */
static bool classic_programs_work(struct loader *loader)
{
	struct error ignored;

	loader->tracefs = tracefs_open(&ignored);
	return loader->tracefs >= 0 &&
	       tracefs_number(loader->tracefs, "events/raw_syscalls/sys_enter/id", "") &&
	       syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0) < 0 && errno == EFAULT;
}

static void guard_against_preemption(struct loader *loader, const struct btf *kernel,
				     struct settings *settings)
{
	const char *asked = getenv("KTRAIL_BPF_SPARES");

	if (asked && strcmp(asked, "classic") != 0) {
		settings->spares = (__u8)MIN(strtoul(asked, NULL, 10), SPARES_MAX);
	} else if (asked || programs_can_be_preempted(kernel)) {
		/* Tasks spend far less of their time in the other programs than in those of calls.
		 */
		settings->classic = classic_programs_work(loader);
		settings->spares = settings->classic ? SPARES_MAX - 1 : SPARES_MAX;
	}
	if (settings->spares)
		bpf_map__set_value_size(bpf_object__find_map_by_name(loader->object, "task_marks"),
					TID_LIMIT);
}

/* A verifier log is no use to a user, but is to someone who ports the programs. */
static bool wants_log(void)
{
	return getenv("KTRAIL_BPF_LOG");
}

static struct btf *kernel_types(void)
{
	if (!wants_log())
		libbpf_set_print(NULL);
	return btf__load_vmlinux_btf();
}

/* libbpf reads the file of types only when it loads the object. Without, the kernel's own. */
static struct bpf_object *open_object(const struct btf *kernel, int types)
{
	AUTO(free) char *path = memory_format("/proc/self/fd/%d", types);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "ktrail",
		    .btf_custom_path = types < 0 ? NULL : path);
	bool can_cast = btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
	size_t size;
	const void *bytes = can_cast ? casting__elf_bytes(&size) : probing__elf_bytes(&size);

	parallel_load_register();
	return bpf_object__open_mem(bytes, size, &options);
}

struct bpf_object *loader_open_object(void)
{
	struct btf *kernel = kernel_types();
	struct bpf_object *object = kernel ? open_object(kernel, -1) : NULL;

	btf__free(kernel);
	return object;
}

static struct bpf_map *map_named(const struct loader *loader, const char *name)
{
	return bpf_object__find_map_by_name(loader->object, name);
}

static struct btf *write_types(struct loader *loader, const struct btf *kernel)
{
	struct btf *subset =
		type_subset(kernel, bpf_object__btf(loader->object), &loader->tracepoints);
	uint32_t size = 0;
	const void *bytes = subset ? btf__raw_data(subset, &size) : NULL;

	if (bytes && write(loader->types, bytes, size) == (ssize_t)size)
		return subset;
	btf__free(subset);
	return NULL;
}

/* These two return -1 and leave the reason in errno. */
static int prepare(struct loader *loader, struct settings *settings)
{
	struct btf *kernel = kernel_types();

	loader->types = memfd_create("types", MFD_CLOEXEC);
	loader->object = kernel ? open_object(kernel, loader->types) : NULL;
	struct btf *subset = loader->object ? write_types(loader, kernel) : NULL;

	if (subset) {
		guard_against_preemption(loader, kernel, settings);
		choose_programs(loader, settings);
		if (settings->owners)
			settings->btrfs = btrfs_layout_find(kernel);
	}
	btf__free(kernel);
	if (!subset)
		return -1;
	btf__free(subset);
	bpf_program__set_autoload(bpf_object__find_program_by_name(loader->object, SURVEY_PROGRAM),
				  settings->events & EVENT_BIT(WAIT_STATE));
	bpf_map__set_value_size(map_named(loader, "rings"),
				(uint32_t)ring_stride(settings->ring_bytes));
	bpf_map__set_max_entries(map_named(loader, "rings"), settings->ring_count);
	if (settings->counts_calls)
		bpf_map__set_max_entries(map_named(loader, "call_counters"), CALL_COUNTERS);
	bpf_map__set_max_entries(map_named(loader, "chosen_cgroups"),
				 (uint32_t)loader->plan->cgroups.count + 1);
	bpf_map__set_max_entries(map_named(loader, "targets"),
				 (uint32_t)loader->plan->targets.count + 1);
	return bpf_map__set_initial_value(map_named(loader, SETTINGS_SECTION), settings,
					  sizeof(*settings)) < 0
		       ? -1
		       : 0;
}

static int load(struct loader *loader)
{
	if (parallel_load(loader->object, loader->loads.items, loader->loads.count, wants_log()) <
	    0)
		return -1;
	void *shared = mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE, MAP_SHARED,
			    loader_map(loader, SHARED_SECTION), 0);

	loader->shared = shared == MAP_FAILED ? NULL : shared;
	return loader->shared ? 0 : -1;
}

static struct loader *try_to_load(struct capture_plan *plan, uint64_t events, uint64_t buffer_bytes,
				  struct settings *settings, struct error *err)
{
	AUTO(loader_close) struct loader *loader = NEW(struct loader);

	loader->plan = plan;
	loader->types = loader->tracefs = -1;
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
	for (size_t i = 0; i < loader->loads.count; i++)
		close_fd(&loader->loads.items[i].fd);
	bpf_object__close(loader->object);
	close_fd(&loader->types);
	close_fd(&loader->tracefs);
	VECTOR_FREE(loader->chosen);
	VECTOR_FREE(loader->loads);
	VECTOR_FREE(loader->links);
	map_free(&loader->tracepoints);
	free(loader);
}

/* Gives the link's descriptor. */
static int attach(const struct loader *loader, const struct program_load *load)
{
	if (load->tracepoint_type)
		return bpf_raw_tracepoint_open(NULL, load->fd);
	AUTO_VALUE(close_fd)
	int event = open_perf_event(loader->tracefs,
				    strchr(bpf_program__section_name(load->code), '/') + 1);

	return event < 0 ? -1 : bpf_link_create(load->fd, event, BPF_PERF_EVENT, NULL);
}

int loader_attach(struct loader *loader, struct error *err)
{
	for (size_t i = 0; i < loader->loads.count; i++) {
		int link = attach(loader, &loader->loads.items[i]);

		if (link < 0)
			return error_errno(err, "attaching to the tracepoint %s",
					   tracepoint_of(loader->loads.items[i].code));
		*VECTOR_ADD(loader->links) = link;
	}
	return 0;
}

void loader_detach(struct loader *loader)
{
	while (loader->links.count)
		close_fd(&loader->links.items[--loader->links.count]);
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

int loader_run_iterator(struct bpf_program *iterator, const struct bpf_iter_attach_opts *options,
			struct buffer *output)
{
	struct bpf_link *link = bpf_program__attach_iter(iterator, options);
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	int result = fd < 0 ? -1 : read_all(fd, output), reason = errno;

	close_fd(&fd);
	bpf_link__destroy(link);
	errno = reason;
	return result;
}

static int iterate(struct loader *loader, const char *program, struct buffer *found,
		   struct error *err)
{
	struct bpf_program *iterator = bpf_object__find_program_by_name(loader->object, program);

	if (loader_run_iterator(iterator, NULL, found) < 0)
		return error_errno(err, "listing the tasks");
	return 0;
}

int loader_find_scope(struct loader *loader, struct buffer *found, struct error *err)
{
	for (size_t i = 0; i < loader->plan->targets.count; i++) {
		const struct plan_target *target = &loader->plan->targets.items[i];
		uint32_t mode = target->at_exec ? TARGET_AT_EXEC : TARGET_NOW;

		if (bpf_map_update_elem(loader_map(loader, "targets"), &target->pid, &mode, 0) < 0)
			return error_errno(err, "adding process %d to the scope", target->pid);
	}
	return iterate(loader, "find_scope", found, err);
}

int loader_review_scope(struct loader *loader, bool names_doubted, struct buffer *found,
			struct error *err)
{
	loader->shared->names_doubted = names_doubted;
	return iterate(loader, "find_scope", found, err);
}

int loader_survey_sleepers(struct loader *loader, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer nothing = { 0 };

	return iterate(loader, SURVEY_PROGRAM, &nothing, err);
}

int loader_map(const struct loader *loader, const char *name)
{
	return bpf_object__find_map_fd_by_name(loader->object, name);
}

const volatile struct shared *loader_shared(const struct loader *loader)
{
	return loader->shared;
}

static uint64_t misses_of(const struct program_load *load)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(load->fd, &info, &size) < 0 ? 0 : info.recursion_misses;
}

/*
 * An event with spares is lost if the first copy was skipped and none stepped in. One may still be
 * about to, so until the end such a loss must show in two looks running. Nor can more be lost than
 * any one copy has missed.
 */
struct skips loader_skips(struct loader *loader, bool final)
{
	uint64_t first_copies = 0, at_most = 0, earlier = loader->unrescued;
	struct skips skips = { 0 };

	for (size_t i = 0; i < loader->chosen.count; i++) {
		const struct program *program = &loader->chosen.items[i];

		if (program->row.silent)
			continue;
		const struct program_load *copies = &loader->loads.items[program->first_copy];
		uint64_t first = misses_of(copies), fewest = first;

		for (unsigned copy = 1; fewest && copy < program->copy_count; copy++)
			fewest = MIN(fewest, misses_of(&copies[copy]));
		if (program->row.events & PROCESS_EVENTS)
			skips.of_processes += fewest;
		if (program->copy_count == 1) {
			skips.events += first;
		} else {
			first_copies += first;
			at_most += fewest;
		}
	}
	uint64_t rescues = loader_shared(loader)->rescues;

	loader->unrescued = MIN(first_copies - MIN(rescues, first_copies), at_most);
	skips.events += final ? loader->unrescued : MIN(loader->unrescued, earlier);
	return skips;
}
