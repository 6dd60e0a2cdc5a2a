/* How long each of btt's phases took on each device, from `ios` and `requests`. */
#include "answers/io/latency.h"

#include <inttypes.h>

#include "answers/io/devices.h"

enum {
	NAME = LATENCY_PHASE + 1,
	COUNT,
	SHORTEST,
	MEAN,
	P50,
	P90,
	P99,
	LONGEST,
	HISTOGRAM,
	MEANING
};

static const struct column columns[] = {
	[LATENCY_DEVICE] = { "device", FIELD_DEVICE, COLUMN_DATA_ONLY },
	[LATENCY_PHASE] = { "phase", FIELD_UINT, COLUMN_HIDDEN },
	[NAME] = { "stage", FIELD_STRING, COLUMN_LABEL },
	[COUNT] = { "count", FIELD_UINT, COLUMN_TALLY },
	[SHORTEST] = { "min", FIELD_DURATION, COLUMN_LABEL },
	[MEAN] = { "mean", FIELD_DURATION, COLUMN_LABEL },
	[P50] = { "p50", FIELD_DURATION, COLUMN_LABEL },
	[P90] = { "p90", FIELD_DURATION, COLUMN_LABEL },
	[P99] = { "p99", FIELD_DURATION, COLUMN_LABEL },
	[LONGEST] = { "max", FIELD_DURATION, COLUMN_MAX },
	[HISTOGRAM] = { "histogram", FIELD_TEXT, COLUMN_LABEL | COLUMN_JSON },
	[MEANING] = { "meaning", FIELD_STRING, COLUMN_LABEL | COLUMN_TEXT_ONLY, "" },
};

static const struct {
	const char *name, *meaning;
} phases[LATENCY_PHASES] = {
	[PHASE_Q2Q] = { "q2q", "between two queues" },
	[PHASE_Q2A] = { "q2a", "queue to remap" },
	[PHASE_Q2G] = { "q2g", "queue to getrq" },
	[PHASE_G2I] = { "g2i", "getrq to insert" },
	[PHASE_Q2M] = { "q2m", "queue to merge" },
	[PHASE_I2D] = { "i2d", "insert to issue" },
	[PHASE_M2D] = { "m2d", "merge to issue" },
	[PHASE_Q2D] = { "q2d", "queue to issue: in the kernel" },
	[PHASE_D2C] = { "d2c", "issue to completion: in the device" },
	[PHASE_Q2C] = { "q2c", "queue to completion: the whole" },
};

#define PHASE_FIELDS (BIT(IOS_Q2D) | BIT(IOS_Q2C) | IOS_BTT_PHASES)

static const uint8_t phase_of_field[FIELDS_MAX] = {
	[IOS_Q2Q] = PHASE_Q2Q, [IOS_Q2A] = PHASE_Q2A, [IOS_Q2G] = PHASE_Q2G,
	[IOS_G2I] = PHASE_G2I, [IOS_Q2M] = PHASE_Q2M, [IOS_I2D] = PHASE_I2D,
	[IOS_M2D] = PHASE_M2D, [IOS_Q2D] = PHASE_Q2D, [IOS_Q2C] = PHASE_Q2C,
};

#define RUN_MAX 256

/* Results of one type and one device, which are then gone through a field at a time. */
struct run {
	type_id type;
	uint64_t device;
	uint64_t fields; /* that any of them has */
	size_t count;
	uint32_t rows[RUN_MAX];
};

static void want_main_phases(struct answer *answer)
{
	answer_want(answer, RESULT_IOS, BIT(IOS_DEVICE) | BIT(IOS_Q2D) | BIT(IOS_Q2C));
	answer_want(answer, RESULT_REQUESTS, BIT(REQUESTS_DEVICE) | BIT(REQUESTS_D2C));
}

static void want(struct answer *answer)
{
	want_main_phases(answer);
	answer_want(answer, RESULT_IOS, PHASE_FIELDS);
}

static void add_phase(struct answer *answer, const struct run *run, const struct rows *rows,
		      unsigned field, unsigned phase)
{
	const uint64_t *present = rows->present, *values = rows->columns[field];
	uint64_t times[RUN_MAX];
	size_t count = 0;

	for (size_t i = 0; i < run->count; i++) {
		times[count] = values[run->rows[i]];
		count += present[run->rows[i]] >> field & 1;
	}
	histogram_add_all(answer_histogram(ANSWER_ROW(answer, TASK_INFO_NONE, run->device, phase)),
			  times, count);
}

