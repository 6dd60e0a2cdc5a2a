/* ktrail.table(): a script's rows, printed in the format that the user chose. */
#include <math.h>

#include "render/table.h"
#include "script/state.h"

#define COLUMNS_MAX 64

/* Stack indexes. A script's tables may have metamethods, so the values are copied out first. */
enum {
	COLUMNS = 1,
	ROWS,
	KEYS,
	VALUES,
};

static void read_column(lua_State *lua, struct column *column, int number)
{
	if (lua_geti(lua, COLUMNS, number) != LUA_TSTRING)
		luaL_argerror(lua, COLUMNS, "a column is a text: \"key\" or \"key:unit\"");
	const char *text = lua_tostring(lua, -1), *colon = strchr(text, ':');
	size_t length =
		strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
	int kind = colon ? unit_kind(colon + 1) : FIELD_INT;

	if (!length || (text[length] && text + length != colon) || kind < 0)
		luaL_error(lua, "the column '%s' is not KEY, KEY:size, KEY:duration or KEY:time",
			   text);
	*column = (struct column){ lua_pushlstring(lua, text, length), kind };
	lua_rawseti(lua, KEYS, number);
	lua_pop(lua, 1);
}

/* What the values of one column have been. */
enum {
	SEEN_INTEGER = 1,
	SEEN_FLOAT = 2,
	SEEN_BOOLEAN = 4,
	SEEN_TEXT = 8,
};

/* Pushes a row's value for a column: by key, or else by position. Returns its SEEN_ bit. */
static unsigned push_cell(lua_State *lua, const struct column *column, int number)
{
	if (lua_getfield(lua, -1, column->key) == LUA_TNIL) {
		lua_pop(lua, 1);
		lua_geti(lua, -1, number);
	}
	switch (lua_type(lua, -1)) {
	case LUA_TNIL:
		return 0;
	case LUA_TBOOLEAN:
		return SEEN_BOOLEAN;
	case LUA_TSTRING:
		return SEEN_TEXT;
	case LUA_TNUMBER:
		if (lua_isinteger(lua, -1))
			return SEEN_INTEGER;
		return column->kind == FIELD_INT ? SEEN_FLOAT : SEEN_INTEGER;
	default:
		return (unsigned)luaL_error(lua, "the column '%s' cannot hold a %s", column->key,
					    luaL_typename(lua, -1));
	}
}

static void settle_kind(struct column *column, unsigned seen)
{
	if (seen == SEEN_BOOLEAN) {
		column->kind = FIELD_BOOL;
	} else if (seen & ~SEEN_INTEGER) {
		column->kind = FIELD_TEXT;
		if (!(seen & (SEEN_TEXT | SEEN_BOOLEAN)))
			column->flags = COLUMN_NUMERAL;
	}
}

/* Raises no error. A number that becomes text is written to `room`. */
static struct cell to_cell(lua_State *lua, const struct column *column, char *room)
{
	struct cell cell = { .present = true };
	lua_Number number = lua_tonumber(lua, -1);
	lua_Integer whole = 0;

	if (lua_isnil(lua, -1) || (lua_type(lua, -1) == LUA_TNUMBER && !isfinite(number)))
		return (struct cell){ 0 };
	if (lua_isboolean(lua, -1))
		return column->kind == FIELD_BOOL
			       ? cell_number(lua_toboolean(lua, -1))
			       : cell_string(lua_toboolean(lua, -1) ? "true" : "false");
	if (lua_type(lua, -1) == LUA_TSTRING) {
		cell.text.data = lua_tolstring(lua, -1, &cell.text.length);
		return cell;
	}
	if (lua_isinteger(lua, -1))
		whole = lua_tointeger(lua, -1);
	else if (column->kind != FIELD_TEXT && !lua_numbertointeger(round(number), &whole))
		return (struct cell){ 0 };
	if (column->kind != FIELD_TEXT)
		return cell_number((uint64_t)whole);
	if (lua_isinteger(lua, -1))
		snprintf(room, NUMBER_ROOM, "%lld", whole);
	else
		snprintf(room, NUMBER_ROOM, "%.14g", number);
	return cell_string(room);
}

static void print_rows(lua_State *lua, const struct layout *layout, lua_Integer row_count)
{
	const struct script_setting *setting = &script_of(lua)->setting;
	AUTO(table_destroy)
	struct table *table = table_create(&setting->out->buffer, setting->style);
	struct cell cells[COLUMNS_MAX];
	char rooms[COLUMNS_MAX][NUMBER_ROOM];
	lua_Integer next = 1;

	table_begin(table, layout);
	for (lua_Integer row = 0; row < row_count; row++) {
		for (size_t i = 0; i < layout->count; i++) {
			lua_rawgeti(lua, VALUES, next++);
			cells[i] = to_cell(lua, &layout->columns[i], rooms[i]);
			lua_pop(lua, 1);
		}
		table_row(table, cells);
	}
	table_end(table);
}

static int print_table(lua_State *lua)
{
	struct column columns[COLUMNS_MAX];
	unsigned seen[COLUMNS_MAX] = { 0 };

	luaL_checktype(lua, COLUMNS, LUA_TTABLE);
	luaL_checktype(lua, ROWS, LUA_TTABLE);
	lua_Integer count = luaL_len(lua, COLUMNS), row_count = luaL_len(lua, ROWS), next = 1;

	luaL_argcheck(lua, count >= 1 && count <= COLUMNS_MAX, COLUMNS, "give 1 to 64 columns");
	lua_settop(lua, ROWS);
	lua_newtable(lua);
	lua_newtable(lua);
	for (int i = 0; i < count; i++)
		read_column(lua, &columns[i], i + 1);
	for (lua_Integer row = 1; row <= row_count; row++) {
		luaL_argcheck(lua, lua_geti(lua, ROWS, row) == LUA_TTABLE, ROWS,
			      "a row is a table");
		for (int i = 0; i < count; i++) {
			seen[i] |= push_cell(lua, &columns[i], i + 1);
			lua_rawseti(lua, VALUES, next++);
		}
		lua_pop(lua, 1);
	}
	for (int i = 0; i < count; i++)
		settle_kind(&columns[i], seen[i]);
	print_rows(lua, &(struct layout){ .columns = columns, .count = (size_t)count }, row_count);
	print_step(lua);
	return 0;
}

void table_printing_install(lua_State *lua)
{
	lua_pushcfunction(lua, print_table);
	lua_setfield(lua, -2, "table");
}
