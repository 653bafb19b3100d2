#pragma once

#include "p2p/progress/progress_loop.hpp"

namespace weir::p2p {

/// The parts of an engine, each handed the parts that it uses. Construction is collective over the job.
struct EngineParts {
    /// Rank 0's `identity` becomes the job's.
    EngineParts(bootstrap::Launcher& launcher, Observer& observer, Settings chosen, std::uint64_t identity)
        : settings(std::move(chosen)),
          budget(settings.memory),
          router(launcher, settings, budget, CreditManager::share_of(settings.memory, launcher.size()), identity),
          protocol(router, observer, budget, router.self().job, launcher.size(), os::random_word()),
          buffering(protocol, budget, settings,
                    {router.self(), launcher.size(), ProgressLoop::scheduling_round(router)},
                    {router.budget_growth(), router.sharing_ranks(), router.host_ranks()}),
          monitor(protocol, buffering, router.self(), launcher.size(), settings),
          loop(router, protocol, buffering, monitor) {
        budget.charge(Budget::Use::queues,
                      std::clamp<Count>(router.ring_bytes() - queue_floor, 0, settings.memory / 2));
        if (router.oversubscribed()) protocol.receiver.competing_ranks = router.host_ranks();
        protocol.peers.single_copy = router.single_copy();
    }

    /// The part of the queues that is outside the budget.
    static constexpr Count queue_floor = 768 * kib;

    const Settings settings;
    Budget budget;
    transport::Router router;
    Protocol protocol;
    BufferingPolicy buffering;
    DeadlockMonitor monitor;
    ProgressLoop loop;
};

}  // namespace weir::p2p
