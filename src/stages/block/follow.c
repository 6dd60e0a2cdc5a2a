/* The block stage: states its subscription, and hands each event to the step that it is. */
#include "base/units.h"
#include "stages/block/early_events.h"
#include "stages/block/extent.h"
#include "stages/block/steps.h"

#define LINKED_WAIT_NS (5 * NS_PER_S)

static struct block_stage *block_of(struct stage *stage)
{
	return CONTAINER_OF(stage, struct block_stage, stage);
}

static struct device *device_of(struct block_stage *block, uint64_t number)
{
	if (LIKELY(block->last_device && block->last_device->number == number))
		return block->last_device;
	uint64_t *known = map_at(&block->devices, number, 0);

	if (!*known) {
		struct device *device = NEW(struct device);

		*device = (struct device){ number, block->devices.count << 8, NEVER };
		*known = (uintptr_t)device;
	}
	return block->last_device = (struct device *)(uintptr_t)*known;
}

/* An F is a flush before the operation's letter, and FUA after it. "FF" is a flush alone. */
static unsigned parse_letters(const char *rw)
{
	unsigned letters = LETTERS_KNOWN;

	if (*rw == 'F') {
		letters |= LETTER_PREFLUSH;
		rw++;
	}
	if (*rw == 'W')
		letters |= LETTER_WRITE;
	if (*rw && strchr(rw + 1, 'F'))
		letters |= LETTER_FUA;
	return letters;
}

unsigned step_letters(struct block_stage *block, const struct step *step)
{
	uint64_t rw = row_get(step->row, BLOCK_RW);
	uint8_t *letters = VECTOR_AT(block->letters, rw);

	if (UNLIKELY(!*letters))
		*letters = (uint8_t)parse_letters(trace_string(block->stage.trace, rw)->text);
	return *letters;
}

static bool wants_block_events(const struct trace *trace)
{
	for (type_id type = EVENT_BLOCK_QUEUE; type_is_block(type); type++)
		if (trace_type(trace, type)->wanted)
			return true;
	return false;
}

static bool may_have_block_events(const struct trace *trace)
{
	for (type_id type = EVENT_BLOCK_QUEUE; type_is_block(type); type++)
		if (trace_type(trace, type)->total)
			return true;
	return !trace->info.surveyed;
}

static struct stage *block_open(struct trace *trace, bool owners)
{
	const struct event_type *ios = trace_type(trace, RESULT_IOS);
	const struct event_type *requests = trace_type(trace, RESULT_REQUESTS);

	owners = owners && wants_block_events(trace);
	if ((!ios->wanted && !requests->wanted && !owners) || !may_have_block_events(trace))
		return NULL;
	struct block_stage *block = NEW(struct block_stage);

	inflight_init(block);
	trace->look_back |= BIT(FOLLOW_BLOCK);
	if (ios->wanted_fields & BIT(IOS_Q2Q))
		trace->look_back |= BIT(FOLLOW_QUEUES);
	block->want_ios = ios->wanted;
	block->want_phases = ios->wanted_fields & IOS_BTT_PHASES;
	block->want_requests = requests->wanted;
	block->want_owners = owners;
	block->op_names[CLASS_READ] = trace_name(trace, "read");
	block->op_names[CLASS_WRITE] = trace_name(trace, "write");
	block->op_names[CLASS_DISCARD] = trace_name(trace, "discard");
	block->op_names[CLASS_FLUSH] = trace_name(trace, "flush");
	for (type_id type = EVENT_BLOCK_QUEUE; type < EVENT_BLOCK_PLUG; type++) {
		const struct event_type *about = trace_type(trace, type);

		trace_want(trace, type,
			   type_all_fields(about) & ~BIT(BLOCK_SEQUENCE) &
				   ~BIT(about->stack_field));
	}
	trace_want(trace, EVENT_BLOCK_EXTENT, (BIT(EXTENT_OFFSET + 1) - 1) | EXTENT_OWNER_FIELDS);
	return &block->stage;
}

static inline struct step read_step(struct block_stage *block, struct row row,
				    task_info_id task_info)
{
	struct step step = {
		.row = row,
		.device = device_of(block, row_get(row, BLOCK_DEVICE)),
		.sector = row_get(row, BLOCK_SECTOR),
		.bytes = row_get(row, BLOCK_BYTES),
		.io = row_get(row, BLOCK_IO),
		.request = row_get(row, BLOCK_REQUEST),
		.task_info = task_info,
		.op = (string_id)row_get(row, BLOCK_OP),
	};

	step.place = step.bytes ? step.sector : 0;
	step.class = !step.bytes                                 ? CLASS_EMPTY
		     : step.op == block->op_names[CLASS_READ]    ? CLASS_READ
		     : step.op == block->op_names[CLASS_WRITE]   ? CLASS_WRITE
		     : step.op == block->op_names[CLASS_DISCARD] ? CLASS_DISCARD
								 : CLASS_OTHER;
	return step;
}

static void take_step(struct block_stage *block, type_id type, const struct step *step)
{
	switch (type) {
	case EVENT_BLOCK_QUEUE:
		step_queue(block, step);
		break;
	case EVENT_BLOCK_GETRQ:
		step_getrq(block, step);
		break;
	case EVENT_BLOCK_INSERT:
		step_insert(block, step);
		break;
	case EVENT_BLOCK_ISSUE:
		step_issue(block, step);
		break;
	case EVENT_BLOCK_COMPLETE:
		step_complete(block, step);
		break;
	case EVENT_BLOCK_SPLIT:
		step_split(block, step);
		break;
	case EVENT_BLOCK_REMAP:
		step_remap(block, step);
		break;
	case EVENT_BLOCK_REQUEUE:
		step_requeue(block, step);
		break;
	default:
		step_merge(block, step, type == EVENT_BLOCK_FRONTMERGE);
	}
}

