/* Makes a script's Lua state, loads the file, and turns Lua's errors into ours. */
#include <fcntl.h>
#include <lualib.h>

#include "base/textfile.h"
#include "script/state.h"

static void keep(void *context)
{
	struct script *script = context;

	batch_keep(script->saved);
	script->swept = true;
}

struct script *script_create(const struct script_setting *setting)
{
	struct script *script = NEW(struct script);

	script->setting = *setting;
	script->trace = setting->source->trace;
	script->now = script->next_due = TIME_MIN;
	script->plain_style = (struct style){ script->trace, FORMAT_TEXT, setting->style->time };
	script->lines = event_lines_create(&script->plain_style);
	script->saved = batch_create(script->trace);
	trace_add_holder(script->trace, keep, script);
	return script;
}

static void close_lua(struct script *script)
{
	lua_State *lua = TAKE(script->lua);

	if (lua)
		lua_close(lua);
	for (size_t i = 0; i < ARRAY_COUNT(script->streams); i++)
		if (script->streams[i])
			fclose(TAKE(script->streams[i]));
}

void script_destroy(struct script *script)
{
	if (script->excerpt)
		excerpt_destroy(script->excerpt);
	trace_drop_holder(script->trace, script);
	close_lua(script);
	for (size_t i = 0; i < script->handlers.count; i++)
		words_free(&script->handlers.items[i].patterns);
	VECTOR_FREE(script->handlers);
	VECTOR_FREE(script->routes);
	VECTOR_FREE(script->routed);
	VECTOR_FREE(script->timers);
	VECTOR_FREE(script->emitted_fields);
	map_free(&script->keys);
	event_lines_destroy(script->lines);
	batch_destroy(script->saved);
	buffer_free(&script->code);
	buffer_free(&script->traceback);
	buffer_free(&script->scratch);
	free(script);
}

/* Keeps Lua's traceback without its heading and without our own frame at the bottom. */
static int note_traceback(lua_State *lua)
{
	struct buffer *kept = &script_of(lua)->traceback;

	luaL_traceback(lua, lua, NULL, 1);
	const char *text = lua_tostring(lua, -1);
	const char *first = strchr(text, '\n'), *last = strrchr(text, '\n');

	kept->size = 0;
	if (first != last)
		buffer_add(kept, first + 1, (size_t)(last - first));
	luaL_tolstring(lua, 1, NULL);
	return 1;
}

static int run_protected(struct script *script, lua_CFunction function, const void *argument,
			 struct error *err)
{
	lua_State *lua = script->lua;

	print_promptly(script);
	lua_settop(lua, 0);
	lua_pushcfunction(lua, note_traceback);
	lua_pushcfunction(lua, function);
	lua_pushlightuserdata(lua, (void *)argument);
	script->running = true;
	bool failed = lua_pcall(lua, 1, 0, 1) != LUA_OK;

	script->running = false;
	script->current.serial = 0;
	if (script->halt == HALT_FAILURE) {
		script->traceback.size = 0;
		*err = script->failure;
		return -1;
	}
	if (!failed || script->halt == HALT_EXIT) {
		script->traceback.size = 0;
		return 0;
	}
	if (script->halt == HALT_INTERRUPT)
		return error_set(err, "%s: interrupted", script->setting.path);
	const char *text = lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "an error without text";

	return (script->misused ? error_usage : error_set)(err, "%s", text);
}

/* ktrail.args and `arg` are one table: the words in order, and NAME=VALUE also by name. */
static void install_args(lua_State *lua, const struct script_setting *setting)
{
	lua_newtable(lua);
	lua_pushstring(lua, setting->path);
	lua_rawseti(lua, -2, 0);
	for (size_t i = 0; i < setting->args.count; i++) {
		const char *word = setting->args.items[i], *equals = strchr(word, '=');

		lua_pushstring(lua, word);
		lua_rawseti(lua, -2, (lua_Integer)i + 1);
		if (!equals)
			continue;
		lua_pushlstring(lua, word, (size_t)(equals - word));
		lua_pushstring(lua, equals + 1);
		lua_rawset(lua, -3);
	}
	lua_pushvalue(lua, -1);
	lua_setglobal(lua, "arg");
	lua_setfield(lua, -2, "args");
}

/* Root must not load a module just because it lies in the current folder. */
static void drop_relative_paths(lua_State *lua, const char *key, const char *own_folder)
{
	struct buffer *paths = &script_of(lua)->scratch;

	paths->size = 0;
	if (own_folder)
		buffer_printf(paths, "%s?.lua;", own_folder);
	lua_getglobal(lua, "package");
	lua_getfield(lua, -1, key);
	for (const char *at = lua_tostring(lua, -1); *at; at += *at == ';') {
		int length = (int)strcspn(at, ";");

		if (*at == '/')
			buffer_printf(paths, "%.*s;", length, at);
		at += length;
	}
	lua_pushlstring(lua, paths->data, paths->size - (paths->size > 0));
	lua_setfield(lua, -3, key);
	lua_pop(lua, 2);
}

