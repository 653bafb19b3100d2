#pragma once

#include <string>

#include "base/core/count.hpp"

namespace weir::transport::tcp {

/// Limits a process's open connections to three quarters of `ulimit -n`, and raises the soft limit when they run out. A
/// third of the connections is reserved for accepting, so that two ranks at their limits cannot wait for each other.
class ConnectionLimit {
public:
    ConnectionLimit();

    [[nodiscard]] bool may_connect(Count open) { return allows_more_than(open + open / 2 + 1); }
    [[nodiscard]] bool may_accept(Count open) { return allows_more_than(open); }
    /// How many connections to keep when idle connections must be closed.
    [[nodiscard]] Count low_water() const { return max_ / 2; }

    /// Call when the system refuses a file descriptor with `open` connections open. False if too few are left to go on.
    [[nodiscard]] bool on_refusal(Count open);
    /// The error message for when `on_refusal` returns false.
    [[nodiscard]] std::string failure_text() const;

private:
    bool allows_more_than(Count connections);
    bool raise_limit();

    Count max_ = 0;
    Count soft_limit_ = 0;
    bool at_hard_limit_ = false;
};

}  // namespace weir::transport::tcp
