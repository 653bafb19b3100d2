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
        // A creator in another PID namespace shows as 0.
        if (!ours || segment.shm_cpid <= 0) continue;
        if (kill(segment.shm_cpid, 0) == 0 || errno != ESRCH) continue;
        // A segment that is still attached is marked too, since the kernel may free a dead process's address space
        // late. EINVAL and EIDRM mean that another agent has removed the segment first.
        if (shmctl(id, IPC_RMID, nullptr) != 0 && errno != EINVAL && errno != EIDRM) {
            print_stderr("weir: warning: cannot remove shared memory that a killed rank left; `ipcs -m` lists it\n");
        }
    }
}

}  // namespace weir
