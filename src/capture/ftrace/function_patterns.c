/* Matches functions against patterns, and explains why a pattern matches none. */
#include "capture/ftrace/function_patterns.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>

#include "base/suggest.h"
#include "base/textfile.h"
#include "base/units.h"
#include "capture/ftrace/modules.h"

#define SYMBOL_LENGTH_MAX 512
#define KERNEL_ITSELF "vmlinux"

struct pattern {
	char *module; /* a glob, or NULL for anywhere */
	const char *name;
	enum {
		BY_NAME,
		BY_GLOB,
		BY_REGEX,
	} kind;
	regex_t regex;
};

static void pattern_free(struct pattern *pattern)
{
	free(pattern->module);
	if (pattern->kind == BY_REGEX)
		regfree(&pattern->regex);
}

/* Where the part after "MODULE:" begins. */
static const char *after_module(const char *text)
{
	size_t length = strcspn(text, ":/,");

	return text[length] == ':' ? text + length + 1 : text;
}

static int compile_regex(struct pattern *pattern, struct error *err)
{
	size_t length = strlen(pattern->name);
	char reason[128];

	if (length < 2 || pattern->name[length - 1] != '/')
		return error_usage(err, "the expression '%s' lacks its closing /", pattern->name);
	AUTO(free) char *expression = memory_copy_text(pattern->name + 1, length - 2);
	int failure = regcomp(&pattern->regex, expression, REG_EXTENDED | REG_NOSUB);

	if (failure) {
		regerror(failure, &pattern->regex, reason, sizeof(reason));
		return error_usage(err, "%s: %s", pattern->name, reason);
	}
	pattern->kind = BY_REGEX;
	return 0;
}

static int pattern_parse(struct pattern *pattern, const char *text, struct error *err)
{
	pattern->name = after_module(text);
	if (pattern->name != text) {
		pattern->module = memory_copy_text(text, (size_t)(pattern->name - text - 1));
		module_name_normalise(pattern->module);
		if (!*pattern->name)
			pattern->name = "*";
	}
	if (*pattern->name == '/')
		return compile_regex(pattern, err);
	pattern->kind = strpbrk(pattern->name, "*?[") ? BY_GLOB : BY_NAME;
	return 0;
}

static bool text_matches(const struct pattern *pattern, const char *name)
{
	if (pattern->kind == BY_REGEX)
		return !regexec(&pattern->regex, name, 0, NULL, 0);
	return pattern->kind == BY_GLOB ? name_fits(name, pattern->name)
					: !strcmp(pattern->name, name);
}

static bool name_matches(const struct pattern *pattern, const char *name)
{
	const char *dot = strchr(name, '.');
	char original[SYMBOL_LENGTH_MAX];

	if (text_matches(pattern, name))
		return true;
	if (!dot)
		return false;
	snprintf(original, sizeof(original), "%.*s", (int)(dot - name), name);
	return text_matches(pattern, original);
}

/* The kernel does not say which module a built-in function came from, but its name usually does. */
static bool belongs_to_any(const char *name, const struct strings *built_in)
{
	name += strspn(name, "_");
	for (size_t i = 0; i < built_in->count; i++) {
		size_t length = strlen(built_in->items[i]);

		if (!strncmp(name, built_in->items[i], length) && name[length] == '_')
			return true;
	}
	return false;
}

static bool module_matches(const struct pattern *pattern, const struct kernel_function *function,
			   const struct strings *built_in)
{
	if (!pattern->module)
		return true;
	if (function->module)
		return !fnmatch(pattern->module, function->module, 0);
	return !strcmp(pattern->module, KERNEL_ITSELF) || belongs_to_any(function->name, built_in);
}

static void apply(struct kernel_function *function, enum choice choice, bool named)
{
	function->chosen = choice != CHOICE_REMOVE;
	function->named = function->chosen && (function->named || named);
	function->stops = function->chosen && (function->stops || choice == CHOICE_STOP);
}

