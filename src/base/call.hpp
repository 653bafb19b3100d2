#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace weir {

class RefCounted;

/// The static description of a call. The generator writes one for each MPI function.
struct CallInfo {
    enum Class : std::uint8_t {
        ordinary,
        /// A test or a nonblocking probe, whose time counts as waiting if nothing moves.
        poll,
        /// The call returns a handle that the program need not, or must not, free.
        returns_unowned,
        /// Weir's own work, such as the progress thread's. The observer is not told that it begins.
        internal,
    };

    /// The name comes first, where `weir top` reads it from another process.
    char name[46];
    Class call_class = ordinary;
    bool large_count = false;

    /// The name without "_c". A function and its large-count variant match each other in a collective.
    [[nodiscard]] std::string_view generic_name() const {
        const std::string_view whole = name;
        return whole.substr(0, whole.size() - (large_count ? std::string_view("_c").size() : 0));
    }
};

/// The scope of one MPI call. It holds the global lock if locking is enabled, as it is when threads may call at once.
class Call {
public:
    /// The entry flags take a call off its fast path. They share a word, so that together they cost one branch.
    using Flags = std::atomic<std::uint32_t>;
    enum Flag : std::uint32_t { threads = 1, recorded = 2, watched = 4, timed = 8 };

    /// Is told when a call begins and ends, if `recorded` (for a report) or `watched` (by `weir top`) is set.
    class CallObserver {
    public:
        virtual void on_enter(const CallInfo& call) noexcept = 0;
        /// While `observed_calls` is not zero, this runs at the exit from unobserved calls too.
        virtual void on_leave() noexcept = 0;

    protected:
        ~CallObserver() = default;
    };

    static constexpr CallInfo no_call{"", CallInfo::internal};

    /// The communicator, window or file of a call that may wait for others.
    struct WaitObject {
        /// Values of `root` for a collective that has no root, and for a call that is no collective.
        static constexpr int no_root = INT32_MIN;
        static constexpr int not_collective = no_root + 1;

        const CallInfo* call;
        const RefCounted* object;
        int root;
    };

    /// `info` must last as long as the process.
    explicit Call(const CallInfo& info) {
        if (entry_flags().load(std::memory_order_relaxed) != 0) [[unlikely]]
            enter(info);
        info_ = &info;
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
        if (exit_flags_.load(std::memory_order_relaxed) != 0) [[unlikely]]
            leave();
    }

    /// The MPI function that holds the lock, for warnings and reports.
    [[nodiscard]] static const CallInfo* const& info() { return info_; }
    [[nodiscard]] static const char* name() { return info_->name; }
    [[nodiscard]] static bool threaded() { return (exit_flags_.load(std::memory_order_relaxed) & exit_unlock) != 0; }

    /// The address of the futex on which a thread sleeps while it waits for the global lock.
    [[nodiscard]] static const void* lock_address() { return &mutex_; }

    /// The wait object that was set last. It belongs to the current call only if its `call` is `info()`.
    [[nodiscard]] static const WaitObject& wait_object() { return wait_object_; }
    static void set_wait_object(const RefCounted& object, int root) { wait_object_ = {info_, &object, root}; }

    /// Turn the global lock on and off, from inside a call. `disable_locking` requires that no other call is running.
    static void enable_locking();
    static void disable_locking();

    /// Sets the observer, and moves the entry flags to `entry_flags`, where other processes can set `watched`. That
    /// word must last as long as the process.
    static void set_observer(CallObserver& observer, Flags& entry_flags);
    [[nodiscard]] static unsigned observed_calls() {
        return exit_flags_.load(std::memory_order_relaxed) / exit_count_unit;
    }
    static void count_observed_call(int change) { exit_flags_ += exit_count_unit * change; }

    /// Whether the entry to and the exit from every call are reported to the ComputeMeter.
    [[nodiscard]] static bool timing() { return (exit_flags_.load(std::memory_order_relaxed) & exit_timed) != 0; }
    static void set_timing(bool on);

    /// Releases the global lock around sleeps and user callbacks, so that any thread, this one too, can call MPI.
    class Pause {
    public:
        Pause() : saved_info_(info_), saved_object_(wait_object_) {
            if (threaded()) mutex_.unlock();
        }
        Pause(const Pause&) = delete;
        Pause& operator=(const Pause&) = delete;
        ~Pause() {
            if (threaded()) lock();
            info_ = saved_info_;
            wait_object_ = saved_object_;
        }

    private:
        const CallInfo* saved_info_;
        WaitObject saved_object_;
    };

private:
    enum ExitFlag : unsigned { exit_unlock = 1, exit_timed = 2, exit_count_unit = 4 };

    [[nodiscard]] static Flags& entry_flags() { return *entry_flags_.load(std::memory_order_relaxed); }
    [[gnu::noinline]] static void enter(const CallInfo& info) noexcept;
    [[gnu::noinline]] static void leave() noexcept;
    [[gnu::noinline]] static void lock() noexcept;

    static inline Flags local_entry_flags_ = 0;
    static inline std::atomic<Flags*> entry_flags_ = &local_entry_flags_;
    /// What a call must do at its exit. The two lowest bits are `threaded` and `timing`; the rest is `observed_calls`.
    static inline std::atomic<unsigned> exit_flags_ = 0;
    static inline const CallInfo* info_ = &no_call;
    static inline WaitObject wait_object_{};
    static inline CallObserver* observer_ = nullptr;
    static inline std::mutex mutex_;
};

}  // namespace weir
