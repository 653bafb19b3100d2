#pragma once

#include "bindings/arguments.hpp"
#include "comm/group.hpp"

namespace weir::calls {

/// Returns `rank` if a group of this size has it. `label` is the argument's name.
int checked_rank(int size, int rank, const char* name);

int own_rank_in(comm::Group& group);
void translate_ranks(comm::Group& from, std::span<const int> ranks, comm::Group& to, std::span<int> translated);
int comparison_code(comm::CompareResult result);

}  // namespace weir::calls
