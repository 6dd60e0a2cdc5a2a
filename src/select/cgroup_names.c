/* Takes apart the names that systemd and the container runtimes give to cgroups. */
#include "select/cgroup_names.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/memory.h"

#define HEX_DIGITS "0123456789abcdef"
#define USUAL_MOUNT "/sys/fs/cgroup"
/* Anything shorter could as well be a word. */
#define ID_PREFIX_MIN 6
#define POD_UID_MIN 32

static size_t without_suffix(const char *text, size_t length, const char *suffix)
{
	size_t size = strlen(suffix);

	if (length > size && !memcmp(text + length - size, suffix, size))
		return length - size;
	return length;
}

const char *cgroup_container_id(const char *component, size_t length)
{
	length = without_suffix(component, length, ".scope");
	if (length < CONTAINER_ID_LENGTH)
		return NULL;
	const char *id = component + length - CONTAINER_ID_LENGTH;

	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH)
		return NULL;
	if (id > component && id[-1] != '-' && id[-1] != ':')
		return NULL;
	/* conmon watches the container from outside. */
	return memmem(component, length, "conmon-", strlen("conmon-")) ? NULL : id;
}

/* "podUID", or under systemd "kubepods-burstable-podUID.slice" with '_' for each '-'. */
char *cgroup_pod_uid(const char *component, size_t length)
{
	AUTO(free) char *name = memory_copy_text(component, length);
	char *mark = strstr(name, "kubepods") ? strstr(name, "-pod") : NULL;
	char *uid = mark ? mark + 1 : name;

	if (strncmp(uid, "pod", strlen("pod")) != 0)
		return NULL;
	uid += strlen("pod");
	size_t size = strspn(uid, HEX_DIGITS "-_");

	for (size_t i = 0; i < size; i++)
		if (uid[i] == '_')
			uid[i] = '-';
	return size >= POD_UID_MIN ? memory_copy_text(uid, size) : NULL;
}

char *cgroup_unit_name(const char *component, size_t length)
{
	struct buffer name = { 0 };

	for (size_t i = 0; i < length; i++) {
		const char *at = component + i;
		char byte = *at;

		if (length - i >= 4 && at[0] == '\\' && at[1] == 'x' && isxdigit((uint8_t)at[2]) &&
		    isxdigit((uint8_t)at[3])) {
			byte = (char)strtol((char[]){ at[2], at[3], '\0' }, NULL, 16);
			i += 3;
		}
		buffer_add_char(&name, byte);
	}
	return buffer_string(&name);
}

static bool begins_with_components(const char *path, const char *word, size_t length)
{
	return !strncmp(path, word, length) && (!path[length] || path[length] == '/');
}

/* Whether the word is some of the text's components in a row. */
static bool has_components(const char *text, const char *word, size_t length)
{
	for (const char *at = text; *at; at++)
		if ((at == text || at[-1] == '/') && begins_with_components(at, word, length))
			return true;
	return false;
}

static bool names_unit(const char *word, const char *unit)
{
	static const char *const suffixes[] = { "", ".service", ".scope", ".slice" };
	size_t length = strlen(word);

	for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++)
		if (!strncmp(unit, word, length) && !strcmp(unit + length, suffixes[i]))
			return true;
	return false;
}

static bool names_component(const char *word, const char *component, size_t length)
{
	AUTO(free) char *unit = cgroup_unit_name(component, length);
	AUTO(free) char *uid = cgroup_pod_uid(component, length);
	const char *id = cgroup_container_id(component, length);
	size_t size = strlen(word);

	if (id && size >= ID_PREFIX_MIN && size <= CONTAINER_ID_LENGTH && !memcmp(id, word, size))
		return true;
	return names_unit(word, unit) || (uid && !strcmp(uid, word));
}

bool cgroup_is_named(const char *word, const char *path, const char *container)
{
	bool absolute = word[0] == '/';

	if (!*word || !*path)
		return false;
	if (begins_with_components(word, USUAL_MOUNT, strlen(USUAL_MOUNT)))
		word += strlen(USUAL_MOUNT);
	size_t length = strlen(word);

	while (length && word[length - 1] == '/')
		length--;
	if (absolute)
		return begins_with_components(path, word, length);
	if (has_components(path, word, length) || has_components(container, word, length))
		return true;
	for (const char *at = path; *at; at += strcspn(at, "/")) {
		at += strspn(at, "/");
		if (names_component(word, at, strcspn(at, "/")))
			return true;
	}
	return false;
}
