#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "mpiexec/descriptor.hpp"
#include "mpiexec/poller.hpp"

namespace weir::mpiexec {

/// Merges what several pipes carry into one descriptor, a whole line at a time.
///
/// An unfinished line is held back for a moment, then shown, since it may be a prompt. From then on its writer has
/// the floor, and the others wait for the line's end, though not for ever. Every buffer is bounded: when the
/// destination is slow the pipes fill, and their writers block.
class LineMerger {
public:
    explicit LineMerger(int destination) : destination_(destination) {}

    /// The pipe must be nonblocking.
    void add(Descriptor pipe) { sources_.push_back({.pipe = std::move(pipe)}); }
    /// Moves what can be moved, and says what it waits for.
    void watch(Poller& poller);
    /// The writers have gone, so an empty pipe is at its end, even if some stranger holds it open.
    void expect_no_more() { writers_gone_ = true; }
    /// Adds a message of mpiexec's own, on a fresh line.
    void announce(std::string_view lines);

    [[nodiscard]] bool is_done() const;
    /// Why the destination takes nothing any more, or 0. What comes after an error is dropped.
    [[nodiscard]] int error() const { return error_; }

private:
    struct Source {
        Descriptor pipe;
        std::string held;
        /// When the line that `held` ends with began.
        Moment line_began;
        /// The bytes read since the writer last flushed. If they are whole stdio buffers, an unfinished line is no
        /// prompt: its end is in the next buffer, however long that takes to fill.
        std::size_t since_flush = 0;
    };

    void read_from(Source& source);
    void pass(Source& source, std::size_t count);
    void pass_whole_lines();
    /// These two return when they want to be called again.
    Moment serve_floor(Moment now);
    Moment offer_floor(Moment now);
    void write_queue();

    int destination_;
    std::deque<Source> sources_;
    std::string queue_;
    /// The source whose unfinished line is the last thing in the output.
    Source* floor_ = nullptr;
    Moment others_wait_since_ = never;
    std::size_t open_line_length_ = 0;
    Moment last_passed_;
    /// Who goes first, so that a slow destination starves nobody.
    std::size_t turn_ = 0;
    bool writers_gone_ = false;
    int error_ = 0;
};

}  // namespace weir::mpiexec
