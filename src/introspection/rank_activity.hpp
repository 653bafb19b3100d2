#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "introspection/status_page.hpp"

// Where a rank of this host stands, as another process sees it. Nothing here waits for the rank.
namespace weir::introspection {

struct RankActivity {
    enum class State : std::uint8_t { outside, in_call, waiting, polling };

    RankActivity(const RankSnapshot& snapshot, pid_t process);

    State state = State::outside;
    /// Outside MPI it is the latest call, if that is known.
    std::string call;
    /// Of the state. Zero if it began before anybody observed the rank.
    os::Nanoseconds since = 0;
    // As in RankSnapshot, for a rank that waits or polls.
    std::string awaited;
    std::string call_site;
};

/// Has the rank follow its calls and look up its file and line, which takes it up to a second and a half.
void request_activity(pid_t process);

/// As in "in MPI_Recv, waiting for a message from rank 1 with tag 7 on MPI_COMM_WORLD, at main (halo.c:12)".
std::optional<std::string> describe_activity(pid_t process);

}  // namespace weir::introspection
