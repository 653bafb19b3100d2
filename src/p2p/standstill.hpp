#pragma once

#include "base/call.hpp"
#include "p2p/census.hpp"
#include "p2p/finalized_partners.hpp"
#include "p2p/relief.hpp"

namespace weir::p2p {

class Standstill;

/// One thread that is inside a blocking call, or one call of the MPI_Test family. It is among the rank's waits for its
/// lifetime.
class Wait {
public:
    Wait(Standstill& standstill, FunctionRef<bool()> done, Awaited awaited, bool polls = false);
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

    const CallInfo* call = Call::info();
    const Call::Subject subject = Call::subject();
    FunctionRef<bool()> done;
    Awaited awaited;
    bool polls;
    Links<Wait> links;
    /// When it began to idle, and since when it is known to wait for a rank in MPI_Finalize. Zero until then.
    os::Nanoseconds began = 0;
    os::Nanoseconds hopeless_since = 0;

    // The witness's notes.
    bool witnessed = false;
    int partner = -1;
    os::Nanoseconds since = 0;
    os::Nanoseconds timed_from = 0;
    std::uint64_t place = 0;

private:
    Standstill& standstill_;
};

/// This rank's side of the census: what it says of itself, and what it does when the job stands still.
class Standstill final : private Census::Member {
public:
    Standstill(Protocol& protocol, Relief& relief, ProcessId self, int ranks, const Settings& settings)
        : census_(protocol.peers, self, ranks, settings.standstill_warning * os::second),
          finalized_partners_(protocol, self),
          peers_(protocol.peers),
          relief_(relief),
          self_(self),
          holds_deadlock_(settings.hold_deadlock) {}

    void on_frame(ProcessId from, transport::Header header, std::span<const std::byte> payload);

    /// Ends the job with a report if the wait's partner is in MPI_Finalize, and answers others' questions about that.
    void look_for_finalized_partner(Wait& wait, IdleTurn& turn);

    /// For a rank that has had nothing to do since `quiet_since`. The wait is the calling thread's.
    void take_part(Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since);

    [[nodiscard]] Witness& witness() const { return peers_.witness; }
    [[nodiscard]] bool job_finished() const { return census_.finished(); }
    [[nodiscard]] bool every_thread_is_blocked() const;

    List<Wait, &Wait::links> waits;
    /// Set once the rank is in MPI_Finalize.
    bool finishing = false;

private:
    [[nodiscard]] std::uint32_t flags() override;
    [[nodiscard]] std::optional<Envelope> wanted() override;
    void obey(const Census::Order& order) override;
    [[nodiscard]] std::string account(Occasion occasion) override;
    void on_accounts(Occasion occasion, std::string_view lines) override { witness().on_accounts(occasion, lines); }

    void judge_work(const Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since);
    void for_each_awaited(FunctionRef<void(Request&)> visit) const;

    Census census_;
    FinalizedPartners finalized_partners_;
    Peers& peers_;
    Relief& relief_;
    ProcessId self_;
    Wait* taking_part_ = nullptr;
    os::Nanoseconds quiet_for_ = 0;
    bool holds_deadlock_;
    bool told_of_finalized_partner_ = false;
    /// Of a rank that polls or has threads, over the latest stretch of its quiet time.
    bool computes_ = true;
    WorkMeter::Reading work_;
};

inline Wait::Wait(Standstill& standstill, FunctionRef<bool()> done, Awaited awaited, bool polls)
    : done(done), awaited(awaited), polls(polls), standstill_(standstill) {
    standstill_.waits.push_back(*this);
    if (Call::watched_calls() != 0) standstill_.witness().on_wait_begins(*this);
}

inline Wait::~Wait() {
    standstill_.waits.remove(*this);
    if (witnessed) standstill_.witness().on_wait_ends(*this);
}

}  // namespace weir::p2p