/*
 * Some kernels give their variables the kind of code. The list is in order of address, also where
 * those are hidden, so what lies between the ends of a stretch of code is known by its place.
 */
static bool lies_between(const char *list, const char *at, const char *first, const char *last)
{
	const char *start = strstr(list, first), *end = strstr(list, last);

	return start && end && start < at && at < end;
}

static bool is_code(const char *list, const char *name, size_t length)
{
	bool in_module = name[length + strcspn(name + length, "\t\n")] == '\t';

	if (!strchr("tTwW", name[-2]))
		return false;
	return in_module || lies_between(list, name, " _stext\n", " _etext\n") ||
	       lies_between(list, name, " _sinittext\n", " _einittext\n");
}

static const char *why_untraceable(const char *name)
{
	static const char unknown[] = "the kernel has no such function; it may be inlined, or in a "
				      "module that is not loaded";
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	size_t length = strlen(name);
	struct error ignored;

	if (!length || textfile_read(AT_FDCWD, "/proc/kallsyms", &text, &ignored) < 0)
		return unknown;
	for (const char *at = text.data; (at = strstr(at, name)); at += length) {
		if (at - text.data <= 3 || at[-1] != ' ' || at[-3] != ' ' ||
		    !strchr("\t\n.", at[length]))
			continue;
		if (!is_code(text.data, at, length))
			return "it is a variable, not a function";
		return "it has no tracing hook, because it is marked notrace, written in assembly "
		       "or used only at boot";
	}
	return unknown;
}

static int explain_name(const struct function_list *list, const char *name, struct error *err)
{
	struct suggestions near = { .wanted = name };

	error_set(err, "cannot trace '%s': %s", name, why_untraceable(name));
	for (size_t i = 0; i < list->all.count; i++)
		if (!list->all.items[i].copy)
			suggest(&near, list->all.items[i].name);
	return suggestions_append(&near, err);
}

static int explain(const struct function_list *list, const struct pattern *pattern,
		   const char *text, bool module_seen, struct error *err)
{
	if (pattern->module && !module_seen)
		return error_set(err, "no loaded module with traceable functions matches '%s'",
				 pattern->module);
	if (pattern->kind == BY_NAME && !pattern->module)
		return explain_name(list, pattern->name, err);
	return error_set(err, "no traceable function matches '%s' (see ktrail list functions)",
			 text);
}

/* Decimal or hexadecimal, which /proc/kallsyms writes without "0x". */
static bool parse_address(const char *text, uint64_t *address)
{
	if (strlen(text) == 16 && strspn(text, "0123456789abcdef") == 16 && *text == 'f') {
		*address = strtoull(text, NULL, 16);
		return true;
	}
	return parse_uint(text, address);
}

static int choose_address(struct function_list *list, const char *text, uint64_t address,
			  enum choice choice, struct error *err)
{
	struct symbols *symbols = functions_locate(list);
	const struct symbol *symbol = symbols_find(symbols, address);
	size_t known;

	for (size_t i = 0; symbol && i < list->all.count; i++) {
		if (list->all.items[i].address == symbol->address) {
			apply(&list->all.items[i], choice, true);
			return 0;
		}
	}
	if (symbol)
		return error_set(err, "cannot trace %s: it is in %s, which has no tracing hook",
				 text, symbol->name);
	symbols_all(symbols, &known);
	return error_set(err, "cannot trace %s: %s", text,
			 known ? "no function is at that address"
			       : "the kernel hides its addresses, so give the function's name");
}

static bool is_loaded(const struct function_list *list, const char *module)
{
	EACH_FUNCTION(function, list)
		if (same_module(function->module, module))
			return true;
	return false;
}

