/*
 * Each device has its I/Os in the order of their queueing. An I/O weighs on a wait with its bytes
 * for as long as the two overlap. A flush moves no bytes, but has to wait for all that were written
 * since the flush before, so it weighs as those writes do.
 */
#include "answers/why/disk_history.h"

#include "base/search.h"
#include "event/wakeup.h"
#include "select/subject.h"

#define IOS_PER_BLOCK 32
/* A few I/Os of a bystander must not make it the culprit of a slow disk. */
#define CULPRIT_MARGIN 2

/* One owner's reads or writes of one file. */
struct flow {
	task_info_id owner;
	string_id path, op;
	bool swaps;
	/* For the query at hand. */
	double weight, bytes, flushed_bytes;
	double process_weight; /* only in the first flow of each process */
};

enum io_role {
	IO_QUEUED,
	IO_LIMITED, /* the same, after io.max has let it go */
	IO_HELD,    /* the time before that */
	IO_FLUSHED,
};

struct past_io {
	int64_t start, end;
	uint64_t bytes : 56;
	uint64_t role : 7;
	uint64_t slow_here : 1; /* it went on to other devices, but spent most of its time in this
				   one */
	uint32_t flow;
	int32_t submitter;
};

struct device_history {
	uint32_t number;
	VECTOR(struct past_io) ios;
	VECTOR(int64_t) block_ends;  /* the latest end in each block of I/Os */
	VECTOR(int64_t) ends_so_far; /* and in all blocks up to it */
	struct map unflushed;        /* bytes, by flow */
};

struct disk_history {
	struct trace *trace;
	VECTOR(struct device_history) devices;
	struct map devices_by_number, flows_by_key;
	VECTOR(struct flow) flows;
	VECTOR(uint32_t) touched; /* the flows with a weight */
	struct map first_flows;   /* by pid */
};

struct disk_history *disk_history_create(struct trace *trace)
{
	struct disk_history *disks = NEW(struct disk_history);

	disks->trace = trace;
	return disks;
}

void disk_history_destroy(struct disk_history *disks)
{
	for (size_t i = 0; i < disks->devices.count; i++) {
		struct device_history *device = &disks->devices.items[i];

		VECTOR_FREE(device->ios);
		VECTOR_FREE(device->block_ends);
		VECTOR_FREE(device->ends_so_far);
		map_free(&device->unflushed);
	}
	VECTOR_FREE(disks->devices);
	VECTOR_FREE(disks->flows);
	VECTOR_FREE(disks->touched);
	map_free(&disks->devices_by_number);
	map_free(&disks->flows_by_key);
	map_free(&disks->first_flows);
	free(disks);
}

void disk_history_want(struct trace *trace)
{
	trace_want(trace, RESULT_IOS,
		   BIT(IOS_DEVICE) | BIT(IOS_OP) | BIT(IOS_BYTES) | BIT(IOS_PATH) | BIT(IOS_Q2C) |
			   BIT(IOS_KIND) | BIT(IOS_SUBMITTER_TID) | BIT(IOS_LIMITED) |
			   BIT(IOS_THROTTLED) | BIT(IOS_SLOW_DEVICE));
	trace_want(trace, RESULT_REQUESTS,
		   BIT(REQUESTS_DEVICE) | BIT(REQUESTS_OP) | BIT(REQUESTS_D2C));
}

static bool name_is(const struct disk_history *disks, uint64_t name, const char *text)
{
	return !strcmp(trace_string(disks->trace, name)->text, text);
}

static struct device_history *device_at(struct disk_history *disks, uint64_t number)
{
	uint64_t *index = map_at(&disks->devices_by_number, number, 0);

	if (!*index) {
		VECTOR_ADD(disks->devices)->number = (uint32_t)number;
		*index = disks->devices.count;
	}
	return &disks->devices.items[*index - 1];
}

/* Nobody owns the journal or metadata, whichever thread happened to submit them. */
static uint32_t flow_of(struct disk_history *disks, struct row row, task_info_id owner)
{
	uint64_t kind = row_get(row, IOS_KIND);
	bool swaps = name_is(disks, kind, "swap");
	struct flow flow = { kind == STRING_EMPTY || name_is(disks, kind, "data") ? owner
										  : TASK_INFO_NONE,
			     (string_id)row_get(row, IOS_PATH), (string_id)row_get(row, IOS_OP),
			     swaps };
	uint64_t *number = map_at(&disks->flows_by_key, (uint64_t)flow.owner << 32 | flow.path,
				  (uint64_t)flow.op << 1 | swaps);

	if (!*number) {
		*VECTOR_ADD(disks->flows) = flow;
		*number = disks->flows.count;
	}
	return (uint32_t)(*number - 1);
}

