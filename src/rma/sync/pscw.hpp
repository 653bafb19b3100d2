#pragma once

#include <memory>
#include <vector>

#include "comm/communicator.hpp"
#include "rma/messages/op_wire.hpp"

namespace weir::rma {

/// The empty messages of post-start-complete-wait: a post to each origin, and a complete to each mapped target.
class PscwSignals {
public:
    void send(const comm::Communicator& comm, int rank, wire::Tag tag);
    void expect(const comm::Communicator& comm, int rank, wire::Tag tag);

    /// Whether every signal has been sent or received.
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
