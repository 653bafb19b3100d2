#include "transport/shm/ring.hpp"

#include <linux/mman.h>
#include <sys/mman.h>

#include <cerrno>
#include <new>

namespace weir::transport::shm {

void map_pages(const Ring& ring) {
    const auto bytes =
        static_cast<std::size_t>(ring.shuttle(ring.shuttle_count) - reinterpret_cast<std::byte*>(ring.slots));
    // Kernels before 5.14, and those with larger pages, say EINVAL. Then the pages are mapped as they are used.
    if (madvise(ring.slots, bytes, MADV_POPULATE_WRITE) != 0 && errno == ENOMEM) throw std::bad_alloc();
}

}  // namespace weir::transport::shm