/* One that is under way when a recording ends may be the very flood. Another file may lack its end.
 */
static int64_t end_of_io(const struct batch *batch, uint32_t result)
{
	struct row row = batch_row(batch, result);

	if (!row_has(row, IOS_Q2C) && batch->ended_by[result] == NO_EVENT &&
	    trace_fact(batch->trace, FACT_WAITS))
		return batch->trace->info.end;
	return saturating_add(batch->time[result], (int64_t)row_get(row, IOS_Q2C));
}

static void add_io(struct disk_history *disks, const struct batch *batch, uint32_t result,
		   struct window window)
{
	struct row row = batch_row(batch, result);
	struct device_history *device = device_at(disks, row_get(row, IOS_DEVICE));
	struct past_io io = {
		.start = batch->time[result],
		.end = end_of_io(batch, result),
		.bytes = (uint32_t)row_get(row, IOS_BYTES),
		.role = row_get(row, IOS_LIMITED) ? IO_LIMITED : IO_QUEUED,
		.slow_here = row_get(row, IOS_SLOW_DEVICE) == device->number,
		.flow = flow_of(disks, row, batch->task_info[result]),
		.submitter = (int32_t)row_get(row, IOS_SUBMITTER_TID),
	};

	if (name_is(disks, row_get(row, IOS_OP), "write"))
		*map_at(&device->unflushed, io.flow, 0) += io.bytes;
	if (io.end <= MAX(io.start, window.since))
		return;
	*VECTOR_ADD(device->ios) = io;
	if ((int64_t)row_get(row, IOS_THROTTLED) <= 0)
		return;
	io.role = IO_HELD;
	io.end = io.start;
	io.start = saturating_add(io.start, -(int64_t)row_value(row, IOS_THROTTLED));
	*VECTOR_ADD(device->ios) = io;
}

static void add_flush(struct disk_history *disks, const struct batch *batch, uint32_t result,
		      struct window window)
{
	struct row row = batch_row(batch, result);
	struct device_history *device = device_at(disks, row_get(row, REQUESTS_DEVICE));
	int64_t end = saturating_add(batch->time[result], (int64_t)row_get(row, REQUESTS_D2C));

	if (end > MAX(batch->time[result], window.since))
		MAP_EACH(entry, &device->unflushed)
			*VECTOR_ADD(device->ios) =
				(struct past_io){ batch->time[result], end,
						  (uint64_t)entry->value & (BIT(56) - 1),
						  IO_FLUSHED, .flow = (uint32_t)entry->key };
	map_free(&device->unflushed);
}

void disk_history_add(struct disk_history *disks, const struct batch *batch, struct window window)
{
	if (!batch_has(batch, RESULT_IOS) && !batch_has(batch, RESULT_REQUESTS))
		return;
	for (uint32_t i = batch->first_result; i < batch->count; i++) {
		if (batch->type[i] == RESULT_IOS)
			add_io(disks, batch, i, window);
		else if (batch->type[i] == RESULT_REQUESTS &&
			 name_is(disks, row_get(batch_row(batch, i), REQUESTS_OP), "flush"))
			add_flush(disks, batch, i, window);
	}
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct past_io *)a)->start, ((const struct past_io *)b)->start);
}

void disk_history_finish(struct disk_history *disks)
{
	for (size_t d = 0; d < disks->devices.count; d++) {
		struct device_history *device = &disks->devices.items[d];
		int64_t so_far = TIME_MIN;

		device->block_ends.count = device->ends_so_far.count = 0;
		VECTOR_SORT(device->ios, by_start);
		for (size_t first = 0; first < device->ios.count; first += IOS_PER_BLOCK) {
			int64_t end = TIME_MIN;

			for (size_t i = first; i < MIN(first + IOS_PER_BLOCK, device->ios.count);
			     i++)
				end = MAX(end, device->ios.items[i].end);
			so_far = MAX(so_far, end);
			*VECTOR_ADD(device->block_ends) = end;
			*VECTOR_ADD(device->ends_so_far) = so_far;
		}
	}
}

void disk_history_keep(const struct disk_history *disks)
{
	for (size_t i = 0; i < disks->flows.count; i++) {
		trace_keep_task_info(disks->trace, disks->flows.items[i].owner);
		trace_keep_name(disks->trace, disks->flows.items[i].path);
		trace_keep_name(disks->trace, disks->flows.items[i].op);
	}
}

