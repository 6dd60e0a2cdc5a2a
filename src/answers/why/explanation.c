/* The walk tells apart all that differs. What the reader need not tell apart is merged here. */
#include "answers/why/explanation.h"

#include <xxhash.h>

#include "event/device_names.h"
#include "select/subject.h"

_Static_assert(sizeof(struct reason) == 32, "a reason has no padding");

const char *const cause_names[CAUSES] = {
	"running", "cpu",   "cpu_limit", "disk",   "io_limit", "dirty_limit",
	"memory",  "timer", "network",   "device", "blocked",  "unknown",
};

void explanation_clear(struct explanation *explanation)
{
	explanation->links.count = explanation->shares.count = 0;
	map_free(&explanation->links_by_key);
	map_free(&explanation->shares_by_reason);
}

void explanation_free(struct explanation *explanation)
{
	explanation_clear(explanation);
	VECTOR_FREE(explanation->links);
	VECTOR_FREE(explanation->shares);
}

uint32_t explanation_link(struct explanation *explanation, uint32_t above, uint32_t activity)
{
	const uint64_t *known = map_find(&explanation->links_by_key, above, activity);

	if (LIKELY(known))
		return (uint32_t)*known;
	uint32_t depth = VECTOR_AT(explanation->links, above)->depth + 1;
	uint32_t link = (uint32_t)explanation->links.count;

	*VECTOR_ADD(explanation->links) = (struct link){ above, activity, depth };
	*map_at(&explanation->links_by_key, above, activity) = link;
	return link;
}

uint32_t explanation_share(struct explanation *explanation, const struct reason *reason)
{
	XXH128_hash_t hash = XXH3_128bits(reason, sizeof(*reason));
	uint64_t *number = map_at(&explanation->shares_by_reason, hash.low64, hash.high64);

	if (!*number) {
		VECTOR_ADD(explanation->shares)->reason = *reason;
		*number = explanation->shares.count;
	}
	return (uint32_t)(*number - 1);
}

static uint64_t hash_words(const uint64_t *words, size_t count)
{
	return XXH3_64bits(words, count * sizeof(*words));
}

#define HASH(...)                                                                                  \
	hash_words((uint64_t[]){ __VA_ARGS__ }, ARRAY_COUNT(((uint64_t[]){ __VA_ARGS__ })))

/* Threads of a process that have different names do different things, so they stay apart. */
static uint64_t group_of(const struct trace *trace, task_info_id who, enum grouping_key by)
{
	const struct task_info *task = trace_task_info(trace, who);

	switch (by) {
	case GROUP_BY_TASK:
		return HASH(task->task, (uint64_t)task->tid, task->comm, task->cgroup);
	case GROUP_BY_PID:
		return HASH((uint64_t)subject_pid(task), task->comm, task->cgroup);
	case GROUP_BY_COMM:
		return task->comm;
	default:
		return task->cgroup;
	}
}

/* A hash of a chain at each coarseness, and one of its objects alone. */
struct shape {
	uint64_t by[GROUP_BY_CGROUP + 1];
	uint64_t objects;
};

/* Which shares count as alike. */
struct likeness {
	enum grouping_key by;
	int64_t below_ns;  /* larger ones stay apart */
	bool in_words;     /* what a sentence would not tell apart is the same */
	bool any_cpu_user; /* and so is whoever had a CPU */
};

/* A sentence does not name the subject, and a wait for a page's I/O is one for the disk. */
static uint64_t hash_of_link(const struct explanation *explanation, uint32_t link,
			     enum grouping_key by, bool in_words)
{
	const struct activity *activity = link_activity(explanation, link);
	bool is_named = !in_words || link_at(explanation, link)->above != NO_LINK;

	return HASH(is_named ? group_of(explanation->history->trace, activity->who, by) : 0,
		    in_words && activity->wait == WAIT_PAGE ? WAIT_DISK : activity->wait);
}

/* A link comes after the one above it. */
static struct shape *shapes_of_links(const struct explanation *explanation, bool in_words)
{
	struct shape *shapes = NEW_ARRAY(struct shape, explanation->links.count + 1);

