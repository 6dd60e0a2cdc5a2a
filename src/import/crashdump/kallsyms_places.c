/*
 * Since Linux 6.0, VMCOREINFO names each part. In an older kernel they are searched for, in the
 * read-only data that follows the code. They lie in this order, each aligned to a long:
 *
 *	offsets  relative_base  num_syms  names  markers  token_table  token_index
 *
 * A digit is always its own token, so token_table holds "0", "1" ... "9" in a row, which little
 * else does. From there the search works backwards. Marker N is the offset in `names` of symbol
 * 256 * N, so the first marker is 0, and their count tells num_syms to within 256. Each step is
 * checked against the next part, so a stray match leads nowhere and the search goes on.
 */
#include "import/crashdump/kallsyms_places.h"

#define TOKENS 256
#define TOKEN_SIZE 512
#define SYMBOLS_PER_MARKER 256
#define MARKER_SIZE 4
#define MARKERS_MAX 8192
#define NAME_BYTES_MAX 130 /* of one packed name, in the kernels that are searched */
#define SEARCHED_BYTES (128 << 20)
#define STEP 4096
#define MATCHES_MAX 16

static const char digit_tokens[] = { '0', 0, '1', 0, '2', 0, '3', 0, '4', 0,
				     '5', 0, '6', 0, '7', 0, '8', 0, '9', 0 };

static uint64_t aligned(const struct kernel_memory *memory, uint64_t size)
{
	uint64_t unit = memory->abi.long_size;

	return (size + unit - 1) / unit * unit;
}

static uint64_t number_at(struct kernel_memory *memory, uint64_t address, size_t size)
{
	uint64_t value;

	kernel_uint(memory, address, size, &value);
	return value;
}

static bool find_tokens(struct kernel_memory *memory, uint64_t digits,
			struct kallsyms_places *places)
{
	uint64_t at = digits, last = digits;
	char token[TOKEN_SIZE];

	for (unsigned i = '0'; i < TOKENS; i++) {
		if (!kernel_string(memory, at, token, sizeof(token)))
			return false;
		last = at;
		at += strlen(token) + 1;
	}
	places->token_index = aligned(memory, at);
	places->token_table =
		digits - number_at(memory, places->token_index + UINT64_C(2) * '0', 2);
	return last - places->token_table ==
	       number_at(memory, places->token_index + UINT64_C(2) * (TOKENS - 1), 2);
}

/* Returns how many there are, or 0. */
static uint64_t find_markers(struct kernel_memory *memory, uint64_t token_table, uint64_t *first)
{
	uint64_t count = 1;

	*first = token_table - MARKER_SIZE;
	if (!number_at(memory, *first, MARKER_SIZE))
		*first -= MARKER_SIZE; /* that was padding */
	for (; number_at(memory, *first, MARKER_SIZE); *first -= MARKER_SIZE)
		if (++count > MARKERS_MAX)
			return 0;
	return count;
}

/* Each name is a count and that many bytes. */
static uint64_t skip_names(struct kernel_memory *memory, uint64_t at, uint64_t count)
{
	while (count--)
		at += 1 + number_at(memory, at, 1);
	return at;
}

static bool find_names(struct kernel_memory *memory, struct kallsyms_places *places)
{
	uint64_t markers, count = find_markers(memory, places->token_table, &markers);
	unsigned unit = memory->abi.long_size;

	if (!count)
		return false;
	uint64_t last_marker = number_at(memory, markers + (count - 1) * MARKER_SIZE, MARKER_SIZE);
	uint64_t latest = markers - aligned(memory, last_marker);

	for (unsigned back = 0; back <= SYMBOLS_PER_MARKER * NAME_BYTES_MAX; back += unit) {
		uint64_t names = latest - back, symbols = number_at(memory, names - unit, 4);
		uint64_t in_last = symbols - (count - 1) * SYMBOLS_PER_MARKER;

		if (!in_last || in_last > SYMBOLS_PER_MARKER ||
		    aligned(memory, skip_names(memory, names + last_marker, in_last)) != markers)
			continue;
		places->names = names;
		places->num_syms = names - unit;
		places->relative_base = places->num_syms - unit;
		places->offsets = places->relative_base - aligned(memory, 4 * symbols);
		return true;
	}
	return false;
}

static bool search(struct kernel_memory *memory, uint64_t code, struct kallsyms_places *places)
{
	/* With the end of the step before, for a match that lies across two. */
	char window[sizeof(digit_tokens) - 1 + STEP] = "";
	const size_t kept = sizeof(window) - STEP;
	unsigned matches = 0;

	code -= code % STEP;
	for (uint64_t at = code; at - code < SEARCHED_BYTES; at += STEP) {
		memmove(window, window + STEP, kept);
		if (!memory->read(memory, at, window + kept, STEP))
			continue;
		for (const char *match = window;
		     (match = memmem(match, (size_t)(window + sizeof(window) - match), digit_tokens,
				     sizeof(digit_tokens)));
		     match++) {
			if (++matches > MATCHES_MAX)
				return false;
			if (find_tokens(memory, at - kept + (uint64_t)(match - window), places) &&
			    find_names(memory, places))
				return true;
		}
	}
	return false;
}

int kallsyms_locate(struct kernel_image *image, struct kallsyms_places *places, struct error *err)
{
	uint64_t code = vmcoreinfo_number(image, "SYMBOL(_stext)");

	*places = (struct kallsyms_places){
		.names = vmcoreinfo_number(image, "SYMBOL(kallsyms_names)"),
		.num_syms = vmcoreinfo_number(image, "SYMBOL(kallsyms_num_syms)"),
		.token_table = vmcoreinfo_number(image, "SYMBOL(kallsyms_token_table)"),
		.token_index = vmcoreinfo_number(image, "SYMBOL(kallsyms_token_index)"),
		.offsets = vmcoreinfo_number(image, "SYMBOL(kallsyms_offsets)"),
		.relative_base = vmcoreinfo_number(image, "SYMBOL(kallsyms_relative_base)"),
		.addresses = vmcoreinfo_number(image, "SYMBOL(kallsyms_addresses)"),
	};
	if (places->names || (code && search(&image->memory, code, places)))
		return 0;
	return error_set(err,
			 "its table of symbols cannot be found: the kernel lacks CONFIG_KALLSYMS, "
			 "or %s",
			 kernel_image_excuse(image));
}
