#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "io/posix/posix_file.hpp"

namespace weir::io {

/// Contiguous bytes of a file.
struct Run {
    [[nodiscard]] Count end() const { return offset + bytes; }

    Count offset;
    Count bytes;
};

/// Writes many runs of a file, and no byte between them, with fewer system calls than runs.
///
/// Runs are gathered into batches. On a local file system the kernel copies a batch into a mapping of the file, and on
/// NFS the writes of a batch are in flight together. Whatever these fast paths leave undone, for any reason, is written
/// run by run, which also finds the cause of a failure.
class RunWriter {
public:
    explicit RunWriter(PosixFile& file) : file_(file) {}
    RunWriter(const RunWriter&) = delete;
    RunWriter& operator=(const RunWriter&) = delete;
    ~RunWriter() { unmap(); }

    /// `data` must stay valid until `flush`. Runs share a batch only if their data is adjacent in memory.
    void add(Run run, const std::byte* data);
    void flush();

    /// After `add` or `flush` has failed: the bytes written until then, and the offset of the first unwritten byte.
    [[nodiscard]] Count written() const { return written_; }
    [[nodiscard]] Count failed_at() const { return failed_at_; }

private:
    /// The most iovec entries that one system call takes.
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
