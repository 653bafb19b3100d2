#pragma once

#include <optional>

#include "comm/communicator.hpp"
#include "diagnosis/check/checks.hpp"

namespace weir::diagnosis {

/// The arguments of a collective on which its ranks must agree.
struct CollectiveCall {
    struct Data {
        Count count;
        const datatype::Datatype* type;
    };

    bool blocking = true;
    std::optional<int> root;
    std::string_view operation;
    /// What must be alike on all ranks, and in both directions.
    std::optional<Data> sent;
    std::optional<Data> received;

    /// For blocks that differ: `to` and `from` are ranks, and each block is named by its sender and by its receiver.
    void add_send(int from, int to, Count bytes);
    void add_receive(int from, int to, Count bytes);
    Count bytes_sent = 0;
    Count bytes_expected = 0;
    std::uint64_t checksum = 0;
};

/// Collective. If the ranks disagree, a blocking call throws on all of them. Any other goes on at once, and a
/// disagreement ends the job when it comes to light.
void check_collective(comm::Communicator& communicator, const CollectiveCall& call);

}  // namespace weir::diagnosis
