/* Page faults, packets, signals and interrupts. */
#include "event/softirqs.h"
#include "ftrace/mapping.h"

static bool fault(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	struct row row = mapped_add(mapped, record, batch);
	const struct arch *arch = mapped->context->abi.arch;

	mapped_copy(mapped, record, 0, row, FAULT_ADDRESS);
	if (arch && arch->fault_write && mapped->fields[1])
		row_set(row, FAULT_WRITE, !!(mapped_number(mapped, record, 1) & arch->fault_write));
	return true;
}

static bool packet(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	struct row row = mapped_add(mapped, record, batch);

	row_set(row, NET_INTERFACE, mapped_name(mapped, record, 0));
	mapped_copy(mapped, record, 1, row, NET_BYTES);
	mapped_copy(mapped, record, 2, row, NET_PROTOCOL);
	return true;
}

static bool signalled(struct mapped *mapped, const struct ftrace_record *record,
		      struct batch *batch)
{
	struct trace *trace = mapped->context->trace;
	struct wake_source sender = mapped_wake_source(mapped, record);
	bool is_sent = mapped->type->id == EVENT_SIGNAL_SEND;
	struct ftrace_record stamped = *record;

	if (is_sent && trace->info.live)
		stamped.task_info = sender.task;
	struct row row = mapped_add(mapped, &stamped, batch);

	if (is_sent)
		row_set_context(trace, row, SEND_CONTEXT, sender.context);
	mapped_copy(mapped, record, 0, row, SIGNAL_NUMBER);
	row_set(row, SIGNAL_TARGET_TID,
		mapped->fields[1] ? mapped_number(mapped, record, 1) : (uint64_t)record->tid);
	return true;
}

/* Only the entry has the handler's name, so that runs even if just the return is wanted. */
static bool hard_irq(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	uint64_t *name = map_at(&mapped->memory->irq_names, record->cpu, 0);

	mapped_note_interrupt(mapped, record, CONTEXT_UNKNOWN, 0);
	if (mapped->fields[1])
		*name = mapped_name(mapped, record, 1);
	if (!mapped_wanted(mapped))
		return true;
	struct row row = mapped_add(mapped, record, batch);

	mapped_copy(mapped, record, 0, row, IRQ_NUMBER);
	row_set(row, IRQ_SOFT, false);
	if (*name)
		row_set(row, IRQ_NAME, *name);
	if (mapped->fields[2])
		row_set(row, IRQ_HANDLED, mapped_number(mapped, record, 2) != 0);
	if (!mapped->fields[1])
		*name = STRING_EMPTY;
	return true;
}

static bool soft_irq(struct mapped *mapped, const struct ftrace_record *record, struct batch *batch)
{
	uint64_t number = mapped_number(mapped, record, 0);
	struct row row = mapped_add(mapped, record, batch);

	row_set(row, IRQ_NUMBER, number);
	row_set(row, IRQ_SOFT, true);
	if (!softirq_name(number))
		return true;
	uint64_t *name = map_at(&mapped->cache, number, 0);

	if (!*name)
		*name = trace_name(mapped->context->trace, softirq_name(number));
	row_set(row, IRQ_NAME, *name);
	return true;
}

/* clang-format off */
const struct mapping system_mappings[] = {
	{ EVENT_PAGE_FAULT, "exceptions", "page_fault_user", fault, { "address", "?error_code" } },
	{ EVENT_NET_RECEIVE, "net", "netif_receive_skb", packet, { "name", "len" } },
	{ EVENT_NET_TRANSMIT, "net", "net_dev_start_xmit", packet, { "name", "len", "?protocol" } },
	{ EVENT_SIGNAL_SEND, "signal", "signal_generate", signalled, { "sig", "pid" } },
	{ EVENT_SIGNAL_DELIVER, "signal", "signal_deliver", signalled, { "sig" } },
	{ EVENT_IRQ_ENTRY, "irq", "irq_handler_entry", hard_irq, { "irq", "name" }, MAPPING_ALWAYS },
	{ EVENT_IRQ_RETURN, "irq", "irq_handler_exit", hard_irq, { "irq", "?name", "?ret" } },
	{ EVENT_IRQ_ENTRY, "irq", "softirq_entry", soft_irq, { "vec" } },
	{ EVENT_IRQ_RETURN, "irq", "softirq_exit", soft_irq, { "vec" } },
	{ 0 },
};
/* clang-format on */
