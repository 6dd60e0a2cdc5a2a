/*
 * The set of files that a scope of tasks has written. Another task's write matters only if it may
 * take over one of the scope's pages, so this set keeps all other writes out of the rings.
 *
 * It must never forget a file too early, must not fill up in a month, and cannot count on the
 * recorder, which may be the very thing that is stalled. So it is a table of small buckets, whose
 * entries are a tag of the file and the period in which it was last written. An entry is free again
 * when its file has lost all its pages, or when the recorder has stopped believing in them
 * (CHUNK_LIFE_NS in dirty.c). A bucket that has no room stands for all its files for that long.
 */
#include "capture/bpf/programs/marks.h"

#define FILE_BUCKETS 32768
#define FILE_WAYS 15
#define PERIOD_MASK 0xffU
#define PERIOD_SHIFT 16 /* of jiffies: 65 s where they are shortest */
#define LIFE_PERIODS 11

struct file_bucket {
	__u32 entries[FILE_WAYS];
	__u32 overflow; /* like an entry, for the last file that found no room */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct file_bucket);
	__uint(max_entries, FILE_BUCKETS);
} scope_files SEC(".maps");

static __always_inline struct file_bucket *bucket_of(__u64 file_id)
{
	__u32 index = (file_id >> 40) % FILE_BUCKETS;

	return bpf_map_lookup_elem(&scope_files, &index);
}

/* Never 0, because no file_id is even. */
static __always_inline __u32 tag_of(__u64 file_id)
{
	return file_id << 8;
}

static __always_inline __u32 period_now(void)
{
	return bpf_jiffies64() >> PERIOD_SHIFT & PERIOD_MASK;
}

static __always_inline bool is_alive(__u32 entry, __u32 period)
{
	return entry && ((period - entry) & PERIOD_MASK) <= LIFE_PERIODS;
}

static __always_inline __u32 *find_entry(struct file_bucket *bucket, __u32 tag)
{
#pragma clang loop unroll(disable)
	for (int way = 0; way < FILE_WAYS; way++)
		if ((bucket->entries[way] & ~PERIOD_MASK) == tag)
			return &bucket->entries[way];
	return NULL;
}

__noinline int scope_files_add(__u64 file_id)
{
	struct file_bucket *bucket = bucket_of(file_id);
	__u32 period = period_now(), fresh = tag_of(file_id) | period, *entry;

	if (!bucket)
		return 0;
	entry = find_entry(bucket, tag_of(file_id));
	if (entry) {
		if (*entry != fresh)
			*entry = fresh;
		return 0;
	}
#pragma clang loop unroll(disable)
	for (int way = 0; way < FILE_WAYS; way++) {
		__u32 old = LOAD(bucket->entries[way]);

		if (!is_alive(old, period) &&
		    __sync_val_compare_and_swap(&bucket->entries[way], old, fresh) == old)
			return 0;
	}
	bucket->overflow = fresh;
	return 0;
}

__noinline int scope_files_have(__u64 file_id)
{
	struct file_bucket *bucket = bucket_of(file_id);
	__u32 *entry;

	if (!bucket)
		return true;
	entry = find_entry(bucket, tag_of(file_id));
	if (entry && is_alive(*entry, period_now()))
		return true;
	return is_alive(bucket->overflow, period_now());
}

__noinline int scope_files_remove(__u64 file_id)
{
	struct file_bucket *bucket = bucket_of(file_id);
	__u32 *entry = bucket ? find_entry(bucket, tag_of(file_id)) : NULL;

	if (entry)
		*entry = 0;
	return 0;
}
