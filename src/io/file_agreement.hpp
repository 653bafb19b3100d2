#pragma once

#include <span>

#include "coll/core/coll_context.hpp"
#include "io/io_types.hpp"

namespace weir::io {

/// The version of everything that the ranks of a file send each other. They compare it when they open the file.
inline constexpr Count protocol_version = 3;

/// A barrier that replaces each of at most seven values by its greatest on any rank. If any rank has failed, those
/// that have not get the failure of the lowest that has.
coll::Coroutine agree(coll::CollContext& ctx, Outcome* outcome, std::span<Count> maxima = {});

/// The blocking form, which throws the failure.
void agree_or_fail(coll::Team& team, Outcome outcome, std::span<Count> maxima = {});

}  // namespace weir::io
