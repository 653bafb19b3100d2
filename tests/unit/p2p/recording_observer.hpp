#pragma once

#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "p2p/deadlock/deadlock_monitor.hpp"

namespace weir::p2p::test {

/// Thrown where the library would end the job.
struct ProcessLost : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Stands in for the layers above the engine, and records what they would be told.
class RecordingObserver final : public Observer {
public:
    struct Report {
        ReportReason reason;
        std::string lines;
    };

    std::vector<Report> reports;
    std::vector<Event> events;
    int waits_begun = 0;
    int idle_calls = 0;
    int waits_ended = 0;

private:
    void on_event(Event event, const EventValues& /*values*/) noexcept override { events.push_back(event); }
    void on_wait_begins(WaitRecord& wait) noexcept override {
        ++waits_begun;
        wait.report_end = true;
    }
    void on_idle(WaitRecord& /*wait*/, os::Nanoseconds /*now*/, os::Nanoseconds /*quiet_since*/) noexcept override {
        ++idle_calls;
    }
    void on_wait_ends(WaitRecord& /*wait*/) noexcept override { ++waits_ended; }
    std::string rank_state(ReportReason /*reason*/, WaitRecord& /*wait*/) override { return "waits\n"; }
    void on_rank_states(ReportReason reason, std::string_view lines) override {
        reports.push_back({reason, std::string(lines)});
    }
    [[noreturn]] void on_process_lost(ProcessId /*self*/, ProcessId /*lost*/, std::string_view cause) override {
        throw ProcessLost(std::string(cause));
    }

    void on_enter(const CallInfo& /*call*/) noexcept override {}
    void on_leave() noexcept override {}
    void on_start() override {}
    void on_stop() noexcept override {}
    PeerText describe_peer(Direction /*direction*/, const Peer* /*peer*/, const Envelope& /*envelope*/) override {
        return {};
    }
    void on_partner_finalized(WaitRecord& /*wait*/, int /*partner*/) override {}
    void on_send(SendRequest& /*send*/) override {}
    bool types_mismatch(const ReceiveRequest& /*receive*/, std::uint64_t /*label*/) noexcept override { return false; }
    [[noreturn]] void fail_type_mismatch(const ReceiveRequest& /*receive*/) override { std::abort(); }
};

}  // namespace weir::p2p::test
