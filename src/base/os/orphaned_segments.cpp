#include "base/os/orphaned_segments.hpp"

#include <sys/shm.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/core/text.hpp"

namespace weir {

void remove_orphaned_segments() noexcept {
    shm_info table{};
    const int last_index = shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&table));
    for (int index = 0; index <= last_index; ++index) {
        shmid_ds segment{};
        const int id = shmctl(index, SHM_STAT, &segment);
        const ipc_perm& access = segment.shm_perm;
        const bool ours =
            id >= 0 && access.__key == IPC_PRIVATE && access.mode == segment_mode && access.cuid == geteuid();
        // A maker in another namespace shows as 0.
        if (!ours || segment.shm_cpid <= 0) continue;
        // An attached one is marked too, since the kernel may free a dead process's address space late.
        if (kill(segment.shm_cpid, 0) == 0 || errno != ESRCH) continue;
        // Another agent may have been first.
        if (shmctl(id, IPC_RMID, nullptr) != 0 && errno != EINVAL && errno != EIDRM) {
            print_stderr("weir: warning: cannot remove shared memory that a killed rank left; `ipcs -m` lists it\n");
        }
    }
}

}  // namespace weir
