/* Spells block operations, and reads them back. */
#include "event/disk_op.h"

const char *const disk_op_names[DISK_OPS] = { "read", "write", "discard", "flush", "other" };

/* What follows the operation's own letter, from DISK_FUA on. */
static const char flag_letters[] = "FASM";

/*
 * F for a flush stands before the operation's letter. The kernel writes F for a flush alone too,
 * and N for a write of zeroes.
 */
struct disk_operation disk_operation_parse(const char *letters, bool has_bytes)
{
	struct disk_operation operation = { DISK_OTHER, 0, has_bytes };

	if (letters[0] == 'F') {
		operation.flags = DISK_PREFLUSH;
		if (letters[1] && strchr("WDFRNZ", letters[1]))
			letters++;
	}
	if (*letters == 'D')
		operation.op = DISK_DISCARD;
	else if (*letters == 'W' || (has_bytes && (*letters == 'N' || *letters == 'Z')))
		operation.op = DISK_WRITE;
	else if (*letters == 'R')
		operation.op = DISK_READ;
	else if (*letters == 'F')
		operation.op = DISK_FLUSH;
	for (unsigned i = 0; *letters && flag_letters[i]; i++)
		if (strchr(letters + 1, flag_letters[i]))
			operation.flags |= DISK_FUA << i;
	return operation;
}

struct disk_spelling disk_operation_spell(struct trace *trace, struct disk_operation operation)
{
	enum disk_op op = operation.op;
	bool flushes = op == DISK_FLUSH || operation.flags & DISK_PREFLUSH;
	char rw[8] = "", *at = rw;

	if (flushes)
		*at++ = 'F';
	*at++ = op == DISK_READ && !operation.has_bytes ? 'N' : "RWDNN"[op];
	for (unsigned i = 0; flag_letters[i]; i++)
		if (operation.flags & DISK_FUA << i)
			*at++ = flag_letters[i];
	/* An empty write is a flush if it asks for one, and otherwise the end of a flush sequence.
	 */
	if (!operation.has_bytes)
		op = flushes ? DISK_FLUSH : DISK_OTHER;
	return (struct disk_spelling){ trace_name(trace, disk_op_names[op]),
				       trace_name(trace, rw) };
}
