/*
 * The names, stacks and task_infos of one event chunk. The chunk holds each of them once, and its
 * events refer to them by number.
 */
#pragma once

#include "event/stack.h"
#include "store/stream.h"

/* Things numbered from 0 as they first appear, and their encoded list. */
struct dictionary_list {
	struct map numbers; /* by id; the number plus 1 */
	struct buffer stream;
};

/* Set `trace`, and zero the rest. */
struct dictionary_writer {
	const struct trace *trace;
	struct dictionary_list names, frames, stacks, task_infos;
	struct map in_columns; /* for pending.c: each value's place in each column */
	uint64_t last_address;
};

uint32_t dictionary_name_number(struct dictionary_writer *writer, string_id id);
uint32_t dictionary_stack_number(struct dictionary_writer *writer, string_id id);
uint32_t dictionary_task_info_number(struct dictionary_writer *writer, task_info_id id);
/* The bytes that it has gathered. */
size_t dictionary_size(const struct dictionary_writer *writer);
/* Appends its streams to a chunk, and empties it. */
void dictionary_write(struct dictionary_writer *writer, struct packer *packer,
		      struct buffer *chunk);
void dictionary_writer_free(struct dictionary_writer *writer);

/* Something that joins the trace only when a wanted column uses it. */
struct dictionary_entry {
	struct cursor bytes;
	uint32_t id;
	bool interned;
};

/* Set `trace`, and zero the rest. */
struct dictionary_reader {
	struct trace *trace;
	unsigned version;
	VECTOR(struct dictionary_entry) names, stacks;
	VECTOR(struct stored_frame) frames;
	VECTOR(task_info_id) task_infos;
	VECTOR(stack_frame_id) stack; /* the one that is being put together */
	struct buffer name_room, stack_room, room;
};

/* Reads a chunk's streams. Like the three after it, it returns false if they make no sense. */
bool dictionary_read(struct dictionary_reader *reader, struct packer *packer, struct cursor *in,
		     unsigned version, uint64_t events);
bool dictionary_skip(struct cursor *in, unsigned version);
bool dictionary_name(struct dictionary_reader *reader, uint64_t number, string_id *id);
bool dictionary_stack(struct dictionary_reader *reader, uint64_t number, string_id *id);
void dictionary_reader_free(struct dictionary_reader *reader);
