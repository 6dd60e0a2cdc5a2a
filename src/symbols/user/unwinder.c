/* Walks a stack from frame to frame, and makes the trace's frames of it. */
#include "symbols/user/unwinder.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/units.h"
#include "symbols/user/source_lines.h"

#define PROC_INTERVAL_NS (100 * NS_PER_MS)
/* How far below the arguments of a program its first function, which has no rule, makes calls. */
#define FIRST_FRAME_BYTES 32

struct walk {
	struct unwinder *unwinder;
	struct address_space *space;
	int64_t now;
	stack_frame_id frames[USER_FRAMES_MAX];
	size_t count;
};

struct unwinder *unwinder_create(struct trace *trace, struct error *err)
{
	struct namer *namer = libdw_load(err) < 0 ? NULL : namer_create(err);
	struct rlimit files;

	if (!namer)
		return NULL;
	struct unwinder *unwinder = NEW(struct unwinder);

	/* Each module stays open, and a whole system has more than the usual 1,024. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	unwinder->trace = trace;
	unwinder->namer = namer;
	unwinder->frame_pointer_rule = unwind_rule_from_frame_pointer();
	unwinder->sweeps = 1;
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	namer_destroy(unwinder->namer);
	modules_free(&unwinder->modules);
	VECTOR_FREE(unwinder->sites);
	VECTOR_FREE(unwinder->named);
	free(unwinder->frame_pointer_rule);
	free(unwinder);
}

static stack_frame_id add_frame(struct unwinder *unwinder, const struct stack_frame *frame,
				struct code_site *site)
{
	stack_frame_id id = stack_frame_add(unwinder->trace, frame);

	*VECTOR_AT(unwinder->sites, id) = site;
	return id;
}

static struct stack_frame file_and_offset(struct trace *trace, const struct code_site *site)
{
	const struct module *module = site->module;
	const char *slash = strrchr(module->path, '/');
	AUTO(free)
	char *name = memory_format("%s+0x%" PRIx64, slash ? slash + 1 : module->path, site->offset);

	return (struct stack_frame){
		.address = site->offset,
		.name = trace_name(trace, name),
		.module = trace_name(trace, module->path),
		.build_id = trace_name(trace, module->build_id ? module->build_id : ""),
	};
}

static stack_frame_id bare_frame(struct unwinder *unwinder, struct code_site *site)
{
	if (LIKELY(site->sweeps == unwinder->sweeps))
		return site->frame;
	struct stack_frame frame = file_and_offset(unwinder->trace, site);

	if (!site->ticket)
		namer_ask(unwinder->namer, site);
	/* A line without a file is not shown. It keeps apart sites that would look alike. */
	frame.line = (uint32_t)site->ticket;
	site->sweeps = unwinder->sweeps;
	return site->frame = add_frame(unwinder, &frame, site);
}

/* A JIT names code before it runs it, so the file as it is after the event has the name. */
static const char *jit_name(struct walk *walk, uint64_t address)
{
	struct address_space *space = walk->space;

	if (!space->perf_map)
		space->perf_map = perf_map_create();
	if (walk->now >= space->perf_map_read_at) {
		space->perf_map_read_at = monotonic_ns();
		perf_map_update(space->perf_map, space->pids[0], space->inner_pid, space->born);
	}
	return perf_map_find(space->perf_map, address);
}

static void add_frame_without_file(struct walk *walk, uint64_t address, const char *name)
{
	struct trace *trace = walk->unwinder->trace;
	AUTO(free) char *number = name ? NULL : memory_format("0x%" PRIx64, address);
	struct stack_frame frame = { address, trace_name(trace, name ? name : number) };

	walk->frames[walk->count++] = add_frame(walk->unwinder, &frame, NULL);
}

static const struct code_mapping *mapping_at(struct walk *walk, uint64_t address)
{
	struct address_space *space = walk->space;
	const struct code_mapping *mapping = address_space_find(space, address);

	if (LIKELY(mapping))
		return mapping;
	if (!space->proc_read_at || walk->now - space->proc_read_at > PROC_INTERVAL_NS) {
		space->proc_read_at = walk->now;
		address_space_read_proc(space, &walk->unwinder->modules);
	}
	return address_space_find(space, address);
}

/*
 * Adds the frame at `pc`, and gives the rule that leads to its caller, or NULL. A return address
 * that is in no code is rubbish, and adds nothing.
 */
