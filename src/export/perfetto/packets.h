/*
 * Perfetto's tracks and the events on them, as packets. Each name is written once, and referred to
 * by number from then on. Packets need not be in time order: Perfetto sorts them, and keeps the
 * order of equal times.
 */
#pragma once

#include "event/batch.h"
#include "export/perfetto/protobuf.h"
#include "export/perfetto/schema.h"

/* All packets are one sequence, which shares its tables of names. */
#define PACKETS_SEQUENCE 1

typedef uint64_t track_id; /* 0 is none */

/* What a type and its fields are called. */
struct type_names {
	string_id type, fields[FIELDS_MAX];
};

/* Set `trace` and `out`, and zero the rest. */
struct packets {
	struct trace *trace;
	struct buffer *out;
	track_id last_track;
	size_t open_packet, open_event;
	struct buffer new_names;  /* for the packet that is open */
	VECTOR(uint32_t) written; /* by string_id: a bit for each table that has it */
	VECTOR(struct type_names *) types;
};

/* Writes what a file begins with. */
void packets_start(struct packets *packets);
void packets_free(struct packets *packets);

/* Perfetto refuses times before 0. */
static inline uint64_t packet_time(int64_t time)
{
	return (uint64_t)MAX(time, 0);
}

/* `unit` makes it a counter's track. Perfetto draws siblings that have one name as one track. */
track_id track_add(struct packets *packets, track_id parent, const char *name, const char *unit);
/* Describes the track of a process (`tid` is ID_UNKNOWN) or a thread, perhaps anew. */
void track_describe_task(struct packets *packets, track_id track, int64_t time, int32_t pid,
			 int32_t tid, string_id name);

/* A slice's begin or an instant: open it, add details and arrows, and close it. */
void event_open(struct packets *packets, enum track_event_type type, track_id track, int64_t time,
		string_id name);
void event_detail(struct packets *packets, string_id name, enum field_kind kind, uint64_t value);
/* A detail that is named and typed like a field of a type. Not for a blob. */
void event_field(struct packets *packets, type_id type, unsigned field, uint64_t value);
/* Every field that is present, but those in `except`. */
void event_fields(struct packets *packets, const struct batch *batch, uint32_t event,
		  uint64_t except);
void event_arrow_from(struct packets *packets, uint64_t arrow);
void event_arrow_to(struct packets *packets, uint64_t arrow);
void event_close(struct packets *packets);

void slice_end(struct packets *packets, track_id track, int64_t time);
void counter_set(struct packets *packets, track_id track, int64_t time, uint64_t value);

string_id packets_type_name(struct packets *packets, type_id type);