static uint32_t block_ready(struct stage *stage, const struct batch *batch)
{
	return block_of(stage)->want_owners ? early_events_ready(batch) : batch->count;
}

static void block_run(struct stage *stage, struct batch *batch)
{
	struct block_stage *block = block_of(stage);

	block->batch = batch;
	block->links.count = 0;
	if (block->want_owners)
		batch_owners(batch);
	for (uint32_t i = 0; i < batch->first_result; i++) {
		type_id type = batch->type[i];

		block->event = i;
		block->now = batch->time[i];
		if (type >= EVENT_BLOCK_QUEUE && type < EVENT_BLOCK_PLUG) {
			struct step step =
				read_step(block, batch_row(batch, i), batch->task_info[i]);

			take_step(block, type, &step);
		} else if (type == EVENT_BLOCK_EXTENT) {
			step_extent(block, batch_row(batch, i));
		} else if (type == EVENT_TRACE_LOST && loss_hits_builtins(batch, i)) {
			stage_note_loss(stage, batch, i);
			inflight_void(block);
		}
	}
	if (block->extent_owners.count)
		early_events_backdate(block, batch);
}

static void block_finish(struct stage *stage, struct batch *batch)
{
	struct block_stage *block = block_of(stage);

	block->batch = batch;
	block->event = NO_EVENT;
	block->links.count = 0;
	inflight_void(block);
}

static bool block_waiting(struct stage *stage, int64_t since, int64_t until)
{
	struct block_stage *block = block_of(stage);

	/* Whoever follows links also shows the I/Os that began earlier and go on in the window. */
	if (block->want_links && block->now < saturating_add(until, LINKED_WAIT_NS))
		since = TIME_MIN;
	for (const struct io *io = block_oldest_io(block); block->want_ios && io;
	     io = block_newer_io(io))
		if (window_holds((struct window){ since, until }, io->queued))
			return true;
	for (struct age *age = block->requests.newer; block->want_requests && !age->is_head;
	     age = age->newer) {
		int64_t issued = CONTAINER_OF(age, struct request, age)->issued;

		if (issued != NEVER && window_holds((struct window){ since, until }, issued))
			return true;
	}
	return false;
}

static void keep_share(struct trace *trace, const struct share *share)
{
	trace_keep_task_info(trace, share->owner);
	trace_keep_name(trace, share->path);
	trace_keep_name(trace, share->kind);
}

static void keep_io(struct trace *trace, const struct io *io)
{
	keep_share(trace, &io->share);
	trace_keep_task_info(trace, io->submitter);
	trace_keep_name(trace, io->op);
}

static void block_keep(struct stage *stage)
{
	struct block_stage *block = block_of(stage);

	for (const struct io *io = block_oldest_io(block); io; io = block_newer_io(io))
		keep_io(stage->trace, io);
	for (struct age *age = block->requests.newer; !age->is_head; age = age->newer) {
		const struct request *request = CONTAINER_OF(age, struct request, age);

		keep_share(stage->trace, &request->share);
		trace_keep_name(stage->trace, request->op);
		for (const struct piece *piece = request->first; piece; piece = piece->next)
			keep_io(stage->trace, piece->io);
	}
	for (size_t i = 0; i < ARRAY_COUNT(block->op_names); i++)
		trace_keep_name(stage->trace, block->op_names[i]);
	block->letters.count = 0;
}

static void block_close(struct stage *stage)
{
	struct block_stage *block = block_of(stage);

	inflight_free(block);
	MAP_EACH(entry, &block->devices)
		free((void *)(uintptr_t)entry->value);
	map_free(&block->devices);
	map_free(&block->extent_owners);
	VECTOR_FREE(block->letters);
	VECTOR_FREE(block->links);
	free(block);
}

static const struct stage_ops block_stage_ops = {
	.open = block_open,
	.ready = block_ready,
	.run = block_run,
	.finish = block_finish,
	.waiting = block_waiting,
	.keep = block_keep,
	.close = block_close,
};
REGISTER(stages, block_stage_ops);

struct block_stage *block_stage_of(const struct pipeline *pipeline)
{
	struct stage *stage = pipeline_stage(pipeline, &block_stage_ops);

	return stage ? block_of(stage) : NULL;
}

static const struct io *io_of_age(const struct age *age)
{
	return age->is_head ? NULL : CONTAINER_OF(age, struct io, age);
}

const struct io *block_oldest_io(const struct block_stage *block)
{
	return io_of_age(block->ios.newer);
}

const struct io *block_newer_io(const struct io *io)
{
	return io_of_age(io->age.newer);
}

uint64_t block_io_id(const struct io *io)
{
	return io->id;
}

int64_t block_io_time(const struct io *io)
{
	return io->queued;
}

void block_keep_links(struct block_stage *block)
{
	block->want_links = true;
}

const struct block_link *block_links(const struct block_stage *block, size_t *count)
{
	*count = block->links.count;
	return block->links.items;
}

uint64_t block_unmatched_events(const struct block_stage *block)
{
	return block->unmatched_events;
}