/* A whole module can be chosen before it is loaded. Returns how many the pattern names. */
static size_t await_modules(struct function_list *list, const char *glob, enum choice choice)
{
	size_t count = 0;

	if (choice == CHOICE_REMOVE) {
		struct strings all = list->awaited;

		list->awaited = (struct strings){ 0 };
		for (size_t i = 0; i < all.count; i++)
			if (fnmatch(glob, all.items[i], 0))
				strings_add(&list->awaited, all.items[i]);
		count = all.count - list->awaited.count;
		strings_free(&all);
	} else if (choice == CHOICE_ADD) {
		AUTO_VALUE(strings_free) struct strings installed = modules_installed(glob);

		for (; count < installed.count && installed.count <= AWAITED_MODULES_MAX; count++)
			if (!is_loaded(list, installed.items[count]))
				strings_add(&list->awaited, installed.items[count]);
	}
	return count;
}

/* A glob that chose many functions can hook them too, and a plain word as a regex is one. */
static void note_glob(struct function_list *list, const struct pattern *pattern)
{
	int length = (int)strlen(pattern->name) - 2;

	if (pattern->kind == BY_GLOB)
		strings_add(&list->globs, pattern->name);
	if (pattern->kind == BY_REGEX && !strpbrk(pattern->name, ".^$*+?()[]{}|\\")) {
		AUTO(free) char *glob = memory_format("*%.*s*", length, pattern->name + 1);

		strings_add(&list->globs, glob);
	}
}

int functions_choose(struct function_list *list, const char *text, enum choice choice,
		     struct error *err)
{
	AUTO_VALUE(pattern_free) struct pattern pattern = { 0 };
	AUTO_VALUE(strings_free) struct strings built_in = { 0 };
	bool module_seen = false;
	size_t matched = 0;
	uint64_t address;

	if (parse_address(text, &address))
		return choose_address(list, text, address, choice, err);
	if (pattern_parse(&pattern, text, err) < 0)
		return -1;
	if (pattern.module)
		built_in = modules_built_in(pattern.module);
	for (size_t i = 0; i < list->all.count; i++) {
		struct kernel_function *function = &list->all.items[i];

		if (!module_matches(&pattern, function, &built_in))
			continue;
		module_seen = true;
		if (name_matches(&pattern, function->name)) {
			apply(function, choice, pattern.kind == BY_NAME);
			matched++;
		}
	}
	if (matched && choice != CHOICE_REMOVE && !pattern.module)
		note_glob(list, &pattern);
	if (pattern.module && !strcmp(pattern.name, "*"))
		matched += await_modules(list, pattern.module, choice);
	if (!matched && choice == CHOICE_TRY)
		return error_set(err, "no function matches '%s'", text);
	return matched ? 0 : explain(list, &pattern, text, module_seen, err);
}

/* A comma ends a pattern, unless it is inside a regex. */
static size_t pattern_length(const char *text)
{
	const char *name = after_module(text + (*text == '!'));
	const char *end = *name == '/' ? strstr(name + 1, "/,") : NULL;

	if (*name != '/')
		return strcspn(text, ",");
	return end ? (size_t)(end + 1 - text) : strlen(text);
}

int functions_choose_words(struct function_list *list, const struct words *words, struct error *err)
{
	AUTO_VALUE(strings_free) struct strings patterns = { 0 };

	for (size_t i = 0; i < words->count; i++) {
		for (const char *at = words->items[i]; *at; at += *at == ',') {
			size_t length = pattern_length(at);

			if (length)
				*VECTOR_ADD(patterns) = memory_copy_text(at, length);
			at += length;
		}
	}
	for (size_t i = 0; i < patterns.count; i++)
		if (*patterns.items[i] != '!' &&
		    functions_choose(list, patterns.items[i], CHOICE_ADD, err) < 0)
			return -1;
	for (size_t i = 0; i < patterns.count; i++) {
		if (*patterns.items[i] != '!' ||
		    functions_choose(list, patterns.items[i] + 1, CHOICE_REMOVE, err) == 0)
			continue;
		if (err->usage)
			return -1;
		trace_warn(list->trace, "'%s' excludes nothing", patterns.items[i]);
	}
	return 0;
}
