/* System calls, and the file.* events that their entries and returns add up to. */
#include "capture/bpf/decoder.h"

#include <stdio.h>

#include "arch/arch.h"
#include "capture/bpf/disks.h"

#define NO_NUMBER UINT32_MAX /* what sigreturn leaves in the register */

static enum syscall_abi abi_of(const struct record *record)
{
	return record_has(record, RECORD_COMPAT) ? SYSCALL_ABI_32 : SYSCALL_ABI_64;
}

static unsigned shape_of(const struct decoder *decoder, const struct record *record)
{
	return record->detail < CALL_NUMBERS
		       ? decoder->settings->calls[abi_of(record)][record->detail]
		       : CALL_ARGS_MAX;
}

static string_id look_up_name(struct decoder *decoder, enum syscall_abi abi, uint32_t number)
{
	const struct syscall *call = syscall_find(arch_native(), abi, number);
	char digits[16];

	if (!call)
		snprintf(digits, sizeof(digits), "%d", (int32_t)number);
	string_id name = trace_name(decoder->trace, call ? call->name : digits);

	if (number < CALL_NUMBERS)
		decoder->call_names[abi][number] = name;
	return name;
}

static inline string_id name_in(struct decoder *decoder, enum syscall_abi abi, uint32_t number)
{
	string_id name =
		LIKELY(number < CALL_NUMBERS) ? decoder->call_names[abi][number] : STRING_EMPTY;

	return LIKELY(name) ? name : look_up_name(decoder, abi, number);
}

static inline string_id name_of(struct decoder *decoder, const struct record *record)
{
	return name_in(decoder, abi_of(record), record->detail);
}

string_id decoder_call_name(struct decoder *decoder, bool compat, uint32_t number)
{
	return name_in(decoder, compat ? SYSCALL_ABI_32 : SYSCALL_ABI_64, number);
}

/* For the entry that was added last. */
static void date_back(struct batch *batch, struct thread *thread)
{
	batch->time[batch->count - 1] = thread->call.time = thread->began_at;
	batch->cpu[batch->count - 1] = thread->began_on;
	thread->began_at = 0;
}

static inline struct thread *enter(struct decoder *decoder, const struct record *record,
				   const __u64 *args)
{
	struct thread *thread = decoder_thread(decoder, record);
	struct pending_call *call = &thread->call;

	call->time = decoder->time;
	call->number = record->detail;
	call->shape = shape_of(decoder, record);
	call->name = name_of(decoder, record);
	call->has_file = false;
	if (!decoder_wants(decoder, EVENT_SYSCALL_ENTRY) || record_has(record, RECORD_FOREIGN))
		return thread;
	struct row row = decoder_add(decoder, record, EVENT_SYSCALL_ENTRY, thread->task_info);
	unsigned count = call->shape & CALL_ARGS_MASK;

	row.rows->columns[SYSCALL_NAME][row.index] = call->name;
	for (unsigned i = 0; i < count; i++)
		row.rows->columns[SYSCALL_ARG0 + i][row.index] = args[i];
	row.rows->present[row.index] |= BIT(SYSCALL_ARG0 + count) - 1;
	if (UNLIKELY(thread->began_at))
		date_back(decoder->batch, thread);
	if (UNLIKELY(decoder->arguments.gathered.count))
		arguments_attach(decoder, record, EVENT_SYSCALL_ENTRY, row);
	return thread;
}

void decode_call_entry(struct decoder *decoder, const struct record *record)
{
	enter(decoder, record, ((const struct entry_record *)record)->args);
}

static void set_file(struct decoder *decoder, struct thread *thread, const struct file_use *file)
{
	struct pending_call *call = &thread->call;
	call->has_file = true;
	call->file = *file;
	call->path = paths_find(&decoder->paths, decoder->ring, file->path_key);
	if (file->file_id)
		disks_call_begins(decoder->disks, thread);
}

void decode_file_entry(struct decoder *decoder, const struct record *record)
{
	const struct file_entry_record *entry = (const void *)record;
	struct thread *thread = enter(decoder, record, entry->args);

	set_file(decoder, thread, &entry->file);
}

/*
 * Adds the syscall.return, and leaves in `thread->call` the call that it ends; its time is 0 if
 * the entry is missing. The number that a call returns with is not always the one it began with.
 */
static inline struct thread *leave(struct decoder *decoder, const struct record *record,
				   int64_t ret)
{
	struct thread *thread = decoder_thread(decoder, record);
	struct pending_call *call = &thread->call;

	if (UNLIKELY(!call->name || call->number != record->detail) &&
	    !(call->name && (record->detail == NO_NUMBER ||
			     call->shape & shape_of(decoder, record) & CALL_EXECS)))
		*call = (struct pending_call){
			.shape = shape_of(decoder, record),
			.name = name_of(decoder, record),
		};
	if (decoder_wants(decoder, EVENT_SYSCALL_RETURN) && !record_has(record, RECORD_FOREIGN)) {
		struct row row =
			decoder_add(decoder, record, EVENT_SYSCALL_RETURN, thread->task_info);

		row_set(row, SYSCALL_NAME, call->name);
		row_set(row, SYSCALL_RET, (uint64_t)ret);
		if (UNLIKELY(decoder->arguments.gathered.count))
			arguments_attach(decoder, record, EVENT_SYSCALL_RETURN, row);
	}
	call->name = STRING_EMPTY;
	return thread;
}

