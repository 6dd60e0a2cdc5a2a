/* The small groups of events: page faults, packets, signals and interrupts. */
#include "capture/bpf/programs/context.h"
#include "capture/bpf/programs/ending.h"
#include "capture/bpf/programs/event.h"

#include <bpf/bpf_endian.h>

#include "event/softirqs.h"

#define INTERFACE_BYTES 16
#define IRQ_NAME_BYTES 32
#define CONTEXT_NAME_BYTES 16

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

/* Who signals a thread of the scope is part of its story. A task that a timer interrupts is not. */
PROGRAM(signal_send, signal_generate, EVENT_BIT(SIGNAL_SEND))
{
	struct task_struct *target = ARGUMENT(struct task_struct *, 2);
	struct task_struct *current = bpf_get_current_task_btf();
	struct wake_origin origin = {};
	struct event event;
	bool by_current;
	__u32 context;

	find_origin(&origin);
	context = origin.waker.context;
	by_current = context == CONTEXT_TASK && origin.waker.id == current->pid;
	if (!in_scope(target) && !(by_current && in_scope(current)))
		return 0;
	if (!EVENT_BEGIN(&event, SIGNAL_SEND,
			 by_current && !is_ktrail(current) ? 0 : RECORD_NO_TASK,
			 CONTEXT_NAME_BYTES))
		return 0;
	if (context < WAKE_CONTEXTS)
		event_set_text(&event, SEND_CONTEXT, wake_context_name(context),
			       CONTEXT_NAME_BYTES);
	event_set(&event, SIGNAL_NUMBER, ARGUMENT(__u32, 0));
	event_set(&event, SIGNAL_TARGET_TID, target->pid);
	return event_send(ctx, &event);
}

PROGRAM(signal_deliver, signal_deliver, EVENT_BIT(SIGNAL_DELIVER))
{
	__u32 number = ARGUMENT(__u32, 0);
	struct event event;

	if (!current_in_scope())
		return 0;
	if (number == SIGKILL)
		number = signal_behind_kill((void *)bpf_get_current_task());
	if (!number || !EVENT_BEGIN(&event, SIGNAL_DELIVER, 0, 0))
		return 0;
	event_set(&event, SIGNAL_NUMBER, number);
	event_set(&event, SIGNAL_TARGET_TID, bpf_get_current_task_btf()->pid);
	return event_send(ctx, &event);
}

static __always_inline int send_irq(__u64 *ctx, const __u32 type, const bool soft)
{
	const __u32 name_bytes = soft ? SOFTIRQ_NAME_BYTES : IRQ_NAME_BYTES;
	const bool has_result = type == EVENT_IRQ_RETURN && !soft;
	const __u32 fields = has_result ? EVENT_IRQ_RETURN_FIELDS : SHARED_IRQ_FIELDS;
	__u32 number = ARGUMENT(__u32, 0);
	struct event event;
	const char *name;

	if (!interrupt_in_scope() ||
	    !event_begin(&event, type, fields, bystander_flags(), name_bytes))
		return 0;
	name = soft ? softirq_name(number) : PEEK(ARGUMENT(struct irqaction *, 1), name);
	event_set(&event, IRQ_NUMBER, number);
	event_set(&event, IRQ_SOFT, soft);
	if (has_result)
		event_set(&event, IRQ_HANDLED, ARGUMENT(__u32, 2) != 0);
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
