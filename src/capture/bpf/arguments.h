/* The recorder's side of argument_record.h. */
#pragma once

#include "capture/bpf/argument_record.h"
#include "capture/bpf/settings.h"
#include "event/calls/decoded.h"

struct decoder;

/* The arguments of one thread's call, until the record that they belong to arrives. */
struct gathered {
	uint32_t tid; /* 0 if it is free */
	uint32_t number;
	enum argument_phase phase;
	int64_t time;
	bool cut; /* of PHASE_EXEC, whose list is the first item */
	struct decoded_call call;
};

/* A zeroed one is ready. */
struct arguments {
	VECTOR(struct gathered) gathered;
	const struct call_type *types[CALL_ABIS][CALL_NUMBERS];
};

void arguments_free(struct arguments *arguments);
void arguments_keep(const struct arguments *arguments);

/* Adds what was gathered to the row of a syscall.entry, a syscall.return or a process.exec. */
void arguments_attach(struct decoder *decoder, const struct record *record, type_id type,
		      struct row row);

void call_readings_fill(struct call_reading readings[CALL_ABIS][CALL_NUMBERS]);
