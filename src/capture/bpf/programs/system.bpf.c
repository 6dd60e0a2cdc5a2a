/* The small groups of events: scheduling, page faults, packets, signals and interrupts. */
#include "capture/bpf/programs/event.h"

#include <bpf/bpf_endian.h>

#include "event/softirqs.h"

#define INTERFACE_BYTES 16
#define IRQ_NAME_BYTES 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct net_device {
	char name[INTERFACE_BYTES];
};

struct sk_buff {
	struct net_device *dev;
	unsigned int len;
	__be16 protocol;
};

struct irqaction {
	const char *name;
};

#pragma clang attribute pop

/*
 * Interrupts and packets belong to no thread. A process scope keeps those that ran on its time;
 * the whole system keeps those that hit the recorder as well.
 */
static __always_inline bool interrupt_in_scope(void)
{
	return current_in_scope() || (settings.whole_system && shared.everyone);
}

/* Who preempted, woke or signalled a thread of the scope is part of that thread's story. */
static __always_inline __u32 other_party_flags(void)
{
	return is_ktrail(bpf_get_current_task_btf()) ? RECORD_NO_TASK : 0;
}

PROGRAM(sched_switch, sched_switch, EVENT_BIT(SCHED_SWITCH), .never_preempted = true)
{
	struct task_struct *prev = ARGUMENT(struct task_struct *, 1);
	struct task_struct *next = ARGUMENT(struct task_struct *, 2);
	__u32 state = ARGUMENT(__u32, 3) | prev->exit_state;
	struct switch_record *record;
	struct claim claim;

	if (!in_scope(prev) && !in_scope(next))
		return 0;
	if (ARGUMENT(__u8, 0))
		state = SWITCH_PREEMPTED;
	record = event_claim(&claim, sizeof(*record), RECORD_SWITCH, other_party_flags(), state);
	if (!record)
		return 0;
	record->prev_tid = prev->pid;
	record->next_tid = next->pid;
	bpf_probe_read_kernel(record->next_comm, COMM_BYTES, &next->comm);
	ring_commit(ctx, &claim);
	return 0;
}

static __always_inline int send_wakeup(__u64 *ctx)
{
	struct task_struct *target = ARGUMENT(struct task_struct *, 0);
	struct target_record *record;
	struct claim claim;

	if (!in_scope(target) && (!current_in_scope() || is_recorder(target)))
		return 0;
	record = event_claim(&claim, sizeof(*record), RECORD_WAKEUP, other_party_flags(),
			     target->thread_info.cpu);
	if (!record)
		return 0;
	record->target_tid = target->pid;
	bpf_probe_read_kernel(record->target_comm, COMM_BYTES, &target->comm);
	ring_commit(ctx, &claim);
	return 0;
}

PROGRAM(sched_wakeup, sched_wakeup, EVENT_BIT(SCHED_WAKEUP), .never_preempted = true)
{
	return send_wakeup(ctx);
}

PROGRAM(sched_wakeup_new, sched_wakeup_new, EVENT_BIT(SCHED_WAKEUP), .never_preempted = true)
{
	return send_wakeup(ctx);
}

PROGRAM(page_fault, page_fault_user, EVENT_BIT(PAGE_FAULT))
{
	struct event event;

	if (!current_in_scope() || !EVENT_BEGIN(&event, PAGE_FAULT, 0, 0))
		return 0;
	event_set(&event, FAULT_ADDRESS, ARGUMENT(__u64, 0));
	event_set(&event, FAULT_WRITE, arch_fault_is_write(ARGUMENT(unsigned long, 2)));
	return event_send(ctx, &event);
}

static __always_inline int send_packet(__u64 *ctx, const __u32 type)
{
	struct sk_buff *packet = ARGUMENT(struct sk_buff *, 0);
	struct event event;

	if (!interrupt_in_scope() ||
	    !event_begin(&event, type, SHARED_NET_FIELDS, bystander_flags(), INTERFACE_BYTES))
		return 0;
	event_set_text(&event, NET_INTERFACE, &PEEK(packet, dev)->name, INTERFACE_BYTES);
	event_set(&event, NET_BYTES, packet->len);
	event_set(&event, NET_PROTOCOL, bpf_ntohs(packet->protocol));
	return event_send(ctx, &event);
}

PROGRAM(net_receive, netif_receive_skb, EVENT_BIT(NET_RECEIVE))
{
	return send_packet(ctx, EVENT_NET_RECEIVE);
}

PROGRAM(net_transmit, net_dev_start_xmit, EVENT_BIT(NET_TRANSMIT))
{
	return send_packet(ctx, EVENT_NET_TRANSMIT);
}

PROGRAM(signal_send, signal_generate, EVENT_BIT(SIGNAL_SEND))
{
	struct task_struct *target = ARGUMENT(struct task_struct *, 2);
	struct event event;

	if (!in_scope(target) && !current_in_scope())
		return 0;
	if (!EVENT_BEGIN(&event, SIGNAL_SEND, other_party_flags(), 0))
		return 0;
	event_set(&event, SIGNAL_NUMBER, ARGUMENT(__u32, 0));
	event_set(&event, SIGNAL_TARGET_TID, target->pid);
	return event_send(ctx, &event);
}

PROGRAM(signal_deliver, signal_deliver, EVENT_BIT(SIGNAL_DELIVER))
{
	struct event event;

	if (!current_in_scope() || !EVENT_BEGIN(&event, SIGNAL_DELIVER, 0, 0))
		return 0;
	event_set(&event, SIGNAL_NUMBER, ARGUMENT(__u32, 0));
	event_set(&event, SIGNAL_TARGET_TID, bpf_get_current_task_btf()->pid);
	return event_send(ctx, &event);
}

static __always_inline int send_irq(__u64 *ctx, const __u32 type, const bool soft)
{
	const __u32 name_bytes = soft ? SOFTIRQ_NAME_BYTES : IRQ_NAME_BYTES;
	__u32 number = ARGUMENT(__u32, 0);
	struct event event;
	const char *name;

	if (!interrupt_in_scope() ||
	    !event_begin(&event, type, SHARED_IRQ_FIELDS, bystander_flags(), name_bytes))
		return 0;
	name = soft ? softirq_name(number) : PEEK(ARGUMENT(struct irqaction *, 1), name);
	event_set(&event, IRQ_NUMBER, number);
	event_set(&event, IRQ_SOFT, soft);
	if (name)
		event_set_text(&event, IRQ_NAME, name, name_bytes);
	return event_send(ctx, &event);
}

PROGRAM(irq_entry, irq_handler_entry, EVENT_BIT(IRQ_ENTRY), .never_preempted = true,
	.order = ATTACH_LAST)
{
	return send_irq(ctx, EVENT_IRQ_ENTRY, false);
}

PROGRAM(irq_return, irq_handler_exit, EVENT_BIT(IRQ_RETURN), .never_preempted = true)
{
	return send_irq(ctx, EVENT_IRQ_RETURN, false);
}

PROGRAM(softirq_entry, softirq_entry, EVENT_BIT(IRQ_ENTRY), .order = ATTACH_LAST)
{
	return send_irq(ctx, EVENT_IRQ_ENTRY, true);
}

PROGRAM(softirq_return, softirq_exit, EVENT_BIT(IRQ_RETURN))
{
	return send_irq(ctx, EVENT_IRQ_RETURN, true);
}
