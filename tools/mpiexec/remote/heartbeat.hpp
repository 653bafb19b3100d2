#pragma once

#include <chrono>

#include "mpiexec/control/line_channel.hpp"
#include "mpiexec/remote/liveness_probe.hpp"
#include "mpiexec/util/poller.hpp"

namespace weir::mpiexec {

/// Tells a link between two hosts that is cut from one that is idle, slow or stopped. Any byte is a sign of
/// life, and so is what the kernel knows of the other end.
/// It counts its own beats and not the time, so a pause of this process is never blamed on the other end.
class Heartbeat {
public:
    /// The child gives up a little sooner, so that nothing is left beyond a cut when mpiexec exits.
    enum class End { parent, child };

    Heartbeat(std::chrono::seconds link_timeout, End end);

    /// Beats if it is time. False once the other end has been silent for too long.
    [[nodiscard]] bool tick(LineChannel& channel, Poller& poller);
    void set_peer(LivenessProbe probe) {
        peer_ = std::move(probe);
        missed_beats_ = 0;
    }
    /// Silence is no fault while the other end is known to be suspended.
    void set_suspended(bool suspended) { suspended_ = suspended; }

private:
    LivenessProbe peer_;
    std::chrono::milliseconds period_;
    long max_missed_;
    long missed_beats_ = 0;
    TimePoint next_beat_ = Clock::now();
    bool suspended_ = false;
};

}  // namespace weir::mpiexec
