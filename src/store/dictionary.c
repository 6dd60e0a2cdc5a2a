/* Writes and reads a chunk's dictionary. docs/file-format.md has the layout. */
#include "store/dictionary.h"

#define ENTRIES_MAX (1 << 20)
#define FRAME_NAMES 4

/* Returns whether it is new, in which case the caller adds it to the list's stream. */
static bool take_number(struct dictionary_list *list, uint64_t id, uint32_t *number)
{
	uint64_t *known = map_at(&list->numbers, id, 0);
	bool is_new = !*known;

	if (is_new)
		*known = list->numbers.count;
	*number = (uint32_t)*known - 1;
	return is_new;
}

uint32_t dictionary_name_number(struct dictionary_writer *writer, string_id id)
{
	const struct string *name = trace_string(writer->trace, id);
	uint32_t number;

	if (take_number(&writer->names, id, &number))
		buffer_add_sized(&writer->names.stream, name->text, name->length);
	return number;
}

static uint32_t frame_number(struct dictionary_writer *writer, stack_frame_id id)
{
	const struct stack_frame *frame = stack_frame_of(writer->trace, id);
	const string_id names[FRAME_NAMES] = { frame->name, frame->module, frame->build_id,
					       frame->file };
	struct buffer *out = &writer->frames.stream;
	uint32_t number;

	if (!take_number(&writer->frames, id, &number))
		return number;
	for (size_t i = 0; i < FRAME_NAMES; i++)
		buffer_add_varint(out, dictionary_name_number(writer, names[i]));
	buffer_add_varint(out, frame->line);
	buffer_add_signed(out, (int64_t)(frame->address - writer->last_address));
	writer->last_address = frame->address;
	return number;
}

uint32_t dictionary_stack_number(struct dictionary_writer *writer, string_id id)
{
	const struct stack *stack = stack_of(writer->trace, id);
	uint32_t count = stack->count - stack->cut, number;

	if (!take_number(&writer->stacks, id, &number))
		return number;
	buffer_add_varint(&writer->stacks.stream, (uint64_t)count << 1 | stack->cut);
	for (uint32_t i = 0; i < count; i++)
		buffer_add_varint(&writer->stacks.stream, frame_number(writer, stack->frames[i]));
	return number;
}

uint32_t dictionary_task_info_number(struct dictionary_writer *writer, task_info_id id)
{
	const struct task_info *task_info = trace_task_info(writer->trace, id);
	struct buffer *out = &writer->task_infos.stream;
	uint32_t number;

	if (!take_number(&writer->task_infos, id, &number))
		return number;
	buffer_add_varint(out, task_info->task);
	buffer_add_signed(out, task_info->pid);
	buffer_add_signed(out, (int64_t)task_info->tid - task_info->pid);
	buffer_add_varint(out, dictionary_name_number(writer, task_info->comm));
	buffer_add_varint(out, dictionary_name_number(writer, task_info->cgroup));
	buffer_add_varint(out, dictionary_name_number(writer, task_info->container));
	buffer_add_signed(out, task_info->inner_pid);
	buffer_add_signed(out, (int64_t)task_info->inner_tid - task_info->inner_pid);
	return number;
}

size_t dictionary_size(const struct dictionary_writer *writer)
{
	return writer->names.stream.size + writer->frames.stream.size + writer->stacks.stream.size +
	       writer->task_infos.stream.size;
}

void dictionary_write(struct dictionary_writer *writer, struct packer *packer, struct buffer *chunk)
{
	struct dictionary_list *lists[] = { &writer->names, &writer->frames, &writer->stacks,
					    &writer->task_infos };

	for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
		stream_write(packer, chunk, &lists[i]->stream);
		map_clear(&lists[i]->numbers);
	}
	map_clear(&writer->in_columns);
	writer->last_address = 0;
}

void dictionary_writer_free(struct dictionary_writer *writer)
{
	struct dictionary_list *lists[] = { &writer->names, &writer->frames, &writer->stacks,
					    &writer->task_infos };

	for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
		map_free(&lists[i]->numbers);
		buffer_free(&lists[i]->stream);
	}
	map_free(&writer->in_columns);
}

struct stored_frame {
	uint64_t names[FRAME_NAMES], line, address;
	stack_frame_id id;
	bool interned;
};

bool dictionary_name(struct dictionary_reader *reader, uint64_t number, string_id *id)
{
	if (number >= reader->names.count)
		return false;
	struct dictionary_entry *name = &reader->names.items[number];

	if (!name->interned)
		name->id = names_add(&reader->trace->names, (const char *)name->bytes.at,
				     cursor_left(&name->bytes));
	name->interned = true;
	*id = name->id;
	return true;
}

static bool intern_frame(struct dictionary_reader *reader, uint64_t number, stack_frame_id *id)
{
	if (number >= reader->frames.count)
		return false;
	struct stored_frame *stored = &reader->frames.items[number];

	if (!stored->interned) {
		struct stack_frame frame = { stored->address, .line = (uint32_t)stored->line };

		if (!dictionary_name(reader, stored->names[0], &frame.name) ||
		    !dictionary_name(reader, stored->names[1], &frame.module) ||
		    !dictionary_name(reader, stored->names[2], &frame.build_id) ||
		    !dictionary_name(reader, stored->names[3], &frame.file))
			return false;
		stored->id = stack_frame_add(reader->trace, &frame);
		stored->interned = true;
	}
	*id = stored->id;
	return true;
}

static bool intern_stack(struct dictionary_reader *reader, struct cursor in, string_id *id)
{
	uint64_t head, number;

	if (!cursor_varint(&in, &head))
		return false;
	while (cursor_varint(&in, &number))
		if (!intern_frame(reader, number, VECTOR_ADD(reader->stack)))
			return false;
	*id = stack_add(reader->trace, reader->stack.items, reader->stack.count, head & 1);
	return true;
}

