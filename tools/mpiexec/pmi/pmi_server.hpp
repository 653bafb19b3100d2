#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mpiexec/job/job_plan.hpp"
#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {

/// The launcher's side of PMI-1 for one job, free of I/O: its store of keys, its barrier, and how far each rank has
/// come. It throws a JobFailure where the job cannot go on.
class PmiServer {
public:
    using KeyValues = std::map<std::string, std::string>;

    /// What the jobs of one mpiexec have in common.
    struct SharedState {
        int universe_size = 0;
        KeyValues ports_by_service;
    };

    /// Where the job's ranks are.
    struct RankLayout {
        /// Its PMI_process_mapping.
        std::string mapping;
        /// What it spawns stays on its one host, unless told otherwise, so it need listen on no outside interface.
        bool one_host = false;
    };

    /// The one reply that is for every rank.
    static constexpr std::string_view barrier_out = "cmd=barrier_out rc=0";

    /// `name_of` gives the words by which messages name a rank.
    PmiServer(const JobPlan& plan, const RankLayout& layout, KeyValues kvs, SharedState& common,
              std::function<std::string(int rank)> name_of);

    /// Returns the reply, which is empty while the rank must wait for the others.
    [[nodiscard]] std::string serve(int rank, std::string_view request);
    /// The rank's process has exited, for all that its status tells in good order.
    void note_exit(int rank);

    [[nodiscard]] bool has_finalized(int rank) const { return stages_.at(rank) == Stage::finalized; }
    /// The index of the rank's program, which is its MPI_APPNUM.
    [[nodiscard]] int program_number(int rank) const;
    /// As in "before MPI_Init".
    [[nodiscard]] const char* stage_text(int rank) const;

private:
    enum class Stage : char { started, initialized, in_barrier, finalized };

    /// Empty for a request that is not understood.
    std::string dispatch(int rank, std::string_view command, std::string_view request);
    std::string serve_name_service(std::string_view command, std::string_view request);
    std::string enter_barrier(int rank);
    void check_barrier_can_end() const;
    [[noreturn]] void reject(int rank, std::string_view request) const;

    int job_;
    bool one_host_;
    /// For each program, the rank after its last.
    std::vector<int> program_ends_;
    SharedState& common_;
    std::function<std::string(int rank)> name_of_;
    std::string kvs_name_;
    KeyValues kvs_;
    std::vector<Stage> stages_;
    std::size_t in_barrier_ = 0;
    std::optional<int> first_to_exit_;
};

}  // namespace weir::mpiexec
