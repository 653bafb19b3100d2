#include "io/shared/access_lock.hpp"

#include <algorithm>
#include <utility>

#include "base/call.hpp"
#include "base/os/os.hpp"
#include "io/file_agreement.hpp"

namespace weir::io {
namespace {

/// Both ticket counters count writers in the lower half and readers in the upper half. The halves may wrap around.
constexpr int half_bits = 32;

Count ticket_of(IoDirection direction) { return direction == IoDirection::write ? 1 : Count{1} << half_bits; }

/// How many earlier tickets must still be returned before this ticket is served. Readers wait for writers only.
Count tickets_ahead(IoDirection direction, std::uint64_t taken_before, std::uint64_t returned) {
    const std::uint64_t out = taken_before - returned;
    const Count writers = static_cast<std::uint32_t>(out);
    return direction == IoDirection::write ? writers + static_cast<Count>(out >> half_bits) : writers;
}

}  // namespace

void AccessLock::prepare(coll::Team& team, const PosixFile& file) {
    if (std::exchange(prepared_, true) || !remote_ranks_) return;
    lock_file_ = LockFile::create(team, directory_of(file.absolute_path()));
}

void AccessLock::close(coll::Team& team) {
    // Barrier first: NFS 3 removes an unlinked file when the unlinking host closes it, even if others have it open.
    if (lock_file_) agree_or_fail(team, {});
    lock_file_.reset();
}

void AccessLock::lock(IoDirection direction, Count first, Count end) {
    if (lock_file_) return lock_file_->lock(first, end);
    constexpr int max_yields = 200;
    constexpr os::Nanoseconds short_access = 20 * os::microsecond;
    constexpr os::Nanoseconds longest_pause = 2 * os::millisecond;
    const Count taken_before = counters_.fetch_add(SharedCounters::tickets_taken, ticket_of(direction));
    for (Count polls = 1;; ++polls) {
        const Count ahead = tickets_ahead(direction, taken_before, counters_.load(SharedCounters::tickets_returned));
        if (ahead == 0) return;
        if (remote_ranks_) engine_.progress(false);
        const Call::Pause pause;
        if (ahead == 1 && polls <= max_yields) {
            os::yield();
        } else {
            os::sleep_for(std::min(short_access * (ahead + polls / max_yields), longest_pause));
        }
    }
}

void AccessLock::unlock(IoDirection direction, Count first, Count end) {
    if (lock_file_) return lock_file_->unlock(first, end);
    counters_.fetch_add(SharedCounters::tickets_returned, ticket_of(direction));
}

}  // namespace weir::io
