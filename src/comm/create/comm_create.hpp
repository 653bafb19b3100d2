#pragma once

// The collective calls that derive one communicator from another. Each returns null on a rank that is left out.
// The new communicator has its parent's error handler, and no name, hints or attributes.

#include <memory>
#include <optional>

#include "comm/communicator.hpp"

namespace weir::comm {

/// Builds a communicator on a context that the members have agreed on. `local` must contain this process.
[[nodiscard]] Ref<Communicator> make_communicator(p2p::Engine& engine, const ErrorHandler& handler,
                                                  p2p::Context context, Group& local, const Ref<Group>& remote = {});

/// A duplicate with the parent's groups and topology, but no context until `open_duplicate` or its nonblocking form.
[[nodiscard]] Ref<Communicator> unopened_duplicate(const Communicator& parent);
void open_duplicate(Communicator& parent, Communicator& duplicate);
/// The returned request is not started yet.
[[nodiscard]] std::unique_ptr<p2p::Request> open_duplicate_nonblocking(Communicator& parent, Communicator& duplicate);

/// Collective. The duplicate that a window or a file keeps, so that its messages never match the program's.
[[nodiscard]] Ref<Communicator> private_duplicate(Communicator& parent, std::string_view name = {});

/// A rank with no colour is left out. Colours must not be negative.
[[nodiscard]] Ref<Communicator> split(Communicator& parent, std::optional<std::int64_t> colour, int key);

/// Every rank of the parent calls this. Within one group of the parent, the groups passed are equal or disjoint.
[[nodiscard]] Ref<Communicator> create(Communicator& parent, Group& group);
/// Only the members of `group` call this.
[[nodiscard]] Ref<Communicator> create_group(Communicator& parent, Group& group, int tag);
/// Like `create_group`, but with no parent communicator. The members may belong to any jobs.
[[nodiscard]] Ref<Communicator> create_from_group(Group& group, std::uint64_t key, const ErrorHandler& handler);

[[nodiscard]] Ref<Communicator> merge(Communicator& inter, bool high);

}  // namespace weir::comm