static const struct unwind_rule *visit(struct walk *walk, uint64_t pc, bool is_return_address)
{
	const struct code_mapping *mapping = mapping_at(walk, pc - is_return_address);
	struct code_site *site = NULL;

	if (!mapping) {
		if (!walk->count)
			add_frame_without_file(walk, pc, NULL);
		return NULL;
	}
	if (mapping->module)
		site = module_site(mapping->module, pc - mapping->start + mapping->offset,
				   is_return_address);
	/* Some JITs keep their code in a file of memory. */
	const char *name = site && site->address ? NULL : jit_name(walk, pc - is_return_address);

	if (name || !site) {
		add_frame_without_file(walk, pc, name);
		return walk->unwinder->frame_pointer_rule;
	}
	walk->frames[walk->count++] = bare_frame(walk->unwinder, site);
	if (!site->rule && site->may_guess)
		return walk->unwinder->frame_pointer_rule;
	return site->rule;
}

/* Returns whether it got to the outermost frame. */
static bool walk_frames(struct walk *walk, struct registers *registers,
			const struct stack_copy *stack)
{
	bool is_return_address = false;

	while (walk->count < USER_FRAMES_MAX) {
		const struct unwind_rule *rule = visit(walk, registers->pc, is_return_address);
		bool guessed = rule == walk->unwinder->frame_pointer_rule;
		uint64_t sp = registers->values[DWARF_SP];

		if (!rule)
			return false;
		if (rule->outermost ||
		    (guessed && walk->space->layout.stack_start - sp <= FIRST_FRAME_BYTES))
			return true;
		if (!unwind_rule_apply(rule, registers, stack))
			return false;
		if (!registers->pc)
			return !guessed;
		/* Only a function that has called nothing can do without a frame. */
		if (!rule->signal &&
		    registers->values[DWARF_SP] < sp + (is_return_address || guessed))
			return false;
		is_return_address = !rule->signal;
	}
	return false;
}

string_id unwinder_walk(struct unwinder *unwinder, struct address_space *space,
			struct registers registers, const struct stack_copy *stack, int64_t now)
{
	struct walk walk;

	walk.unwinder = unwinder;
	walk.space = space;
	walk.now = now;
	walk.count = 0;
	bool whole = walk_frames(&walk, &registers, stack);

	return stack_add(unwinder->trace, walk.frames, walk.count, !whole);
}

/* Gives how many frames the site stands for. */
static size_t add_named_frames(struct unwinder *unwinder, const struct code_site *site,
			       stack_frame_id *frames)
{
	struct trace *trace = unwinder->trace;
	struct stack_frame bare = file_and_offset(trace, site);
	bool is_signal = site->rule && site->rule->signal && site->is_return_address;

	namer_wait_for(unwinder->namer, site->ticket);
	if (is_signal)
		bare.name = trace_name(trace, SIGNAL_FRAME_NAME);
	if (is_signal || !site->names.count) {
		frames[0] = stack_frame_add(trace, &bare);
		return 1;
	}
	for (size_t i = 0; i < site->names.count; i++) {
		const struct code_name *name = &site->names.items[i];
		struct stack_frame frame = bare;

		if (name->function)
			frame.name = trace_name(trace, name->function);
		if (name->file) {
			frame.file = trace_name(trace, name->file);
			frame.line = name->line;
		}
		frames[i] = stack_frame_add(trace, &frame);
	}
	return site->names.count;
}

static string_id name_anew(struct unwinder *unwinder, const struct stack *bare)
{
	stack_frame_id frames[USER_FRAMES_MAX + INLINE_DEPTH_MAX];
	size_t count = 0, taken = 0;

	for (; taken < bare->count - bare->cut && count < USER_FRAMES_MAX; taken++) {
		const struct code_site *site = *VECTOR_AT(unwinder->sites, bare->frames[taken]);

		if (site)
			count += add_named_frames(unwinder, site, frames + count);
		else
			frames[count++] = bare->frames[taken];
	}
	return stack_add(unwinder->trace, frames, count, taken < bare->count);
}

string_id unwinder_name(struct unwinder *unwinder, string_id bare)
{
	if (UNLIKELY(!*VECTOR_AT(unwinder->named, bare)))
		unwinder->named.items[bare] = name_anew(unwinder, stack_of(unwinder->trace, bare));
	return unwinder->named.items[bare];
}

void unwinder_forget(struct unwinder *unwinder)
{
	unwinder->named.count = 0;
	unwinder->sweeps++;
}

void unwinder_tidy(struct unwinder *unwinder, int64_t elapsed)
{
	if (!namer_has_served(unwinder->namer, namer_ticket(unwinder->namer)))
		return;
	for (struct module *module; (module = modules_take_unused(&unwinder->modules, elapsed));
	     elapsed = 0) {
		for (size_t i = 0; i < unwinder->sites.count; i++)
			if (unwinder->sites.items[i] && unwinder->sites.items[i]->module == module)
				unwinder->sites.items[i] = NULL;
		module_destroy(module);
	}
}
