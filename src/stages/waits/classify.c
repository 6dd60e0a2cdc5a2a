/*
 * The names of kernel functions are no interface, so each table lists all that the supported
 * kernels have used, and a stack that matches nothing is left to the call. The kernel leaves the
 * scheduler's own functions out of a sleeper's stack, and those of mutexes and semaphores with
 * them. A wait for such a lock therefore shows only in the stack of the task that releases it.
 */
#include "stages/waits/classify.h"

#include <linux/futex.h>
#include <string.h>

const char *const wait_kind_names[WAIT_KINDS] = {
	[WAIT_OTHER] = "other", [WAIT_FUTEX] = "futex",     [WAIT_FILE_LOCK] = "file_lock",
	[WAIT_PIPE] = "pipe",   [WAIT_SOCKET] = "socket",   [WAIT_POLL] = "poll",
	[WAIT_CHILD] = "child", [WAIT_JOURNAL] = "journal", [WAIT_KERNEL_LOCK] = "kernel_lock",
	[WAIT_PAGE] = "page",   [WAIT_WORK] = "work",       [WAIT_STOPPED] = "stopped",
	[WAIT_SLEEP] = "sleep", [WAIT_DISK] = "disk",       [WAIT_CPU] = "cpu",
};

/* `names` is a list with a space after each name. A name that ends in '*' is a prefix. */
struct rule {
	enum wait_kind kind;
	unsigned traits;
	const char *names;
};

static const struct rule sleeper_rules[] = {
	{ WAIT_FUTEX, 0, "futex_* __futex_* do_futex " },
	{ WAIT_FILE_LOCK, 0,
	  "locks_lock_inode_wait flock_lock_inode* posix_lock_inode* do_lock_file_wait fcntl_setlk "
	  "__do_sys_flock __break_lease " },
	{ WAIT_PIPE, 0, "pipe_read pipe_write anon_pipe_* fifo_* pipe_wait* wait_for_partner " },
	{ WAIT_SOCKET, WAIT_IDLE, "inet_csk_accept unix_accept " },
	{ WAIT_SOCKET, 0,
	  "sk_wait_data sk_stream_wait_* __skb_wait_for_more_packets sock_alloc_send_pskb "
	  "unix_stream_* unix_dgram_* __unix_dgram_* unix_wait_for_peer __inet_stream_connect "
	  "tcp_recvmsg* tcp_sendmsg* sock_recvmsg sock_read_iter sock_write_iter " },
	{ WAIT_POLL, WAIT_IDLE,
	  "ep_poll do_epoll_wait do_epoll_pwait do_sys_poll do_select poll_schedule_timeout " },
	{ WAIT_POLL, 0, "io_cqring_wait* __io_cqring_wait* __do_sys_io_uring_enter read_events " },
	{ WAIT_CHILD, 0, "do_wait kernel_wait4 kernel_waitid wait_for_vfork_done kernel_clone " },
	{ WAIT_JOURNAL, 0,
	  "jbd2_log_wait_commit wait_transaction_* jbd2_journal_wait_updates "
	  "add_transaction_credits "
	  "do_get_write_access jbd2_complete_transaction jbd2_fc_begin_commit "
	  "xlog_wait_on_iclog xlog_cil_force_seq xlog_grant_head_wait xlog_force_lsn "
	  "xfs_log_force* "
	  "xlog_state_get_iclog_space wait_for_commit wait_log_commit wait_current_trans " },
	{ WAIT_DISK, 0,
	  "blk_mq_get_tag rq_qos_wait submit_bio_wait bio_await* blk_wait_io blk_execute_rq "
	  "__iomap_dio_rw iomap_dio_rw __blkdev_direct_IO* blkdev_direct_IO __blockdev_direct_IO "
	  "__wait_on_buffer xfs_buf_iowait blkcg_maybe_throttle_* ioc_rqos_throttle " },
	{ WAIT_PAGE, 0,
	  "folio_wait_* __folio_lock* wait_on_page_* __lock_page* migration_entry_wait* " },
	{ WAIT_KERNEL_LOCK, 0,
	  "__rt_mutex_slowlock* rtlock_slowlock* rwbase_* __rwbase_* percpu_rwsem_wait " },
	{ WAIT_WORK, 0, "__flush_work flush_work __flush_workqueue wb_wait_for_completion " },
	{ WAIT_STOPPED, 0, "do_signal_stop ptrace_stop do_freezer_trap __refrigerator " },
	{ WAIT_SLEEP, WAIT_IDLE, "hrtimer_nanosleep* do_nanosleep common_nsleep* " },
	{ WAIT_SLEEP, 0, "msleep* " },
	{ WAIT_OTHER, WAIT_IDLE,
	  "worker_thread rescuer_thread smpboot_thread_fn kthread_worker_fn irq_thread "
	  "io_wq_worker "
	  "io_sq_thread sigsuspend do_sigtimedwait " },
	{ WAIT_NONE, WAIT_DIRTY_LIMIT, "balance_dirty_pages " },
	{ WAIT_NONE, WAIT_FOR_MEMORY | WAIT_MEMORY_LIMIT,
	  "mem_cgroup_handle_over_high __mem_cgroup_handle_over_high "
	  "try_to_free_mem_cgroup_pages " },
	{ WAIT_NONE, WAIT_FOR_MEMORY,
	  "try_to_free_pages try_to_compact_pages reclaim_throttle do_swap_page shmem_swapin* " },
	{ WAIT_NONE, WAIT_IN_FAULT, "handle_mm_fault " },
};

