/* Describing any open file: one with a path, a socket, a pipe, an eventfd. */
#include "capture/bpf/programs/arguments.h"

#define SOCKFS_MAGIC 0x534f434b
#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10

/* The suffixes keep these apart from what other programs need of the same types. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hlist_bl_node___descriptor {
	void *pprev;
};

struct dentry___descriptor {
	struct hlist_bl_node___descriptor d_hash;
};

struct in6_addr___descriptor {
	int unused;
};

struct sock_common___descriptor {
	__u32 skc_daddr, skc_rcv_saddr;
	__u16 skc_dport, skc_family;
	struct in6_addr___descriptor skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock___descriptor {
	struct sock_common___descriptor __sk_common;
	__u16 sk_protocol;
};

struct inet_sock___descriptor {
	__u16 inet_sport;
};

struct unix_address___descriptor {
	int len;
};

struct unix_sock___descriptor {
	struct unix_address___descriptor *addr;
	struct sock___descriptor *peer;
};

struct socket___descriptor {
	struct sock___descriptor *sk;
};

#pragma clang attribute pop

/* A struct sockaddr_in or sockaddr_in6. */
struct inet_address {
	__u16 family, port;
	__u32 v4;
	__u8 v6[16];
	__u64 scope;
};

_Static_assert(sizeof(struct inet_address) == INET_SOCKADDR_BYTES, "it fills its room");

/* The name follows its length in every kernel. */
static __always_inline __u16 copy_unix_address(void *to, void *sock)
{
	struct unix_address___descriptor *address =
		sock ? PEEK((struct unix_sock___descriptor *)sock, addr) : NULL;
	__u64 size = address ? PEEK(address, len) : 0;

	OPAQUE(size);
	if (size > SOCKADDR_BYTES || bpf_probe_read_kernel(to, size, (void *)&address->len + 4))
		return 0;
	return size;
}

static __always_inline void describe_unix(struct socket_facts *facts, void *sock)
{
	char *addresses = (char *)(facts + 1);

	if (!bpf_core_type_exists(struct unix_sock___descriptor))
		return;
	facts->local_size = copy_unix_address(addresses, sock);
	facts->peer_size = copy_unix_address(addresses + SOCKADDR_BYTES,
					     PEEK((struct unix_sock___descriptor *)sock, peer));
}

static __always_inline void describe_inet(struct socket_facts *facts, void *sock, __u16 family)
{
	struct sock_common___descriptor *common = sock;
	struct inet_address *local = (void *)(facts + 1), *peer = local + 1;

	local->family = peer->family = family;
	local->port = PEEK((struct inet_sock___descriptor *)sock, inet_sport);
	peer->port = PEEK(common, skc_dport);
	local->v4 = PEEK(common, skc_rcv_saddr);
	peer->v4 = PEEK(common, skc_daddr);
	if (family == FAMILY_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_probe_read_kernel(local->v6, sizeof(local->v6), &common->skc_v6_rcv_saddr);
		bpf_probe_read_kernel(peer->v6, sizeof(peer->v6), &common->skc_v6_daddr);
	}
	facts->local_size = local->port ? sizeof(*local) : 0;
	facts->peer_size = peer->port ? sizeof(*peer) : 0;
}

static __noinline int send_socket(struct source *source, struct file *file)
{
	struct sock___descriptor *sock =
		PEEK((struct socket___descriptor *)PEEK(file, private_data), sk);
	__u16 family = PEEK(sock, __sk_common.skc_family);
	__u32 room = family == FAMILY_UNIX ? SOCKADDR_BYTES : INET_SOCKADDR_BYTES;
	struct argument_record *record;
	struct socket_facts *facts;
	struct claim claim;

	record = claim_argument(&claim, source, FORM_SOCKET, sizeof(*facts) + 2 * room);
	if (!record)
		return 0;
	facts = (void *)record->bytes;
	*facts = (struct socket_facts){ family, PEEK(sock, sk_protocol) };
	if (family == FAMILY_UNIX)
		describe_unix(facts, sock);
	else if (family == FAMILY_INET || family == FAMILY_INET6)
		describe_inet(facts, sock, family);
	ring_seal(&claim);
	return 1;
}

/* With a dentry, the file is one without a path. */
static __noinline int send_named(struct source *source, struct dentry *dentry)
{
	struct argument_record *record;
	struct claim claim;

	record = claim_argument(&claim, source, dentry ? FORM_PATHLESS : FORM_FILE,
				dentry ? PSEUDO_NAME_BYTES : 0);
	if (!record)
		return 0;
	if (dentry)
		bpf_probe_read_kernel_str(record->bytes, PSEUDO_NAME_BYTES,
					  PEEK(dentry, d_name.name));
	ring_seal(&claim);
	return 1;
}

__noinline int send_file(struct source *source, __u64 address, __u32 all)
{
	struct file *file = (void *)address;
	struct dentry *dentry = PEEK(file, f_path.dentry);
	struct inode *inode = PEEK(file, f_inode);

	if (!source || !file)
		return 1;
	source->argument.inode = PEEK(inode, i_ino);
	if (!has_path(file)) {
		source->argument.key = PEEK(PEEK(inode, i_sb), s_magic);
		if (!all || !settings.decode)
			return 1;
		if (source->argument.key == SOCKFS_MAGIC)
			return send_socket(source, file);
		return send_named(source, dentry);
	}
	if (PEEK(dentry, d_parent) != dentry &&
	    !PEEK((struct dentry___descriptor *)dentry, d_hash.pprev))
		source->argument.flags |= ARGUMENT_DELETED;
	source->argument.key = send_path((__u64)&file->f_path);
	return source->argument.key != PATH_NOT_SENT && send_named(source, NULL);
}
