/* Knows the lines of ktracer's own probes, and keeps any other event as the kernel's text. */
#include "capture/ftrace/buffer_text.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/textfile.h"
#include "capture/ftrace/functions.h"
#include "ftrace/line_head.h"
#include "ftrace/probe_events.h"

#define READ_BYTES (64 << 10)
/* A record may take several lines, as a stack does. */
#define LINES_PER_RECORD_MAX 4

struct line {
	struct line_head head;
	char *what; /* its body, which is split in place */
};

struct buffer_text {
	struct trace *trace;
	struct tasks *tasks;
	struct buffer text, events, args;
	struct map systems; /* from the hash of an event's name to its line in `events` */
	VECTOR(struct line) lines;
	size_t next;
};

static bool parse_line(char *text, struct line *line)
{
	const struct line_head *head = &line->head;

	if (*text == '#' || !line_head_parse(cursor_over(text, strlen(text)), &line->head) ||
	    head->by_perf)
		return false;
	line->what = text + ((const char *)head->body.at - text);
	return true;
}

static void index_events(struct buffer_text *self)
{
	for (char *rest = self->events.data, *line; (line = next_line(&rest));)
		if (strchr(line, ':'))
			*map_at(&self->systems, name_hash(strchr(line, ':') + 1), 0) =
				(uint64_t)(line - self->events.data);
}

static struct buffer_text *split(struct buffer_text *self)
{
	buffer_string(&self->events);
	index_events(self);
	for (char *rest = buffer_string(&self->text), *text; (text = next_line(&rest));) {
		struct line line = { 0 };

		if (parse_line(text, &line))
			*VECTOR_ADD(self->lines) = line;
	}
	if (self->lines.count)
		self->trace->info.start = self->lines.items[0].head.time;
	return self;
}

struct buffer_text *buffer_text_parse(struct cursor text, struct cursor events, struct trace *trace,
				      struct tasks *tasks)
{
	struct buffer_text *self = NEW(struct buffer_text);

	*self = (struct buffer_text){ trace, tasks };
	buffer_add(&self->text, text.at, cursor_left(&text));
	buffer_add(&self->events, events.at, cursor_left(&events));
	return split(self);
}

/* While tracing is on, the file need never end. */
static int read_bounded(const struct instance *instance, struct buffer *text, struct error *err)
{
	AUTO_VALUE(close_fd) int fd = openat(instance->folder, "trace", O_RDONLY | O_CLOEXEC);
	uint64_t lines_left = instance_is_on(instance) ? 64 : UINT64_MAX / 2;
	ssize_t got = 1;

	for (unsigned cpu = instance_cpus(instance); cpu--;)
		lines_left += LINES_PER_RECORD_MAX * instance_count(instance, cpu, "entries");
	while (fd >= 0 && lines_left && got > 0) {
		got = read(fd, buffer_reserve(text, READ_BYTES), READ_BYTES);
		for (ssize_t i = 0; i < got && lines_left; i++)
			lines_left -= text->data[text->size++] == '\n';
	}
	return fd < 0 || got < 0 ? error_errno(err, "cannot read the kernel's text of the buffer")
				 : 0;
}

struct buffer_text *buffer_text_read(const struct instance *instance, struct trace *trace,
				     struct tasks *tasks, struct error *err)
{
	struct buffer_text *self = NEW(struct buffer_text);

	*self = (struct buffer_text){ trace, tasks };
	if (read_bounded(instance, &self->text, err) < 0) {
		buffer_text_close(self);
		return NULL;
	}
	textfile_read(instance->root, "available_events", &self->events, err);
	return split(self);
}

/* The kernel writes "name+0x10/0x80 [module]". */
static string_id symbol_in(struct trace *trace, const char *text)
{
	return names_add(&trace->names, text, strcspn(text, "+ )"));
}

static struct row add_call(struct batch *batch, const struct line *line, task_info_id task_info,
			   const char *function, const char *caller)
{
	struct row row =
		batch_add(batch, EVENT_FUNC_ENTRY, line->head.time, line->head.cpu, task_info);

	row_set(row, FUNC_FUNCTION, symbol_in(batch->trace, function));
	row_set(row, FUNC_FLAGS, line->head.flags);
	row_set(row, FUNC_PREEMPT, line->head.preempt);
	row_set(row, FUNC_CALLER, symbol_in(batch->trace, caller));
	caller += strcspn(caller, "+ ");
	if (*caller == '+')
		row_set(row, FUNC_CALLER_OFFSET, strtoull(caller + 1, NULL, 16));
	return row;
}

/* Takes the next NAME=VALUE off the text. A value in quotes may hold spaces. */
static char *next_pair(char **rest, char **value)
{
	char *equals = strchr(*rest, '='), *name = equals;

	if (!equals)
		return NULL;
	while (name > *rest && name[-1] != ' ')
		name--;
	*equals = '\0';
	*value = equals + 1;
	char *quote = **value == '"' ? strstr(*value + 1, "\" ") : NULL;
	char *end = quote ? quote + 1 : *value + strcspn(*value, **value == '"' ? "" : " ");

	*rest = end + !!*end;
	*end = '\0';
	return name;
}

