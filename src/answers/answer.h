/*
 * An answer is data: rows of numbers under columns that say what they are.
 *
 * A `question` declares the columns and their order, and has the one loop that fills rows from
 * batches. Each column is a key, a measure or a label (see column.h), and that is all that the rest
 * needs to know: to merge the threads of a process, to sort, to cut to the top rows, to compare two
 * traces, and to draw text, JSON, CSV, the HTML page and the live view.
 *
 * Every value is 64 bits, and text is a string_id. A row also has a task, `who`. While batches come
 * in, each task_info has rows of its own; answer_finish merges them as --by says.
 */
#pragma once

#include "answers/column.h"
#include "answers/grouping.h"
#include "base/histogram.h"
#include "stages/pipeline.h"

#define ANSWER_COLUMNS_MAX 64
#define ORDER_STEPS_MAX 4
#define RECENT_ROW_BITS 9

/* A question that has any of these is answered for each task. It gains `cgroup` and `container`. */
/* clang-format off */
#define TASK_COLUMN { "task", FIELD_UINT, COLUMN_OF_TASK | COLUMN_DATA_ONLY }
#define PID_COLUMN { "pid", FIELD_INT, COLUMN_OF_TASK }
#define TID_COLUMN { "tid", FIELD_INT, COLUMN_OF_TASK }
#define COMM_COLUMN { "comm", FIELD_STRING, COLUMN_OF_TASK }
/* clang-format on */

/* Sorts by one column, or by the sum of several. A list of them ends in a zeroed one. */
struct order_step {
	uint64_t columns; /* BIT(index) of each */
	enum {
		ASCENDING,
		DESCENDING
	} direction;
};

struct answer;

struct answer_row {
	uint64_t nulls; /* BIT(index) of each column without a value */
	task_info_id who;
	uint32_t slice;              /* see answer.slice */
	uint32_t serial;             /* rows that tie stay in the order in which they were made */
	struct histogram *histogram; /* see answer_histogram */
	uint64_t values[];           /* one for each column; zero at first */
};

struct question {
	struct layout layout;
	struct order_step order[ORDER_STEPS_MAX + 1];
	/* Its place among the sections of a summary, the page and `diff`; 0 if it is none. */
	unsigned rank;
	bool takes_every_batch; /* it reads from a stage, so `add` is called whatever a batch has */
	/* Its `add` shares time out among intervals, and `finish` makes the rows of each in turn.
	 */
	bool divides_time;
	bool lists;         /* each row is one call or I/O, made with answer_list; none merge */
	bool parts_by_name; /* a task has other rows after a rename, as at an exec */
	/* Each event or result adds to a row by itself, so the page may split and merge the rows.
	 */
	bool divisible;
	size_t state_size; /* of answer->state, which starts zeroed; a sweep spares no id in it */

	/* Calls answer_want. */
	void (*open)(struct answer *answer);
	/* Takes the events, or the results, from `first` up to `end`, other types too. */
	void (*add)(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end);

	/* The rest are optional. This comes after an interval's last batch, before merging. */
	void (*finish)(struct answer *answer);
	/* Works out the labels that follow from a merged row's measures, such as a mean. */
	void (*derive)(struct answer *answer, struct answer_row *row);
	/* Says with answer_note why there are no rows, for a command that has no other answer. */
	void (*if_empty)(struct answer *answer);
	void (*close)(struct answer *answer);
};

/* Each question does REGISTER(questions, its_question). NULL if none has this section's name. */
const struct question *question_find(const char *section);

struct answer_options {
	struct pipeline *pipeline;
	struct trace *trace;
	enum grouping_key by;
	size_t listed;       /* how many rows a question that `lists` keeps */
	int64_t interval_ns; /* unless it is 0, rows gain `start` and `end` */
	/* Unless NULL, says which events may be asked for. Live, to ask is to capture. */
	bool (*offers)(const void *context, type_id event);
	const void *context;
};

struct answer {
	const struct question *question;
	struct answer_options options;
	struct trace *trace;
	struct layout layout;             /* the question's, with what its rows gain */
	VECTOR(struct answer_row *) rows; /* in order after answer_finish */
	struct buffer notes;              /* for the user, a line each */
	int64_t start, end;               /* of the interval */
	void *state;
	task_info_id who_mask; /* 0 if tasks do not matter */
	uint32_t slice; /* keeps the rows that are now made apart from others, as the page needs */
	uint64_t bar;   /* a question that `lists` need not list what is below this in its order */

