#pragma once

#include "introspection/status_page.hpp"
#include "p2p/deadlock/deadlock_monitor.hpp"

namespace weir::diagnosis {

/// Keeps this rank's status page up to date. Unless another process watches the rank, only long waits are published.
class StatusPublisher {
public:
    /// The engine must have started.
    StatusPublisher();

    [[nodiscard]] Call::Flags& entry_flags() { return page_.entry_flags; }

    void on_enter(const char* name, os::Nanoseconds now);
    void on_leave(os::Nanoseconds now);
    void on_idle(p2p::WaitRecord& wait, os::Nanoseconds now, os::Nanoseconds quiet_since);
    void on_wait_ends(const p2p::WaitRecord& wait);

private:
    [[nodiscard]] bool still_watched(os::Nanoseconds now);
    void read_counters(os::Nanoseconds now);

    introspection::StatusPage& page_ = introspection::StatusPage::own();
    introspection::RankSnapshot snapshot_;
    const p2p::WaitRecord* published_ = nullptr;
    os::Nanoseconds published_at_ = 0;
    bool site_published_ = false;
    std::uint64_t published_progress_ = 0;
};

}  // namespace weir::diagnosis
