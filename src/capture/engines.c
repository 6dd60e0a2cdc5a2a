/* The questions that are put to all engines. */
#include "capture/engine.h"

REGISTRY(engines);

static int by_rank(const void *a, const void *b)
{
	return (*(const struct engine_ops *const *)a)->rank -
	       (*(const struct engine_ops *const *)b)->rank;
}

size_t engines_ranked(const struct engine_ops *all[ENGINES_MAX])
{
	size_t count = 0;

	REGISTRY_EACH(struct engine_ops, ops, engines)
		all[count++] = ops;
	qsort(all, count, sizeof(*all), by_rank);
	return count;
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

int capture_declare(struct trace *trace, const char *pattern, struct error *err)
{
	struct engine_context context = { .trace = trace };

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
