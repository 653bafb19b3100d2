#pragma once

#include <algorithm>

#include "base/memory/budget.hpp"

namespace weir::rma {

/// Limits the memory of a process's pending operations in one role, origin or target. The budget pays above `floor`.
class OpQuota {
public:
    /// Call for each new window: a quota outlives the engine, and a restarted engine has a new budget.
    void bind(Budget& budget) { budget_ = &budget; }

    [[nodiscard]] bool has_room(Count bytes) const {
        return held_ + bytes <= floor || (held_ + bytes <= ceiling && bytes <= budget_->available());
    }

    void charge(Count bytes) {
        const Count before = std::max(held_, floor);
        held_ += bytes;
        budget_->charge(Budget::Use::one_sided, std::max(held_, floor) - before);
    }
    void release(Count bytes) { charge(-bytes); }

private:
    static constexpr Count floor = 64 * kib;
    /// Letting operations run further ahead gains nothing, and would take the budget from p2p messages.
    static constexpr Count ceiling = 2 * mib;

    Count held_ = 0;
    /// Not a BudgetCharge, which is tied to one budget and has a destructor: a quota is static.
    Budget* budget_ = nullptr;
};

}  // namespace weir::rma
