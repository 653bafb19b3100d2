#pragma once

#include <memory>
#include <vector>

#include "comm/communicator.hpp"
#include "rma/messages/op_wire.hpp"

namespace weir::rma {

/// The empty messages by which MPI_Win_post reaches its origins, and MPI_Win_complete its near targets.
class PscwSignals {
public:
    void send(const comm::Communicator& comm, int rank, wire::Tag tag);
    void expect(const comm::Communicator& comm, int rank, wire::Tag tag);

    /// Whether all have gone or come.
    [[nodiscard]] bool done();
    void wait(const comm::Communicator& comm);
    [[nodiscard]] std::string describe(const comm::Communicator& comm) const;

private:
    struct Signal {
        std::unique_ptr<p2p::Request> request;
        int rank;
        wire::Tag tag;
    };

    void start(Signal signal);

    std::vector<Signal> pending_;
};

}  // namespace weir::rma
