/*
 * The programs send the I/O of all tasks, because who owns a page is known only here. A process
 * scope keeps what it submitted, what it dirtied and what one of its calls waited for.
 */
#include "capture/bpf/disks.h"

#include "base/pointer_map.h"
#include "base/units.h"
#include "capture/bpf/settings.h"
#include "event/disk_check.h"

/* Far beyond any driver's timeout. */
#define IN_FLIGHT_MAX_NS (600 * NS_PER_S)
#define STRIPES_LIFE_NS (10 * NS_PER_S)

/* The root group has no counters of its own, and a scope of processes has none at all. */
static void plan_tally(struct disks *disks, const struct capture_plan *plan)
{
	for (size_t i = 0; disks->for_processes && i < plan->cgroups.count; i++)
		if (*plan->cgroups.items[i].path)
			*VECTOR_ADD(disks->tally.cgroups) = plan->cgroups.items[i].folder;
	disks->tallies = plan->events & BLOCK_EVENTS &&
			 (!disks->for_processes || disks->tally.cgroups.count);
}

struct disks *disks_create(const struct capture_plan *plan, struct threads *threads,
			   size_t table_bytes)
{
	struct disks *disks = NEW(struct disks);

	disks->trace = disks->owners.trace = plan->trace;
	disks->threads = threads;
	disks->for_processes = plan_narrows_io(plan);
	disks->owners.for_processes = disks->for_processes;
	disks->owners.sees_all = !disks->for_processes;
	plan_tally(disks, plan);
	disks->owners.files.pinned = &disks->owners.dirty.files;
	dirty_init(&disks->owners.dirty, table_bytes);
	io_ids_init(&disks->io_ids, &disks->deferred);
	for (size_t i = 0; i < plan->devices.count; i++) {
		*VECTOR_ADD(disks->chosen) = plan->devices.items[i];
		*VECTOR_ADD(disks->chosen_disks) = device_disk(plan->devices.items[i]);
	}
	return disks;
}

void disks_destroy(struct disks *disks)
{
	io_ids_free(&disks->io_ids);
	deferred_free(&disks->deferred);
	owners_free(&disks->owners);
	md_stripes_free(&disks->stripes);
	disk_tally_free(&disks->tally);
	VECTOR_FREE(disks->chosen);
	VECTOR_FREE(disks->chosen_disks);
	VECTOR_FREE(disks->early_runs);
	VECTOR_FREE(disks->callers);
	map_free(&disks->named);
	map_free(&disks->file_devices);
	free(disks);
}

void disks_keep(struct disks *disks)
{
	owners_keep(&disks->owners);
	deferred_keep(&disks->deferred);
	io_ids_keep(&disks->io_ids, disks->trace);
	for (size_t i = 0; i < disks->early_runs.count; i++)
		trace_keep_name(disks->trace, disks->early_runs.items[i].name);
	memset(&disks->spellings, 0, sizeof(disks->spellings));
	memset(disks->kind_names, 0, sizeof(disks->kind_names));
	memset(disks->reason_names, 0, sizeof(disks->reason_names));
}

void disks_to_follow(const struct disks *disks, struct device_list *list)
{
	for (size_t i = 0; i < disks->chosen.count; i++) {
		*VECTOR_ADD(*list) = disks->chosen_disks.items[i];
		devices_add_holders(disks->chosen.items[i], list);
	}
}

void disks_note_losses(struct disks *disks, uint32_t losses)
{
	if ((int32_t)(losses - disks->losses) <= 0)
		return;
	disks->losses = losses;
	disks->early_runs.count = 0;
	io_ids_forget_before(&disks->io_ids, TIME_MAX);
	dirty_doubt(&disks->owners.dirty);
}

/* Whether the call cannot return before the I/O has completed. */
static bool call_waits_for(const struct pending_call *call, const struct io *io)
{
	bool syncs = call->shape & CALL_SYNCS ||
		     (call->shape & CALL_WRITES && call->file.flags & FILE_DURABLE);
	bool reading = io->transfer.op == DISK_READ;

	for (size_t i = 0; i < io->extents.count; i++) {
		const struct extent *extent = &io->extents.items[i];
		bool overlaps =
			extent->offset + extent->bytes > call->file.offset &&
			(uint64_t)MAX(extent->offset - call->file.offset, 0) < call->file.count;

		if (extent->kind == KIND_JOURNAL && syncs && io->device == call->file.device)
			return true;
		if (extent->file_id == call->file.file_id &&
		    (reading ? call->file.flags & FILE_CACHED && overlaps : syncs))
			return true;
	}
	return false;
}

/* Drops the callers that have returned. With an I/O, says whether one of the rest waits for it. */
static bool review_callers(struct disks *disks, const struct io *io)
{
	for (size_t i = disks->callers.count; i--;) {
		struct thread *thread =
			pointer_find(&disks->threads->by_tid, disks->callers.items[i], 0);

		if (thread && thread->call.has_file && thread->call.file.file_id) {
			if (io && call_waits_for(&thread->call, io))
				return true;
			continue;
		}
		if (thread)
			thread->is_listed = false;
		disks->callers.items[i] = disks->callers.items[--disks->callers.count];
	}
	return false;
}

