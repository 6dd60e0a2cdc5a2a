/* The questions that are put to all engines: which can run, what they allow, whose buffers. */
#include "capture/engines.h"

REGISTRY(engines);

static int by_rank(const void *a, const void *b)
{
	return (*(const struct engine_ops *const *)a)->rank -
	       (*(const struct engine_ops *const *)b)->rank;
}

static size_t engines_ranked(const struct engine_ops **all)
{
	size_t count = 0;

	REGISTRY_EACH(struct engine_ops, ops, engines)
		all[count++] = ops;
	qsort(all, count, sizeof(*all), by_rank);
	return count;
}

int engines_choose(struct trace *trace, const char *name, const struct engine_ops **chosen,
		   struct error *err)
{
	const struct engine_ops *all[ENGINES_MAX];
	size_t count = engines_ranked(all), tried = 0;
	struct error later;

	error_set(err, "this build has no such capture engine");
	for (size_t first = 0; first < count; first++) {
		/* The best engine's reason is the one to tell. */
		if ((name && strcmp(name, all[first]->name) != 0) ||
		    all[first]->available(tried++ ? &later : err) < 0)
			continue;
		if (tried > 1)
			trace_warn(trace, "using the %s engine: %s", all[first]->name, err->text);
		memcpy(chosen, all + first, (count - first) * sizeof(*all));
		return (int)(count - first);
	}
	return -1;
}

struct source *capture_open_buffers(struct trace *trace, const char *instance, bool raw,
				    struct error *err)
{
	REGISTRY_EACH(struct engine_ops, ops, engines)
		if (ops->open_buffers)
			return ops->open_buffers(trace, instance, raw, err);
	error_set(err, "this build cannot read the kernel's buffers");
	return NULL;
}

void capture_examine(capture_check_fn *report, void *context)
{
	const struct engine_ops *all[ENGINES_MAX];

	for (size_t i = 0, count = engines_ranked(all); i < count; i++)
		all[i]->examine(report, context);
}

int capture_declare(struct trace *trace, const char *pattern, struct error *err)
{
	static const struct capture_request nothing;
	struct engine_context context = { .trace = trace, .request = &nothing };

	REGISTRY_EACH(struct engine_ops, ops, engines) {
		if (!ops->declare)
			continue;
		struct engine *engine = ops->open(&context);
		int result = ops->declare(engine, pattern, err);

		ops->close(engine);
		if (result < 0)
			return -1;
	}
	return 0;
}
