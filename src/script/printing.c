/*
 * A script's standard output and standard error. Nobody can tell which parts of a Lua string came
 * from the trace, so all that is written to them loses its power over a terminal: only line ends
 * and tabs pass as control characters.
 */
#include "base/escape.h"
#include "script/state.h"

/*
 * A line from a script that prints little goes out at once, even if the script then hangs. One
 * that prints much pays for only this many system calls a batch.
 */
#define PROMPT_WRITES 8

static void add_harmless(struct buffer *out, const char *text, size_t length)
{
	for (const char *end = text + length; text < end;) {
		const char *at = text;

		while (at < end && ((*at >= ' ' && *at <= '~') || *at == '\n' || *at == '\t'))
			at++;
		buffer_add(out, text, (size_t)(at - text));
		if (at == end)
			return;
		uint32_t code;
		size_t size = MAX(utf8_decode(at, (size_t)(end - at), &code), 1);

		escape_text(out, at, size);
		text = at + size;
	}
}

void print_promptly(struct script *script)
{
	script->prompt_writes = PROMPT_WRITES;
}

void print_text(struct script *script, const char *text, size_t length)
{
	add_harmless(&script->setting.out->buffer, text, length);
}

static bool send_on(struct script *script)
{
	struct output *out = script->setting.out;
	bool prompt = script->prompt_writes > 0;

	script->prompt_writes -= prompt;
	return (prompt ? output_flush : output_step)(out, &script->failure) == 0;
}

void print_step(lua_State *lua)
{
	if (!send_on(script_of(lua)))
		halt_now(lua, HALT_FAILURE);
}

static int print(lua_State *lua)
{
	struct script *script = script_of(lua);
	int count = lua_gettop(lua);

	/* A value that cannot be shown must not leave half a line. */
	for (int i = 1; i <= count; i++) {
		luaL_tolstring(lua, i, NULL);
		lua_replace(lua, i);
	}
	for (int i = 1; i <= count; i++) {
		size_t length;
		const char *text = lua_tolstring(lua, i, &length);

		print_text(script, "\t", i > 1);
		print_text(script, text, length);
	}
	print_text(script, "\n", 1);
	print_step(lua);
	return 0;
}

static int print_formatted(lua_State *lua)
{
	size_t length;

	call_wrapped(lua);
	const char *text = lua_tolstring(lua, 1, &length);

	print_text(script_of(lua), text, length);
	print_step(lua);
	return 0;
}

static int escape(lua_State *lua)
{
	struct buffer *escaped = &script_of(lua)->scratch;
	size_t length;
	const char *text = luaL_checklstring(lua, 1, &length);

	escaped->size = 0;
	escape_text(escaped, text, length);
	lua_pushlstring(lua, escaped->data, escaped->size);
	return 1;
}

/* No longjmp may cross stdio, so a failure takes effect at the next instruction. */
static ssize_t write_output(void *cookie, const char *text, size_t length)
{
	struct script *script = cookie;

	print_text(script, text, length);
	if (!send_on(script))
		halt_soon(script, HALT_FAILURE);
	return (ssize_t)length;
}

static ssize_t write_errors(void *cookie, const char *text, size_t length)
{
	const struct script *script = cookie;
	AUTO_VALUE(buffer_free) struct buffer harmless = { 0 };

	add_harmless(&harmless, text, length);
	fwrite(buffer_string(&harmless), 1, harmless.size, script->setting.errors);
	return (ssize_t)length;
}

/* Points io.stdout or io.stderr at a stream of ours. `io` is on top of the stack. */
static FILE *divert(lua_State *lua, const char *name, cookie_write_function_t *write)
{
	lua_getfield(lua, -1, name);
	luaL_Stream *handle = luaL_checkudata(lua, -1, LUA_FILEHANDLE);
	FILE *stream = fopencookie(script_of(lua), "w", (cookie_io_functions_t){ .write = write });

	if (!stream)
		luaL_error(lua, "there is no memory for io.%s", name);
	setvbuf(stream, NULL, _IONBF, 0);
	lua_pop(lua, 1);
	return handle->f = stream;
}

static int flush(lua_State *lua)
{
	call_wrapped(lua);
	print_promptly(script_of(lua));
	print_step(lua);
	return lua_gettop(lua);
}

/* A buffer in our streams would cut characters in two, and let print overtake io.write. */
static int set_buffering(lua_State *lua)
{
	const struct script *script = script_of(lua);
	const luaL_Stream *handle = luaL_checkudata(lua, 1, LUA_FILEHANDLE);

	if (handle->f == script->streams[0] || handle->f == script->streams[1]) {
		lua_pushboolean(lua, true);
		return 1;
	}
	call_wrapped(lua);
	return lua_gettop(lua);
}

static void on_warning(void *context, const char *text, int continued)
{
	if (*text == '@' && !continued)
		return;
	write_errors(context, text, strlen(text));
	write_errors(context, "\n", !continued);
}

void printing_install(lua_State *lua)
{
	struct script *script = script_of(lua);
	int library = lua_gettop(lua);

	lua_pushcfunction(lua, escape);
	lua_setfield(lua, library, "escape");
	lua_getglobal(lua, "string");
	lua_getfield(lua, -1, "format");
	lua_pushcclosure(lua, print_formatted, 1);
	lua_setfield(lua, library, "printf");
	lua_register(lua, "print", print);
	lua_setwarnf(lua, on_warning, script);

	lua_getglobal(lua, "io");
	script->streams[0] = divert(lua, "stdout", write_output);
	script->streams[1] = divert(lua, "stderr", write_errors);
	wrap_function(lua, -1, "flush", flush);
	luaL_getmetatable(lua, LUA_FILEHANDLE);
	lua_getfield(lua, -1, "__index");
	wrap_function(lua, -1, "flush", flush);
	wrap_function(lua, -1, "setvbuf", set_buffering);
	lua_settop(lua, library);
}
