/* The frame around each chunk of a .ktr file: sync marker, kind, size and checksum. */
#pragma once

#include "base/input.h"

#define KTR_VERSION 2
#define CHUNK_MARKER "\x89KTR\r\n\x1a\n"
#define CHUNK_MARKER_SIZE 8
#define CHUNK_FRAME_SIZE 24
#define CHUNK_BODY_MAX (16 << 20)

#define CHUNK_KIND(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

enum chunk_kind {
	CHUNK_HEADER = CHUNK_KIND('H', 'E', 'A', 'D'),
	CHUNK_TYPES = CHUNK_KIND('T', 'Y', 'P', 'E'),
	CHUNK_FACTS = CHUNK_KIND('F', 'A', 'C', 'T'),
	CHUNK_EVENTS = CHUNK_KIND('E', 'V', 'T', 'S'),
	CHUNK_INDEX = CHUNK_KIND('I', 'N', 'D', 'X'),
	CHUNK_TAIL = CHUNK_KIND('T', 'A', 'I', 'L'),
};

/* Append the body after chunk_begin, then pass what it returned to chunk_end. */
size_t chunk_begin(struct buffer *out, enum chunk_kind kind);
void chunk_end(struct buffer *out, size_t start);
uint64_t chunk_checksum(uint32_t kind, const void *body, size_t size);

struct chunk {
	uint32_t kind;
	uint64_t offset;
	struct cursor body; /* good until the input is next read */
};

enum chunk_state {
	CHUNK_GOOD,
	CHUNK_NONE_LEFT,
	CHUNK_CUT,
	CHUNK_CORRUPT
};

/* Looks at the chunk that is `ahead` bytes on from the input's position. */
enum chunk_state chunk_peek(struct input *in, size_t ahead, struct chunk *chunk);
/* Takes the chunk at the input's position. Nothing is consumed unless it is good. */
enum chunk_state chunk_read(struct input *in, struct chunk *chunk);
/* Moves on to the next sync marker. Returns false, at the end of the input, if there is none. */
bool chunk_resync(struct input *in);
