#pragma once

#include "io/file_state.hpp"
#include "io/file_view.hpp"
#include "p2p/message.hpp"

namespace weir::io {

/// Holes up to this length cost less to read, and to write back, than another system call does.
inline constexpr Count max_sieved_hole = 16 * kib;
/// A run of this length is worth a system call of its own, which spares it a copy.
inline constexpr Count long_run_bytes = 64 * kib;

/// One rank's read or write, checked and placed.
struct FileAccess {
    IoDirection direction = IoDirection::read;
    Ref<const FileView> view;
    p2p::HeldBuffer memory;
    /// Its positions in the view.
    Count first = 0;
    Count end = 0;

    [[nodiscard]] Count bytes() const { return end - first; }
    [[nodiscard]] bool writes() const { return direction == IoDirection::write; }
    /// What an access that is not empty spans of the file, if the view ascends.
    [[nodiscard]] Count first_offset() const { return view->offset_at(first); }
    [[nodiscard]] Count end_offset() const { return view->offset_at(end - 1) + 1; }
};

/// An Outcome whose bytes are those of memory, with the position that the access has reached.
struct AccessResult : Outcome {
    Count position = 0;
};

}  // namespace weir::io