static void install_library(lua_State *lua, const struct script_setting *setting)
{
	const char *slash = strrchr(setting->path, '/');

	luaL_openlibs(lua);
	lua_pushlstring(lua, setting->path, slash ? (size_t)(slash + 1 - setting->path) : 0);
	drop_relative_paths(lua, "path", lua_tostring(lua, -1));
	drop_relative_paths(lua, "cpath", NULL);
	lua_newtable(lua);
	install_args(lua, setting);
	handlers_install(lua);
	event_object_install(lua);
	printing_install(lua);
	table_printing_install(lua);
	emit_install(lua);
	ring_install(lua);
	histogram_object_install(lua);
	conversions_install(lua);
	halting_install(lua);
	lua_setglobal(lua, "ktrail");
}

static int run_file(lua_State *lua)
{
	struct script *script = script_of(lua);
	const struct script_setting *setting = &script->setting;
	const char *code = buffer_string(&script->code), *end = code + script->code.size;

	install_library(lua, setting);
	code += strncmp(code, "\xef\xbb\xbf", 3) ? 0 : 3;
	/* The end of a #! line stays, and so do the lines' numbers. */
	code += *code == '#' ? strcspn(code, "\r\n") : 0;
	if (luaL_loadbufferx(lua, code, (size_t)(end - code),
			     lua_pushfstring(lua, "@%s", setting->path), "t") != LUA_OK)
		return lua_error(lua);
	luaL_checkstack(lua, (int)setting->args.count, "too many arguments");
	for (size_t i = 0; i < setting->args.count; i++)
		lua_pushstring(lua, setting->args.items[i]);
	lua_call(lua, (int)setting->args.count, 0);
	return 0;
}

static int read_code(struct script *script, struct error *err)
{
	const char *path = script->setting.path;

	if (textfile_read(AT_FDCWD, path, &script->code, err) < 0)
		return -1;
	const char *code = buffer_string(&script->code);

	if (!strncmp(code, "\xff\xfe", 2) || !strncmp(code, "\xfe\xff", 2))
		return error_set(err, "%s is in UTF-16: save it as UTF-8", path);
	if (strlen(code) < script->code.size)
		return error_set(
			err, "%s is not Lua source text (the script comes before the trace)", path);
	return 0;
}

int script_load(struct script *script, struct error *err)
{
	if (read_code(script, err) < 0)
		return -1;
	lua_State *lua = luaL_newstate();

	if (!lua)
		return error_set(err, "there is no memory for Lua");
	*(struct script **)lua_getextraspace(lua) = script;
	script->lua = lua;
	if (run_protected(script, run_file, NULL, err) < 0)
		return -1;
	script->loaded = true;
	script->misused = false;
	handlers_want(script);
	return 0;
}

int script_begin(struct script *script, struct error *err)
{
	if (script->excerpt)
		excerpt_start(script->excerpt);
	return run_protected(script, handlers_run_begin, NULL, err);
}

static int save(struct script *script, struct error *err)
{
	struct batch *saved = script->saved;

	if (!script->setting.writer)
		return 0;
	/* "begin" may emit before a foreign file has shown when it starts. */
	for (uint32_t i = 0; i < saved->count && saved->time[i] == TIME_MIN; i++)
		saved->time[i] =
			script->trace->info.start == TIME_MIN ? 0 : script->trace->info.start;
	saved->first_result = saved->count;
	saved->watermark = script->now;
	ktr_writer_limit_copy(script->setting.writer,
			      excerpt_limits(script->setting.selection, script->setting.pipeline));
	int result = ktr_writer_add(script->setting.writer, saved, err);

	batch_clear(saved);
	return result;
}

int script_feed(struct script *script, const struct batch *batch, struct error *err)
{
	struct error later;

	if (run_protected(script, handlers_run_batch, batch, err) == 0)
		return script->now == TIME_MIN ? 0 : save(script, err);
	/* The events that led to the error are worth having. */
	save(script, &later);
	return -1;
}

int script_end(struct script *script, struct error *err)
{
	halt_lift(script);
	if (run_protected(script, handlers_run_end, NULL, err) < 0)
		return -1;
	halt_lift(script);
	close_lua(script);
	return save(script, err);
}

bool script_goes_on(const struct script *script)
{
	return !script->exited;
}

int script_status(const struct script *script)
{
	return script->status;
}

const char *script_traceback(struct script *script)
{
	return buffer_string(&script->traceback);
}

bool script_is_running(const struct script *script)
{
	return script->running;
}

void script_skip_events(struct script *script)
{
	script->skipping = true;
}

void script_interrupt(struct script *script)
{
	if (!script->halt)
		halt_soon(script, HALT_INTERRUPT);
}

uint64_t script_skipped(const struct script *script)
{
	return script->skipped;
}
