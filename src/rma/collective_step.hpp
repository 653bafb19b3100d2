#pragma once

#include <optional>

#include "base/core/error.hpp"
#include "comm/communicator.hpp"

namespace weir::rma {

/// Runs `step` on every rank. If it throws on any, all get the error of the lowest such rank.
[[nodiscard]] std::optional<Error> try_collectively(comm::Communicator& comm, FunctionRef<void()> step);

inline void run_collectively(comm::Communicator& comm, FunctionRef<void()> step) {
    if (std::optional<Error> failure = try_collectively(comm, step)) throw Error(std::move(*failure));
}

}  // namespace weir::rma
