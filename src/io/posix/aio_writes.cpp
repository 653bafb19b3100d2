#include "io/posix/aio_writes.hpp"

#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/core/error.hpp"
#include "io/posix/blocking_syscall.hpp"

namespace weir::io {
namespace {

constexpr std::size_t max_in_flight = 64;

/// All AIO contexts on a host share 65536 entries, unless fs.aio-max-nr is raised. A job takes at most 1/32.
std::size_t aio_queue_depth(int host_ranks) {
    constexpr std::size_t depth_per_host = 2048;
    return std::min(max_in_flight, depth_per_host / host_ranks);
}

/// Destroying an AIO context takes the kernel tens of milliseconds, so the process keeps one for all its files.
aio_context_t aio_context = 0;
std::mutex aio_context_in_use;

/// Returns how many leading writes completed in full.
std::size_t submit_and_wait(std::span<iocb> writes) {
    std::array<iocb*, max_in_flight> list{};
    for (std::size_t index = 0; index < writes.size(); ++index) list[index] = &writes[index];
    const long started =
        blocking_syscall([&] { return syscall(SYS_io_submit, aio_context, writes.size(), list.data()); });
    std::size_t whole = std::max(0L, started);
    std::array<io_event, max_in_flight> events{};
    for (long left = started; left > 0;) {
        const long ended = blocking_syscall(
            [&] { return syscall(SYS_io_getevents, aio_context, left, left, events.data(), nullptr); });
        if (ended < 0) fail_system("io_getevents");
        for (const io_event& event : std::span(events.data(), ended)) {
            if (static_cast<std::uint64_t>(event.res) == writes[event.data].aio_nbytes) continue;
            whole = std::min<std::size_t>(whole, event.data);
        }
        left -= ended;
    }
    return whole;
}

}  // namespace

std::size_t write_with_aio(PosixFile& file, std::span<const Run> runs, const std::byte* data) {
    const std::size_t depth = aio_queue_depth(file.engine().host_ranks());
    if (runs.size() < 2 || depth < 2 || !file.size_allowed(runs.back().end())) return 0;
    const std::unique_lock lock(aio_context_in_use, std::try_to_lock);
    if (!lock || (aio_context == 0 && syscall(SYS_io_setup, depth, &aio_context) != 0)) return 0;
    std::size_t done = 0;
    while (done < runs.size()) {
        std::array<iocb, max_in_flight> writes{};
        const std::size_t count = std::min(depth, runs.size() - done);
        for (std::size_t index = 0; index < count; ++index) {
            iocb& write = writes[index];
            write.aio_data = index;
            write.aio_lio_opcode = IOCB_CMD_PWRITE;
            write.aio_fildes = file.fd();
            write.aio_buf = reinterpret_cast<std::uintptr_t>(data);
            write.aio_nbytes = runs[done + index].bytes;
            write.aio_offset = runs[done + index].offset;
            data += write.aio_nbytes;
        }
        const std::size_t whole = submit_and_wait({writes.data(), count});
        file.mark_changed();
        done += whole;
        if (whole < count) break;
    }
    return done;
}

}  // namespace weir::io
