/* Reads and writes ktracer's files. Each is text, and is replaced whole. */
#include "capture/ktracer/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "base/textfile.h"
#include "base/units.h"
#include "capture/ftrace/module_symbols.h"
#include "capture/ftrace/modules.h"

#define FOLDER "/run/ktracer"
#define SETTINGS FOLDER "/settings"
#define FUNCTIONS FOLDER "/functions"
#define MODULES FOLDER "/modules.%zu"

/* The first letter of a line in the list of functions. */
enum {
	LINE_CHOSEN = 'c',
	LINE_NAMED = 'n',
	LINE_STOPS = 's',
	LINE_GLOB = 'g',
	LINE_AWAITED = 'm',
};

static bool load(const char *path, struct buffer *text)
{
	struct error ignored;

	return textfile_read(AT_FDCWD, path, text, &ignored) == 0;
}

static int save(const char *path, const struct buffer *text, struct error *err)
{
	if (mkdir(FOLDER, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot make " FOLDER);
	AUTO(output_close) struct output *out = output_open(path, OUTPUT_WHOLE, err);

	if (!out || output_write(out, text->data, text->size, err) < 0)
		return -1;
	return output_finish(out, err);
}

bool state_load_settings(struct ktracer_settings *settings)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	size_t globals = 0;

	*settings = (struct ktracer_settings){ 0 };
	if (!load(SETTINGS, &text))
		return false;
	for (char *rest = text.data, *value; (value = next_line(&rest));) {
		const char *key = strsep(&value, " ");

		settings->installed |= !strcmp(key, "installed");
		settings->linear |= !strcmp(key, "linear");
		if (value && !strcmp(key, "args"))
			settings->args = strtoul(value, NULL, 10);
		if (value && !strcmp(key, "records"))
			parse_uint(value, &settings->records);
		if (value && !strcmp(key, "pid"))
			parse_uint(value, &settings->pid);
		if (value && !strcmp(key, "global") && globals < FUNC_GLOBALS)
			snprintf(settings->globals[globals++], GLOBAL_FETCH_MAX, "%s", value);
	}
	return true;
}

int state_save_settings(const struct ktracer_settings *settings, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };

	buffer_printf(&text, "records %" PRIu64 "\npid %" PRIu64 "\nargs %u\n%s%s",
		      settings->records, settings->pid, settings->args,
		      settings->installed ? "installed\n" : "", settings->linear ? "linear\n" : "");
	for (size_t i = 0; i < FUNC_GLOBALS && *settings->globals[i]; i++)
		buffer_printf(&text, "global %s\n", settings->globals[i]);
	return save(SETTINGS, &text, err);
}

static uint64_t *mark_of(struct map *marks, const char *name, const char *module, uint64_t copy)
{
	return map_at(marks, name_hash(name), name_hash(module) + copy);
}

/* A function's line is "LETTER NAME COPY", and " MODULE" if it has one. */
bool state_load_functions(struct function_list *list)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	AUTO_VALUE(map_free) struct map marks = { 0 };

	if (!load(FUNCTIONS, &text))
		return false;
	for (char *rest = text.data, *line; (line = next_line(&rest));) {
		char letter = *strsep(&line, " ");
		const char *name = strsep(&line, " "), *copy = strsep(&line, " ");

		if (name && letter == LINE_GLOB)
			strings_add(&list->globs, name);
		else if (name && letter == LINE_AWAITED)
			strings_add(&list->awaited, name);
		else if (copy)
			*mark_of(&marks, name, line, strtoull(copy, NULL, 10)) = (uint64_t)letter;
	}
	for (size_t i = 0; i < list->all.count; i++) {
		struct kernel_function *function = &list->all.items[i];
		uint64_t letter =
			*mark_of(&marks, function->name, function->module, function->copy);

		function->chosen = letter;
		function->stops = letter == LINE_STOPS;
		function->named = letter == LINE_NAMED || function->stops;
	}
	functions_take_awaited(list);
	return true;
}

int state_save_functions(const struct function_list *list, struct error *err)
{
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < list->globs.count; i++)
		buffer_printf(&text, "%c %s\n", LINE_GLOB, list->globs.items[i]);
	for (size_t i = 0; i < list->awaited.count; i++)
		buffer_printf(&text, "%c %s\n", LINE_AWAITED, list->awaited.items[i]);
	for (size_t i = 0; i < list->all.count; i++) {
		const struct kernel_function *function = &list->all.items[i];

		if (function->chosen)
			buffer_printf(&text, "%c %s %u%s%s\n",
				      function->stops   ? LINE_STOPS
				      : function->named ? LINE_NAMED
							: LINE_CHOSEN,
				      function->name, function->copy, function->module ? " " : "",
				      function->module ? function->module : "");
	}
	return save(FUNCTIONS, &text, err);
}

void state_forget_functions(void)
{
	struct error ignored;

	/* An empty list, where no list at all would stand for that of the boot path. */
	save(FUNCTIONS, &(struct buffer){ 0 }, &ignored);
}

/* A file is the epoch's time on a line, and then its text. */
struct module_epochs state_load_modules(void)
{
	struct module_epochs epochs = { 0 };

	for (;;) {
		AUTO(free) char *path = memory_format(MODULES, epochs.all.count);
		AUTO_VALUE(buffer_free) struct buffer file = { 0 };
		char *rest;

		if (!load(path, &file))
			return epochs;
		struct module_epoch *epoch = VECTOR_ADD(epochs.all);

		epoch->since = strtoll(file.data, &rest, 10);
		buffer_add_string(&epoch->text, rest + !!*rest);
		buffer_string(&epoch->text);
	}
}

void module_epochs_free(struct module_epochs *epochs)
{
	for (size_t i = 0; i < epochs->all.count; i++)
		buffer_free(&epochs->all.items[i].text);
	VECTOR_FREE(epochs->all);
}

bool module_epoch_is_current(const struct module_epoch *epoch)
{
	AUTO_VALUE(buffer_free) struct buffer layout = { 0 };

	modules_layout(&layout);
	buffer_add_char(&layout, '\n');
	return !strncmp(epoch->text.data, layout.data, layout.size);
}

int state_save_modules(struct function_list *list, struct error *err)
{
	AUTO_VALUE(module_epochs_free) struct module_epochs epochs = state_load_modules();
	AUTO_VALUE(buffer_free) struct buffer text = { 0 }, layout = { 0 };
	AUTO(free) char *path = memory_format(MODULES, epochs.all.count);

	if (epochs.all.count && module_epoch_is_current(&epochs.all.items[epochs.all.count - 1]))
		return 0;
	modules_layout(&layout);
	buffer_printf(&text, "%" PRId64 "\n%s\n", monotonic_ns(), layout.data);
	module_symbols_write(functions_locate(list), &text);
	return save(path, &text, err);
}

void state_forget_modules(void)
{
	for (size_t number = 0;; number++) {
		AUTO(free) char *path = memory_format(MODULES, number);

		if (unlink(path) < 0)
			return;
	}
}

void state_forget_all(void)
{
	state_forget_modules();
	unlink(FUNCTIONS);
	unlink(SETTINGS);
	rmdir(FOLDER);
}