size_t disk_history_count(const struct disk_history *disks)
{
	size_t count = 0;

	for (size_t i = 0; i < disks->devices.count; i++)
		count += disks->devices.items[i].ios.count;
	return count;
}

/* Walks the I/Os of a device that overlap a window. */
struct overlap_walk {
	const struct device_history *device;
	struct window window;
	size_t next;
	uint64_t *steps;
};

static struct overlap_walk overlaps(const struct device_history *device, struct window window,
				    uint64_t *steps)
{
	size_t earlier = COUNT_WHILE(device->ends_so_far.count, i,
				     device->ends_so_far.items[i] <= window.since);

	return (struct overlap_walk){ device, window, earlier * IOS_PER_BLOCK, steps };
}

static const struct past_io *next_overlap(struct overlap_walk *walk)
{
	const struct device_history *device = walk->device;

	while (walk->next < device->ios.count &&
	       device->ios.items[walk->next].start < walk->window.until) {
		const struct past_io *io = &device->ios.items[walk->next];
		size_t block = walk->next / IOS_PER_BLOCK;

		if (device->block_ends.items[block] <= walk->window.since) {
			walk->next = (block + 1) * IOS_PER_BLOCK;
			++*walk->steps;
			continue;
		}
		walk->next++;
		if (io->end > walk->window.since) {
			++*walk->steps;
			return io;
		}
	}
	return NULL;
}

/* The time that I/Os cover together. They must come in the order of their starts. */
struct cover {
	int64_t ns, reached;
};

static void cover_add(struct cover *cover, const struct past_io *io, struct window window)
{
	int64_t start = MAX(io->start, cover->ns ? cover->reached : window.since);
	int64_t end = MIN(io->end, window.until);

	if (end > start) {
		cover->ns = wrapping_add(cover->ns, wrapping_sub(end, start));
		cover->reached = end;
	}
}

static int32_t process_of(const struct disk_history *disks, task_info_id task)
{
	return subject_pid(trace_task_info(disks->trace, task));
}

static bool is_own(const struct disk_history *disks, const struct disk_query *query,
		   const struct past_io *io)
{
	task_info_id owner = disks->flows.items[io->flow].owner;

	if (owner == TASK_INFO_NONE)
		return io->submitter == query->tid;
	return process_of(disks, owner) == process_of(disks, query->waiter);
}

/*
 * Its own I/O is looked for on every device, because a limit or the delay itself may be in a layer
 * above the one that woke it. Nothing tells for how long writeback was held, but it was not under
 * way meanwhile.
 */
static void find_own(struct disk_history *disks, const struct device_history *device,
		     const struct disk_query *query, struct disk_finding *found, uint64_t *steps)
{
	struct overlap_walk walk = overlaps(device, query->window, steps);
	struct cover under_way = { 0 }, held = { 0 }, slow_here = { 0 };
	const struct past_io *last = NULL;
	bool limited = false;

	for (const struct past_io *io; (io = next_overlap(&walk));) {
		if (io->role == IO_FLUSHED || !is_own(disks, query, io))
			continue;
		cover_add(io->role == IO_HELD ? &held : &under_way, io, query->window);
		if (io->slow_here && io->role != IO_HELD)
			cover_add(&slow_here, io, query->window);
		limited |= io->role == IO_LIMITED;
		if (!last || disks->flows.items[io->flow].path != STRING_EMPTY)
			last = io;
	}
	int64_t length = wrapping_sub(query->window.until, query->window.since);
	int64_t idle = length - under_way.ns;
	int64_t held_ns = held.ns || !limited ? held.ns : idle;

	if (slow_here.ns > length / 2)
		found->slow_layer = device->number;
	if (held_ns > found->held_ns) {
		found->held_ns = held_ns;
		found->held_is_guess = !held.ns;
		found->limited = query->waiter;
	}
	if (!last || (under_way.ns <= found->own_ns && found->own_op != STRING_EMPTY))
		return;
	found->own_ns = under_way.ns;
	found->own_path = disks->flows.items[last->flow].path;
	found->own_op = disks->flows.items[last->flow].op;
	found->swaps = disks->flows.items[last->flow].swaps;
	if (!query->device)
		found->device = device->number;
}

