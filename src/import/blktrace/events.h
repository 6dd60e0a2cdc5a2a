/* Turns blktrace records into the built-in block events. */
#pragma once

#include "event/batch.h"
#include "event/disk_op.h"
#include "import/blktrace/record.h"

/* Events that only blktrace has. They are defined when the first one occurs. */
#define BLK_MESSAGE_EVENT "block.message"
enum {
	MESSAGE_DEVICE,
	MESSAGE_TEXT,
	MESSAGE_FIELDS
};
extern const struct field blk_message_fields[MESSAGE_FIELDS];

/* A field that passthrough requests gain: the bytes of the command, which may be none. */
#define BLK_COMMAND_FIELD "command"

/* How a code is spelt in blktrace's words and in ours. */
struct blk_action {
	const char *event;
	const char letters[3]; /* blkparse's, or empty for what it does not print */
	uint32_t category;     /* the bits that it always has */
};

extern const struct blk_action blk_actions[BLK_CODES];

/* The bits of the action word that stand for an operation. Whatever is no write is a read. */
uint32_t blk_operation_bits(struct disk_operation operation);

struct blk_events *blk_events_create(struct trace *trace);
void blk_events_destroy(struct blk_events *events);

/* Takes the name from a BLK_NOTE_PROCESS. */
void blk_events_name_task(struct blk_events *events, const struct blk_record *note);
/* Appends the event of any other record, if it has one and that is wanted. */
void blk_events_add(struct blk_events *events, struct batch *batch,
		    const struct blk_record *record);
