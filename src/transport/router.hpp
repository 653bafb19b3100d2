#pragma once

#include "transport/job/wireup.hpp"
#include "transport/network.hpp"
#include "transport/shm/shm_transport.hpp"
#include "transport/single_copy.hpp"

namespace weir::transport {

class RemoteJobs;

/// Picks the way to each process: shared memory within the host, the job's network between hosts, and TCP to other
/// jobs. It polls them all, and sleeps on them all.
class Router final : public Connector {
public:
    /// Collective over the job. Rank 0's `identity` becomes the job's.
    Router(bootstrap::Launcher& launcher, const Settings& settings, Budget& budget, std::uint64_t initial_credit,
           std::uint64_t identity);
    Router(const Router&) = delete;
    Router& operator=(const Router&) = delete;
    ~Router();
    /// Collective, once no frame of the job is left to send.
    void leave(FrameHandler& handler);

    [[nodiscard]] ProcessId self() const { return self_; }
    [[nodiscard]] std::uint64_t identity() const { return wireup_.config.identity; }
    [[nodiscard]] int host_of(int rank) const {
        return wireup_.config.shared_memory ? wireup_.hosts.host_of(rank) : rank;
    }
    [[nodiscard]] bool one_host() const { return one_host_; }
    /// The ranks on this host, and those among them that share this rank's memory.
    [[nodiscard]] int host_ranks() const { return static_cast<int>(wireup_.local_ranks.size()); }
    [[nodiscard]] int sharing_ranks() const { return shm_.joined(); }
    [[nodiscard]] bool shares_memory_with(ProcessId process) const { return shm_.has(process); }
    [[nodiscard]] bool oversubscribed() const { return shm_.oversubscribed(); }
    /// Ranks that share no memory cannot be sure to count the cores alike, so for them this is false.
    [[nodiscard]] bool agreed_oversubscribed() const { return agreed_oversubscribed_; }
    [[nodiscard]] bool networked() const { return wakeup_socket_.has_value(); }
    /// A sum that the ranks which share this one's memory keep together.
    [[nodiscard]] std::atomic<Count>& budget_growth() const { return shm_.budget_growth(); }
    [[nodiscard]] Count ring_bytes() const { return shm_.touched_bytes(); }
    [[nodiscard]] std::weak_ptr<BlockPool> block_pool() const { return shm_.block_pool(); }
    [[nodiscard]] SingleCopy single_copy() const {
        return SingleCopy(agreed_oversubscribed_ ? shm_.staging_pool() : std::nullopt);
    }

    [[nodiscard]] std::unique_ptr<Channel> connect(ProcessId process) override;
    [[nodiscard]] bool connects_at_start() const { return network_ && wireup_.config.connect_at_start; }
    /// Goes on making every connection of the job. True once all are made.
    [[nodiscard]] bool preconnect_all();

    /// Listens for other jobs from the first call on.
    [[nodiscard]] RemoteJobs& remote_jobs(ListenScope scope);
    [[nodiscard]] std::optional<std::string> loss_of(ProcessId remote) const;

    /// True if anything happened.
    template <class Handler>
    bool poll(Handler& handler) {
        const bool any = shm_.poll(handler);
        return networked() ? poll_networks(handler, any) : any;
    }
    /// As the ShmTransport's, unless it is the networks' turn.
    template <class Take>
    bool try_take_next(int polls, const Take& take) {
        return (!networked() || --polls_until_network_ > 0) && shm_.try_take_next(networked() ? 1 : polls, take);
    }
    /// Has the next poll ask the networks too, which not every one does.
    void poll_all_next() { polls_until_network_ = 0; }
    bool poll_past_gaps(FrameHandler& handler) { return shm_.poll_past_gaps(handler); }

    /// As the ShmTransport's. `sleep` releases the engine's lock meanwhile.
    [[nodiscard]] std::uint32_t arm(FunctionRef<void()> ask_for_room) { return shm_.arm(ask_for_room); }
    void sleep(std::uint32_t armed, os::Nanoseconds timeout);
    void migrate_to_home_core(os::Nanoseconds now) { shm_.migrate_to_home_core(now); }
    void wake() { shm_.wake(); }
    void wake(ProcessId process) { shm_.wake(process); }

private:
    /// It is collective, and ends with a fence.
    void start_network(std::uint64_t initial_credit);
    void open_wakeup_socket();
    bool poll_networks(FrameHandler& handler, bool busy);

    bootstrap::Launcher& launcher_;
    const Settings& settings_;
    Budget& budget_;
    Wireup wireup_;
    ProcessId self_;
    shm::ShmTransport shm_;
    bool one_host_;
    bool agreed_oversubscribed_ = false;

    std::optional<shm::WakeupSocket> wakeup_socket_;
    std::unique_ptr<Network> network_;
    std::unique_ptr<RemoteJobs> remote_jobs_;
    /// Polls of shared memory alone, before the networks get their next.
    int polls_until_network_ = 0;
    bool sleeps_on_sockets_ = false;
    int preconnected_ = 0;
};

}  // namespace weir::transport
