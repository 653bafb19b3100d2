#pragma once

#include <memory>

#include "comm/communicator.hpp"
#include "io/shared/counter_pool.hpp"

namespace weir::io {

/// The counters that the ranks of a file share. They are rank 0's, and the ranks of its host map them and change them
/// by themselves. Those that cannot map them ask rank 0, which answers from within any MPI call.
class SharedCounters {
public:
    /// The shared file pointer counts etypes. The other two are those of an AccessLock.
    enum Counter : std::uint8_t { file_pointer, tickets_taken, tickets_returned };

    /// Where the other ranks of rank 0's host find the words.
    struct Location {
        Count segment = -1;
        Count slot = 0;
    };

    explicit SharedCounters(const comm::Communicator& comm);
    ~SharedCounters();

    /// Rank 0 puts the words in shared memory, if it can have some.
    [[nodiscard]] Location publish();
    /// The others try to map them. False if this rank will have to ask.
    [[nodiscard]] bool try_map(Location location);
    /// On rank 0, if any rank will have to ask.
    void start_server();
    /// Answers those who have asked, for calls on the file that would not make progress otherwise.
    void serve_requests() const;
    /// Once no rank will use the words again.
    void close();

    /// Gives the value before the addition.
    Count fetch_add(Counter counter, Count addend);
    [[nodiscard]] Count load(Counter counter) {
        return counters_ != nullptr ? (*counters_)[counter].load() : fetch_add(counter, 0);
    }
    /// On rank 0, while the others wait for it.
    void store(Counter counter, Count value) { (*counters_)[counter] = value; }

private:
    class Server;

    void leave_pool();

    const comm::Communicator& comm_;
    CounterArray own_counters_{};
    /// Null on a rank that asks.
    CounterArray* counters_;
    Ref<CounterPool> pool_;
    Count slot_ = 0;
    std::unique_ptr<Server> server_;
};

}  // namespace weir::io
