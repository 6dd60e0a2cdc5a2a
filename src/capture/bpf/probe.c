/* Tries the smallest programs that need what the real ones need. */
#include "capture/bpf/probe.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "capture/bpf/settings.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

/* Returns 0, or the errno with which the kernel refuses a tracing program. */
static int refusal(const struct bpf_insn *program, size_t count)
{
	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "ktrail_probe", PROGRAMS_LICENSE,
			       program, count, NULL);

	if (fd < 0)
		return errno;
	close(fd);
	return 0;
}

/* Reads no bytes of kernel memory. Its last two instructions are a program that does nothing. */
static const struct bpf_insn reader[] = {
	{ .code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8 },
	{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10 },
	{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2 },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
	{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0 },
	{ .code = BPF_JMP | BPF_EXIT },
};

static struct capture_check check_privilege(void)
{
	struct capture_check check = { .feature = "bpf" };
	int code = refusal(reader + ARRAY_COUNT(reader) - 2, 2);

	if (code == EPERM || code == EACCES) {
		check.detail = "tracing needs root, or the capabilities CAP_BPF and CAP_PERFMON";
		check.remedy = "run ktrail with sudo; in a container, grant those capabilities";
	} else if (code) {
		check.detail = "this kernel cannot trace with BPF";
		check.remedy =
			"use one that is built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS";
	} else if (refusal(reader, ARRAY_COUNT(reader))) {
		check.detail = "the kernel lets no BPF program read its memory";
		check.remedy = "boot with lockdown=integrity rather than lockdown=confidentiality";
	} else if (!libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_loop, NULL)) {
		check.detail = "this kernel's BPF is too old: it lacks bpf_loop";
		check.remedy = "use Linux 6.1 or later";
	} else {
		check.works = true;
		check.detail = "this user may load BPF tracing programs";
	}
	return check;
}

static struct capture_check check_types(void)
{
	if (!access(KERNEL_TYPES, R_OK))
		return (struct capture_check){ "btf", true, "the kernel describes its own types" };
	return (struct capture_check){
		"btf", false, "the kernel's type information (BTF) is not at " KERNEL_TYPES,
		"mount sysfs, or use a kernel that is built with CONFIG_DEBUG_INFO_BTF"
	};
}

int probe_bpf(struct error *err)
{
	struct capture_check check = check_privilege();

	if (check.works)
		check = check_types();
	return check.works ? 0 : error_set(err, "%s (%s)", check.detail, check.remedy);
}

void probe_examine(capture_check_fn *report, void *context)
{
	struct capture_check privilege = check_privilege(), types = check_types();

	report(context, &privilege);
	report(context, &types);
}
