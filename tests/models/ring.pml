/* The inbox of src/transport/shm/queue/ring.hpp: producers reserve slots by compare-and-swap and publish them with a
 * mark. The consumer takes the oldest frame, or looks past slots that are only reserved. Each producer's frames must
 * arrive once, whole and in order, and no process may wait for ever.
 *
 * RELAXED_MARK lets a mark overtake its payload, as it could on Arm without the release.
 * ONE_SEARCH takes the first published slot that the consumer sees, without searching again. */

#define SLOTS 3
#define PRODUCERS 2
#define FRAMES 3
#define DELIVERED 255
#define PUBLISHED(number) (mark[(number) % SLOTS] == (number) + 1)

byte mark[SLOTS];
byte sender[SLOTS];
byte payload[SLOTS];
byte reserved;
byte consumed;
byte consumed_cache;
byte received[PRODUCERS];

active [PRODUCERS] proctype producer() {
    byte sent, start, seen;
    bool mine;
    do
    :: sent == FRAMES -> break
    :: else ->
        seen = consumed_cache;
        start = reserved;
        if
        :: start + 1 - seen > SLOTS ->
            /* The producer gives up while the ring is full, and retries once there is room. */
            atomic { start + 1 - consumed <= SLOTS -> seen = consumed };
            consumed_cache = seen
        :: else
        fi;
        d_step { mine = reserved == start; reserved = reserved + mine; seen = 0 };
        if
        :: mine ->
            sender[start % SLOTS] = _pid;
#ifdef RELAXED_MARK
            mark[start % SLOTS] = start + 1;
            payload[start % SLOTS] = sent;
#else
            payload[start % SLOTS] = sent;
            mark[start % SLOTS] = start + 1;
#endif
            d_step { sent++; start = 0; mine = false }
        :: else -> start = 0
        fi
    od
}

inline deliver(slot) {
    d_step {
        if
        :: sender[slot] != DELIVERED ->
            assert(payload[slot] == received[sender[slot]]);
            received[sender[slot]]++
        :: else
        fi
    }
}

active proctype consumer() {
    byte number, end;
    bool found;
    do
    :: consumed == PRODUCERS * FRAMES -> break
    :: PUBLISHED(consumed) ->
        deliver(consumed % SLOTS);
        consumed++
    :: consumed < reserved && !PUBLISHED(consumed) ->
        /* Consumer::earliest_published */
        /* The load of `reserved` is relaxed, so it may take effect after any load of a mark. */
        d_step { end = PRODUCERS * FRAMES; number = consumed };
        do
        :: number >= end || number >= reserved -> break
        :: else ->
            if
            :: PUBLISHED(number) && sender[number % SLOTS] != DELIVERED ->
                d_step { found = true; end = number };
#ifndef ONE_SEARCH
                number = consumed
#endif
            :: else -> number++
            fi
        od;
        if
        :: found ->
            deliver(end % SLOTS);
            sender[end % SLOTS] = DELIVERED
        :: else
        fi;
        d_step { found = false; end = 0; number = 0 }
    od;
    assert(received[0] == FRAMES && received[1] == FRAMES)
}
