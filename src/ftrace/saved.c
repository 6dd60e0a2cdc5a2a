/* Parses and looks up saved_cmdlines, saved_tgids and printk_formats. */
#include "ftrace/saved.h"

#define STRING_LINE_MAX 4096
#define STRINGS_MAX (1 << 18)

void saved_free(struct ftrace_saved *saved)
{
	for (size_t i = 0; i < saved->strings.count; i++)
		free(saved->strings.items[i]);
	VECTOR_FREE(saved->strings);
	VECTOR_FREE(saved->tasks);
	map_free(&saved->by_tid);
	map_free(&saved->by_address);
}

/* Fills in only what the task lacks. */
static task_info_id complete_task(struct ftrace_saved *saved, int32_t tid, task_info_id id,
				  const struct saved_task *task)
{
	struct trace *trace = saved->context->trace;
	struct task_info known = *trace_task_info(trace, id);

	return tasks_update(saved->context->tasks, TIME_MIN, tid,
			    known.pid == ID_UNKNOWN ? task->pid : ID_UNKNOWN,
			    known.comm ? STRING_EMPTY : trace_name(trace, task->comm));
}

void saved_add_task(struct ftrace_saved *saved, int32_t tid, int32_t pid, struct cursor comm)
{
	if (tid <= 0)
		return;
	uint64_t *index = map_at(&saved->by_tid, (uint32_t)tid, 0);

	if (!*index) {
		VECTOR_ADD(saved->tasks)->pid = ID_UNKNOWN;
		*index = saved->tasks.count;
	}
	struct saved_task *task = &saved->tasks.items[*index - 1];
	size_t length = MIN(cursor_left(&comm), sizeof(task->comm) - 1);
	task_info_id known = tasks_find(saved->context->tasks, tid);

	if (pid > 0)
		task->pid = pid;
	if (length) {
		memcpy(task->comm, comm.at, length);
		task->comm[length] = '\0';
	}
	if (known)
		complete_task(saved, tid, known, task);
}

void saved_parse_tasks(struct ftrace_saved *saved, struct cursor text, bool names)
{
	char line[64], *rest;

	while (cursor_left(&text)) {
		ftrace_take_line(&text, line, sizeof(line));
		int32_t tid = (int32_t)strtol(line, &rest, 10);

		if (*rest++ != ' ' || !strcmp(rest, "<...>"))
			continue;
		saved_add_task(saved, tid, names ? ID_UNKNOWN : (int32_t)strtol(rest, NULL, 10),
			       cursor_over(rest, names ? strlen(rest) : 0));
	}
}

task_info_id saved_task_info(struct ftrace_saved *saved, int32_t tid, unsigned cpu, int64_t time)
{
	struct tasks *tasks = saved->context->tasks;
	task_info_id task_info = tid > 0 ? tasks_find(tasks, tid) : tasks_current(tasks, tid, cpu);

	if (LIKELY(task_info) || tid < 0)
		return saved->context->tasks_known ? tasks_at(tasks, tid, cpu, time) : task_info;
	const uint64_t *index = map_find(&saved->by_tid, (uint32_t)tid, 0);

	if (!index)
		return tasks_current(tasks, tid, cpu);
	return complete_task(saved, tid, TASK_INFO_NONE, &saved->tasks.items[*index - 1]);
}

static void add_string(struct ftrace_saved *saved, uint64_t address, const char *text)
{
	if (saved->strings.count >= STRINGS_MAX)
		return;
	*VECTOR_ADD(saved->strings) = text ? memory_copy_string(text) : NULL;
	*map_at(&saved->by_address, address, 0) = saved->strings.count;
}

/* The kernel escapes newlines, tabs and quotes, but not the backslash. */
static void unescape(char *text)
{
	char *to = text;

	for (; *text; text++) {
		if (*text == '\\' && text[1] && strchr("nt\"", text[1])) {
			text++;
			*text = (char)(*text == 'n' ? '\n' : *text == 't' ? '\t' : '"');
		}
		*to++ = *text;
	}
	*to = '\0';
}

/* Lines of the form: 0xc0891100 : "text" */
void saved_parse_strings(struct ftrace_saved *saved, struct cursor text)
{
	char line[STRING_LINE_MAX], *rest;

	while (cursor_left(&text)) {
		ftrace_take_line(&text, line, sizeof(line));
		uint64_t address = strtoull(line, &rest, 16);
		char *open = strchr(rest, '"'), *close = strrchr(rest, '"');

		if (!address || open == close)
			continue;
		*close = '\0';
		unescape(open + 1);
		add_string(saved, address, open + 1);
	}
}

const char *saved_string(struct ftrace_saved *saved, uint64_t address)
{
	const struct ftrace_context *context = saved->context;
	const uint64_t *index = map_find(&saved->by_address, address, 0);

	if (!index && context->read_string && saved->strings.count < STRINGS_MAX) {
		add_string(saved, address, context->read_string(context->owner, address));
		index = map_find(&saved->by_address, address, 0);
	}
	return index ? saved->strings.items[*index - 1] : NULL;
}
