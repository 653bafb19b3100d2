#pragma once

// A program is one list of steps for all ranks, of which each runs its own part in order. No step waits for anything
// that a later one starts, so the program is safe: it needs no buffering. Ranks here are those of MPI_COMM_WORLD.

#include <climits>
#include <vector>

#include "rng.hpp"

namespace model {

inline constexpr int never = INT_MAX;
inline constexpr int tags = 4;

using Group = std::vector<int>;

/// The rank's index in the group, or -1.
int index_in(const Group& group, int rank);

struct Comm {
    [[nodiscard]] bool inter() const { return !second.empty(); }
    [[nodiscard]] bool has(int rank) const { return index_in(first, rank) >= 0 || index_in(second, rank) >= 0; }
    [[nodiscard]] const Group& group_of(int rank) const { return index_in(second, rank) >= 0 ? second : first; }
    [[nodiscard]] const Group& partners_of(int rank) const {
        return inter() && index_in(first, rank) >= 0 ? second : first;
    }
    [[nodiscard]] Group members() const;

    Group first;
    /// Empty but for an inter-communicator.
    Group second{};
};

struct Message {
    int comm;
    int from;
    int to;
    int tag;
    /// In words. The length is odd only if the sender tries to cancel, and then no other message has that length.
    int length;
    Seed seed;
    bool blocking;
    /// The steps in which the send starts and the sender tries to cancel, and by which the message is received.
    int sent_at;
    int cancelled_at = never;
    int received_by = never;

    [[nodiscard]] bool may_be_cancelled() const { return length % 2 == 1; }
};

struct Step {
    enum Kind : std::uint8_t {
        // The subject is a message.
        send,
        cancel,
        // The subject is a communicator. `rank` posts some receives, takes all that was sent, or sends partitions.
        post,
        drain,
        partitioned,
        collective,
        // These steps make the communicators or the window in `made`.
        duplicate,
        divide,
        connect,
        merge,
        make_window,
        free_comm,
        // The subject is a window.
        open_epoch,
        close_epoch,
        free_window,
    };

    Kind kind;
    int subject;
    int rank;
    /// For the choices that the ranks of the step share.
    Seed seed;
    std::vector<int> made;
};

struct Program {
    /// Makes about `length` steps, followed by the steps that finish and free everything.
    static Program generate(Seed seed, int ranks, int length);

    /// The first communicator is MPI_COMM_WORLD.
    std::vector<Comm> comms;
    std::vector<Message> messages;
    std::vector<Step> steps;
};

}  // namespace model
