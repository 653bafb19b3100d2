#pragma once

#include <span>

#include "bootstrap/launcher.hpp"
#include "comm/communicator.hpp"
#include "comm/info/startup_info.hpp"

namespace weir::comm {

/// One of the programs of a spawn, with what its info asks for.
struct SpawnCommand {
    /// `index` is its place among the programs. `info` may be null.
    SpawnCommand(int index, std::string command, std::vector<std::string> arguments, int max_procs, const Info* info);

    /// Its ranks are fewer than `max_procs` where the key "soft" says so.
    bootstrap::SpawnProgram program;
    int max_procs;
    int application_number;
    StartupInfo startup_info;
};

/// The largest number up to `max_procs` that a value of the key "soft" allows, such as "1:4,8:32:8", or else 0.
[[nodiscard]] int largest_allowed(std::string_view soft, int max_procs);

/// `commands` is read on the root only.
[[nodiscard]] Ref<Communicator> spawn(Communicator& parents, int root, std::span<const SpawnCommand> commands);

/// The children's side of `spawn`. It does nothing in a job that was not spawned.
void connect_to_parents();
/// Empty if there is none, or no longer.
[[nodiscard]] Ref<Communicator>& parent();

}  // namespace weir::comm
