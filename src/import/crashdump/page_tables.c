/*
 * Both machines have a tree of tables, each a page of 8-byte entries, and differ in the sizes and
 * in one flag. The machine is known by its VMCOREINFO, as QEMU's dumps may not name it.
 */
#include "import/crashdump/page_tables.h"

#include "arch/arch.h"

#define ENTRY_SHIFT 3
#define ENTRY_PRESENT BIT(0)

#define X86_KERNEL_MAP UINT64_C(0xffffffff80000000)
#define X86_LARGE BIT(7)
#define X86_PAGE_SHIFT 12
#define X86_PHYSICAL_BITS 52

#define ARM_TABLE BIT(1)
#define ARM_PHYSICAL_BITS 48
#define ARM_VIRTUAL_BITS_MIN 36
#define ARM_VIRTUAL_BITS_MAX 52
#define ARM_LARGEST_PAGE 65536

static bool find_x86(const struct kernel_image *image, struct page_tables *tables)
{
	uint64_t top = vmcoreinfo_number(image, "SYMBOL(init_top_pgt)");
	uint64_t encrypted = vmcoreinfo_number(image, "NUMBER(sme_mask)");

	*tables = (struct page_tables){
		.machine = "x86_64",
		.top = top - X86_KERNEL_MAP + vmcoreinfo_number(image, "NUMBER(phys_base)"),
		.page_shift = X86_PAGE_SHIFT,
		.virtual_bits = vmcoreinfo_number(image, "NUMBER(pgtable_l5_enabled)") ? 57 : 48,
		.address_mask = (BIT(X86_PHYSICAL_BITS) - BIT(X86_PAGE_SHIFT)) & ~encrypted,
		.block_mask = X86_LARGE,
		.block_value = X86_LARGE,
	};
	return top;
}

/*
 * A kernel that is built for 52 bits uses fewer where the processor has fewer. It then drops its
 * top level, except with the largest pages, where the top table keeps its full size.
 */
static uint64_t arm_virtual_bits(const struct kernel_image *image, uint64_t page_size)
{
	uint64_t unused = vmcoreinfo_number(image, "NUMBER(TCR_EL1_T1SZ)");

	if (unused && page_size != ARM_LARGEST_PAGE)
		return 64 - unused;
	return vmcoreinfo_number(image, "NUMBER(VA_BITS)");
}

static bool find_arm(const struct kernel_image *image, struct page_tables *tables)
{
	uint64_t top = vmcoreinfo_number(image, "SYMBOL(swapper_pg_dir)");
	uint64_t offset = vmcoreinfo_number(image, "NUMBER(kimage_voffset)");
	uint64_t page_size = vmcoreinfo_number(image, "PAGESIZE");
	uint64_t bits = arm_virtual_bits(image, page_size);

	if (!top || !offset || !(page_size & arch_arm.page_sizes) || page_size & (page_size - 1) ||
	    bits < ARM_VIRTUAL_BITS_MIN || bits > ARM_VIRTUAL_BITS_MAX)
		return false;
	*tables = (struct page_tables){
		.machine = "aarch64",
		.top = top - offset,
		.page_shift = (unsigned)__builtin_ctzll(page_size),
		.virtual_bits = (unsigned)bits,
		.address_mask = BIT(ARM_PHYSICAL_BITS) - page_size,
		.block_mask = ARM_TABLE,
		.block_value = 0,
	};
	return true;
}

bool page_tables_find(const struct kernel_image *image, struct page_tables *tables)
{
	if (!find_x86(image, tables) && !find_arm(image, tables)) {
		*tables = (struct page_tables){ 0 };
		return false;
	}
	unsigned level_bits = tables->page_shift - ENTRY_SHIFT;

	tables->levels = (tables->virtual_bits - tables->page_shift + level_bits - 1) / level_bits;
	return true;
}

bool page_tables_translate(const struct page_tables *tables, table_reader *read, void *context,
			   uint64_t address, uint64_t *physical)
{
	unsigned level_bits = tables->page_shift - ENTRY_SHIFT;
	uint64_t table = tables->top;

	address %= BIT(tables->virtual_bits);
	for (unsigned level = tables->levels; level--;) {
		uint64_t span = BIT(tables->page_shift + level * level_bits);
		uint64_t index = address / span % BIT(level_bits);
		uint64_t entry = read(context, level, table + (index << ENTRY_SHIFT));

		if (!(entry & ENTRY_PRESENT))
			return false;
		table = entry & tables->address_mask;
		*physical = (table & ~(span - 1)) + address % span;
		if ((entry & tables->block_mask) == tables->block_value)
			break;
	}
	return true;
}
