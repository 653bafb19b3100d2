#pragma once

#include <map>

#include "diagnosis/report/profiler.hpp"
#include "diagnosis/status_publisher.hpp"
#include "introspection/call_site.hpp"
#include "p2p/process.hpp"

namespace weir::diagnosis {

/// Passes what the engine and the calls tell to the parts of this layer that are switched on. The bindings complete it
/// with what only they know: MPI_T, and the objects that the program has handles of.
class DiagnosisObserver : public p2p::Observer {
public:
    [[nodiscard]] static DiagnosisObserver& of_this_process() {
        return static_cast<DiagnosisObserver&>(p2p::this_process.observer());
    }

    /// Communicators, windows and files.
    virtual void for_each_context_owner(FunctionRef<void(const RefCounted&)> visit) const = 0;
    /// From now on, the bindings note where each handle is made.
    virtual void track_handles() = 0;
    /// The noted handles that still exist. `noun` is as in "datatype".
    virtual void for_each_tracked(
        FunctionRef<void(const char* noun, const char* call, introspection::CallSite)> visit) const = 0;

protected:
    ~DiagnosisObserver() = default;

private:
    void on_start() override;
    void on_stop() noexcept override;
    void on_enter(const CallInfo& call) noexcept override;
    void on_leave() noexcept override;
    PeerText describe_peer(Direction way, const p2p::Peer* peer, const p2p::Envelope& envelope) override;
    void on_wait_begins(p2p::WaitRecord& wait) noexcept override;
    void on_idle(p2p::WaitRecord& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) noexcept override;
    void on_wait_ends(p2p::WaitRecord& wait) noexcept override;
    std::string rank_state(p2p::ReportReason reason, p2p::WaitRecord& wait) override;
    void on_rank_states(p2p::ReportReason reason, std::string_view lines) override;
    void on_partner_finalized(p2p::WaitRecord& wait, int partner) override;
    [[noreturn]] void on_process_lost(ProcessId self, ProcessId lost, std::string_view cause) override;
    void on_send(p2p::SendRequest& send) override;
    bool types_mismatch(const p2p::ReceiveRequest& receive, std::uint64_t label) noexcept override;
    [[noreturn]] void fail_type_mismatch(const p2p::ReceiveRequest& receive) override;

    std::optional<StatusPublisher> publisher_;
    std::optional<Profiler> profiler_;
    /// The labels of mistyped messages, until their receives are completed.
    std::map<const p2p::ReceiveRequest*, std::uint64_t> mismatched_labels_;
};

}  // namespace weir::diagnosis
