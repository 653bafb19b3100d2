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
    /// Data whose length and type signature must be equal on all ranks, and between `sent` and `received`.
    std::optional<Data> sent;
    std::optional<Data> received;

    /// For blocks of unequal lengths. The sender adds each block and the receiver subtracts it, so the checksums of all
    /// ranks add up to zero if the lengths match. `from` and `to` are ranks.
    void add_send(int from, int to, Count bytes);
    void add_receive(int from, int to, Count bytes);
    Count bytes_sent = 0;
    Count bytes_expected = 0;
    std::uint64_t checksum = 0;
};

/// Compares the arguments across the communicator, collectively. On a mismatch, a blocking call throws on all ranks.
/// For a nonblocking or persistent call, the comparison runs in the background, and a mismatch ends the job.
void check_collective(comm::Communicator& communicator, const CollectiveCall& call);

}  // namespace weir::diagnosis
