#pragma once

#include <optional>
#include <string>
#include <vector>

#include "p2p/standstill/deadlock_monitor.hpp"

namespace weir::diagnosis {

/// What one thread waits for.
struct WaitSummary {
    /// Asks the wait's requests.
    explicit WaitSummary(const p2p::WaitRecord& wait);

    /// The Observer's `describe_peer`. A story that is being made takes note of it, whatever request wraps the message.
    static p2p::Observer::PeerText describe_peer(p2p::Observer::Direction direction, const p2p::Peer* peer,
                                                 const p2p::Envelope& envelope);

    struct Transfer {
        p2p::Observer::Direction direction;
        const p2p::Peer* peer;
        p2p::Envelope envelope;

        bool operator==(const Transfer&) const = default;
    };
    struct Collective {
        p2p::Context context;
        /// As Team::operations, once it has begun.
        std::uint32_t number;
        std::string call;
        /// The same under the generic name, which is equal on ranks whose calls match.
        std::string generic_call;
    };

    /// As in "MPI_Bcast(root=0)".
    std::string call;
    /// As in "for a message from rank 1 with tag 7 on MPI_COMM_WORLD", or "on MPI_COMM_WORLD". It may be empty.
    std::string awaited;
    std::vector<Transfer> transfers;
    std::optional<Collective> collective;
    /// The first rank of this job that it waits for, or -1.
    int partner = -1;
};

}  // namespace weir::diagnosis