static type_id file_event_of(unsigned shape)
{
	if (shape & CALL_READS)
		return EVENT_FILE_READ;
	if (shape & CALL_WRITES)
		return EVENT_FILE_WRITE;
	return shape & CALL_SYNCS ? EVENT_FILE_SYNC : EVENT_FILE_OPEN;
}

/* Returns false if the event is not wanted. */
static bool add_file_event(struct decoder *decoder, const struct record *record,
			   const struct thread *thread, int64_t ret, struct row *row)
{
	const struct pending_call *call = &thread->call;
	type_id type = file_event_of(call->shape);

	if (!decoder_wants(decoder, type) ||
	    (record_has(record, RECORD_FOREIGN) && !disks_show_file(decoder->disks, &call->file)))
		return false;
	*row = decoder_add(decoder, record, type, thread->task_info);
	row_set(*row, FILE_RET, (uint64_t)ret);
	if (call->time)
		row_set(*row, FILE_DURATION, (uint64_t)(decoder->time - call->time));
	return true;
}

static void end_file_call(struct decoder *decoder, const struct record *record,
			  struct thread *thread, int64_t ret)
{
	const struct file_use *file = &thread->call.file;
	struct row row;

	thread->call.has_file = false;
	if (file->flags & FILE_SEEKABLE && ret > 0)
		decoder->recent_transfers[file->inode % RECENT_TRANSFERS] =
			(struct file_transfer){ file->inode, file->offset, file->offset + ret,
						decoder->time };
	if (file->file_id)
		disks_call_ends(decoder->disks, thread, ret, decoder->time);
	if (!add_file_event(decoder, record, thread, ret, &row))
		return;
	row_set_name(row, FILE_PATH, thread->call.path);
	row_set(row, FILE_INODE, file->inode);
	row_set(row, FILE_FD, (uint64_t)(int64_t)file->descriptor);
	if (file->flags & FILE_SEEKABLE)
		row_set(row, FILE_OFFSET, (uint64_t)file->offset);
	if (file->flags & FILE_COUNTED)
		row_set(row, FILE_COUNT, file->count);
	if (thread->call.shape & CALL_OPENS)
		row_set(row, FILE_FLAGS, file->open_flags);
}

void decode_call_return(struct decoder *decoder, const struct record *record)
{
	int64_t ret = ((const struct return_record *)record)->ret;
	struct thread *thread = leave(decoder, record, ret);
	struct row row;

	if (thread->call.has_file)
		end_file_call(decoder, record, thread, ret);
	else if (UNLIKELY(thread->call.shape & CALL_NAMELESS) && thread->call.shape & CALL_SYNCS)
		add_file_event(decoder, record, thread, ret, &row);
}

/*
 * The position has moved by more than the call's own bytes, so the open file is shared. Mostly the
 * call had to wait for another, and then it ends where its return says. But if it was held up on
 * its way out, a later call may have ended there too.
 */
static void correct_offset(const struct decoder *decoder, struct pending_call *call, int64_t offset,
			   int64_t ret)
{
	const struct file_transfer *other =
		&decoder->recent_transfers[call->file.inode % RECENT_TRANSFERS];

	if (ret <= 0 || other->inode != call->file.inode || other->time < call->time ||
	    other->end != offset + ret)
		call->file.offset = offset;
	else if (call->file.offset + ret != other->start)
		call->file.flags &= ~(unsigned)FILE_SEEKABLE;
}

static void complete_file(const struct decoder *decoder, struct pending_call *call,
			  const struct file_return_record *returned)
{
	const struct file_use *late = &returned->file;

	if (late->flags & ~call->file.flags & FILE_COUNTED) {
		call->file.count = late->count;
		call->file.flags |= FILE_COUNTED;
	}
	if (late->flags & call->file.flags & FILE_SEEKABLE && late->offset != call->file.offset)
		correct_offset(decoder, call, late->offset, returned->ret);
}

void decode_file_return(struct decoder *decoder, const struct record *record)
{
	const struct file_return_record *returned = (const void *)record;
	struct thread *thread = leave(decoder, record, returned->ret);
	struct pending_call *call = &thread->call;

	/* The entry knows the file better: the descriptor may have been closed and reused. */
	if (!call->has_file)
		set_file(decoder, thread, &returned->file);
	else if (call->file.inode == returned->file.inode)
		complete_file(decoder, call, returned);
	end_file_call(decoder, record, thread, returned->ret);
}

void decode_open_failed(struct decoder *decoder, const struct record *record)
{
	const struct open_failed_record *failed = (const void *)record;
	const struct given_name *name = (const void *)(failed + 1);
	struct thread *thread = leave(decoder, record, failed->ret);
	struct row row;

	if (!add_file_event(decoder, record, thread, failed->ret, &row))
		return;
	row_set_name(row, FILE_PATH,
		     paths_resolve(&decoder->paths, decoder->ring, name,
				   record_bytes_from(record, name->text)));
	row_set(row, FILE_FLAGS, failed->open_flags);
}
