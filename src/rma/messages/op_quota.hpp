#pragma once

#include <algorithm>

#include "p2p/process.hpp"

namespace weir::rma {

/// The memory that operations under way hold on one side, as origins or as targets. Beyond a floor it is the budget's.
class OpQuota {
public:
    [[nodiscard]] bool has_room(Count bytes) const {
        return held_ + bytes <= floor || (held_ + bytes <= ceiling && bytes <= p2p::engine().budget().available());
    }

    void charge(Count bytes) {
        const Count charged = std::max(held_, floor);
        held_ += bytes;
        p2p::engine().budget().charge(Budget::Use::one_sided, std::max(held_, floor) - charged);
    }
    void release(Count bytes) { charge(-bytes); }

private:
    static constexpr Count floor = 64 * kib;
    /// Running further ahead gains nothing, and would take the budget from messages.
    static constexpr Count ceiling = 2 * mib;

    Count held_ = 0;
};

}  // namespace weir::rma
