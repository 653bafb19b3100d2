#pragma once

#include <sys/types.h>

#include <atomic>
#include <span>

#include "base/core/function_ref.hpp"
#include "transport/shm/queue/ring.hpp"

namespace weir::transport::shm {

/// A long read of another process's memory, at which its owner may help. The reader takes stretches from the front, and
/// the owner writes stretches from the back, until they meet. So it needs no help, and takes half as long with it.
///
/// It lies in shared memory, which starts zeroed. Each rank has one, for its own reads.
class alignas(cache_line_pair) CooperativeCma {
public:
    /// A rank's place on the host, and its process.
    struct Owner {
        std::uint16_t local_rank;
        pid_t process;
    };

    /// As `cma_read`. `request_help` should get the owner to call `help`. Nothing is written to `to` after the return.
    [[nodiscard]] int read(Owner owner, std::uint64_t address, std::span<std::byte> to,
                           FunctionRef<void()> request_help);

    /// Writes what it can of a read from the rank at `local_rank`, which is the caller. Returns how many bytes that
    /// were.
    Count help(std::uint16_t local_rank, pid_t reader);

private:
    /// What nobody has taken yet, in units.
    struct alignas(8) Unclaimed {
        std::uint16_t front;
        std::uint16_t back;
        /// How many the owner is writing, from `back` on.
        std::uint16_t writing;
        std::uint16_t owner;
    };

    [[nodiscard]] int read_round(pid_t owner, std::span<std::byte> to);
    /// False if the owner has died.
    [[nodiscard]] bool wait_for_owner(pid_t owner) const;
    [[nodiscard]] bool is_reader_pid(pid_t reader) const;

    std::atomic<Unclaimed> unclaimed_;
    // These do not change while the owner has anything in hand.
    std::uint64_t source_;
    std::uint64_t target_;
    Count bytes_;
    /// A word in the reader's own memory, and its value.
    std::uint64_t cookie_address_;
    std::int64_t cookie_;
};

}  // namespace weir::transport::shm
