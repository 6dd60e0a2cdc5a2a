/* Interns frames and stacks, by a hash of their content that is too wide to clash. */
#include "event/stack.h"

#include <xxhash.h>

#include "base/buffer.h"

struct stacks {
	VECTOR(struct stack_frame) frames;
	VECTOR(stack_frame_id) unused_frames;
	struct map frame_ids;           /* by hash; the id plus 1 */
	struct map stack_ids;           /* by hash */
	VECTOR(struct stack *) by_name; /* NULL for a name that is no stack's */
	size_t bytes, heaviest;
	struct buffer text;
};

struct stacks *stacks_create(void)
{
	return NEW(struct stacks);
}

void stacks_destroy(struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->by_name.count; i++)
		free(stacks->by_name.items[i]);
	VECTOR_FREE(stacks->by_name);
	VECTOR_FREE(stacks->frames);
	VECTOR_FREE(stacks->unused_frames);
	map_free(&stacks->frame_ids);
	map_free(&stacks->stack_ids);
	buffer_free(&stacks->text);
	free(stacks);
}

static uint64_t *frame_entry(struct map *ids, const struct stack_frame *frame)
{
	XXH128_hash_t hash = XXH3_128bits(frame, offsetof(struct stack_frame, label));

	return map_at(ids, hash.low64, hash.high64);
}

static string_id label_of(struct trace *trace, const struct stack_frame *frame)
{
	if (!frame->file || !frame->line)
		return frame->name;
	AUTO(free)
	char *label = memory_format("%s (%s:%u)", trace_string(trace, frame->name)->text,
				    trace_string(trace, frame->file)->text, frame->line);

	return trace_name(trace, label);
}

stack_frame_id stack_frame_add(struct trace *trace, const struct stack_frame *frame)
{
	struct stacks *stacks = trace->stacks;
	uint64_t *entry = frame_entry(&stacks->frame_ids, frame);

	if (*entry)
		return (stack_frame_id)(*entry - 1);
	struct stack_frame added = *frame;
	stack_frame_id id = (stack_frame_id)stacks->frames.count;

	if (stacks->unused_frames.count)
		id = stacks->unused_frames.items[--stacks->unused_frames.count];
	added.label = label_of(trace, frame);
	*VECTOR_AT(stacks->frames, id) = added;
	*entry = (uint64_t)id + 1;
	return id;
}

const struct stack_frame *stack_frame_of(const struct trace *trace, stack_frame_id id)
{
	return &trace->stacks->frames.items[id];
}

static size_t stack_size(size_t count)
{
	return sizeof(struct stack) + count * sizeof(stack_frame_id);
}

static size_t weight_of(const struct trace *trace, const struct stack *stack)
{
	size_t weight = 0;

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct stack_frame *frame = stack_frame_of(trace, stack->frames[i]);

		weight += 2 * sizeof(*frame) + trace_string(trace, frame->name)->length +
			  trace_string(trace, frame->module)->length +
			  trace_string(trace, frame->build_id)->length +
			  trace_string(trace, frame->file)->length;
	}
	return weight;
}

static string_id add_text(struct trace *trace, const struct stack *stack)
{
	struct buffer *text = &trace->stacks->text;

	text->size = 0;
	for (uint32_t i = 0; i < stack->count && text->size < STRING_LENGTH_MAX; i++) {
		const struct string *label = stack_label(trace, stack, i);

		if (i)
			buffer_add_char(text, '\n');
		buffer_add(text, label->text, label->length);
	}
	return names_add_unlisted(&trace->names, buffer_string(text), text->size);
}

string_id stack_add(struct trace *trace, const stack_frame_id *frames, size_t count, bool cut)
{
	struct stacks *stacks = trace->stacks;

	if (!count && !cut)
		return STRING_EMPTY;
	/* `cut` must not be the seed: XXH3 mixes that into a short input, and then two clash. */
	XXH128_hash_t hash = XXH3_128bits(frames, count * sizeof(*frames));
	uint64_t *id = map_at(&stacks->stack_ids, hash.low64, hash.high64 ^ cut);

	if (*id)
		return (string_id)*id;
	struct stack *stack = memory_new(1, stack_size(count + cut));

	stack->cut = cut;
	for (size_t i = 0; i < count; i++)
		stack->frames[stack->count++] = frames[i];
	if (cut) {
		struct stack_frame mark = { .name = trace_name(trace, STACK_CUT_NAME) };

		stack->frames[stack->count++] = stack_frame_add(trace, &mark);
	}
	*id = add_text(trace, stack);
	*VECTOR_AT(stacks->by_name, *id) = stack;
	stacks->bytes += stack_size(stack->count);
	stacks->heaviest = MAX(stacks->heaviest, weight_of(trace, stack));
	return (string_id)*id;
}

const struct stack *stack_of(const struct trace *trace, uint64_t value)
{
	static const struct stack none;
	const struct stacks *stacks = trace->stacks;

	if (value >= stacks->by_name.count || !stacks->by_name.items[value])
		return &none;
	return stacks->by_name.items[value];
}

/* Sets `used` for the frames of the stacks that stay. */
static void sweep_stacks(struct trace *trace, bool *used)
{
	struct stacks *stacks = trace->stacks;
	struct map kept = { 0 };

	MAP_EACH(entry, &stacks->stack_ids) {
		struct stack **stack = &stacks->by_name.items[entry->value];

		if (!trace_string(trace, entry->value)->kept) {
			stacks->bytes -= stack_size((*stack)->count);
			free(TAKE(*stack));
			continue;
		}
		*map_at(&kept, entry->key, entry->subkey) = entry->value;
		for (uint32_t i = 0; i < (*stack)->count; i++)
			used[(*stack)->frames[i]] = true;
	}
	map_free(&stacks->stack_ids);
	stacks->stack_ids = kept;
}

void stacks_sweep(struct trace *trace)
{
	struct stacks *stacks = trace->stacks;
	AUTO(free) bool *used = NEW_ARRAY(bool, stacks->frames.count + 1);

	sweep_stacks(trace, used);
	map_clear(&stacks->frame_ids);
	stacks->unused_frames.count = 0;
	for (size_t id = 0; id < stacks->frames.count; id++) {
		const struct stack_frame *frame = &stacks->frames.items[id];
		const string_id names[] = { frame->name, frame->module, frame->build_id,
					    frame->file, frame->label };

		if (!used[id]) {
			*VECTOR_ADD(stacks->unused_frames) = (stack_frame_id)id;
			continue;
		}
		*frame_entry(&stacks->frame_ids, frame) = id + 1;
		for (size_t i = 0; i < ARRAY_COUNT(names); i++)
			trace_keep_name(trace, names[i]);
	}
}

size_t stacks_heaviest(const struct stacks *stacks)
{
	return stacks->heaviest;
}

size_t stacks_footprint(const struct stacks *stacks)
{
	size_t entries = stacks->frame_ids.count + stacks->stack_ids.count;

	return stacks->bytes + stacks->frame_ids.count * sizeof(struct stack_frame) +
	       entries * 2 * sizeof(struct map_entry);
}
