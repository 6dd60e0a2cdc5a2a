/* Where Docker, containerd, CRI-O, Podman and the kubelet keep their names. */
#include "capture/cgroups/runtimes.h"

#include <fcntl.h>
#include <glob.h>
#include <jansson.h>

#include "base/memory.h"
#include "base/textfile.h"
#include "capture/cgroups/host.h"

#define STORAGE "/{var/lib,run}/containers/storage/*-containers"

DEFINE_AUTO(json_decref, json_t)

/* Gives the name that one file has for the container, or NULL. */
typedef char *name_reader(const char *path, const char *id);

/* Takes the pattern over. */
static char *first_name_in(char *pattern, name_reader *read_name, const char *id)
{
	AUTO_VALUE(globfree) glob_t found = { 0 };
	char *name = NULL;

	glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
	free(pattern);
	for (size_t i = 0; i < found.gl_pathc && !name; i++)
		name = read_name(found.gl_pathv[i], id);
	return name;
}

static json_t *load(const char *path)
{
	return json_load_file(path, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

static const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && *text ? text : NULL;
}

static char *name_in_docker_config(const char *path, const char *id)
{
	AUTO(json_decref) json_t *config = load(path);
	const char *name = text_at(config, "Name");

	return name ? memory_copy_string(name + (name[0] == '/')) : NULL;
}

static char *ask_docker(const char *id)
{
	AUTO(free) char *settings_path = memory_format("%s/etc/docker/daemon.json", host_root());
	AUTO(json_decref) json_t *settings = load(settings_path);
	const char *data_root = text_at(settings, "data-root");

	if (!data_root)
		data_root = "/var/{lib/docker,snap/docker/common/var-lib-docker}";
	return first_name_in(
		memory_format("%s%s/containers/%s/config.v2.json", host_root(), data_root, id),
		name_in_docker_config, id);
}

static char *name_in_oci_bundle(const char *path, const char *id)
{
	static const struct {
		const char *namespace, *pod, *container;
	} keys[] = {
		{ "io.kubernetes.cri.sandbox-namespace", "io.kubernetes.cri.sandbox-name",
		  "io.kubernetes.cri.container-name" },
		{ "io.kubernetes.pod.namespace", "io.kubernetes.pod.name",
		  "io.kubernetes.container.name" },
	};
	AUTO(json_decref) json_t *config = load(path);
	const json_t *annotations = json_object_get(config, "annotations");
	const char *plain = text_at(annotations, "nerdctl/name");

	for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
		const char *namespace = text_at(annotations, keys[i].namespace);
		const char *pod = text_at(annotations, keys[i].pod);
		const char *container = text_at(annotations, keys[i].container);

		if (!namespace || !pod)
			continue;
		/* The container that only holds the pod's namespaces goes by the pod's name. */
		if (!container || !strcmp(container, "POD"))
			return memory_format("%s/%s", namespace, pod);
		return memory_format("%s/%s/%s", namespace, pod, container);
	}
	return plain ? memory_copy_string(plain) : NULL;
}

static char *ask_containerd(const char *id)
{
	return first_name_in(
		memory_format(
			"%s/run/{,k3s/}containerd/io.containerd.runtime.v2.task/*/%s/config.json",
			host_root(), id),
		name_in_oci_bundle, id);
}

static char *ask_crio(const char *id)
{
	return first_name_in(
		memory_format("%s" STORAGE "/%s/userdata/config.json", host_root(), id),
		name_in_oci_bundle, id);
}

static char *name_in_storage_list(const char *path, const char *id)
{
	AUTO(json_decref) json_t *containers = load(path);

	for (size_t i = 0; i < json_array_size(containers); i++) {
		const json_t *container = json_array_get(containers, i);
		const char *its_id = text_at(container, "id");
		const char *name =
			json_string_value(json_array_get(json_object_get(container, "names"), 0));

		if (its_id && name && !strcmp(its_id, id))
			return memory_copy_string(name);
	}
	return NULL;
}

static char *ask_podman(const char *id)
{
	return first_name_in(
		memory_format("%s" STORAGE "/{,volatile-}containers.json", host_root()),
		name_in_storage_list, id);
}

static const char *argument_after(const struct buffer *line, const char *option)
{
	struct cursor in = buffer_cursor(line);
	const char *word;

	while (cursor_string(&in, &word))
		if (!strcmp(word, option))
			return cursor_string(&in, &word) ? word : NULL;
	return NULL;
}

/* The name is checked first, because reading the arguments of a stuck process may block. */
static char *name_in_conmon(const char *process, const char *id)
{
	AUTO(free) char *comm = memory_format("%s/comm", process);
	AUTO(free) char *arguments = memory_format("%s/cmdline", process);
	AUTO_VALUE(buffer_free) struct buffer text = { 0 };
	struct error ignored;

	if (textfile_read(AT_FDCWD, comm, &text, &ignored) < 0 ||
	    strcmp(text.data, "conmon\n") != 0 ||
	    textfile_read(AT_FDCWD, arguments, &text, &ignored) < 0)
		return NULL;
	const char *its_id = argument_after(&text, "-c"), *name = argument_after(&text, "-n");

	return its_id && name && !strcmp(its_id, id) ? memory_copy_string(name) : NULL;
}

/* A user's Podman, or one with --root, has its storage anywhere; but its monitor has the name. */
static char *ask_conmon(const char *id)
{
	return first_name_in(memory_copy_string("/proc/[0-9]*"), name_in_conmon, id);
}

char *runtime_container_name(const char *id)
{
	static char *(*const runtimes[])(const char *id) = {
		ask_docker, ask_containerd, ask_crio, ask_podman, ask_conmon,
	};
	char *name = NULL;

	for (size_t i = 0; i < ARRAY_COUNT(runtimes) && !name; i++)
		name = runtimes[i](id);
	return name;
}

/* The folder is NAMESPACE_POD_UID, and neither name may have a '_' of its own. */
static char *name_of_log_folder(const char *path, const char *uid)
{
	char *name = memory_copy_string(strrchr(path, '/') + 1);

	*strrchr(name, '_') = '\0';
	*strchr(name, '_') = '/';
	return name;
}

char *runtime_pod_name(const char *uid)
{
	return first_name_in(memory_format("%s/var/log/pods/*_*_%s", host_root(), uid),
			     name_of_log_folder, uid);
}
