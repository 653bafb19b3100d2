#pragma once

#include "transport/commons.hpp"

namespace weir::transport::shm {

/// One rank's use of the commons for whole messages. The sender leaves a message there, and its receiver reads it once
/// it has a receive for it. Unlike in an inbox, it is in nobody's way meanwhile, and is not copied if it comes early.
class Depot {
public:
    /// The first lots are left to tables and broadcasts.
    static constexpr int first_lot = Commons::lots / 4;

    /// `share` is from 0 to 1, and spreads the ranks over the lots.
    Depot(const Commons& commons, double share)
        : commons_(commons), own_lot_(first_lot + static_cast<int>(share * (Commons::lots - first_lot))) {}

    /// No lots if there is no room.
    [[nodiscard]] Commons::Lease rent(Count bytes);
    void give_back(Commons::Lease lease) {
        commons_.give_back(lease);
        warm_ |= std::uint64_t{1} << lease.first;
    }

    [[nodiscard]] std::span<std::byte> memory_of(Commons::Lease lease, Count bytes) const {
        return commons_.memory_of(lease).first(bytes);
    }

private:
    Commons commons_;
    int own_lot_;
    /// The first lots of what this rank has read, which may still be in its cache.
    std::uint64_t warm_ = 0;
};

}  // namespace weir::transport::shm
