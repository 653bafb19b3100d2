#pragma once

#include <optional>
#include <string>
#include <vector>

#include "p2p/deadlock/deadlock_monitor.hpp"

namespace weir::diagnosis {

/// What one thread waits for, as text and as data. Deadlock reports and the status page both use it.
struct WaitSummary {
    explicit WaitSummary(const p2p::WaitRecord& wait);

    /// Implements Observer::describe_peer. If a summary is being built, also adds the arguments to its `transfers`.
    /// The summary thus learns of every awaited message, even of one inside a wrapping request.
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
        /// The value of Team::operations once the collective has begun.
        std::uint32_t number;
        std::string call;
        /// `call` without the large-count suffix. This name is equal on all ranks whose calls match.
        std::string generic_call;
    };

    /// As in "MPI_Bcast(root=0)".
    std::string call;
    /// As in "for a message from rank 1 with tag 7 on MPI_COMM_WORLD", or "on MPI_COMM_WORLD". May be empty.
    std::string awaited;
    std::vector<Transfer> transfers;
    std::optional<Collective> collective;
    /// The rank of the first transfer's peer. -1 if there is none, or the peer is not a rank of this job.
    int partner = -1;
};

}  // namespace weir::diagnosis
