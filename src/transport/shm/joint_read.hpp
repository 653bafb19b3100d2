#pragma once

#include <sys/types.h>

#include <atomic>
#include <span>

#include "base/function_ref.hpp"
#include "transport/shm/ring.hpp"

namespace weir::transport::shm {

/// A long read of another process's memory, at which its owner may help. The reader takes stretches from the front, and
/// the owner writes stretches from the back, until they meet. So it needs no help, and takes half as long with it.
///
/// It lies in shared memory, which starts zeroed. Each rank has one, for its own reads.
class alignas(apart) JointRead {
public:
    /// A rank's place on the host, and its process.
    struct Owner {
        std::uint16_t place;
        pid_t process;
    };

    /// As `read_process`. `invite` should get the owner to call `help`. Nothing is written to `to` after the return.
    [[nodiscard]] int read(Owner owner, std::uint64_t address, std::span<std::byte> to, FunctionRef<void()> invite);

    /// Writes what it can of a read from the rank at `place`, which is the caller. Returns how many bytes that were.
    Count help(std::uint16_t place, pid_t reader);

private:
    /// What nobody has taken yet, in units.
    struct alignas(8) Rest {
        std::uint16_t front;
        std::uint16_t back;
        /// How many the owner is writing, from `back` on.
        std::uint16_t in_hand;
        std::uint16_t owner;
    };

    [[nodiscard]] int read_round(pid_t owner, std::span<std::byte> to);
    /// False if the owner has died.
    [[nodiscard]] bool outwait(pid_t owner) const;
    [[nodiscard]] bool names_the_reader(pid_t reader) const;

    std::atomic<Rest> rest_;
    // These do not change while the owner has anything in hand.
    std::uint64_t source_;
    std::uint64_t target_;
    Count bytes_;
    /// A word in the reader's own memory, and its value.
    std::uint64_t proof_address_;
    std::int64_t proof_;
};

}  // namespace weir::transport::shm
