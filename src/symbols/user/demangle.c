/* Runs libiberty's demanglers, with a limit on what they may print. */
#include "symbols/user/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/buffer.h"
#include "base/memory.h"

/* A symbol of a few hundred bytes can stand for gigabytes of nested templates. */
#define NAME_BYTES_MAX 1024
#define SYMBOL_BYTES_MAX 4096

struct printed {
	struct buffer text;
	jmp_buf enough;
};

static void print(const char *text, size_t length, void *context)
{
	struct printed *printed = context;

	buffer_add(&printed->text, text, MIN(length, NAME_BYTES_MAX - printed->text.size));
	if (printed->text.size < NAME_BYTES_MAX)
		return;
	buffer_add_string(&printed->text, "...");
	longjmp(printed->enough, 1);
}

/* Rust goes first, because its older symbols are also valid C++. */
static bool run_demanglers(const char *symbol, struct printed *printed)
{
	if (setjmp(printed->enough))
		return true;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, print, printed))
		return true;
	printed->text.size = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, print, printed);
}

char *demangled(const char *symbol)
{
	static const char *const suffixes[] = { "@",      ".cold",      ".part.", ".constprop.",
						".isra.", ".lto_priv.", ".llvm." };
	char *plain = memory_copy_text(symbol, strnlen(symbol, SYMBOL_BYTES_MAX));
	struct printed printed = { 0 };

	for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++) {
		char *suffix = strstr(plain, suffixes[i]);

		if (suffix && suffix > plain)
			*suffix = '\0';
	}
	if (!run_demanglers(plain, &printed)) {
		buffer_free(&printed.text);
		return plain;
	}
	free(plain);
	return buffer_string(&printed.text);
}
