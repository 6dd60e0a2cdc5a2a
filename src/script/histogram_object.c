/* ktrail.histogram(): counts values, and gives percentiles and bars by powers of two. */
#include <math.h>

#include "base/histogram.h"
#include "base/units.h"
#include "script/state.h"

#define HISTOGRAM "ktrail.histogram"
#define POWERS 65
#define BAR_WIDTH 40

struct scripted_histogram {
	struct histogram values;
	enum field_kind kind;
};

/* Every method has the metatable as its upvalue, which is quicker to compare than to look up. */
static struct scripted_histogram *check_histogram(lua_State *lua)
{
	if (lua_type(lua, 1) != LUA_TUSERDATA || !lua_getmetatable(lua, 1) ||
	    !lua_rawequal(lua, -1, lua_upvalueindex(1)))
		luaL_typeerror(lua, 1, HISTOGRAM);
	lua_pop(lua, 1);
	return lua_touserdata(lua, 1);
}

static int add(lua_State *lua)
{
	struct histogram *values = &check_histogram(lua)->values;
	lua_Integer value = -1;

	if (lua_isinteger(lua, 2))
		value = lua_tointeger(lua, 2);
	else if (!lua_isnil(lua, 2))
		(void)lua_numbertointeger(round(luaL_checknumber(lua, 2)), &value);
	else
		return 0;
	luaL_argcheck(lua, value >= 0, 2, "a histogram takes values from 0 up");
	histogram_add(values, (uint64_t)value);
	return 0;
}

static int count_of(lua_State *lua)
{
	lua_pushinteger(lua, (lua_Integer)check_histogram(lua)->values.count);
	return 1;
}

static int sum_of(lua_State *lua)
{
	lua_pushinteger(lua, (lua_Integer)check_histogram(lua)->values.sum);
	return 1;
}

static int push_unless_empty(lua_State *lua, const struct histogram *values, uint64_t value)
{
	if (values->count)
		lua_pushinteger(lua, (lua_Integer)value);
	else
		lua_pushnil(lua);
	return 1;
}

static int min_of(lua_State *lua)
{
	const struct histogram *values = &check_histogram(lua)->values;

	return push_unless_empty(lua, values, values->min);
}

static int max_of(lua_State *lua)
{
	const struct histogram *values = &check_histogram(lua)->values;

	return push_unless_empty(lua, values, values->max);
}

static int mean_of(lua_State *lua)
{
	const struct histogram *values = &check_histogram(lua)->values;

	return push_unless_empty(lua, values, values->sum / MAX(values->count, 1));
}

static int percentile_of(lua_State *lua)
{
	const struct histogram *values = &check_histogram(lua)->values;
	lua_Number percent = luaL_checknumber(lua, 2);

	luaL_argcheck(lua, percent >= 0 && percent <= 100, 2, "a percentile is 0 to 100");
	return push_unless_empty(lua, values, histogram_percentile(values, percent));
}

/* Power 0 holds the value 0, and power n those from 2^(n-1) up to 2^n - 1. */
struct powers {
	uint64_t counts[POWERS], most;
	unsigned first, end;
};

static struct powers by_powers(const struct histogram *values)
{
	struct powers powers = { .first = POWERS };

	for (size_t i = 0; i < values->buckets.count; i++) {
		uint64_t start = histogram_bucket_start(i);
		unsigned power = start ? 64 - (unsigned)__builtin_clzll(start) : 0;

		if (!values->buckets.items[i])
			continue;
		powers.counts[power] += values->buckets.items[i];
		powers.most = MAX(powers.most, powers.counts[power]);
		powers.first = MIN(powers.first, power);
		powers.end = power + 1;
	}
	return powers;
}

static int buckets_of(lua_State *lua)
{
	struct powers powers = by_powers(&check_histogram(lua)->values);

	lua_newtable(lua);
	for (unsigned power = powers.first; power < powers.end; power++) {
		lua_createtable(lua, 0, 3);
		lua_pushinteger(lua, (lua_Integer)(BIT(power) / 2));
		lua_setfield(lua, -2, "min");
		lua_pushinteger(lua, (lua_Integer)(BIT(power) - 1));
		lua_setfield(lua, -2, "max");
		lua_pushinteger(lua, (lua_Integer)powers.counts[power]);
		lua_setfield(lua, -2, "count");
		lua_rawseti(lua, -2, power - powers.first + 1);
	}
	return 1;
}

static int as_bars(lua_State *lua)
{
	const struct scripted_histogram *histogram = check_histogram(lua);
	struct powers powers = by_powers(&histogram->values);
	struct buffer *text = &script_of(lua)->scratch;

	text->size = 0;
	buffer_printf(text, "%12s %12s", "FROM", "COUNT");
	for (unsigned power = powers.first; power < powers.end; power++) {
		uint64_t count = powers.counts[power];

		push_for_people(lua, histogram->kind, BIT(power) / 2);
		buffer_printf(text, "\n%12s %12s%s", lua_tostring(lua, -1), count_text(count).text,
			      count ? " " : "");
		buffer_add_repeated(text, '#', (count * BAR_WIDTH + powers.most - 1) / powers.most);
		lua_pop(lua, 1);
	}
	lua_pushlstring(lua, text->data, text->size);
	return 1;
}

/* Also the finaliser, so a histogram that outlives it is merely empty. */
static int clear(lua_State *lua)
{
	struct histogram *values = &check_histogram(lua)->values;

	histogram_free(values);
	*values = (struct histogram){ 0 };
	return 0;
}

static int create(lua_State *lua)
{
	int kind = lua_isnoneornil(lua, 1) ? FIELD_INT : unit_kind(luaL_checkstring(lua, 1));

	luaL_argcheck(lua, kind >= 0 && kind != FIELD_TIME, 1,
		      "the unit is \"duration\" or \"size\"");
	*(struct scripted_histogram *)lua_newuserdatauv(lua, sizeof(struct scripted_histogram), 0) =
		(struct scripted_histogram){ .kind = kind };
	luaL_setmetatable(lua, HISTOGRAM);
	return 1;
}

void histogram_object_install(lua_State *lua)
{
	static const luaL_Reg methods[] = {
		{ "add", add },
		{ "count", count_of },
		{ "sum", sum_of },
		{ "min", min_of },
		{ "max", max_of },
		{ "mean", mean_of },
		{ "percentile", percentile_of },
		{ "buckets", buckets_of },
		{ "clear", clear },
		{ "__tostring", as_bars },
		{ "__gc", clear },
		{ 0 },
	};

	luaL_newmetatable(lua, HISTOGRAM);
	lua_pushvalue(lua, -1);
	luaL_setfuncs(lua, methods, 1);
	lua_pushvalue(lua, -1);
	lua_setfield(lua, -2, "__index");
	lua_pop(lua, 1);
	lua_pushcfunction(lua, create);
	lua_setfield(lua, -2, "histogram");
}
