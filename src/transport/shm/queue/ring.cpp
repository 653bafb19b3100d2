#include "transport/shm/queue/ring.hpp"

#include <linux/mman.h>
#include <sys/mman.h>

#include <cerrno>
#include <new>

namespace weir::transport::shm {
namespace {

void map_pages(std::byte* start, const std::byte* end) {
    // Kernels before 5.14, or with larger pages, return EINVAL. The pages are then faulted in on first use.
    if (madvise(start, end - start, MADV_POPULATE_WRITE) != 0 && errno == ENOMEM) throw std::bad_alloc();
}

}  // namespace

void Ring::map_whole() const { map_pages(reinterpret_cast<std::byte*>(slots), reply_buffer(reply_count)); }

void Ring::map_slots() {
    map_pages(reinterpret_cast<std::byte*>(slots), area);
    area_unmapped = true;
}

void Ring::map_area() {
    area_unmapped = false;
    map_pages(area, reply_buffer(reply_count));
}

}  // namespace weir::transport::shm
