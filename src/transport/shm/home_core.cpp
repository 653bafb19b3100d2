#include "transport/shm/home_core.hpp"

#include <sched.h>

#include "base/core/error.hpp"

namespace weir::transport::shm {
namespace {

bool may_use(int cores, cpu_set_t& allowed) {
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == cores;
}

}  // namespace

HomeCore::HomeCore(int local_rank, int ranks, int cores) : cores_(cores) {
    cpu_set_t allowed;
    if (cores < 2 || !may_use(cores, allowed)) return;
    for (int left = index_for(local_rank, ranks, cores); left >= 0;) {
        ++core_;
        if (CPU_ISSET(core_, &allowed)) --left;
    }
}

bool HomeCore::is_off_core() const { return exists() && sched_getcpu() != core_; }

void HomeCore::migrate() {
    cpu_set_t allowed;
    cpu_set_t home{};
    CPU_SET(core_, &home);
    if (!may_use(cores_, allowed) || !CPU_ISSET(core_, &allowed) || sched_setaffinity(0, sizeof home, &home) != 0) {
        core_ = -1;
    } else if (sched_setaffinity(0, sizeof allowed, &allowed) != 0) {
        fail_system("sched_setaffinity");
    }
}

}  // namespace weir::transport::shm