	for (uint32_t link = 1; link < explanation->links.count; link++) {
		const struct activity *activity = link_activity(explanation, link);
		const struct shape *above = &shapes[link_at(explanation, link)->above];

		shapes[link].objects = HASH(above->objects, activity->address, activity->object);
		for (enum grouping_key by = GROUP_BY_TASK; by <= GROUP_BY_CGROUP; by++)
			shapes[link].by[by] =
				HASH(above->by[by], hash_of_link(explanation, link, by, in_words));
	}
	return shapes;
}

static task_info_id named_in(const struct reason *reason)
{
	return reason->cause == CAUSE_BLOCKED ? reason->outside_waker : reason->culprit;
}

/* A wait for a disk goes by the file of its I/O. The sleep itself has one only if it was long. */
static uint64_t objects_of(const struct explanation *explanation, const struct shape *links,
			   const struct reason *reason)
{
	bool by_io = reason->cause == CAUSE_DISK && reason->object != STRING_EMPTY;
	uint32_t last = by_io ? link_at(explanation, reason->link)->above : reason->link;

	return HASH(links[last].objects, reason->object);
}

static struct shape shape_of_share(const struct explanation *explanation, const struct shape *links,
				   const struct reason *reason)
{
	const struct trace *trace = explanation->history->trace;
	struct shape shape = links[reason->link];

	shape.objects = objects_of(explanation, links, reason);
	for (enum grouping_key by = GROUP_BY_TASK; by <= GROUP_BY_CGROUP; by++)
		shape.by[by] = HASH(shape.by[by], reason->cause, reason->dead_end, reason->cgroup,
				    reason->device, reason->culprit != TASK_INFO_NONE,
				    group_of(trace, reason->culprit, by),
				    group_of(trace, reason->outside_waker, by));
	return shape;
}

static int largest_first(const void *a, const void *b)
{
	const struct share *left = a, *right = b;

	if (left->ns != right->ns)
		return COMPARE(right->ns, left->ns);
	return memcmp(&left->reason, &right->reason, sizeof(left->reason));
}

/* The two chains are equally long. Returns the depth of the first link that differs, or 0. */
static uint32_t first_difference(const struct explanation *explanation, const struct shape *links,
				 uint32_t one, uint32_t other, enum grouping_key by)
{
	uint32_t depth = 0;

	while (one != NO_LINK && links[one].by[by] != links[other].by[by]) {
		depth = link_at(explanation, one)->depth;
		one = link_at(explanation, one)->above;
		other = link_at(explanation, other)->above;
	}
	return depth;
}

static uint32_t earliest(uint32_t depth, uint32_t other)
{
	return depth && other ? MIN(depth, other) : MAX(depth, other);
}

static void absorb(const struct explanation *explanation, const struct shape *links,
		   struct share *into, const struct share *part)
{
	const struct trace *trace = explanation->history->trace;
	const struct reason *whole = &into->reason, *other = &part->reason;

	into->ns = wrapping_add(into->ns, part->ns);
	into->bytes += part->bytes;
	into->reason.likely |= other->likely;
	for (enum grouping_key by = GROUP_BY_TASK; by <= GROUP_BY_CGROUP; by++) {
		into->mixed_from[by] = earliest(
			earliest(into->mixed_from[by], part->mixed_from[by]),
			first_difference(explanation, links, whole->link, other->link, by));
		into->mixes_culprits[by] |=
			part->mixes_culprits[by] || group_of(trace, named_in(whole), by) !=
							    group_of(trace, named_in(other), by);
	}
	into->mixes_objects |= part->mixes_objects || objects_of(explanation, links, whole) !=
							      objects_of(explanation, links, other);
	into->mixes_cpus |=
		part->mixes_cpus || link_activity(explanation, whole->link)->cpu !=
					    link_activity(explanation, other->link)->cpu;
}