static void end_run(struct answer *answer, const struct batch *batch, struct run *run)
{
	const struct rows *rows = batch_rows(batch, run->type);

	if (run->count && device_admit(answer->state, run->device)) {
		if (run->type == RESULT_IOS) {
			EACH_BIT(field, run->fields & PHASE_FIELDS)
				add_phase(answer, run, rows, (unsigned)field,
					  phase_of_field[field]);
		} else if (run->fields & BIT(REQUESTS_D2C)) {
			add_phase(answer, run, rows, REQUESTS_D2C, PHASE_D2C);
		}
	}
	run->count = run->fields = 0;
}

static void add(struct answer *answer, const struct batch *batch, uint32_t first, uint32_t end)
{
	struct run ios = { RESULT_IOS }, requests = { RESULT_REQUESTS };

	for (uint32_t i = first; i < end; i++) {
		bool is_io = batch->type[i] == RESULT_IOS;

		if (!is_io && batch->type[i] != RESULT_REQUESTS)
			continue;
		struct run *run = is_io ? &ios : &requests;
		struct row result = batch_row(batch, i);
		uint64_t device = row_get(result, is_io ? IOS_DEVICE : REQUESTS_DEVICE);

		if (run->device != device || run->count == RUN_MAX)
			end_run(answer, batch, run);
		run->device = device;
		run->fields |= row_present(result);
		run->rows[run->count++] = result.index;
	}
	end_run(answer, batch, &ios);
	end_run(answer, batch, &requests);
}

struct octaves octaves_of(const struct histogram *histogram)
{
	struct octaves octaves = { .first = OCTAVES };

	for (size_t i = 0; i < histogram->buckets.count; i++) {
		unsigned octave = 63 - (unsigned)__builtin_clzll(histogram_bucket_start(i) | 1);

		if (!histogram->buckets.items[i])
			continue;
		octaves.counts[octave] += histogram->buckets.items[i];
		octaves.largest = MAX(octaves.largest, octaves.counts[octave]);
		octaves.first = MIN(octaves.first, octave);
		octaves.end = octave + 1;
	}
	return octaves;
}

static string_id octaves_as_json(struct trace *trace, const struct histogram *histogram)
{
	AUTO_VALUE(buffer_free) struct buffer json = { 0 };
	struct octaves octaves = octaves_of(histogram);

	for (unsigned i = octaves.first; i < octaves.end; i++)
		buffer_printf(&json,
			      "%c{\"from\":%" PRIu64 ",\"below\":%" PRIu64 ",\"count\":%" PRIu64
			      "}",
			      i == octaves.first ? '[' : ',', octave_start(i), octave_start(i + 1),
			      octaves.counts[i]);
	buffer_add_char(&json, ']');
	return trace_name(trace, buffer_string(&json));
}

static void derive(struct answer *answer, struct answer_row *row)
{
	const struct histogram *times = row->histogram;
	uint64_t phase = row->values[LATENCY_PHASE];

	row->values[NAME] = trace_name(answer->trace, phases[phase].name);
	row->values[MEANING] = trace_name(answer->trace, phases[phase].meaning);
	row->values[COUNT] = times->count;
	row->values[SHORTEST] = times->min;
	row->values[MEAN] = (times->sum + times->count / 2) / times->count;
	row->values[P50] = histogram_percentile(times, 50);
	row->values[P90] = histogram_percentile(times, 90);
	row->values[P99] = histogram_percentile(times, 99);
	row->values[LONGEST] = times->max;
	row->values[HISTOGRAM] = octaves_as_json(answer->trace, times);
}

static void release(struct answer *answer)
{
	map_free(answer->state);
}

/* The state is the map of the devices that have been seen. */
#define LATENCY_QUESTION(section)                                                                  \
	.layout = { section, "Latency of block I/O", LAYOUT_COLUMNS(columns) },                    \
	.order = { { BIT(LATENCY_DEVICE) }, { BIT(LATENCY_PHASE) } },                              \
	.state_size = sizeof(struct map), .add = add, .derive = derive, .close = release

static const struct question latency_question = { LATENCY_QUESTION("latency"), .open = want,
						  .if_empty = note_no_disk_io };
REGISTER(questions, latency_question);

/* Only q2d, d2c and q2c are sure to be there, which is cheaper. */
static const struct question main_latency_question = { LATENCY_QUESTION("main_latency"),
						       .open = want_main_phases };
REGISTER(questions, main_latency_question);
