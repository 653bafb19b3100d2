#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mpiexec/failure.hpp"
#include "mpiexec/job.hpp"

namespace weir::mpiexec {

/// The launcher's side of PMI-1, free of I/O: the job's store of keys, its barrier, and how far each rank has come.
/// Both entries return a Failure if the job cannot go on.
class PmiServer {
public:
    using Reply = std::function<void(int rank, std::string line)>;

    PmiServer(const Job& job, Reply reply);

    [[nodiscard]] std::optional<Failure> serve(int rank, std::string_view request);
    /// The rank's process has exited, for all that its status tells in good order.
    [[nodiscard]] std::optional<Failure> note_exit(int rank);

    [[nodiscard]] bool has_finalized(int rank) const { return stages_.at(rank) == Stage::finalized; }

private:
    enum class Stage : char { started, initialized, in_barrier, finalized };
    using Table = std::map<std::string, std::string, std::less<>>;

    /// Empty for a request that is not understood.
    std::string answer(int rank, std::string_view command, std::string_view request);
    std::string answer_about_names(std::string_view command, std::string_view request);
    void enter_barrier(int rank);
    [[nodiscard]] std::optional<Failure> barrier_that_cannot_end() const;

    const Job& job_;
    Reply reply_;
    std::string store_name_;
    Table store_;
    Table ports_by_service_;
    std::vector<Stage> stages_;
    int in_barrier_ = 0;
    std::optional<int> first_to_exit_;
};

}  // namespace weir::mpiexec
