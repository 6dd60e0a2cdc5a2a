/* Lets a script read and write times, sizes and errors as ktrail does, and ask about the trace. */
#include <math.h>

#include "base/units.h"
#include "event/codes.h"
#include "script/state.h"
#include "select/missing.h"

static lua_Integer check_rounded(lua_State *lua, int argument)
{
	lua_Integer whole = 0;

	if (lua_isinteger(lua, argument))
		return lua_tointeger(lua, argument);
	if (!lua_numbertointeger(round(luaL_checknumber(lua, argument)), &whole))
		luaL_argerror(lua, argument, "the number is out of range");
	return whole;
}

int64_t check_duration(lua_State *lua, int argument)
{
	struct error err = { 0 };
	int64_t ns = 0;

	if (lua_type(lua, argument) == LUA_TNUMBER)
		return check_rounded(lua, argument);
	if (parse_duration(luaL_checkstring(lua, argument), &ns, &err) < 0)
		luaL_argerror(lua, argument, err.text);
	return ns;
}

int unit_kind(const char *name)
{
	if (!strcmp(name, "size"))
		return FIELD_SIZE;
	if (!strcmp(name, "duration"))
		return FIELD_DURATION;
	return strcmp(name, "time") ? -1 : FIELD_TIME;
}

void push_for_people(lua_State *lua, enum field_kind kind, uint64_t value)
{
	char text[NUMBER_ROOM];
	char *end = kind == FIELD_SIZE
			    ? put_size(text, value)
			    : put_number(text, &script_of(lua)->plain_style, kind, value);

	lua_pushlstring(lua, text, (size_t)(end - text));
}

static int duration(lua_State *lua)
{
	lua_pushinteger(lua, check_duration(lua, 1));
	return 1;
}

static int size(lua_State *lua)
{
	struct error err = { 0 };
	uint64_t bytes;

	if (parse_size(luaL_checkstring(lua, 1), &bytes, &err) < 0)
		return luaL_argerror(lua, 1, err.text);
	lua_pushinteger(lua, (lua_Integer)bytes);
	return 1;
}

/* The upvalue is the kind. */
static int format(lua_State *lua)
{
	if (lua_isnoneornil(lua, 1))
		lua_pushliteral(lua, "-");
	else
		push_for_people(lua, (enum field_kind)lua_tointeger(lua, lua_upvalueindex(1)),
				(uint64_t)check_rounded(lua, 1));
	return 1;
}

static int error_name(lua_State *lua)
{
	uint64_t result = (uint64_t)luaL_optinteger(lua, 1, 0);

	lua_pushstring(lua, result_is_error(result) ? errno_name(-(int64_t)result) : NULL);
	return 1;
}

static void set_text(lua_State *lua, const char *key, const char *text)
{
	lua_pushstring(lua, text);
	lua_setfield(lua, -2, key);
}

static void set_number(lua_State *lua, const char *key, int64_t number, bool known)
{
	if (!known)
		return;
	lua_pushinteger(lua, number);
	lua_setfield(lua, -2, key);
}

static int info(lua_State *lua)
{
	const struct trace_info *about = &script_of(lua)->trace->info;
	struct missing missing = missing_from(script_of(lua)->trace);

	lua_newtable(lua);
	set_text(lua, "host", about->host);
	set_text(lua, "kernel", about->kernel);
	set_text(lua, "clock", about->clock);
	set_number(lua, "start", about->start, about->start != TIME_MIN);
	set_number(lua, "wall_start", about->wall_start, about->wall_start);
	set_number(lua, "cpus", about->cpus, about->cpus);
	set_number(lua, "lost", (int64_t)missing.lost, true);
	lua_pushboolean(lua, missing_by_accident(&missing));
	lua_setfield(lua, -2, "incomplete");
	lua_pushboolean(lua, about->live);
	lua_setfield(lua, -2, "live");
	return 1;
}

void conversions_install(lua_State *lua)
{
	static const luaL_Reg functions[] = {
		{ "duration", duration },
		{ "size", size },
		{ "error_name", error_name },
		{ "info", info },
		{ 0 },
	};
	static const struct field formats[] = {
		{ "format_duration", FIELD_DURATION },
		{ "format_size", FIELD_SIZE },
		{ "format_time", FIELD_TIME },
	};

	luaL_setfuncs(lua, functions, 0);
	for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
		lua_pushinteger(lua, formats[i].kind);
		lua_pushcclosure(lua, format, 1);
		lua_setfield(lua, -2, formats[i].name);
	}
}