void disks_tidy(struct disks *disks, int64_t time)
{
	io_ids_forget_before(&disks->io_ids, time - IN_FLIGHT_MAX_NS);
	review_callers(disks, NULL);
	if (time - disks->stripes_read > STRIPES_LIFE_NS) {
		md_stripes_free(&disks->stripes);
		disks->stripes_read = time;
	}
	if (disks->owners.dirty.overflowed && !disks->warned_of_overflow) {
		disks->warned_of_overflow = true;
		trace_warn(disks->trace,
			   "the table of dirty pages overflowed, so the owner of some "
			   "writes is unknown (a larger --buffer enlarges it)");
		trace_set_fact(disks->trace, "dirty_table_overflowed", "true");
	}
}

void disks_note_moment(struct disks *disks, enum tally_moment moment)
{
	if (disks->tallies)
		disk_tally_read(&disks->tally, moment);
}

void disks_check_totals(struct disks *disks)
{
	struct transfer *io;

	TAILQ_FOREACH(io, &disks->io_ids.ios, link)
	{
		if (io->verdict == VERDICT_KEEP && io_of(io)->queued && io->op <= DISK_WRITE)
			disk_tally_add_unfinished(&disks->tally, io->disk,
						  (io->end_sector - io->sector) << SECTOR_BITS);
	}
	disk_tally_store(&disks->tally, &disks->chosen, disks->trace);
	disk_checks_warn(disks->trace);
}

/* The call may find its I/O already under way. The newest is the likeliest. */
static void adopt_awaited(struct disks *disks, const struct pending_call *call)
{
	unsigned budget = call->shape & CALL_SYNCS ? UINT32_MAX : 256;
	struct transfer *transfer;

	TAILQ_FOREACH(transfer, &disks->io_ids.ios, link)
	{
		if (!budget-- || !disks->io_ids.open_count)
			return;
		if (transfer->verdict == VERDICT_OPEN && io_of(transfer)->queued &&
		    call_waits_for(call, io_of(transfer)))
			io_ids_adopt(&disks->io_ids, io_of(transfer));
	}
}

void disks_call_begins(struct disks *disks, struct thread *thread)
{
	owners_note_file(&disks->owners, &thread->call);
	if (!disks->for_processes || !(thread->flags & TASK_INFO_IN_SCOPE) ||
	    !(thread->call.shape & CALL_USES_FILE))
		return;
	if (!thread->is_listed)
		*VECTOR_ADD(disks->callers) = thread->tid;
	thread->is_listed = true;
	adopt_awaited(disks, &thread->call);
}

void disks_call_ends(struct disks *disks, const struct thread *thread, int64_t ret, int64_t time)
{
	disks->owners.dirty.now = time;
	if (thread->call.shape & CALL_WRITES && ret > 0)
		owners_note_write(&disks->owners, thread, (uint64_t)ret);
}

static bool shows(const struct disks *disks, const struct disk_record *record)
{
	return !disks->chosen.count || devices_contain(&disks->chosen, record->disk) ||
	       devices_contain(&disks->chosen, record->device);
}

/* A file system is shown if it is on a chosen device, on a partition of one, or above one. */
static bool is_on_chosen(const struct disks *disks, uint32_t device)
{
	struct device_list above = { 0 };

	for (size_t i = 0; i < disks->chosen.count; i++)
		devices_add_holders(disks->chosen.items[i], &above);
	bool found = devices_contain(&disks->chosen, device) || devices_contain(&above, device) ||
		     devices_contain(&disks->chosen, device_disk(device));

	VECTOR_FREE(above);
	return found;
}

bool disks_show_file(struct disks *disks, const struct file_use *file)
{
	if (disks->for_processes || !file->file_id)
		return false;
	uint64_t *known = map_at(&disks->file_devices, file->device, 0);

	if (!*known)
		*known = 1 + is_on_chosen(disks, file->device);
	return *known - 1;
}

bool disks_show_part_of(const struct disks *disks, uint32_t disk)
{
	return !disks->chosen.count || devices_contain(&disks->chosen_disks, disk);
}

enum verdict disks_judge_io(struct disks *disks, struct io *io, const struct submission *bio)
{
	bool may_be_awaited = false;

	io->device = bio->record->device;
	io->transfer.op = bio->record->op;
	io->shown = io->shown || shows(disks, bio->record);
	io->of_scope |= !disks->for_processes || bio->of_scope ||
			bio->record->flags & DISK_CHARGED ||
			(bio->thread && bio->thread->flags & TASK_INFO_IN_SCOPE);
	for (size_t i = 0; i < io->extents.count; i++) {
		io->of_scope |= io->extents.items[i].of_scope;
		may_be_awaited |=
			io->extents.items[i].file_id || io->extents.items[i].kind == KIND_JOURNAL;
	}
	io->of_scope = io->of_scope || (may_be_awaited && review_callers(disks, io));
	if (!io->shown)
		return VERDICT_DROP;
	if (disks->tallies && (!disks->for_processes || bio->record->flags & DISK_CHARGED))
		disk_tally_add(&disks->tally, bio->record->disk, bio->record->op,
			       bio->record->header.detail);
	if (io->of_scope)
		return VERDICT_KEEP;
	return may_be_awaited ? VERDICT_OPEN : VERDICT_DROP;
}

enum verdict disks_judge_unmatched(const struct disks *disks, const struct disk_record *record)
{
	const uint64_t *flushing = map_find(&disks->io_ids.flushing, record->disk, 0);

	if (!disks->for_processes && shows(disks, record))
		return VERDICT_KEEP;
	return record->op == DISK_FLUSH && flushing && *flushing ? VERDICT_KEEP : VERDICT_DROP;
}
