#pragma once

#include "transport/meeting.hpp"
#include "transport/network.hpp"
#include "transport/shm/host.hpp"
#include "transport/single_copy.hpp"

namespace weir::transport {

class Guests;

/// Picks the way to each process: shared memory within the host, the job's network between hosts, and TCP to other
/// jobs. It polls them all, and sleeps on them all.
class Router final : public Connector {
public:
    /// Collective over the job. Rank 0's `identity` becomes the job's.
    Router(bootstrap::Launcher& launcher, const Settings& settings, Budget& budget, std::uint64_t greeting,
           std::uint64_t identity);
    Router(const Router&) = delete;
    Router& operator=(const Router&) = delete;
    ~Router();
    /// Collective, once no frame of the job is left to send.
    void leave(FrameHandler& handler);

    [[nodiscard]] ProcessId self() const { return self_; }
    [[nodiscard]] std::uint64_t identity() const { return meeting_.terms.identity; }
    [[nodiscard]] int host_of(int rank) const {
        return meeting_.terms.shared_memory ? meeting_.hosts.host_of(rank) : rank;
    }
    [[nodiscard]] bool one_host() const { return one_host_; }
    /// The ranks on this host, and those among them that share this rank's memory.
    [[nodiscard]] int host_ranks() const { return static_cast<int>(meeting_.neighbours.size()); }
    [[nodiscard]] int sharing_ranks() const { return host_.attached(); }
    [[nodiscard]] bool shares_memory_with(ProcessId process) const { return host_.has(process); }
    [[nodiscard]] bool crowded() const { return host_.crowded(); }
    /// Ranks that share no memory cannot be sure to count the cores alike, so for them this is false.
    [[nodiscard]] bool agreed_crowded() const { return agreed_crowded_; }
    [[nodiscard]] bool networked() const { return bell_.has_value(); }
    /// A sum that the ranks which share this one's memory keep together.
    [[nodiscard]] std::atomic<Count>& budget_growth() const { return host_.budget_growth(); }
    [[nodiscard]] Count ring_bytes() const { return host_.reach(); }
    [[nodiscard]] std::weak_ptr<Commons> commons() const { return host_.commons(); }
    [[nodiscard]] SingleCopy single_copy() const { return SingleCopy(agreed_crowded_ ? host_.depot() : std::nullopt); }

    [[nodiscard]] std::unique_ptr<Channel> connect(ProcessId process) override;
    [[nodiscard]] bool connects_at_start() const { return network_ && meeting_.terms.connect_at_start; }
    /// Goes on making every connection of the job. True once all are made.
    [[nodiscard]] bool meet_all();

    /// Listens for other jobs from the first call on.
    [[nodiscard]] Guests& guests(Reach reach);
    [[nodiscard]] std::optional<std::string> loss_of(ProcessId guest) const;

    /// True if anything happened.
    template <class Handler>
    bool poll(Handler& handler) {
        const bool any = host_.poll(handler);
        return networked() ? poll_networks(handler, any) : any;
    }
    /// As the Host's, unless it is the networks' turn.
    template <class Take>
    bool offer_next(int turns, const Take& take) {
        return (!networked() || --until_networks_ > 0) && host_.offer_next(networked() ? 1 : turns, take);
    }
    /// Has the next poll ask the networks too, which not every one does.
    void poll_all_next() { until_networks_ = 0; }
    bool poll_past_gaps(FrameHandler& handler) { return host_.poll_past_gaps(handler); }

    /// As the Host's. `sleep` releases the engine's lock meanwhile.
    [[nodiscard]] std::uint32_t arm(FunctionRef<void()> ask_for_room) { return host_.arm(ask_for_room); }
    void sleep(std::uint32_t armed, os::Nanoseconds timeout);
    void drift_home(os::Nanoseconds now) { host_.drift_home(now); }
    void wake() { host_.wake(); }
    void wake(ProcessId process) { host_.wake(process); }

private:
    /// It is collective, and ends with a fence.
    void start_network(std::uint64_t greeting);
    void install_bell();
    bool poll_networks(FrameHandler& handler, bool busy);

    bootstrap::Launcher& launcher_;
    const Settings& settings_;
    Budget& budget_;
    Meeting meeting_;
    ProcessId self_;
    shm::Host host_;
    bool one_host_;
    bool agreed_crowded_ = false;

    std::optional<shm::Bell> bell_;
    std::unique_ptr<Network> network_;
    std::unique_ptr<Guests> guests_;
    /// Polls of shared memory alone, before the networks get their next.
    int until_networks_ = 0;
    bool sleeps_on_sockets_ = false;
    int met_ = 0;
};

}  // namespace weir::transport