/* Version 1 has a stack as one name, with a function on each line. */
static string_id intern_lines(struct dictionary_reader *reader, struct cursor in)
{
	while (cursor_left(&in) && reader->stack.count < STRING_LENGTH_MAX) {
		const uint8_t *end = memchr(in.at, '\n', cursor_left(&in));
		size_t length = end ? (size_t)(end - in.at) : cursor_left(&in);
		struct stack_frame frame = { .name = names_add(&reader->trace->names,
							       (const char *)in.at, length) };

		*VECTOR_ADD(reader->stack) = stack_frame_add(reader->trace, &frame);
		cursor_skip(&in, MIN(length + 1, cursor_left(&in)));
	}
	return stack_add(reader->trace, reader->stack.items, reader->stack.count, false);
}

bool dictionary_stack(struct dictionary_reader *reader, uint64_t number, string_id *id)
{
	if (number >= (reader->version == 1 ? reader->names.count : reader->stacks.count))
		return false;
	struct dictionary_entry *stack = VECTOR_AT(reader->stacks, number);

	reader->stack.count = 0;
	if (!stack->interned && reader->version == 1)
		stack->id = intern_lines(reader, reader->names.items[number].bytes);
	else if (!stack->interned && !intern_stack(reader, stack->bytes, &stack->id))
		return false;
	stack->interned = true;
	*id = stack->id;
	return true;
}

static bool read_names(struct dictionary_reader *reader, struct cursor list)
{
	struct cursor text;

	while (reader->names.count < ENTRIES_MAX && cursor_sized(&list, &text))
		VECTOR_ADD(reader->names)->bytes = text;
	return !cursor_left(&list);
}

static bool read_frames(struct dictionary_reader *reader, struct cursor list)
{
	uint64_t address = 0;
	int64_t step;

	while (reader->frames.count < ENTRIES_MAX && cursor_left(&list)) {
		struct stored_frame *frame = VECTOR_ADD(reader->frames);

		for (size_t i = 0; i < FRAME_NAMES; i++)
			if (!cursor_varint(&list, &frame->names[i]))
				return false;
		if (!cursor_varint(&list, &frame->line) || !cursor_signed(&list, &step))
			return false;
		address += (uint64_t)step;
		frame->address = address;
	}
	return !cursor_left(&list);
}

static bool read_stacks(struct dictionary_reader *reader, struct cursor list)
{
	while (reader->stacks.count < ENTRIES_MAX && cursor_left(&list)) {
		struct cursor stack = list;
		uint64_t head, number;

		if (!cursor_varint(&list, &head) || head >> 1 > STRING_LENGTH_MAX)
			return false;
		for (uint64_t left = head >> 1; left; left--)
			if (!cursor_varint(&list, &number))
				return false;
		stack.end = list.at;
		VECTOR_ADD(reader->stacks)->bytes = stack;
	}
	return !cursor_left(&list);
}

static bool read_name(struct dictionary_reader *reader, struct cursor *in, string_id *id)
{
	uint64_t number;

	return cursor_varint(in, &number) && dictionary_name(reader, number, id);
}

static bool read_ids(struct cursor *in, int32_t *pid, int32_t *tid)
{
	int64_t first, step;

	if (!cursor_signed(in, &first) || !cursor_signed(in, &step))
		return false;
	*pid = (int32_t)first;
	*tid = (int32_t)wrapping_add(first, step);
	return true;
}

static bool read_task_infos(struct dictionary_reader *reader, struct cursor list, uint64_t events)
{
	while (cursor_left(&list) && reader->task_infos.count < events) {
		struct task_info task_info = { 0 };

		if (!cursor_varint(&list, &task_info.task) ||
		    !read_ids(&list, &task_info.pid, &task_info.tid) ||
		    !read_name(reader, &list, &task_info.comm))
			return false;
		if (reader->version > 1 &&
		    (!read_name(reader, &list, &task_info.cgroup) ||
		     !read_name(reader, &list, &task_info.container) ||
		     !read_ids(&list, &task_info.inner_pid, &task_info.inner_tid)))
			return false;
		*VECTOR_ADD(reader->task_infos) = trace_intern_task_info(reader->trace, &task_info);
	}
	return true;
}

bool dictionary_read(struct dictionary_reader *reader, struct packer *packer, struct cursor *in,
		     unsigned version, uint64_t events)
{
	struct cursor list;

	reader->version = version;
	reader->names.count = reader->frames.count = reader->stacks.count = 0;
	reader->task_infos.count = 0;
	if (!stream_read(packer, in, &reader->name_room, &list) || !read_names(reader, list))
		return false;
	if (version > 1 &&
	    (!stream_read(packer, in, &reader->room, &list) || !read_frames(reader, list) ||
	     !stream_read(packer, in, &reader->stack_room, &list) || !read_stacks(reader, list)))
		return false;
	return stream_read(packer, in, &reader->room, &list) &&
	       read_task_infos(reader, list, events);
}

bool dictionary_skip(struct cursor *in, unsigned version)
{
	for (unsigned streams = version > 1 ? 4 : 2; streams; streams--)
		if (!stream_skip(in))
			return false;
	return true;
}

void dictionary_reader_free(struct dictionary_reader *reader)
{
	VECTOR_FREE(reader->names);
	VECTOR_FREE(reader->stacks);
	VECTOR_FREE(reader->frames);
	VECTOR_FREE(reader->task_infos);
	VECTOR_FREE(reader->stack);
	buffer_free(&reader->name_room);
	buffer_free(&reader->stack_room);
	buffer_free(&reader->room);
}
