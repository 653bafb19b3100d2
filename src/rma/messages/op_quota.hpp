#pragma once

#include <algorithm>

#include "base/memory/budget.hpp"

namespace weir::rma {

/// Limits the memory of a process's pending operations in one role, origin or target. The budget pays above `floor`.
class OpQuota {
public:
    /// Call for each new window: a quota outlives the engine, and a restarted engine has a new budget.
    void bind(Budget& budget) {
        if (charge_ != nullptr && &charge_->budget() == &budget) return;
        delete std::exchange(charge_, new BudgetCharge(budget, Budget::Use::one_sided));
    }

    [[nodiscard]] bool has_room(Count bytes) const {
        return held_ + bytes <= floor || (held_ + bytes <= ceiling && bytes <= charge_->budget().available());
    }

    void charge(Count bytes) {
        held_ += bytes;
        charge_->resize(std::max(held_, floor) - floor);
    }
    void release(Count bytes) { charge(-bytes); }

private:
    static constexpr Count floor = 64 * kib;
    /// Letting operations run further ahead gains nothing, and would take the budget from p2p messages.
    static constexpr Count ceiling = 2 * mib;

    Count held_ = 0;
    /// A raw pointer, so that a static quota has no destructor: programs call MPI from their exit handlers.
    BudgetCharge* charge_ = nullptr;
};

}  // namespace weir::rma
