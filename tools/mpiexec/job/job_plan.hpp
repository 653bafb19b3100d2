#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "mpiexec/cli/program_flags.hpp"
#include "mpiexec/hosts/host_list.hpp"
#include "mpiexec/remote/liveness_probe.hpp"
#include "mpiexec/util/env_vars.hpp"
#include "mpiexec/util/string_list.hpp"

/// What the supervisor tells the hosts. A change here changes `protocol_version`.
namespace weir::mpiexec {

/// One program of a job, as the user asked for it.
struct ProgramPlan {
    int ranks = 0;
    StringList command;
    /// Indexes of Programs::flags: those that hold from this program on, and those for this program alone.
    int common_flags = 0;
    int own_flags = 0;

    auto fields() { return std::tie(ranks, command, common_flags, own_flags); }
};

/// The programs of a job. Its size is in proportion to what the user wrote.
struct Programs {
    std::vector<ProgramPlan> list;
    /// The first is empty, and serves every program that has none.
    std::vector<ProgramFlags> flags{1};
    /// The variables of the whole job, which the others override.
    ProgramFlags job_flags;

    /// Returns their index.
    int add_flags(ProgramFlags more) {
        if (more.is_empty()) return 0;
        flags.push_back(std::move(more));
        return static_cast<int>(flags.size() - 1);
    }

    /// The common and own flags of a program together.
    [[nodiscard]] ProgramFlags flags_of(std::size_t program) const {
        ProgramFlags all;
        for (std::size_t each = 0; each <= program; ++each) all.add(flags.at(list.at(each).common_flags));
        all.add(flags.at(list[program].own_flags));
        return all;
    }

    auto fields() { return std::tie(list, flags, job_flags); }
};

/// The programs of a command line or of a spawn, before their ranks are placed.
struct JobRequest {
    Programs programs;
    /// For each program. Empty for the job's.
    std::vector<HostList> hosts;
};

/// How ranks are run, in every job of one mpiexec.
struct RankOptions {
    std::string bind_to = "none";
    bool drop_in = true;
    bool label_output = false;

    auto fields() { return std::tie(bind_to, drop_in, label_output); }
};

/// One MPI_COMM_WORLD. The command line's is job 0, and spawned ones follow.
struct JobPlan {
    int number = 0;
    int size = 0;
    Programs programs;
    /// The host of each rank, as a bootstrap::HostMap reads it. The supervisor's is host 0.
    std::string placement;
    RankOptions rank_options;

    auto fields() { return std::tie(number, size, programs, placement, rank_options); }
};

/// How to start a relay on another host.
struct RemoteShell {
    enum class Kind { ssh, rsh, slurm, fork, last = fork };

    Kind kind = Kind::ssh;
    /// In place of the usual program of its kind.
    StringList command;
    /// How many hosts one host starts.
    int fan_out = 16;

    auto fields() { return std::tie(kind, command, fan_out); }
};

/// What every host needs to know of the circumstances in which mpiexec was started.
struct LaunchEnv {
    RemoteShell shell;
    int link_timeout = 0;
    bool one_output = false;
    std::string directory;
    int file_mask = 0;
    EnvVars variables;

    auto fields() { return std::tie(shell, link_timeout, one_output, directory, file_mask, variables); }
};

/// The first thing that a relay hears.
struct RelayConfig {
    LaunchEnv launch_env;
    int host = 0;
    /// Its own name, then those of the hosts that it is to start, whose numbers follow its own.
    StringList hosts;
    LivenessProbe parent;

    auto fields() { return std::tie(launch_env, host, hosts, parent); }
};

}  // namespace weir::mpiexec
