/*
 * Asks the container runtimes' own files for a name. No daemon is contacted. The files also hold
 * secrets, so nothing but the name leaves here. The caller frees each result.
 */
#pragma once

/* "web", or in Kubernetes "NAMESPACE/POD/CONTAINER"; NULL if no runtime knows the id. */
char *runtime_container_name(const char *id);
/* "NAMESPACE/POD", or NULL. */
char *runtime_pod_name(const char *uid);
