/* ktrail list functions: the kernel functions that -f can name. */
#include "capture/ftrace/function_patterns.h"
#include "cli/listing.h"

static const struct column columns[] = {
	{ "function", FIELD_SYMBOL },
	{ "module", FIELD_STRING },
	{ "address", FIELD_HEX },
};
static const struct layout layout = { LAYOUT_COLUMNS(columns) };

/* With nothing but exclusions, or nothing at all, the list begins with every function. */
static int choose(struct function_list *list, const struct words *patterns, struct error *err)
{
	bool all = true;

	for (size_t i = 0; i < patterns->count; i++)
		all &= *patterns->items[i] == '!';
	if (all && functions_choose(list, "*", CHOICE_ADD, err) < 0)
		return -1;
	if (functions_choose_words(list, patterns, err) < 0)
		return -1;
	if (list->awaited.count && !functions_chosen(list))
		return error_set(err, "the module %s is not loaded", list->awaited.items[0]);
	return 0;
}

static int run(void *data, struct error *err)
{
	const struct listing_options *options = data;
	AUTO(listing_close) struct listing *listing = listing_open(options, &layout, err);
	AUTO(functions_free)
	struct function_list *list = listing ? functions_read(listing->trace, err) : NULL;

	if (!list || choose(list, &options->operands.words, err) < 0)
		return -1;
	functions_locate(list);
	EACH_FUNCTION(function, list)
		if (function->chosen)
			table_row(listing->table,
				  (struct cell[]){ cell_string(function->name),
						   cell_string(function->module),
						   cell_if(function->address, function->address) });
	return listing_finish(listing, err) < 0 ? -1 : STATUS_DONE;
}

static const struct command list_functions_command = {
	.name = "list functions",
	.operands = "[PATTERN...]",
	.about = "the kernel functions that -f can name",
	.examples =
		"  ktrail list functions 'vfs_*'\n  ktrail list functions 'ext4:/write|sync/'\n",
	.order = 91,
	.groups = (const struct option_group[]){ { "Output", listing_option_rows }, { 0 } },
	.args_size = sizeof(struct listing_options),
	.run = run,
};
REGISTER(commands, list_functions_command);
