/*
 * Finds a socket's addresses by its inode, in the tables of the thread's network namespace. Taking
 * a copy of its descriptor would be shorter, but moves the socket into this process's traffic
 * class.
 */
#include "capture/inspect/process.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#define HEX_WORD 8

static const struct {
	const char *file, *protocol;
	sa_family_t family;
	unsigned inode_column;
} tables[] = {
	{ "tcp", "TCP", AF_INET, 9 },     { "udp", "UDP", AF_INET, 9 },
	{ "tcp6", "TCPv6", AF_INET6, 9 }, { "udp6", "UDPv6", AF_INET6, 9 },
	{ "unix", "UNIX", AF_UNIX, 6 },
};

static const char *column(const char *line, unsigned number)
{
	for (line += strspn(line, " "); number; number--) {
		line += strcspn(line, " \n");
		line += strspn(line, " ");
	}
	return line;
}

/* "0100007F:1F90": the address as words in this machine's byte order, and the port. */
static string_id inet_name(struct trace *trace, sa_family_t family, const char *text)
{
	size_t count = family == AF_INET ? 1 : 4;
	uint32_t words[4] = { 0 };

	if (strcspn(text, ":\n") != count * HEX_WORD)
		return STRING_EMPTY;
	for (size_t i = 0; i < count; i++, text += HEX_WORD) {
		char word[HEX_WORD + 1] = "";

		words[i] = (uint32_t)strtoul(memcpy(word, text, HEX_WORD), NULL, 16);
	}
	uint16_t port = htons((uint16_t)strtoul(text + 1, NULL, 16));
	struct sockaddr_in v4 = { AF_INET, port, { words[0] } };
	struct sockaddr_in6 v6 = { AF_INET6, port };

	memcpy(&v6.sin6_addr, words, sizeof(words));
	if (!port)
		return STRING_EMPTY;
	if (family == AF_INET)
		return socket_address_name(trace, &v4, sizeof(v4));
	return socket_address_name(trace, &v6, sizeof(v6));
}

static void read_table(struct inspector *inspector, pid_t tid, size_t table)
{
	const char *line = inspect_file(inspector, tid, "net/%s", tables[table].file);
	struct trace *trace = inspector->trace;

	/* The first line is a heading. */
	while (line && (line = strchr(line, '\n')) && *++line) {
		const char *inode = column(line, tables[table].inode_column),
			   *path = column(inode, 1);
		struct socket_ends ends = { strtoull(inode, NULL, 10), tables[table].protocol };

		if (tables[table].family == AF_UNIX) {
			ends.local = names_add(&trace->names, path, strcspn(path, "\n"));
		} else {
			ends.local = inet_name(trace, tables[table].family, column(line, 1));
			ends.peer = inet_name(trace, tables[table].family, column(line, 2));
		}
		*map_at(&inspector->socket_places, ends.inode, 0) = inspector->sockets.count;
		*VECTOR_ADD(inspector->sockets) = ends;
	}
}

static void read_namespace(struct inspector *inspector, pid_t tid)
{
	AUTO(free) char *path = memory_format("/proc/%d/ns/net", tid);
	struct stat namespace = { 0 };

	stat(path, &namespace);
	if ((*map_at(&inspector->namespaces_read, namespace.st_ino, 0))++)
		return;
	for (size_t i = 0; i < ARRAY_COUNT(tables); i++)
		read_table(inspector, tid, i);
}

/* The inode at the other end of a Unix socket of this process's network namespace, or 0. */
static uint32_t unix_peer(uint64_t inode)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_req request;
	} question = {
		{ sizeof(question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
		{ AF_UNIX, .udiag_ino = (uint32_t)inode, .udiag_show = UDIAG_SHOW_PEER,
		  .udiag_cookie = { ~0U, ~0U } },
	};
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg socket;
		struct rtattr attribute;
		uint32_t peer;
	} answer = { 0 };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	if (fd < 0)
		return 0;
	bool answered = send(fd, &question, sizeof(question), 0) > 0 &&
			recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer);

	close(fd);
	if (!answered || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
	    answer.attribute.rta_type != UNIX_DIAG_PEER)
		return 0;
	return answer.peer;
}

static struct socket_ends look_up(const struct inspector *inspector, uint64_t inode)
{
	const uint64_t *place = inode ? map_find(&inspector->socket_places, inode, 0) : NULL;

	return place ? inspector->sockets.items[*place] : (struct socket_ends){ inode };
}

struct socket_ends inspect_socket(struct inspector *inspector, pid_t tid, uint64_t inode)
{
	read_namespace(inspector, tid);
	struct socket_ends ends = look_up(inspector, inode);

	if (ends.protocol && !strcmp(ends.protocol, "UNIX"))
		ends.peer = look_up(inspector, unix_peer(inode)).local;
	return ends;
}
