/* Looks things up in VMCOREINFO. */
#include "import/crashdump/image.h"

struct cursor vmcoreinfo_text(const struct kernel_image *image, const char *key)
{
	size_t length = strlen(key);

	for (const char *line = image->vmcoreinfo, *end; *line; line = end + !!*end) {
		end = strchrnul(line, '\n');
		if (!strncmp(line, key, length) && line[length] == '=')
			return cursor_over(line + length + 1, (size_t)(end - line) - length - 1);
	}
	return cursor_over(NULL, 0);
}

uint64_t vmcoreinfo_number(const struct kernel_image *image, const char *key)
{
	struct cursor text = vmcoreinfo_text(image, key);
	int base = strncmp(key, "SYMBOL(", 7) ? 0 : 16;

	return cursor_left(&text) ? strtoull((const char *)text.at, NULL, base) : 0;
}

const char *kernel_image_excuse(const struct kernel_image *image)
{
	return image->cut ? "the dump is cut short" : "the dump was filtered or is damaged";
}
