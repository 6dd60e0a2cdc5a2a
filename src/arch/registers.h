/*
 * The user registers of the machine that ktrail runs on, for unwinding. The kernel saves them in
 * an order that ptrace has made a promise, and DWARF numbers them in another. BPF includes this.
 */
#pragma once

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)

#define SAVED_REGISTERS 33
#define SAVED_SP 31
#define SAVED_PC 32

#define DWARF_REGISTERS 32
#define DWARF_FP 29
#define DWARF_RETURN 30
#define DWARF_SP 31
/* For each DWARF number, the register's place among those saved. */
#define SAVED_PLACE(number) (number)

#define CALL_PUSHES_RETURN 0
#define SYSCALL_INSTRUCTION_BYTES 4
/* Pointer authentication signs a return address in the bits above these. */
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)

#else

#define SAVED_REGISTERS 21
#define SAVED_SP 19
#define SAVED_PC 16

#define DWARF_REGISTERS 17
#define DWARF_FP 6
#define DWARF_SP 7
#define DWARF_RETURN 16
#define SAVED_PLACE(number)                                                                        \
	((const unsigned char[]){ 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0,            \
				  16 }[number])

#define CALL_PUSHES_RETURN 1
#define SYSCALL_INSTRUCTION_BYTES 2
#define CODE_ADDRESS_MASK (~0ULL)

#endif
