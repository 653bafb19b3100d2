#pragma once

#include "mpiexec/notice.hpp"
#include "mpiexec/poller.hpp"

namespace weir::mpiexec {

/// The children of one process of the launcher. Notices go down through it to the ranks, and come up from them.
///
/// The supervisor's crew is always agents, so that someone is left to end the ranks if it is killed. An agent's crew
/// is ranks, or more agents where it has not the descriptors for so many ranks.
class Crew {
public:
    virtual ~Crew() = default;

    virtual void deliver(const Notice& notice) = 0;
    virtual void watch(Poller& poller) = 0;
    /// Whether every process has ended, and been reported.
    [[nodiscard]] virtual bool is_gone() const = 0;
};

}  // namespace weir::mpiexec
