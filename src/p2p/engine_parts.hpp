#pragma once

#include "p2p/wait_loop.hpp"

namespace weir::p2p {

/// Everything that the engine is made of. Making it is collective over the job.
struct EngineParts {
    EngineParts(bootstrap::Launcher& launcher, const Settings& settings)
        : self{0, launcher.rank()},
          budget(settings.memory),
          host(launcher, settings, Lender::share_of(settings.memory, launcher.size())),
          protocol(host, budget, launcher.size(), os::random_word()),
          relief(protocol.sender, budget, settings, self, launcher.size()),
          standstill(protocol.peers, relief, self, launcher.size()),
          loop(host, protocol, relief, standstill) {
        budget.charge(Budget::Use::queues, std::clamp<Count>(host.reach() - queue_floor, 0, settings.memory / 2));
    }

    /// The part of the queues that is outside the budget.
    static constexpr Count queue_floor = 768 * kib;

    ProcessId self;
    Budget budget;
    transport::shm::Host host;
    Protocol protocol;
    Relief relief;
    Standstill standstill;
    WaitLoop loop;
};

}  // namespace weir::p2p
