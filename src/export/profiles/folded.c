/* ktrail export --to folded: a line for each stack, the outermost frame first, and its weight. */
#include <inttypes.h>

#include "base/escape.h"
#include "export/profiles/profile.h"

/* The format has no way to quote its separator. */
static void add_frame(struct buffer *out, struct text name)
{
	size_t start = out->size;

	escape_text(out, name.data, name.length);
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static void add_path(struct buffer *out, const struct trace *trace, const struct flame_tree *tree,
		     node_id id)
{
	const struct flame_node *node = &tree->nodes.items[id];

	if (node->parent != NODE_ROOT) {
		add_path(out, trace, tree, node->parent);
		buffer_add_char(out, ';');
	}
	add_frame(out, profile_name(trace, node));
}

static int run(struct export_job *job, struct error *err)
{
	AUTO_VALUE(profile_free) struct profile profile = { 0 };

	if (profile_read(&profile, job, false, err) < 0)
		return -1;
	for (node_id id = 0; id < profile.tree->nodes.count; id++) {
		uint64_t weight = profile.tree->nodes.items[id].own;

		if (!weight)
			continue;
		add_path(&job->out->buffer, job->trace, profile.tree, id);
		buffer_printf(&job->out->buffer, " %" PRIu64 "\n", weight);
		if (output_step(job->out, err) < 0)
			return -1;
	}
	return 0;
}

static const struct export_format folded_format = {
	.name = "folded",
	.about = "stacks weighed by time, for flamegraph.pl and speedscope",
	.output = EXPORT_TEXT,
	.run = run,
};
REGISTER(export_formats, folded_format);
