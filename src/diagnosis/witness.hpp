#pragma once

#include <map>

#include "diagnosis/display.hpp"
#include "diagnosis/recorder.hpp"
#include "evidence/place.hpp"
#include "p2p/runtime.hpp"

namespace weir::diagnosis {

/// Passes what the engine and the calls tell to the parts of this layer that are switched on. The bindings complete it
/// with what only they know: MPI_T, and the objects that the program has handles of.
class Diagnosis : public p2p::Witness {
public:
    [[nodiscard]] static Diagnosis& of_this_process() { return static_cast<Diagnosis&>(p2p::this_process.witness()); }

    /// Communicators, windows and files.
    virtual void for_each_subject(FunctionRef<void(const Counted&)> visit) const = 0;
    /// From now on, the bindings note where each handle is made.
    virtual void note_handles() = 0;
    /// The noted handles that still exist. `noun` is as in "datatype".
    virtual void for_each_noted(FunctionRef<void(const char* noun, const char* call, evidence::Place)> visit) const = 0;

protected:
    ~Diagnosis() = default;

private:
    void on_start() override;
    void on_stop() noexcept override;
    void on_enter(const CallInfo& call) noexcept override;
    void on_leave() noexcept override;
    Mention mention(Way way, const p2p::Peer* peer, const p2p::Envelope& envelope) override;
    void on_wait_begins(p2p::Wait& wait) noexcept override;
    void on_idle(p2p::Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) noexcept override;
    void on_wait_ends(p2p::Wait& wait) noexcept override;
    std::string account(p2p::Occasion occasion, p2p::Wait& wait) override;
    void on_accounts(p2p::Occasion occasion, std::string_view lines) override;
    void on_partner_finalized(p2p::Wait& wait, int partner) override;
    [[noreturn]] void on_process_lost(ProcessId self, ProcessId lost, std::string_view cause) override;
    void on_send(p2p::SendRequest& send) override;
    bool objects_to(const p2p::ReceiveRequest& receive, std::uint64_t label) noexcept override;
    [[noreturn]] void fail_mistyped(const p2p::ReceiveRequest& receive) override;

    std::optional<Display> display_;
    std::optional<Recorder> recorder_;
    /// The labels of mistyped messages, until their receives are completed.
    std::map<const p2p::ReceiveRequest*, std::uint64_t> objections_;
};

}  // namespace weir::diagnosis