	/* The rest is answer.c's own. */
	struct column columns[ANSWER_COLUMNS_MAX];
	uint8_t keys[ANSWER_COLUMNS_MAX]; /* the indexes of the key columns */
	size_t key_count;
	uint32_t next_serial;
	VECTOR(type_id) wanted;
	struct map by_key; /* a hash and a number for clashes, to the row's index + 1 */
	struct answer_row *recent[1 << RECENT_ROW_BITS];
};

/* States the question's subscription. */
struct answer *answer_create(const struct question *question, const struct answer_options *options);
void answer_destroy(struct answer *answer);
DEFINE_AUTO(answer_destroy, struct answer)

void answer_add(struct answer *answer, const struct batch *batch);
/* The same for a part of the batch's events, or of its results. */
void answer_add_part(struct answer *answer, const struct batch *batch, uint32_t first,
		     uint32_t end);
/* Merges and sorts the rows. Nothing may be added afterwards, until answer_take. */
void answer_finish(struct answer *answer);
/* Moves the finished rows to an answer of their own, so that the next interval can begin. */
struct answer *answer_take(struct answer *answer);

/* Puts finished rows in another order; the question's own settles ties. */
void answer_sort(struct answer *answer, struct order_step first);
/* The index of the column with this key, or -1. */
int answer_column(const struct answer *answer, const char *key);
struct cell answer_cell(const struct answer *answer, const struct answer_row *row, size_t column);
/* After `who` or `slice` was changed: makes one row of those that no longer differ. */
void answer_merge_alike(struct answer *answer);
/* Makes one row of those whose tasks are in one group, and that are otherwise alike. */
void answer_merge_tasks(struct answer *answer, struct task_groups *groups);
/* Drops the other rows of a list, or of a finished answer. */
void answer_keep_first(struct answer *answer, size_t count);
/* Adds one row's measures to another's, which also takes its other values. */
void answer_fold_row(const struct answer *answer, struct answer_row *into,
		     const struct answer_row *row);

/* For questions. */

/* Returns false, asking for nothing, if the type is not on offer or not selected. */
bool answer_want(struct answer *answer, type_id type, uint64_t fields);
PRINTF_LIKE(2, 3) void answer_note(struct answer *answer, const char *format, ...);
/* A new row for a question that `lists`. The first of its order must be at least answer->bar. */
struct answer_row *answer_list(struct answer *answer, task_info_id who);
/* Drops all rows. */
void answer_clear(struct answer *answer);

/*
 * ANSWER_ROW(answer, who, key...) is the row of a task with these values in the key columns. It is
 * made if it is new, and stays where it is until answer_finish.
 */
#define ANSWER_ROW(answer, ...)                                                                    \
	answer_row(answer, (uint64_t[]){ __VA_ARGS__ }, ARRAY_COUNT(((uint64_t[]){ __VA_ARGS__ })))

/* `identity` is the slice and the task in one number, and then the keys. */
struct answer_row *answer_find_row(struct answer *answer, const uint64_t *identity, uint64_t hash);

static inline bool answer_row_is(const struct answer *answer, const struct answer_row *row,
				 const uint64_t *identity, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (row->values[answer->keys[i - 1]] != identity[i])
			return false;
	return ((uint64_t)row->slice << 32 | row->who) == identity[0];
}

static inline uint64_t answer_hash(const uint64_t *identity, size_t count)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < count; i++)
		hash = (hash + identity[i]) * UINT64_C(0x9e3779b97f4a7c15);
	return hash;
}

static inline struct answer_row *answer_row(struct answer *answer, uint64_t *identity, size_t count)
{
	identity[0] = (uint64_t)answer->slice << 32 | (identity[0] & answer->who_mask);
	uint64_t hash = answer_hash(identity, count);
	struct answer_row **recent = &answer->recent[hash >> (64 - RECENT_ROW_BITS)];

	if (UNLIKELY(!*recent || !answer_row_is(answer, *recent, identity, count)))
		*recent = answer_find_row(answer, identity, hash);
	return *recent;
}

static inline void answer_raise(struct answer_row *row, unsigned column, uint64_t value)
{
	if (value > row->values[column])
		row->values[column] = value;
}

/* Copies a field of an event or a result, which may be absent. */
static inline void answer_copy(struct answer_row *row, unsigned column, struct row from,
			       unsigned field)
{
	row->values[column] = row_get(from, field);
	if (!row_has(from, field))
		row->nulls |= BIT(column);
}

/* A row's histogram, for `derive` to take percentiles from. Not for rows that merge. */
static inline struct histogram *answer_histogram(struct answer_row *row)
{
	if (UNLIKELY(!row->histogram))
		row->histogram = NEW(struct histogram);
	return row->histogram;
}
