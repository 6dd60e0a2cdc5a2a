/*
 * Sending an event that the recorder needs no code for: it reads the record by the event's row in
 * event/builtin.def.
 *
 *	struct event event;
 *
 *	if (!EVENT_BEGIN(&event, NET_RECEIVE, flags, INTERFACE_BYTES))
 *		return 0;
 *	event_set(&event, NET_BYTES, packet->len);
 *	event_set_text(&event, NET_INTERFACE, name, INTERFACE_BYTES);
 *	return event_send(ctx, &event);
 */
#pragma once

#include "capture/bpf/programs/scope.h"

struct event {
	struct claim claim;
	struct event_record *record;
	__u32 detail;
	__u32 text_at; /* where in the record the next text goes */
};

static __always_inline bool event_begin(struct event *event, const __u32 type, const __u32 fields,
					__u32 flags, const __u32 text_bytes)
{
	event->detail = type;
	event->text_at = sizeof(struct event_record) + fields * 8;
	event->record = event_claim(&event->claim, event->text_at + RECORD_ALIGN(text_bytes),
				    RECORD_EVENT, flags, type);
	return event->record;
}

/*
 * Begins an event of the running thread, with room for `text_bytes` of text in all. `flags` is 0
 * or RECORD_NO_TASK. Gives false if the ring is full, and then the loss is counted.
 */
#define EVENT_BEGIN(event, id, flags, text_bytes)                                                  \
	event_begin(event, EVENT_##id, EVENT_##id##_FIELDS, flags, text_bytes)

/* A field that is not set is absent. */
static __always_inline void event_set(struct event *event, const __u32 field, __u64 value)
{
	event->record->values[field] = value;
	event->detail |= 1U << (EVENT_TYPE_BITS + field);
}

/* Copies a string from the kernel's memory or the program's own. An empty one is absent. */
static __always_inline void event_set_text(struct event *event, const __u32 field, const void *text,
					   const __u32 bytes)
{
	bpf_probe_read_kernel_str((void *)event->record + event->text_at, bytes, text);
	event_set(event, field, event->text_at);
	event->text_at += bytes;
}

static __always_inline int event_send(void *ctx, struct event *event)
{
	event->record->header.detail = event->detail;
	ring_commit(ctx, &event->claim);
	return 0;
}
