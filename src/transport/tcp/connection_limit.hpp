#pragma once

#include <string>

#include "base/core/count.hpp"

namespace weir::transport::tcp {

/// How many connections a process may have open. It leaves a quarter of `ulimit -n` to the program, and raises the soft
/// limit where that is too few. A third is kept for connections that others dial, so that two ranks at their limits
/// cannot wait for each other.
class ConnectionLimit {
public:
    ConnectionLimit();

    [[nodiscard]] bool may_connect(Count open) { return has_more_than(open + open / 2 + 1); }
    [[nodiscard]] bool may_accept(Count open) { return has_more_than(open); }
    /// How many to keep when some have to be closed.
    [[nodiscard]] Count low_water() const { return max_ / 2; }

    /// The system has refused a descriptor with this many open. False if there are too few to go on with.
    [[nodiscard]] bool on_refusal(Count open);
    /// Says why, after that.
    [[nodiscard]] std::string failure_text() const;

private:
    bool has_more_than(Count connections);
    bool raise_limit();

    Count max_ = 0;
    Count soft_limit_ = 0;
    bool at_hard_limit_ = false;
};

}  // namespace weir::transport::tcp
