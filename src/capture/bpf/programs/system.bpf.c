/* The small groups of events: scheduling, page faults, packets, signals and interrupts. */
#include "capture/bpf/programs/scope.h"

#include <bpf/bpf_endian.h>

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

static __always_inline bool current_in_scope(void)
{
	return in_scope(bpf_get_current_task_btf());
}

/*
 * Interrupts and packets belong to no thread. A process scope keeps those that ran on its time;
 * the whole system keeps those that hit the recorder as well.
 */
static __always_inline bool interrupt_in_scope(void)
{
	return current_in_scope() || (settings.whole_system && shared.everyone);
}

static __always_inline int send_bare(void *ctx, const __u32 kind, __u32 detail)
{
	struct claim claim;

	if (event_claim(&claim, sizeof(struct record), kind, bystander_flags(), detail))
		ring_commit(ctx, &claim);
	return 0;
}

static __always_inline int send_target(void *ctx, const __u32 kind, __u32 flags,
				       const struct task_struct *target, __u32 detail)
{
	struct target_record *record;
	struct claim claim;

	record = event_claim(&claim, sizeof(*record), kind, flags, detail);
	if (!record)
		return 0;
	record->target_tid = target->pid;
	bpf_probe_read_kernel(record->target_comm, COMM_BYTES, &target->comm);
	ring_commit(ctx, &claim);
	return 0;
}

/* Who preempted, woke or signalled a thread of the scope is part of that thread's story. */
static __always_inline __u32 task_info_flags(void)
{
	return is_ktrail(bpf_get_current_task_btf()) ? RECORD_NO_TASK : 0;
}

SEC("tp_btf/sched_switch")
int sched_switch(__u64 *ctx)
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
	record = event_claim(&claim, sizeof(*record), RECORD_SWITCH, task_info_flags(), state);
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

	if (!in_scope(target) && (!current_in_scope() || is_recorder(target)))
		return 0;
	return send_target(ctx, RECORD_WAKEUP, task_info_flags(), target, target->thread_info.cpu);
}

SEC("tp_btf/sched_wakeup")
int sched_wakeup(__u64 *ctx)
{
	return send_wakeup(ctx);
}

SEC("tp_btf/sched_wakeup_new")
int sched_wakeup_new(__u64 *ctx)
{
	return send_wakeup(ctx);
}

SEC("tp_btf/page_fault_user")
int page_fault(__u64 *ctx)
{
	struct fault_record *record;
	struct claim claim;

	if (!current_in_scope())
		return 0;
	record = event_claim(&claim, sizeof(*record), RECORD_FAULT, 0,
			     arch_fault_is_write(ARGUMENT(unsigned long, 2)));
	if (!record)
		return 0;
	record->address = ARGUMENT(__u64, 0);
	ring_commit(ctx, &claim);
	return 0;
}

static __always_inline int send_packet(__u64 *ctx, const __u32 kind)
{
	struct sk_buff *packet = ARGUMENT(struct sk_buff *, 0);
	struct packet_record *record;
	struct claim claim;

	if (!interrupt_in_scope())
		return 0;
	record = event_claim(&claim, sizeof(*record), kind, bystander_flags(), packet->len);
	if (!record)
		return 0;
	record->protocol = bpf_ntohs(packet->protocol);
	bpf_probe_read_kernel(record->interface, INTERFACE_BYTES, &PEEK(packet, dev)->name);
	ring_commit(ctx, &claim);
	return 0;
}

SEC("tp_btf/netif_receive_skb")
int net_receive(__u64 *ctx)
{
	return send_packet(ctx, RECORD_RECEIVE);
}

SEC("tp_btf/net_dev_start_xmit")
int net_transmit(__u64 *ctx)
{
	return send_packet(ctx, RECORD_TRANSMIT);
}

SEC("tp_btf/signal_generate")
int signal_send(__u64 *ctx)
{
	struct task_struct *target = ARGUMENT(struct task_struct *, 2);

	if (!in_scope(target) && !current_in_scope())
		return 0;
	return send_target(ctx, RECORD_SIGNAL_SEND, task_info_flags(), target, ARGUMENT(__u32, 0));
}

SEC("tp_btf/signal_deliver")
int signal_deliver(__u64 *ctx)
{
	return current_in_scope() ? send_bare(ctx, RECORD_SIGNAL_DELIVER, ARGUMENT(__u32, 0)) : 0;
}

static __always_inline int send_irq(__u64 *ctx, const __u32 kind)
{
	struct irqaction *action = ARGUMENT(struct irqaction *, 1);
	struct irq_record *record;
	struct claim claim;

	if (!interrupt_in_scope())
		return 0;
	record = event_claim(&claim, sizeof(*record), kind, bystander_flags(), ARGUMENT(__u32, 0));
	if (!record)
		return 0;
	bpf_probe_read_kernel_str(record->name, IRQ_NAME_BYTES, PEEK(action, name));
	ring_commit(ctx, &claim);
	return 0;
}

static __always_inline int send_softirq(__u64 *ctx, const __u32 kind)
{
	return interrupt_in_scope() ? send_bare(ctx, kind, ARGUMENT(__u32, 0) | SOFT_IRQ) : 0;
}

SEC("tp_btf/irq_handler_entry")
int irq_entry(__u64 *ctx)
{
	return send_irq(ctx, RECORD_IRQ_ENTRY);
}

SEC("tp_btf/irq_handler_exit")
int irq_return(__u64 *ctx)
{
	return send_irq(ctx, RECORD_IRQ_RETURN);
}

SEC("tp_btf/softirq_entry")
int softirq_entry(__u64 *ctx)
{
	return send_softirq(ctx, RECORD_IRQ_ENTRY);
}

SEC("tp_btf/softirq_exit")
int softirq_return(__u64 *ctx)
{
	return send_softirq(ctx, RECORD_IRQ_RETURN);
}
