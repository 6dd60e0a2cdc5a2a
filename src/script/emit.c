/* ktrail.emit(): a script's own events, for the recording that --save writes. */
#include <ctype.h>

#include "script/state.h"

enum {
	NAME = 1,
	FIELDS,
};

static bool is_name(const char *text, size_t length, bool dots)
{
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)text[i]) && text[i] != '_' && !(dots && text[i] == '.'))
			return false;
	return isalpha((unsigned char)*text) || *text == '_';
}

/* Of the value on top of the stack. Text is a blob, so that it does not pile up among the names. */
static enum field_kind kind_of_value(lua_State *lua, const char *name)
{
	int whole = 0;

	if (lua_type(lua, -1) == LUA_TSTRING)
		return FIELD_TEXT;
	if (lua_isboolean(lua, -1))
		return FIELD_BOOL;
	lua_tointegerx(lua, -1, &whole);
	if (!whole)
		luaL_error(lua, "the field '%s' must be a whole number, a string or a boolean",
			   name);
	return FIELD_INT;
}

/* Checks the fields against the type, if it exists, and notes those that it lacks. */
static void check_fields(lua_State *lua, struct script *script, const struct event_type *type)
{
	script->emitted_fields.count = 0;
	for (lua_pushnil(lua); lua_next(lua, FIELDS); lua_pop(lua, 1)) {
		size_t length = 0;
		const char *name =
			lua_type(lua, -2) == LUA_TSTRING ? lua_tolstring(lua, -2, &length) : "";

		luaL_argcheck(lua,
			      is_name(name, length, false) && length < 256 && strcmp(name, "stack"),
			      FIELDS, "a field's name is letters, digits and _, and not 'stack'");
		struct field field = { name, kind_of_value(lua, name) };
		int index = type ? type_field(type, name) : -1;

		if (index < 0)
			*VECTOR_ADD(script->emitted_fields) = field;
		else if (type->fields[index].kind != field.kind)
			luaL_error(lua, "the field '%s' of %s held another type of value before",
				   name, type->name);
	}
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct field *)a)->name, ((const struct field *)b)->name);
}

static const struct event_type *define_type(lua_State *lua, struct script *script)
{
	size_t length;
	const char *name = luaL_checklstring(lua, NAME, &length);
	const struct event_type *type = trace_find_type(script->trace, name);
	struct error err = { 0 };

	luaL_argcheck(lua, is_name(name, length, true), NAME, "a name is letters, digits, _ and .");
	luaL_argcheck(lua, !type || type->id >= BUILTIN_TYPES, NAME,
		      "a built-in event has this name");
	check_fields(lua, script, type);
	if (type && !script->emitted_fields.count)
		return type;
	/* A Lua table's order changes from run to run. */
	VECTOR_SORT(script->emitted_fields, by_name);
	type = trace_define(script->trace, name, script->emitted_fields.items,
			    script->emitted_fields.count, NULL, &err);
	if (!type)
		luaL_error(lua, "%s", err.text);
	return type;
}

static uint64_t stored_value(lua_State *lua, struct batch *batch)
{
	size_t length;

	if (lua_type(lua, -1) != LUA_TSTRING)
		return (uint64_t)(lua_isboolean(lua, -1) ? lua_toboolean(lua, -1)
							 : lua_tointeger(lua, -1));
	const char *text = lua_tolstring(lua, -1, &length);

	return batch_add_blob(batch, text, length);
}

static int emit(lua_State *lua)
{
	struct script *script = script_of(lua);
	const struct current *event = &script->current;

	if (lua_isnoneornil(lua, FIELDS)) {
		lua_settop(lua, NAME);
		lua_newtable(lua);
	}
	luaL_checktype(lua, FIELDS, LUA_TTABLE);
	const struct event_type *type = define_type(lua, script);

	if (!script->setting.writer) {
		if (!script->warned_of_emit)
			trace_warn(script->trace, "ktrail.emit() has no effect without --save");
		script->warned_of_emit = true;
		return 0;
	}
	struct row row =
		batch_add(script->saved, type->id, script->now,
			  event->serial ? event->batch->cpu[event->index] : CPU_UNKNOWN,
			  event->serial ? event->batch->task_info[event->index] : TASK_INFO_NONE);

	for (lua_pushnil(lua); lua_next(lua, FIELDS); lua_pop(lua, 1))
		row_set(row, (unsigned)type_field(type, lua_tostring(lua, -2)),
			stored_value(lua, script->saved));
	return 0;
}

void emit_install(lua_State *lua)
{
	lua_pushcfunction(lua, emit);
	lua_setfield(lua, -2, "emit");
}
