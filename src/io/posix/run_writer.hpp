#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "io/posix/posix_file.hpp"

namespace weir::io {

/// A stretch of a file.
struct Run {
    [[nodiscard]] Count end() const { return offset + bytes; }

    Count offset;
    Count bytes;
};

/// Writes many runs of a file, and no byte between them, with fewer system calls than one for each.
///
/// It gathers runs into batches. On a local file system the kernel copies a batch into a mapping of the file, and on
/// NFS the writes of a batch are under way together. What those ways leave undone, for any reason, goes run by run,
/// which also finds the cause of a failure.
class RunWriter {
public:
    explicit RunWriter(PosixFile& file) : file_(file) {}
    RunWriter(const RunWriter&) = delete;
    RunWriter& operator=(const RunWriter&) = delete;
    ~RunWriter() { unmap(); }

    /// The data must stay until `flush`. Runs share a batch only if the data of each follows that of the one before.
    void add(Run run, const std::byte* data);
    void flush();

    /// After a failure of either: the bytes of data before it, and the offset of the first byte that is not written.
    [[nodiscard]] Count written() const { return written_; }
    [[nodiscard]] Count failed_at() const { return failed_at_; }

private:
    /// The most pieces that one system call takes.
    static constexpr std::size_t max_batch_runs = 1024;

    [[nodiscard]] bool continues_batch(Run run, const std::byte* data) const;
    [[nodiscard]] bool write_through_mapping(std::span<const Run> runs, Count bytes);
    [[nodiscard]] bool map(Count first, Count end);
    void unmap();

    PosixFile& file_;
    std::array<Run, max_batch_runs> runs_;
    std::size_t count_ = 0;
    const std::byte* data_ = nullptr;
    Count batch_bytes_ = 0;
    Count written_ = 0;
    Count failed_at_ = 0;
    std::byte* mapping_ = nullptr;
    Run mapped_{};
};

}  // namespace weir::io
