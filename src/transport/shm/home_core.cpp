#include "transport/shm/home_core.hpp"

#include <sched.h>

#include "base/core/error.hpp"
#include "base/cpu/topology.hpp"

namespace weir::transport::shm {

HomeCore::HomeCore(int local_rank, int ranks, int cores) : cores_(cores) {
    const cpu::CpuSet allowed = cpu::CpuSet::of(0).value_or(cpu::CpuSet{});
    if (cores < 2 || allowed.count() != cores) return;
    for (int left = index_for(local_rank, ranks, cores); left >= 0;) {
        ++core_;
        if (allowed.contains(core_)) --left;
    }
}

bool HomeCore::is_off_core() const { return exists() && sched_getcpu() != core_; }

void HomeCore::migrate() {
    const cpu::CpuSet allowed = cpu::CpuSet::of(0).value_or(cpu::CpuSet{});
    cpu::CpuSet home;
    home.add(core_);
    if (allowed.count() != cores_ || !allowed.contains(core_) || !home.bind()) {
        core_ = -1;
    } else if (!allowed.bind()) {
        fail_system("sched_setaffinity");
    }
}

}  // namespace weir::transport::shm
