#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "p2p/rank_map.hpp"

namespace weir::comm {

class Session;

/// An MPI group. Groups never change, so communicators and handles share them.
using Group = const p2p::RankMap;

/// From most alike to least. Only communicators can be congruent.
enum class CompareResult : std::uint8_t { identical, congruent, similar, unequal };

/// The first rank, the last and the stride, as MPI_Group_range_incl takes them.
using RankRange = std::array<int, 3>;

/// A group remembers its session, and derived groups inherit the session. A null `session` stands for none.
[[nodiscard]] Ref<Group> make_range_group(Session* session, ProcessId first, int size);
[[nodiscard]] Ref<Group> make_group(Session* session, std::vector<ProcessId> processes);
[[nodiscard]] Session* session_of(Group& group);

[[nodiscard]] Ref<Group> empty_group();
[[nodiscard]] std::vector<ProcessId> processes_of(Group& group);
[[nodiscard]] bool identical(Group& first, Group& second);
[[nodiscard]] CompareResult compare(Group& first, Group& second);
/// The lowest rank of `part` that is not in `whole`.
[[nodiscard]] std::optional<int> first_non_member(Group& part, Group& whole);

[[nodiscard]] Ref<Group> group_union(Group& first, Group& second);
[[nodiscard]] Ref<Group> group_intersection(Group& first, Group& second);
[[nodiscard]] Ref<Group> group_difference(Group& first, Group& second);

/// Both throw for a rank that is outside the group or listed twice.
[[nodiscard]] Ref<Group> include(Group& group, std::span<const int> ranks);
[[nodiscard]] Ref<Group> exclude(Group& group, std::span<const int> ranks);
[[nodiscard]] std::vector<int> expand_ranges(Group& group, std::span<const RankRange> ranges);

}  // namespace weir::comm
