/* The kernel does not record which subsystem a function is in, so these go by names. */
#include "cli/compat/ktracer_libraries.h"

#include "capture/ftrace/function_patterns.h"

struct library {
	const char *name;
	const char *patterns; /* with spaces between them */
};

static const struct library libraries[] = {
	{ "block", "blk_* __blk_* blkdev_* bio_* __bio_* submit_bio* submit_bh* elv_* bdev_*" },
	{ "irq",
	  "irq_* __irq_* handle_*irq* __common_interrupt __sysvec_* tasklet_* *raise_softirq*" },
	{ "lock",
	  "mutex_* __mutex_* rwsem_* down_* up_read up_write _raw_spin_* rt_mutex_* futex_*" },
	{ "mm",
	  "handle_mm_fault __handle_mm_fault do_mmap do_*munmap do_*_page do_fault vma_* folio_* "
	  "__folio_* filemap_* *alloc_pages* *free_pages* shrink_* try_to_free_* swap_* zap_*" },
	{ "net",
	  "tcp_* __tcp_* udp_* ip_* __ip_* inet_* sock_* __sock_* sk_* skb_* __skb_* netif_* "
	  "__netif_* napi_* dev_hard_start_xmit __dev_queue_xmit" },
	{ "sched",
	  "schedule* sched_* finish_task_switch try_to_wake_up ttwu_* wake_up_* pick_next_task* "
	  "enqueue_task* dequeue_task* put_prev_task* select_task_rq* task_tick_* load_balance" },
	{ "signal", "*send_sig* do_sigaction get_signal dequeue_signal complete_signal force_sig* "
		    "kill_pid* signal_*" },
	/* A call without arguments may be listed only as __do_sys_NAME. */
	{ "syscall", "__x64_sys_* __ia32_sys_* __arm64_sys_* __do_sys_*" },
	{ "timer", "hrtimer_* __hrtimer_* mod_timer add_timer* timer_* call_timer_fn tick_*" },
	{ "vfs", "vfs_* do_sys_open* do_filp_open path_openat do_dentry_open filp_close ksys_read "
		 "ksys_write do_mkdirat do_rmdir do_unlinkat do_renameat2 do_linkat do_symlinkat "
		 "do_mknodat do_truncate iterate_dir filename_lookup notify_change "
		 "filename_*at filename_rmdir filename_renameat2 do_file_open" },
	{ "workqueue", "queue_work* __queue_work queue_delayed_work* process_one_work flush_work "
		       "__flush_work* worker_thread wq_worker_*" },
};

/* System calls, thread switches, interrupts and idling. */
#define SYSCALL_DISPATCHERS "x64_sys_call ia32_sys_call invoke_syscall"
#define KEY_FUNCTIONS                                                                              \
	"finish_task_switch __common_interrupt __sysvec_apic_timer_interrupt "                     \
	"__sysvec_call_function* "                                                                 \
	"handle_irq_event handle_softirqs __do_softirq do_idle"

/* Kernels differ, so a pattern that matches nothing is no fault. Returns how many did match. */
static size_t add_what_exists(struct function_list *list, const char *patterns)
{
	AUTO(free) char *copy = memory_copy_string(patterns);
	size_t matched = 0;
	struct error ignored;

	for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
		matched += functions_choose(list, pattern, CHOICE_TRY, &ignored) == 0;
	return matched;
}

int ktracer_add_library(struct function_list *list, const char *name, struct error *err)
{
	for (size_t i = 0; i < ARRAY_COUNT(libraries); i++)
		if (!strcmp(libraries[i].name, name))
			return add_what_exists(list, libraries[i].patterns)
				       ? 0
				       : error_set(err, "this kernel has no functions of '%s'",
						   name);
	error_set(err, "there is no subsystem '%s'; -l takes", name);
	for (size_t i = 0; i < ARRAY_COUNT(libraries); i++)
		error_append(err, "%s %s", i ? "," : "", libraries[i].name);
	return -1;
}

int ktracer_add_key_functions(struct function_list *list, struct error *err)
{
	add_what_exists(list, KEY_FUNCTIONS);
	return add_what_exists(list, SYSCALL_DISPATCHERS)
		       ? 0
		       : ktracer_add_library(list, "syscall", err);
}
