/* What a word after --cgroup means. A scope and a filter both go by this. */
#pragma once

#include "base/language.h"

#define CONTAINER_ID_LENGTH 64

/*
 * Whether the cgroup at `path`, which holds `container` (or ""), is the group that `word` names,
 * or lies below it. A word is a path, a systemd unit with or without its suffix, a container's
 * name or the start of its id, or a pod's name or uid.
 */
bool cgroup_is_named(const char *word, const char *path, const char *container);

/* The container's id in one component of a path, as in "docker-ID.scope"; or NULL. */
const char *cgroup_container_id(const char *component, size_t length);
/* Likewise a pod's uid, as the kubelet writes it elsewhere. The caller frees it. */
char *cgroup_pod_uid(const char *component, size_t length);
/* A component as systemd's tools show it, without its escapes. The caller frees it. */
char *cgroup_unit_name(const char *component, size_t length);
