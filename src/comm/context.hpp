#pragma once

#include <cstdint>

#include "base/process_id.hpp"
#include "p2p/envelope.hpp"

namespace weir::comm {

/// A communicator's kinds of traffic, which never match each other. Each has a context of its own.
enum class Lane : std::uint8_t {
    point_to_point,
    collective,
    /// MPI_Comm_create_group, under the user's tag.
    subgroup,
    /// The leaders of MPI_Intercomm_create, under the user's tag.
    leaders,
    /// The same two for the calls that take groups and a string, which use the lanes of MPI_COMM_WORLD.
    named_subgroup,
    named_leaders,
};

inline constexpr int lane_bits = 3;

constexpr p2p::Context in_lane(p2p::Context context, Lane lane) { return context | static_cast<p2p::Context>(lane); }

/// Makes contexts that no other process makes, and none twice, so that no agreement is needed on which are free.
/// From the top, a context holds the job, the number `serial * job size + rank`, and the lane.
class ContextMint {
public:
    static constexpr int job_bits = 16;

    ContextMint(ProcessId self, int job_size);

    /// The context of MPI_COMM_WORLD, on which the ranks of a job agree with no message.
    [[nodiscard]] p2p::Context world() const { return context(0); }
    [[nodiscard]] p2p::Context next();

private:
    static constexpr int number_bits = 64 - job_bits - lane_bits;

    [[nodiscard]] p2p::Context context(std::uint64_t number) const {
        return (job_ << number_bits | number) << lane_bits;
    }

    std::uint64_t job_;
    std::uint64_t step_;
    std::uint64_t number_;
};

}  // namespace weir::comm
