#pragma once

#include "coll/run.hpp"
#include "comm/error_agreement.hpp"
#include "io/io_types.hpp"

namespace weir::io {

/// The version of everything that the ranks of a file send each other. They compare it when they open the file.
inline constexpr Count protocol_version = 3;

/// A barrier with `comm::agree_on_error`, in the words of a file. A rank that has failed keeps its own error.
inline coll::Coroutine agree(coll::CollContext& ctx, Outcome* outcome, std::span<Count> maxima = {}) {
    constexpr comm::RemoteErrorStyle style{"on rank {} of the file, {}", 639, 255, true};
    return comm::agree_on_error(ctx, &outcome->failure, style, maxima);
}

/// The blocking form of `agree`, which throws the agreed failure.
inline void agree_or_fail(coll::Team& team, Outcome outcome, std::span<Count> maxima = {}) {
    coll::run(team, [&](coll::CollContext& ctx) { return agree(ctx, &outcome, maxima); });
    outcome.check();
}

}  // namespace weir::io
