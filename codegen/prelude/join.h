/* Joined stores: see codegen/cpu/join.h. A vector is a cache line here. `slots` holds `count`
 * vectors, then as many addresses. If an address is not 0, the bytes before it in its line are yet
 * to be written, and are the last of that slot's vector. */
typedef char *tw_address __attribute__((may_alias));
typedef u32 tw_line __attribute__((vector_size(64), may_alias));

/* The 16 words of `a` and then `b` that start at word `from`. */
TW_INLINE tw_line tw_line_window(tw_line a, tw_line b, u64 from)
{
    static const u32 words[32] __attribute__((aligned(64))) = {
        0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
        16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    __asm__("vpermt2d %2, %1, %0" : "+v"(a) : "v"(*(const tw_widest *)(words + from)), "v"(b));
    return a;
}

TW_INLINE void tw_slot_empty(const tw_line *held, char *end)
{
    u64 bytes = (u64)end % 64;
    if (bytes)
        tw_stream_copy(end - bytes, (const char *)(held + 1) - bytes, bytes);
}

TW_INLINE void tw_slot_append(tw_line *held, tw_address *end, char *to, tw_line v, u64 bytes)
{
    *held = bytes == 64 ? v : tw_line_window(*held, v, bytes / 4);
    *end = to + bytes;
}

/* A row starts. What it has of its first line is stored at once. */
TW_CALLED __attribute__((cold)) void tw_slot_restart(tw_line *held, tw_address *end, char *to,
                                                     tw_line v, u64 bytes)
{
    u64 room = 64 - (u64)to % 64, now = bytes < room ? bytes : room;
    tw_slot_empty(held, *end);
    *held = v;
    tw_stream_copy(to, held, now);
    tw_slot_append(held, end, to, v, bytes);
    if (bytes < room)
        *end = 0;
}

/* Stores the first `bytes` of `v`. */
TW_INLINE void tw_join(void *destination, tw_line v, u64 bytes, u8 *slots, i64 count, i64 slot)
{
    tw_line *held = (tw_line *)slots + slot;
    tw_address *end = (tw_address *)(slots + 64 * count) + slot;
    char *to = destination;
    if (__builtin_expect(*end != to, 0)) {
        tw_slot_restart(held, end, to, v, bytes);
        return;
    }
    u64 waiting = (u64)to % 64;
    if (waiting + bytes >= 64)
        __asm__ volatile("vmovntps %1, %0"
                         : "=m"(*(tw_line *)(to - waiting))
                         : "v"(tw_line_window(*held, v, 16 - waiting / 4)));
    tw_slot_append(held, end, to, v, bytes);
}

TW_INLINE void tw_join_start(u8 *slots, i64 count)
{
    for (i64 slot = 0; slot < count; slot++)
        ((volatile tw_address *)(slots + 64 * count))[slot] = 0;
}

TW_INLINE void tw_join_end(u8 *slots, i64 count)
{
    for (i64 slot = 0; slot < count; slot++)
        tw_slot_empty((tw_line *)slots + slot, ((tw_address *)(slots + 64 * count))[slot]);
}
