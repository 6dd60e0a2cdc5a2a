/*
 * What the batches of one trace have in common: its types, names, task_infos and facts, what the
 * consumer subscribes to, and the way to the user for warnings. It outlives its source.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "event/builtin.h"
#include "event/names.h"

#define TIME_MIN INT64_MIN
#define TIME_MAX INT64_MAX
#define CPU_UNKNOWN UINT16_MAX
#define CPUS_MAX 8192
#define ID_UNKNOWN (-1)
#define TASK_INFO_NONE 0 /* no task at all: task, pid, tid and comm are null */

typedef uint32_t task_info_id;

/* A task as it was at some moment. It never changes: a new name or cgroup makes a new task_info. */
struct task_info {
	uint64_t task;    /* unique in the trace; from 1 */
	int32_t pid, tid; /* or ID_UNKNOWN */
	/* Each of these three is STRING_EMPTY if it is unknown. */
	string_id comm;
	string_id cgroup;    /* its path in the unified hierarchy: "/system.slice/cron.service" */
	string_id container; /* a readable name for what that cgroup holds: "cron.service" */
	int32_t inner_pid, inner_tid; /* in its own pid namespace; 0 if that is the host's */
	uint32_t slot;   /* a small number for the task, to index a consumer's state by */
	uint64_t serial; /* higher for one that its task had later. These two stay last */
};

/* What a stage follows from one event to another, and so past the edges of a window. */
enum follow {
	FOLLOW_CALLS,     /* a system call, from its entry to its return */
	FOLLOW_FUNCTIONS, /* the same for kernel functions */
	FOLLOW_BLOCK,     /* a block I/O with its requests and the layers above it */
	FOLLOW_QUEUES,    /* one block.queue of a device to the next */
	FOLLOW_READS,     /* a file.read, back to the entry of its call */
	FOLLOW_GAPS,      /* a trace.lost, back to where its gap began */
	FOLLOW_KINDS,
};

struct clock_step {
	int64_t time, wall;
};

/* Something more to say about a trace: a device's name, an instance, a foreign header's field. */
struct trace_fact {
	const char *key, *value;
};

/* A time between two recordings that are read as one. */
struct pause {
	int64_t since, until;
};

/* What a pipeline has found out about its window. Read it through select/missing.h. */
struct window_tally {
	bool kept; /* else there is no window */
	bool until_is_wall, cut_off;
	int64_t since, until;
	uint64_t lost, gaps, gaps_uncounted;
};

/* How much of its source's scheduling a filtered copy has. Each says less than the one before. */
enum kept_scheduling {
	SCHEDULING_AS_RECORDED,
	SCHEDULING_OF_SELECTED, /* all of it, for as long as a thread's switches say in_scope */
	SCHEDULING_IN_PIECES,   /* so it proves no thread's state */
	SCHEDULING_LEFT_OUT,
};

/* What a copy lacks of the trace that it was made from. A zeroed one lacks nothing. */
struct copy_limits {
	int64_t since; /* it has no events from before, though it keeps the start; or 0 */
	enum kept_scheduling scheduling;
};

struct trace_info {
	struct copy_limits copy;
	const char *format; /* "ktr", "live", "blktrace"... */
	/* Text that lives as long as the trace (see trace_copy_text), or NULL if unknown. */
	const char *clock, *host, *kernel, *machine, *command;
	const char
		*filtered; /* the options that left events out of it, or NULL. See trace_filtered */
	uint8_t id[16]; /* the same for all files of one recording; zero if the source has none */
	uint32_t cpus;
	uint32_t format_version; /* of a .ktr file */
	uint64_t first_chunk; /* not 0 if a ring or rotation has dropped what came before `start` */
	uint64_t bytes;       /* of the files */
	/* TIME_MIN until known; without better, source_next takes the first event's time. */
	int64_t start;
	int64_t end;        /* the latest time seen, or the true end if surveyed */
	int64_t wall_start; /* `start` in nanoseconds since 1970, or 0 */
	bool live;
	bool surveyed; /* `end`, `lost` and each type's `total` cover the whole trace */
	bool damaged;
	bool growing; /* a recorder is still writing its last part */
	/* Among the events read so far, unless surveyed. */
	uint64_t lost, gaps, gaps_uncounted, late;
	uint64_t skipped; /* live: the part of `lost` for which the kernel did not run the hook */
	struct window_tally window;
	VECTOR(struct pause) pauses;
	VECTOR(struct trace_fact) facts;
	VECTOR(struct clock_step) clock_steps; /* see wall_clock.h */
};

/* See trace_add_holder. */
struct holder {
	void (*keep)(void *context);
	void *context;
};