static void weigh(struct disk_history *disks, const struct past_io *io, struct window window)
{
	struct flow *flow = &disks->flows.items[io->flow];
	double overlap = (double)MIN(io->end, window.until) - (double)MAX(io->start, window.since);
	double share = (double)io->bytes * overlap / MAX((double)io->end - (double)io->start, 1);

	if (!io->bytes || overlap <= 0)
		return;
	if (flow->weight == 0)
		*VECTOR_ADD(disks->touched) = io->flow;
	flow->weight += (double)io->bytes * overlap;
	if (io->role == IO_FLUSHED)
		flow->flushed_bytes += share;
	else
		flow->bytes += share;
}

/* The heaviest flow of the heaviest other process, if the others outweigh the waiter; or NULL. */
static const struct flow *heaviest_other(struct disk_history *disks, const struct disk_query *query)
{
	const struct flow *heaviest = NULL;
	double own = 0, others = 0, most = 0;

	for (size_t i = 0; i < disks->touched.count; i++) {
		const struct flow *flow = &disks->flows.items[disks->touched.items[i]];
		int32_t pid = process_of(disks, flow->owner);

		if (flow->owner == TASK_INFO_NONE || pid == process_of(disks, query->waiter)) {
			own += flow->weight;
			continue;
		}
		others += flow->weight;
		uint64_t *first = map_at(&disks->first_flows, (uint32_t)pid, 0);

		if (!*first)
			*first = disks->touched.items[i] + 1;
		disks->flows.items[*first - 1].process_weight += flow->weight;
	}
	for (size_t i = 0; i < disks->touched.count; i++) {
		const struct flow *flow = &disks->flows.items[disks->touched.items[i]];
		const uint64_t *first =
			map_find(&disks->first_flows, (uint32_t)process_of(disks, flow->owner), 0);
		double total = first ? disks->flows.items[*first - 1].process_weight : 0;

		if (total > most ||
		    (heaviest && total == most && flow->weight > heaviest->weight)) {
			most = total;
			heaviest = flow;
		}
	}
	map_clear(&disks->first_flows);
	return others > CULPRIT_MARGIN * own ? heaviest : NULL;
}

/* Returns the culprit's weight, or 0. */
static double find_culprit(struct disk_history *disks, const struct device_history *device,
			   const struct disk_query *query, struct disk_finding *found,
			   uint64_t *steps)
{
	struct overlap_walk walk = overlaps(device, query->window, steps);
	const struct past_io *last = NULL;
	struct cover busy = { 0 };

	for (const struct past_io *io; (io = next_overlap(&walk));) {
		if (io->role == IO_HELD)
			continue;
		weigh(disks, io, query->window);
		cover_add(&busy, io, query->window);
		if (io->end <= query->window.until && (!last || io->end > last->end))
			last = io;
	}
	const struct flow *flow = heaviest_other(disks, query);
	double weight = flow ? flow->weight : 0;

	found->busy_ns = busy.ns;
	if (flow) {
		found->culprit = flow->owner;
		found->culprit_path = flow->path;
		found->culprit_op = flow->op;
		found->culprit_bytes = (uint64_t)MAX(flow->bytes, flow->flushed_bytes);
	}
	/* A journal's commit waits for the data of others, and so for their limits. */
	if (last && last->role == IO_LIMITED && !found->held_ns && !found->own_ns) {
		found->held_ns = wrapping_sub(query->window.until, query->window.since) - busy.ns;
		found->held_is_guess = true;
		found->limited = disks->flows.items[last->flow].owner;
	}
	for (; disks->touched.count; disks->touched.count--) {
		struct flow *used =
			&disks->flows.items[disks->touched.items[disks->touched.count - 1]];

		used->weight = used->process_weight = used->bytes = used->flushed_bytes = 0;
	}
	return weight;
}

struct disk_finding disk_history_find(struct disk_history *disks, const struct disk_query *query,
				      uint64_t *steps)
{
	struct disk_finding own = { .device = query->device };
	double most = -1;

	for (size_t i = 0; i < disks->devices.count; i++)
		find_own(disks, &disks->devices.items[i], query, &own, steps);
	if (own.slow_layer)
		own.device = own.slow_layer;
	struct disk_finding best = own;

	for (size_t i = 0; i < disks->devices.count; i++) {
		const struct device_history *device = &disks->devices.items[i];
		struct disk_finding found = own;

		if (own.device ? device->number != own.device : !query->any_device)
			continue;
		double weight = find_culprit(disks, device, query, &found, steps);

		if (found.busy_ns && weight > most) {
			most = weight;
			best = found;
			best.device = device->number;
		}
	}
	return best;
}