static void merge(struct explanation *explanation, struct likeness alike)
{
	AUTO(free) struct shape *links = shapes_of_links(explanation, alike.in_words);
	AUTO_VALUE(map_free) struct map merged = { 0 };
	size_t kept = 0;

	VECTOR_SORT(explanation->shares, largest_first);
	for (size_t i = 0; i < explanation->shares.count; i++) {
		struct share share = explanation->shares.items[i];
		struct reason reason = share.reason;

		/* The waiter itself is one mark for all who had the CPU. */
		if (alike.any_cpu_user && reason.cause == CAUSE_CPU &&
		    reason.culprit != TASK_INFO_NONE)
			reason.culprit = link_activity(explanation, reason.link)->who;
		struct shape shape = shape_of_share(explanation, links, &reason);
		uint64_t objects = alike.by <= GROUP_BY_PID ? shape.objects : 0;
		bool may_merge = share.ns < alike.below_ns ||
				 (alike.any_cpu_user && share.mixes_culprits[GROUP_BY_COMM]);
		uint64_t *number = may_merge ? map_at(&merged, shape.by[alike.by], objects) : NULL;

		if (number && *number) {
			absorb(explanation, links, &explanation->shares.items[*number - 1], &share);
			continue;
		}
		explanation->shares.items[kept++] = share;
		if (number)
			*number = kept;
	}
	explanation->shares.count = kept;
	VECTOR_SORT(explanation->shares, largest_first);
}

void explanation_merge(struct explanation *explanation, enum grouping_key by)
{
	merge(explanation, (struct likeness){ by, INT64_MAX });
}

void explanation_condense(struct explanation *explanation, enum grouping_key by, int64_t small_ns)
{
	merge(explanation, (struct likeness){ by, INT64_MAX, .in_words = true });
	if (by > GROUP_BY_PID)
		return;
	merge(explanation, (struct likeness){ GROUP_BY_COMM, small_ns, .in_words = true });
	merge(explanation,
	      (struct likeness){ GROUP_BY_COMM, small_ns, .in_words = true, .any_cpu_user = true });
}

void share_chain(const struct explanation *explanation, const struct share *share,
		 struct chain *chain)
{
	uint32_t link = share->reason.link;

	chain->links.count = 0;
	for (; link != NO_LINK; link = link_at(explanation, link)->above)
		*VECTOR_AT(chain->links, link_at(explanation, link)->depth - 1) = link;
}

string_id share_object(const struct explanation *explanation, const struct share *share)
{
	struct trace *trace = explanation->history->trace;
	const struct reason *reason = &share->reason;
	string_id object = share->mixes_objects ? STRING_EMPTY : reason->object;

	if (object == STRING_EMPTY && reason->device)
		object = device_label(trace, reason->device);
	if (share->mixes_objects || reason->cause == CAUSE_CPU)
		return object;
	for (uint32_t link = reason->link; object == STRING_EMPTY && link != NO_LINK;
	     link = link_at(explanation, link)->above)
		object = activity_object(trace, link_activity(explanation, link));
	return object;
}

static struct task_info common_to(const struct trace *trace, task_info_id task, const bool *mixed)
{
	struct task_info info = *trace_task_info(trace, task);

	if (mixed[GROUP_BY_TASK]) {
		info.task = 0;
		info.tid = ID_UNKNOWN;
	}
	if (mixed[GROUP_BY_PID])
		info.pid = ID_UNKNOWN;
	if (mixed[GROUP_BY_COMM])
		info.comm = STRING_EMPTY;
	if (mixed[GROUP_BY_CGROUP])
		info.cgroup = info.container = STRING_EMPTY;
	return info;
}

struct task_info link_task(const struct explanation *explanation, const struct share *share,
			   uint32_t link)
{
	bool mixed[GROUP_BY_CGROUP + 1];

	for (enum grouping_key by = GROUP_BY_TASK; by <= GROUP_BY_CGROUP; by++)
		mixed[by] = share->mixed_from[by] &&
			    link_at(explanation, link)->depth >= share->mixed_from[by];
	return common_to(explanation->history->trace, link_activity(explanation, link)->who, mixed);
}

struct task_info share_culprit(const struct explanation *explanation, const struct share *share)
{
	const struct trace *trace = explanation->history->trace;
	const struct reason *reason = &share->reason;
	const struct task_info *root =
		trace_task_info(trace, link_activity(explanation, reason->link)->who);
	struct task_info group = { 0, ID_UNKNOWN, ID_UNKNOWN, .cgroup = reason->cgroup };

	if (named_in(reason) != TASK_INFO_NONE)
		return common_to(trace, named_in(reason), share->mixes_culprits);
	if (reason->cgroup == root->cgroup)
		group.container = root->container;
	return group;
}