static void add_probe_fields(struct buffer_text *self, struct batch *batch, struct row row,
			     char *rest)
{
	struct buffer *args = &self->args;
	size_t last_value = 0;
	unsigned count = 0;
	char *value;

	args->size = 0;
	for (const char *name; (name = next_pair(&rest, &value));) {
		uint64_t number = strtoull(value, NULL, 0);
		bool prefixed = name[0] && name[1] == '_';

		if (!strcmp(name, PROBE_STACK_POINTER)) {
			row_set(row, FUNC_STACK_POINTER, number);
		} else if (!strncmp(name, PROBE_GLOBAL, strlen(PROBE_GLOBAL))) {
			row_set(row,
				FUNC_GLOBAL0 +
					(unsigned char)name[strlen(PROBE_GLOBAL)] % FUNC_GLOBALS,
				number);
		} else if (prefixed && *name == PROBE_STRING && *value == '"' && count) {
			args->size = last_value;
			buffer_add_string(args, value);
		} else if (prefixed && *name != PROBE_STRING && count < FUNC_ARGS) {
			buffer_printf(args, "%s%s=", count ? " " : "", name + 2);
			last_value = args->size;
			buffer_add_string(args, value);
			row_set(row, FUNC_ARG0 + count++, number);
		}
	}
	if (count)
		row_set(row, FUNC_ARGS_TEXT, batch_add_blob(batch, args->data, args->size));
}

/* "(function+0x0/0x80) caller=... sp=..." */
static bool add_probe(struct buffer_text *self, struct batch *batch, const struct line *line,
		      task_info_id task_info, const char *event, char *rest)
{
	struct probe_name name;
	char role = probe_name_of_event(event, &name);
	char *caller = strstr(rest, ") " PROBE_CALLER "=");

	if (!role || role == PROBE_RETURN || *rest != '(' || !caller)
		return false;
	AUTO(free) char *symbol = memory_copy_text(rest + 1, strcspn(rest + 1, "+ )"));
	bool trusted = !strcmp(name.text, PROBE_GLOB) ||
		       !strcmp(name.text, probe_name_of_function(symbol).text);

	caller += strlen(") " PROBE_CALLER "=");
	add_probe_fields(self, batch,
			 add_call(batch, line, task_info, trusted ? symbol : name.text, caller),
			 caller);
	return true;
}

static task_info_id task_of(struct buffer_text *self, const struct line_head *head)
{
	if (!head->tid)
		return tasks_current(self->tasks, 0, head->cpu);
	string_id comm = names_add(&self->trace->names, (const char *)head->comm.at,
				   cursor_left(&head->comm));

	return tasks_update(self->tasks, head->time, head->tid, head->pid, comm);
}

static int add_line(struct buffer_text *self, struct batch *batch, const struct line *line,
		    struct error *err)
{
	static const struct field text_field = { "text", FIELD_TEXT, FIELD_BARE };
	task_info_id task_info = task_of(self, &line->head);
	char *rest = line->what + strcspn(line->what, ": ");
	const char *caller = strstr(rest, " <-");
	AUTO(free) char *event = memory_copy_text(line->what, (size_t)(rest - line->what));
	const uint64_t *listed =
		*rest == ':' ? map_find(&self->systems, name_hash(event), 0) : NULL;
	uint8_t field;

	if (*rest == ' ' && caller) {
		add_call(batch, line, task_info, line->what, caller + strlen(" <-"));
		return 0;
	}
	rest += strspn(rest, ": ");
	if (add_probe(self, batch, line, task_info, event, rest))
		return 0;
	const struct event_type *type =
		trace_define(self->trace, listed ? self->events.data + *listed : "ftrace:print",
			     &text_field, 1, &field, err);
	const char *text = listed ? rest : line->what;

	if (!type)
		return -1;
	uint64_t blob = batch_add_blob(batch, text, strlen(text));

	row_set(batch_add(batch, type->id, line->head.time, line->head.cpu, task_info), field,
		blob);
	return 0;
}

int buffer_text_next(struct buffer_text *self, struct batch *batch, struct error *err)
{
	while (self->next < self->lines.count && batch->count < BATCH_EVENTS)
		if (add_line(self, batch, &self->lines.items[self->next++], err) < 0)
			return -1;
	batch_sort(batch, 0);
	return self->next < self->lines.count;
}

void buffer_text_close(struct buffer_text *self)
{
	buffer_free(&self->text);
	buffer_free(&self->events);
	buffer_free(&self->args);
	map_free(&self->systems);
	VECTOR_FREE(self->lines);
	free(self);
}
