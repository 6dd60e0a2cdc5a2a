/* Where arm64 keeps a system call's number and arguments, and its other traits that BPF needs. */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	__u64 regs[31];
	__u64 orig_x0;
	__s32 syscallno;
};

struct thread_info {
	unsigned long flags;
	__u32 cpu;
};

#pragma clang attribute pop

#define TIF_32BIT 22
#define O_DIRECT 0200000

/* Stores may be seen out of order here. BPF's only barrier is an atomic that fetches. */
#define arch_store_release(place, value) ((void)__sync_lock_test_and_set(place, value))

static __always_inline bool arch_call_is_compat(const struct thread_info *thread)
{
	return thread->flags >> TIF_32BIT & 1;
}

static __always_inline __u32 arch_call_number(const struct pt_regs *regs)
{
	return regs->syscallno;
}

/* A 32-bit task's result has lost its upper half. Only error numbers get their sign back. */
static __always_inline __s64 arch_call_result(const struct pt_regs *regs, bool compat)
{
	const __u32 lowest_error = -4095;
	__s64 result = regs->regs[0];

	return compat && (__u32)result >= lowest_error ? (__s32)result : result;
}

/*
 * Stores the first `count` arguments. The result takes the register of the first, which is saved
 * apart. The volatile keeps each load apart, as CO-RE needs.
 */
static __always_inline void arch_call_args(const volatile struct pt_regs *regs, bool compat,
					   volatile __u64 *args, __u32 count)
{
	__u64 mask = compat ? 0xffffffff : ~0ULL;

#define COPY(index, place)                                                                         \
	if (count <= (index))                                                                      \
		return;                                                                            \
	args[index] = regs->place & mask

	COPY(0, orig_x0);
	COPY(1, regs[1]);
	COPY(2, regs[2]);
	COPY(3, regs[3]);
	COPY(4, regs[4]);
	COPY(5, regs[5]);
#undef COPY
}

/*
 * The file offset of pread, preadv and their twins. 32-bit ARM passes a 64-bit number from an even
 * register, but preadv takes two numbers.
 */
static __always_inline __s64 arch_call_offset(const volatile __u64 *args, bool compat, bool vector)
{
	if (!compat)
		return args[3];
	return vector ? args[3] | args[4] << 32 : args[4] | args[5] << 32;
}

/* There is no tracepoint for faults, so the program that asks is never loaded. */
static __always_inline bool arch_fault_is_write(unsigned long error_code)
{
	return false;
}
