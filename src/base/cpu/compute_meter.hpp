#pragma once

#include "base/os/os.hpp"

namespace weir {

/// Tells a rank that computes from one that only waits, polls, sleeps or communicates.
///
/// While calls are timed, the processor time inside them is set aside, and so is that of short stretches between them.
/// The rest is computing, as is all time while calls are not timed. The engine's lock guards it.
class ComputeMeter {
public:
    /// From inside a call: times calls for a while. It costs each of them two system calls.
    static void keep_timing(bool polling);

    /// The meter's state at one moment, from which on a rank is judged.
    class Sample {
    public:
        Sample() = default;
        explicit Sample(os::Nanoseconds now);

        /// Zero for a reading that was never taken.
        [[nodiscard]] os::Nanoseconds time() const { return time_; }
        /// A rank of a `oversubscribed` host gets only a part of a core when it computes.
        [[nodiscard]] bool computed_since(os::Nanoseconds now, bool oversubscribed) const;

    private:
        os::Nanoseconds time_ = 0;
        os::Nanoseconds used_ = 0;
        os::Nanoseconds excluded_time_ = 0;
    };

    /// For Call.
    static void on_enter() noexcept;
    static void on_leave() noexcept;
};

}  // namespace weir
