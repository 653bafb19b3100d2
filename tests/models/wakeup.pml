/* Sleeping and waking, as in ShmTransport::arm, RankControl::notify and ProgressLoop::sleep, but with no timeout to
 * hide a lost wake-up. A producer sends frames through a ring of one slot, so each side has to wake the other: for a
 * frame, and for room.
 *
 * A plain store stays in its processor's store buffer for any time, so later loads pass it. There are two remedies:
 *   FENCE   the waker drains its store buffer before it loads `asleep`, as on an oversubscribed host;
 *   SETTLE  the sleeper waits, after arming, until the stores in flight have landed.
 *
 * ASK_FIRST is a mistake: the producer asks for room before it arms, so an old release can use the request up. */

#define FRAMES 3
#define PRODUCER 0
#define CONSUMER 1

/* Each side's count (frames published, frames consumed), and the value that the other side can see. */
byte counted[2];
byte visible[2];
bool asleep[2];
bool in_futex[2];
bool room_wanted;

active [2] proctype store_buffer() {
end:
    do
    :: d_step { visible[_pid] < counted[_pid] -> visible[_pid]++ }
    od
}

inline count_one(side) {
    counted[side]++;
#ifdef FENCE
    visible[side] == counted[side]
#endif
}

inline notify(side) {
    if
    :: asleep[side] ->
        d_step { was_asleep = asleep[side]; asleep[side] = false };
        if
        :: was_asleep -> in_futex[side] = false
        :: else
        fi
    :: else
    fi
}

inline sleep_unless(side, ready) {
#ifdef ASK_FIRST
    room_wanted = room_wanted || side == PRODUCER;
    asleep[side] = true;
#else
    asleep[side] = true;
    room_wanted = room_wanted || side == PRODUCER;
#endif
    visible[side] == counted[side];
#ifdef SETTLE
    in_flight = counted[1 - side];
    visible[1 - side] >= in_flight;
#endif
    if
    :: ready
    :: else ->
        in_futex[side] = asleep[side];
        !in_futex[side]
    fi
}

#define HAS_ROOM (visible[CONSUMER] == counted[PRODUCER])
#define HAS_FRAME (visible[PRODUCER] > counted[CONSUMER])

active proctype producer() {
    bool was_asleep;
    byte in_flight;
    do
    :: counted[PRODUCER] == FRAMES -> break
    :: counted[PRODUCER] < FRAMES && HAS_ROOM ->
        count_one(PRODUCER);
        notify(CONSUMER)
    :: else -> sleep_unless(PRODUCER, HAS_ROOM)
    od
}

active proctype consumer() {
    bool was_asleep;
    byte in_flight;
    do
    :: counted[CONSUMER] == FRAMES -> break
    :: HAS_FRAME ->
        count_one(CONSUMER);
        if
        :: room_wanted ->
            room_wanted = false;
            notify(PRODUCER)
        :: else
        fi
    :: else -> sleep_unless(CONSUMER, HAS_FRAME)
    od
}
