/* Reads statements from a terminal, through libedit. */
#include "cli/sql_prompt.h"

#include <ctype.h>
#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <sqlite3.h>
#include <stdio.h>

#include "base/caller.h"
#include "base/library.h"
#include "cli/messages.h"

#define HISTORY_LINES 1000

/* clang-format off */
#define FUNCTIONS(X) \
	X(el_init) X(el_end) X(el_set) X(el_gets) X(el_source) X(el_line) X(el_insertstr) \
	X(history_init) X(history_end) X(history)
/* clang-format on */

/* There is one terminal, and neither a signal handler nor libedit's callbacks take a context. */
static struct {
	FUNCTIONS(LIBRARY_MEMBER)
} edit;
static volatile sig_atomic_t interrupted;
static struct buffer statement; /* the lines that have no semicolon yet */
static const struct dataset *names;

static const char help[] = "End a statement with a semicolon. Tab completes names.\n"
			   "  .schema [GLOB]  the tables and their columns\n"
			   "  .quit           leave, as Ctrl-D does\n";

static void on_interrupt(int number)
{
	interrupted = 1;
}

static const char *prompt_text(EditLine *editor)
{
	return statement.size ? "   ...> " : "ktrail> ";
}

/* What all the names that begin with a word have in common after it. */
struct completion {
	struct text word;
	const char *rest;
	size_t length;
};

static void offer(struct completion *completion, const char *name)
{
	size_t same = 0;

	if (strncmp(name, completion->word.data, completion->word.length) != 0)
		return;
	name += completion->word.length;
	if (!completion->rest) {
		completion->rest = name;
		completion->length = strlen(name);
	}
	while (same < completion->length && name[same] == completion->rest[same])
		same++;
	completion->length = same;
}

static unsigned char complete(EditLine *editor, int key)
{
	const LineInfo *line = edit.el_line(editor);
	const char *start = line->cursor;

	while (start > line->buffer && (isalnum((uint8_t)start[-1]) || start[-1] == '_'))
		start--;
	struct completion completion = { .word = { start, (size_t)(line->cursor - start) } };

	/* A pasted query may be indented with tabs. */
	if (!completion.word.length)
		return edit.el_insertstr(editor, " ") < 0 ? CC_ERROR : CC_REFRESH;
	for (size_t i = 0; i < names->tables.count; i++) {
		const struct db_table *table = &names->tables.items[i].schema;

		offer(&completion, table->name);
		for (size_t j = 0; j < table->columns.count; j++)
			offer(&completion, table->columns.items[j].name);
	}
	if (!completion.length)
		return CC_ERROR;
	AUTO(free) char *rest = memory_copy_text(completion.rest, completion.length);

	return edit.el_insertstr(editor, rest) < 0 ? CC_ERROR : CC_REFRESH;
}

/* Under sudo, HOME may be the caller's, who should not find a file of root's there. */
static char *history_path(void)
{
	const char *home = getenv("HOME");

	if (!home || !*home || caller_identity().through_sudo)
		return NULL;
	return memory_format("%s/.ktrail_history", home);
}

/* Returns false to leave. */
static bool obey(struct session *session, const char *text)
{
	char word[16] = "", pattern[256] = "*";
	struct error err = { 0 };
	int result = 0;

	if (text[0] != '.' || sscanf(text, "%15[.a-z] %255[^; \n]", word, pattern) < 1)
		result = session_run(session, text, &err);
	else if (!strcmp(word, ".quit") || !strcmp(word, ".exit") || !strcmp(word, ".q"))
		return false;
	else if (!strcmp(word, ".schema") || !strcmp(word, ".tables"))
		result = session_write_schema(session, pattern, &err);
	else
		fputs(help, stderr);
	if (result < 0)
		message_error(&err);
	return err.code != EPIPE;
}

/* Adds a line to the statement. Returns 1 if that is whole, 0 if not, and -1 at the end. */
static int read_line(EditLine *editor)
{
	int length;

	interrupted = 0;
	const char *line = edit.el_gets(editor, &length);

	if (!line) {
		fputc('\n', stderr);
		statement.size = 0;
		return interrupted ? 0 : -1;
	}
	buffer_add_string(&statement, statement.size ? line : line + strspn(line, " \t\r\n"));
	return *buffer_string(&statement) == '.' || sqlite3_complete(statement.data);
}

static void converse(struct session *session, EditLine *editor, History *history)
{
	AUTO(free) char *path = history_path();
	HistEvent event;

	edit.history(history, &event, H_SETSIZE, HISTORY_LINES);
	edit.history(history, &event, H_SETUNIQUE, 1);
	if (path)
		edit.history(history, &event, H_LOAD, path);
	for (int whole; (whole = read_line(editor)) >= 0;) {
		if (!whole)
			continue;
		statement.size -= statement.data[statement.size - 1] == '\n';
		edit.history(history, &event, H_ENTER, buffer_string(&statement));
		if (path)
			edit.history(history, &event, H_SAVE, path);
		if (!obey(session, statement.data))
			break;
		statement.size = 0;
	}
}

int sql_prompt(struct session *session, struct dataset *dataset, struct error *err)
{
	if (library_load("libedit.so.2", "libedit2", FUNCTIONS(LIBRARY_NAME), &edit, err) < 0)
		return error_wrap(err, "the prompt needs libedit");
	setlocale(LC_CTYPE, "");
	EditLine *editor = edit.el_init("ktrail", stdin, stderr, stderr);
	History *history = edit.history_init();

	if (!editor || !history)
		return error_set(err, "cannot set up the terminal");
	edit.el_set(editor, EL_EDITOR, "emacs");
	edit.el_set(editor, EL_SIGNAL, 1);
	edit.el_set(editor, EL_PROMPT, prompt_text);
	edit.el_set(editor, EL_HIST, edit.history, history);
	edit.el_set(editor, EL_ADDFN, "complete", "complete a name", complete);
	edit.el_set(editor, EL_BIND, "^I", "complete", NULL);
	edit.el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
	edit.el_source(editor, NULL);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
	dataset->stop = &interrupted;
	names = dataset;
	fputs(help, stderr);
	converse(session, editor, history);
	buffer_free(&statement);
	edit.el_end(editor);
	edit.history_end(history);
	return 0;
}