static const struct rule waker_rules[] = {
	{ WAIT_KERNEL_LOCK, 0,
	  "__mutex_unlock_slowpath rwsem_wake rwsem_downgrade_wake percpu_up_write "
	  "percpu_rwsem_wake_function __up up rt_mutex_slowunlock __rwbase_read_unlock " },
	{ WAIT_CHILD, 0, "do_notify_parent " },
	{ WAIT_NONE, WAIT_BY_EXIT, "exit_mm exit_mm_release " },
	{ WAIT_NONE, WAIT_BY_SIGNAL, "complete_signal __send_signal_locked signal_wake_up_state " },
};

static const struct rule call_rules[] = {
	{ WAIT_FUTEX, 0, "futex* " },
	{ WAIT_FILE_LOCK, 0, "flock fcntl* " },
	{ WAIT_SOCKET, WAIT_IDLE, "accept* " },
	{ WAIT_SOCKET, 0, "recv* sendto sendmsg sendmmsg connect " },
	{ WAIT_POLL, WAIT_IDLE, "poll ppoll* select _newselect pselect* epoll_wait epoll_pwait* " },
	{ WAIT_POLL, 0, "io_uring_enter io_getevents io_pgetevents* " },
	{ WAIT_CHILD, 0, "wait4 waitid waitpid vfork " },
	{ WAIT_SLEEP, WAIT_IDLE, "nanosleep clock_nanosleep* " },
	{ WAIT_OTHER, WAIT_IDLE, "pause rt_sigsuspend rt_sigtimedwait* " },
};

/* Where one of these does wake a task, the wake-up shows it. */
static const char quiet_calls[] =
	"futex* wait4 waitid waitpid poll ppoll* select _newselect pselect* epoll_* accept* "
	"read readv recv* io_getevents io_pgetevents* restart_syscall sched_yield "
	"rt_sigreturn rt_sigprocmask rt_sigaction rt_sigsuspend rt_sigtimedwait* sigreturn "
	"clock_gettime* time times get* alarm setitimer timer_settime* timerfd_settime* "
	"brk mmap* munmap madvise mprotect stat* fstat* newfstatat lstat* access faccessat* ";

/* The compiler's copies of a function, such as NAME.constprop.0, count as the function. */
static bool list_has(const char *names, const char *function)
{
	size_t length = strcspn(function, ".+");

	for (const char *end; (end = strchr(names, ' ')); names = end + 1) {
		size_t size = (size_t)(end - names);
		bool is_prefix = end[-1] == '*';

		if (is_prefix && !strncmp(names, function, size - 1))
			return true;
		if (size == length && !memcmp(names, function, size))
			return true;
	}
	return false;
}

static struct wait_class look_up(const struct rule *rules, size_t count, const char *function)
{
	for (size_t i = 0; i < count; i++)
		if (list_has(rules[i].names, function))
			return (struct wait_class){ rules[i].kind, rules[i].traits };
	return (struct wait_class){ WAIT_NONE, 0 };
}

void classify_sleeper_frame(struct wait_class *class, const char *function)
{
	struct wait_class found = look_up(sleeper_rules, ARRAY_COUNT(sleeper_rules), function);

	/* XFS forces its log by waiting for a work item. */
	if (class->kind == WAIT_WORK && found.kind == WAIT_JOURNAL)
		class->kind = WAIT_JOURNAL;
	if (class->kind != WAIT_NONE && found.kind != WAIT_NONE)
		return;
	if (found.kind != WAIT_NONE)
		class->kind = found.kind;
	class->traits |= found.traits;
}

/* The cgroup freezer's own function is compiled into this one. */
void classify_innermost_frame(struct wait_class *class, const char *function)
{
	if (class->kind == WAIT_NONE && list_has("get_signal ", function))
		class->kind = WAIT_STOPPED;
}

void classify_waker_frame(struct wait_class *class, const char *function)
{
	struct wait_class found = look_up(waker_rules, ARRAY_COUNT(waker_rules), function);
	bool is_vague = class->kind == WAIT_NONE || class->kind == WAIT_OTHER;
	bool child_ended = found.kind == WAIT_CHILD && (is_vague || class->kind == WAIT_POLL);

	if (found.kind == WAIT_KERNEL_LOCK || child_ended)
		class->kind = found.kind;
	if (found.kind == WAIT_KERNEL_LOCK)
		class->traits &= ~(unsigned)WAIT_IDLE;
	/* Some kernels have all that lies between compiled away. */
	if (class->kind == WAIT_FUTEX && list_has("do_exit ", function))
		class->traits |= WAIT_BY_EXIT;
	class->traits |= found.traits;
}

struct wait_class classify_call(const char *syscall)
{
	return look_up(call_rules, ARRAY_COUNT(call_rules), syscall);
}

bool call_mostly_waits(const char *syscall)
{
	struct wait_class class = classify_call(syscall);

	return class.traits & WAIT_IDLE || class.kind == WAIT_CHILD || class.kind == WAIT_FUTEX ||
	       class.kind == WAIT_POLL || !strcmp(syscall, "restart_syscall");
}

bool call_is_quiet(const char *syscall)
{
	return list_has(quiet_calls, syscall);
}

/* glibc's mutexes use these, and its condition variables and joins FUTEX_WAIT_BITSET. */
bool futex_op_is_lock(uint64_t op)
{
	int command = (int)op & FUTEX_CMD_MASK;

	return command == FUTEX_WAIT || command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}
