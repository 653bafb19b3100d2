#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <optional>

#include "base/call.hpp"
#include "base/os/file_descriptor.hpp"
#include "introspection/text_format.hpp"

namespace weir::introspection {

/// What a rank shows of itself. Times are on the host's monotonic clock, and zero where they are not known.
struct RankSnapshot {
    std::uint64_t job = 0;
    std::int32_t rank = 0;
    std::int32_t ranks = 0;
    std::int32_t pid = 0;
    os::Nanoseconds started = 0;
    /// Where the rank keeps Call::name.
    std::uint64_t call_info_address = 0;

    // Only while the rank is observed: its latest call, and when it entered or left that.
    bool in_call = false;
    FixedText<48> call;
    os::Nanoseconds since = 0;

    // A wait that has lasted, or a loop of polls, which is over once the rank stops saying so.
    bool waiting = false;
    os::Nanoseconds polled = 0;
    os::Nanoseconds waiting_since = 0;
    FixedText<48> waiting_call;
    /// What follows the call's name, as in "for a message from rank 1 with tag 7 on MPI_COMM_WORLD".
    FixedText<600> awaited;
    /// The first rank that it waits for, or -1.
    std::int32_t partner = -1;
    /// Only if the observer `wants_call_sites`.
    FixedText<256> call_site;

    os::Nanoseconds counters_time = 0;
    Count unexpected_messages = 0;
    Count posted_receives = 0;
    Count backlogged_sends = 0;
    Count budget_used = 0;
    Count budget = 0;
};

/// A page of a rank's that its owner can map through /proc. It is a memfd, so it has no name in any file system and
/// goes with the process.
struct StatusPage {
    /// The number changes with the layout.
    static constexpr const char* name = "weir-board-1";

    Call::Flags entry_flags;
    // The observer's.
    std::atomic<os::Nanoseconds> observed_until;
    std::atomic<bool> wants_call_sites;

    /// Odd while the rank writes.
    std::atomic<std::uint32_t> sequence;
    RankSnapshot snapshot;

    /// This process's board, which lasts as long as it does. Where the limits allow no memfd, nobody else can see it.
    static StatusPage& own();

    void publish(const RankSnapshot& current);
    /// Nothing if the rank was stopped in the middle of `publish`, or has shown nothing yet.
    [[nodiscard]] std::optional<RankSnapshot> read() const;
    /// Has the rank follow its calls for this long.
    void observe(os::Nanoseconds time, bool call_sites);
};

struct StatusPageUnmapper {
    void operator()(StatusPage* page) const noexcept;
};
using MappedStatusPage = std::unique_ptr<StatusPage, StatusPageUnmapper>;

/// Null unless the process is a rank that this user may look at.
MappedStatusPage open_status_page(pid_t process);

}  // namespace weir::introspection
