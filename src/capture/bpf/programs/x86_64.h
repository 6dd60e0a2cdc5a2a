/* Where x86-64 keeps a system call's number and arguments, and its other traits that BPF needs. */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, bp, r8, r9, r10, orig_ax;
};

struct thread_info {
	__u32 status;
	__u32 cpu;
};

#pragma clang attribute pop

#define TS_COMPAT 0x2
#define X86_PF_WRITE 0x2
#define O_DIRECT 040000

/* Stores become visible in program order here, so only the compiler has to be held back. */
#define arch_store_release(place, value)                                                           \
	do {                                                                                       \
		asm volatile("" ::: "memory");                                                     \
		*(volatile typeof(*(place)) *)(place) = (value);                                   \
	} while (0)

/* The flag describes the call, not the program: a 64-bit one may use `int 0x80`. */
static __always_inline bool arch_call_is_compat(const struct thread_info *thread)
{
	return thread->status & TS_COMPAT;
}

static __always_inline __u32 arch_call_number(const struct pt_regs *regs)
{
	return regs->orig_ax;
}

static __always_inline __s64 arch_call_result(const struct pt_regs *regs, bool compat)
{
	return regs->ax;
}

/* Stores the first `count` arguments. The volatile keeps each load apart, as CO-RE needs. */
static __always_inline void arch_call_args(const volatile struct pt_regs *regs, bool compat,
					   volatile __u64 *args, __u32 count)
{
#define COPY(index, native, old)                                                                   \
	if (count <= (index))                                                                      \
		return;                                                                            \
	args[index] = regs->native;                                                                \
	if (compat)                                                                                \
	args[index] = (__u32)regs->old

	COPY(0, di, bx);
	COPY(1, si, cx);
	COPY(2, dx, dx);
	COPY(3, r10, si);
	COPY(4, r8, di);
	COPY(5, r9, bp);
#undef COPY
}

/* The file offset of pread, preadv and their twins. */
static __always_inline __s64 arch_call_offset(const __u64 *args, bool compat, bool vector)
{
	return compat ? args[3] | args[4] << 32 : args[3];
}

static __always_inline bool arch_fault_is_write(unsigned long error_code)
{
	return error_code & X86_PF_WRITE;
}