struct trace {
	struct trace_info info;
	VECTOR(struct event_type *) types;
	struct map types_by_name;
	/* Changes when a type or a field is added, for consumers that keep a plan for each type. */
	uint32_t schema_version;
	uint32_t facts_version;
	struct names names;
	struct stacks *stacks;
	VECTOR(struct task_info) task_infos;
	/* To an id + 1: from the task, for one of each task's; from a hash, for its others. */
	struct map first_task_infos, further_task_infos;
	uint32_t slot_count; /* every slot is below it */
	uint64_t last_serial;
	VECTOR(uint32_t) unused_slots;
	VECTOR(struct holder) holders;
	size_t swept_footprint; /* what the last sweep has left */
	VECTOR(task_info_id) unused_task_infos;
	VECTOR(bool) kept_task_infos;
	VECTOR(char *) texts;

	/* The subscription's window. A source may skip what is outside, or deliver it. */
	int64_t since, until;
	/* What else it must deliver, as BIT(enum follow): how what goes on in the window began. */
	unsigned look_back;
	/* From now on it need deliver nothing but trace.lost. */
	bool gaps_only;
	/* Lets the consumer state its subscription on a type that is new or has gained fields. */
	void (*on_type)(void *context, struct event_type *type);
	void *on_type_context;
	void (*on_warning)(const char *text);
};

struct trace *trace_create(void);
void trace_destroy(struct trace *trace);
DEFINE_AUTO(trace_destroy, struct trace)

/*
 * Defines a type, or adds to the one of that name the fields that it lacks. All text is copied.
 * `indexes`, unless NULL, receives where each field ended up. A field that is there with a kind
 * stored in another way is added under its name plus '_'.
 */
struct event_type *trace_define(struct trace *trace, const char *name, const struct field *fields,
				size_t count, uint8_t *indexes, struct error *err);
struct event_type *trace_find_type(const struct trace *trace, const char *name);

static inline struct event_type *trace_type(const struct trace *trace, type_id id)
{
	return trace->types.items[id];
}

static inline void trace_want(struct trace *trace, type_id id, uint64_t fields)
{
	type_want(trace_type(trace, id), fields);
}

static inline string_id trace_name(struct trace *trace, const char *text)
{
	return names_add(&trace->names, text, strlen(text));
}

static inline const struct string *trace_string(const struct trace *trace, uint64_t id)
{
	return names_get(&trace->names, (string_id)id);
}

/* The id of this task_info, which is added if it is new. Sources use tasks.h instead. */
task_info_id trace_intern_task_info(struct trace *trace, const struct task_info *task_info);
/* The same for a task of which no more is known. */
task_info_id trace_add_task_info(struct trace *trace, uint64_t task, int32_t pid, int32_t tid,
				 string_id comm);

/* The address is good until the next task_info is added. */
static inline const struct task_info *trace_task_info(const struct trace *trace, task_info_id id)
{
	return &trace->task_infos.items[id];
}

/* A copy that lives as long as the trace. */
const char *trace_copy_text(struct trace *trace, const char *text, size_t length);
/* Facts are stored with a recording and shown by `info`. "device.7,0" is that device's name. */
void trace_set_fact(struct trace *trace, const char *key, const char *value);
const char *trace_fact(const struct trace *trace, const char *key);
/* Whether it was recorded with --decode. */
bool trace_is_decoded(const struct trace *trace);
/* A task may come back to what it was before, as a wrapper script does to its name. */
static inline void trace_renew_task_info(struct trace *trace, task_info_id id)
{
	trace->task_infos.items[id].serial = ++trace->last_serial;
}

/* Facts that a copy carries, of the trace that it was made from. */
#define FACT_DAMAGED "damaged"
#define FACT_WRAPPED "wrapped"
/* The groups of events of which the kernel could not give all. */
#define FACT_INCOMPLETE "incomplete"
/* Whether a ring or rotation has dropped what came before its start. */
bool trace_is_wrapped(const struct trace *trace);
/* From when on it has events: its start, or later in a copy. TIME_MIN if that is not known. */
static inline int64_t trace_covered_since(const struct trace *trace)
{
	const struct trace_info *info = &trace->info;

	return info->copy.since && info->start != TIME_MIN ? MAX(info->start, info->copy.since)
							   : info->start;
}

/* Adds to info.filtered, which is stored with a recording: "--syscall read". */
void trace_filtered(struct trace *trace, const char *options);

/* One line for the user, on stderr. */
PRINTF_LIKE(2, 3) void trace_warn(struct trace *trace, const char *format, ...);
/* The same, and the input counts as damaged: exit status 3. Name the file and the byte offset. */
PRINTF_LIKE(2, 3) void trace_damaged(struct trace *trace, const char *format, ...);

/*
 * A trace may go on for ever, so trace_sweep frees the names and task_infos that nobody holds, and
 * their ids are used again. Whatever has an id from one batch to the next is a holder: its `keep`
 * marks those that it needs, and empties its caches by id. A task keeps its slot as long as one of
 * its task_infos is marked.
 */
void trace_add_holder(struct trace *trace, void (*keep)(void *context), void *context);
void trace_drop_holder(struct trace *trace, const void *context);
void trace_keep_name(struct trace *trace, string_id id);
void trace_keep_task_info(struct trace *trace, task_info_id id);
void trace_sweep(struct trace *trace);
/* Roughly the bytes that names and task_infos take. */
size_t trace_footprint(const struct trace *trace);
