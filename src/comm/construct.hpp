#pragma once

// The collective calls that make one communicator of another. Each gives null on a rank that is left out.
// The new communicator has its parent's error handler, and no name, hints or attributes.

#include <memory>
#include <optional>

#include "comm/communicator.hpp"

namespace weir::comm {

/// The same groups and topology, with no context yet. One of the two functions below opens it.
[[nodiscard]] Ref<Communicator> unopened_duplicate(const Communicator& parent);
void open_duplicate(Communicator& parent, Communicator& duplicate);
/// The request is not started yet.
[[nodiscard]] std::unique_ptr<p2p::Request> open_duplicate_later(Communicator& parent, Communicator& duplicate);

/// A rank with no colour is left out. Colours are not negative.
[[nodiscard]] Ref<Communicator> split(Communicator& parent, std::optional<std::int64_t> colour, int key);
/// The colour that this process has in common with the members with which it shares memory.
[[nodiscard]] std::int64_t shared_memory_colour(const Communicator& parent);

/// Every rank of the parent calls this. Within one group of the parent, the groups are the same or disjoint.
[[nodiscard]] Ref<Communicator> create(Communicator& parent, Group& group);
/// Only the members of `group` call this.
[[nodiscard]] Ref<Communicator> create_among(Communicator& parent, Group& group, int tag, Lane lane = Lane::subgroup);

/// How the leader of one group reaches the leader of the other.
struct Bridge {
    const Communicator* communicator = nullptr;
    int remote_leader = 0;
    int tag = 0;
    Lane lane = Lane::leaders;
};

/// `bridge` is read on the leader only.
[[nodiscard]] Ref<Communicator> create_inter(Communicator& local, int leader, const Bridge& bridge);
[[nodiscard]] Ref<Communicator> merge(Communicator& inter, bool high);

}  // namespace weir::comm
