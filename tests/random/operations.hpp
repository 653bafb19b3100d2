#pragma once

#include <functional>
#include <vector>

#include "data.hpp"

namespace model {

/// One request, and what to check when it is done.
struct Operation {
    /// Starts it, if it is persistent.
    void start();
    /// For a request that a call has reported as done.
    void on_complete(const MPI_Status& outcome);
    void wait();

    MPI_Request request = MPI_REQUEST_NULL;
    bool persistent = false;
    bool done = false;
    MPI_Status status{};
    /// It also keeps the buffers.
    std::function<void()> check = [] {};
};

/// Calls any one of the functions that complete several requests. It blocks only if `one_will_finish`.
void complete_some(const std::vector<Operation*>& operations, bool one_will_finish, Rng& rng);

/// The sends and collectives that a rank has under way. It completes them in any order.
class OutstandingOps {
public:
    /// From `safe_from` on, a step may wait for it.
    void add(Operation operation, int safe_from) { entries_.push_back({std::move(operation), safe_from}); }
    void complete_some(int step, Rng& rng);
    void complete_all();

private:
    struct Entry {
        Operation operation;
        int safe_from;
    };

    std::vector<Entry> entries_;
};

}  // namespace model
