/* Walks down a cgroup's path, and keeps the best name that a component gives. */
#include "capture/cgroups/containers.h"

#include <fnmatch.h>

#include "capture/cgroups/runtimes.h"
#include "select/cgroup_names.h"

#define SHORT_ID_LENGTH 12
#define LXC_PREFIX "lxc.payload."

enum cache {
	BY_PATH,
	BY_ID
};

struct naming {
	string_id unit, pod, container;
};

void containers_free(struct containers *containers)
{
	map_free(&containers->names);
}

void containers_forget(struct containers *containers)
{
	map_clear(&containers->names);
}

static string_id name_of_id(struct containers *containers, const char *digits, string_id pod)
{
	struct trace *trace = containers->trace;
	string_id id = names_add(&trace->names, digits, CONTAINER_ID_LENGTH);
	uint64_t *known = map_at(&containers->names, id, BY_ID);

	if (*known)
		return (string_id)*known;
	AUTO(free) char *name = runtime_container_name(trace_string(trace, id)->text);

	if (!name)
		name = memory_format("%s%s%.*s", trace_string(trace, pod)->text, pod ? "/" : "",
				     SHORT_ID_LENGTH, digits);
	*known = trace_name(trace, name);
	return (string_id)*known;
}

static bool is_unit(const char *name)
{
	return !fnmatch("?*.@(service|scope|slice|socket|mount|swap)", name, FNM_EXTMATCH) &&
	       !strstr(name, "-conmon-");
}

static void take_component(struct containers *containers, struct naming *naming,
			   const char *component, size_t length)
{
	struct trace *trace = containers->trace;
	const char *id = cgroup_container_id(component, length);
	AUTO(free) char *uid = cgroup_pod_uid(component, length);
	AUTO(free) char *pod = uid && !id ? runtime_pod_name(uid) : NULL;
	AUTO(free) char *name = cgroup_unit_name(component, length);

	if (id)
		naming->container = name_of_id(containers, id, naming->pod);
	else if (pod)
		naming->container = naming->pod = trace_name(trace, pod);
	else if (!fnmatch(LXC_PREFIX "?*", name, 0))
		naming->container = trace_name(trace, name + strlen(LXC_PREFIX));
	else if (is_unit(name))
		naming->unit = trace_name(trace, name);
}

string_id container_in(struct containers *containers, string_id cgroup)
{
	const uint64_t *known = map_find(&containers->names, cgroup, BY_PATH);
	struct naming naming = { 0 };

	if (known)
		return (string_id)*known;
	AUTO(free) char *path = memory_copy_string(trace_string(containers->trace, cgroup)->text);

	for (const char *at = path; *at; at += strcspn(at, "/")) {
		at += strspn(at, "/");
		take_component(containers, &naming, at, strcspn(at, "/"));
	}
	string_id name = naming.container ? naming.container : naming.unit;

	*map_at(&containers->names, cgroup, BY_PATH) = name;
	return name;
}
