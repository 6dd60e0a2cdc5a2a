/* Weighs what the arguments of raw system calls say for each machine. */
#include "import/text/machine.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/scan.h"
#include "import/text/lines.h"

#define MACHINE_LENGTH_MAX 32
/* AT_FDCWD given to a call that takes it says more than an address does. */
#define AT_CALL_WEIGHT 4

struct candidate {
	const char *machine;
	/* Where its programs have their libraries and stacks, and other machines' do not. */
	uint64_t low, high;
	unsigned score;
};

static bool takes_folder(const struct syscall *call)
{
	return call && call->arg_count >= 3 &&
	       (!fnmatch("*at", call->name, 0) || !fnmatch("*at2", call->name, 0) ||
		!strcmp(call->name, "statx"));
}

/* `in` follows "sys_enter:". Returns whether it is a call. */
static bool weigh_call(struct candidate *candidate, struct cursor in)
{
	uint64_t argument;
	int64_t number;

	scan_blanks(&in);
	if (!scan_text(&in, "NR ") || !scan_int(&in, &number) || !scan_text(&in, " ("))
		return false;
	for (unsigned i = 0; scan_hex(&in, &argument); i++, scan_text(&in, ", ")) {
		if (!i && (int32_t)argument == AT_FDCWD &&
		    takes_folder(
			    syscall_find(arch_find(candidate->machine), SYSCALL_ABI_64, number)))
			candidate->score += AT_CALL_WEIGHT;
		candidate->score += argument >= candidate->low && argument < candidate->high;
	}
	return true;
}

static bool take_stated_machine(struct trace *trace, struct cursor line)
{
	if (!scan_text(&line, "# arch"))
		return false;
	scan_blanks(&line);
	if (!scan_char(&line, ':'))
		return false;
	line = scan_trimmed(line);
	trace->info.machine = trace_copy_text(trace, (const char *)line.at,
					      MIN(cursor_left(&line), MACHINE_LENGTH_MAX));
	return true;
}

const struct arch *text_find_machine(struct trace *trace, struct cursor text)
{
	struct candidate both[] = {
		{ "x86_64", UINT64_C(0x700000000000), UINT64_C(0x7fff00000000) },
		{ "aarch64", UINT64_C(0xaaaa00000000), UINT64_C(0xffffffff0000) },
	};
	AUTO_VALUE(text_lines_free) struct text_lines lines;
	bool has_calls = false;

	text_lines_over(&lines, text);
	for (struct cursor line; text_lines_next(&lines, &line);) {
		if (take_stated_machine(trace, line))
			return arch_find(trace->info.machine);
		if (scan_past(&line, "sys_enter:"))
			for (size_t i = 0; i < ARRAY_COUNT(both); i++)
				has_calls |= weigh_call(&both[i], line);
	}
	for (size_t i = 0; i < ARRAY_COUNT(both); i++) {
		if (both[i].score <= AT_CALL_WEIGHT * both[1 - i].score)
			continue;
		trace_warn(trace,
			   "the text does not name its machine; by their arguments, its system "
			   "calls are those of %s",
			   both[i].machine);
		trace->info.machine = both[i].machine;
		return arch_find(both[i].machine);
	}
	if (has_calls)
		trace_warn(trace, "the text does not name its machine, so system calls keep their "
				  "numbers (put a line such as '# arch: x86_64' at its top)");
	return NULL;
}
