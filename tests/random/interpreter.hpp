#pragma once

#include <map>

#include "mailbox.hpp"
#include "window.hpp"

namespace model {

/// Runs one rank's part of a program.
class Interpreter {
public:
    /// `control` is a duplicate of MPI_COMM_WORLD for the interpreter's own messages.
    Interpreter(const Program& program, Seed seed, int rank, MPI_Comm control);

    void run_step(int number);
    void finish();

private:
    struct CommState {
        MPI_Comm handle;
        Mailbox mailbox;
    };

    void join(int comm, MPI_Comm handle);
    void run_comm_step(const Step& step, int number, CommState& state);

    void send(const Message& message);
    void cancel(const Message& message);
    void transfer_partitions(const Step& step, int number, MPI_Comm handle);
    void duplicate(const Step& step, MPI_Comm parent);
    void divide(const Step& step, MPI_Comm parent);
    void connect(const Step& step, MPI_Comm parent);

    const Program& program_;
    int rank_;
    MPI_Comm control_;
    Rng own_;
    /// The rank tests its outstanding requests in one of this many steps, on average.
    int poll_interval_;
    std::map<int, CommState> comms_;
    std::map<int, Window> windows_;
    OutstandingOps outstanding_;
    std::map<const Message*, Operation> to_cancel_;
    /// The buffers of sends whose requests were freed.
    std::vector<SharedBuffer> kept_;
};

}  // namespace model
