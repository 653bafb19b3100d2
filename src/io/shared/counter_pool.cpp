#include "io/shared/counter_pool.hpp"

#include <map>
#include <numeric>

#include "base/core/error.hpp"

namespace weir::io {
namespace {

using transport::SharedMemory;

static_assert(std::atomic<Count>::is_always_lock_free);

constexpr Count slots_in_pool = 4096;
constexpr Count pool_bytes = slots_in_pool * sizeof(CounterArray);
constexpr transport::MemoryPurpose pool_purpose{"the shared pointers of files", "close some files"};

/// Keyed by segment id. Never destroyed, since files that the program never closes outlive the static objects.
std::map<int, CounterPool*>& mapped_pools() {
    static auto& pools = *new std::map<int, CounterPool*>;
    return pools;
}

}  // namespace

CounterPool::CounterPool(std::unique_ptr<SharedMemory> memory) : memory_(std::move(memory)) {
    mapped_pools()[id()] = this;
}

CounterPool::~CounterPool() { mapped_pools().erase(id()); }

Ref<CounterPool> CounterPool::with_free_slot() {
    for (const auto& [id, pool] : mapped_pools()) {
        if (!pool->free_slots_.empty()) return pool;
    }
    Ref<CounterPool> pool(new CounterPool(SharedMemory::create(pool_bytes, pool_purpose)));
    pool->free_slots_.resize(slots_in_pool);
    std::iota(pool->free_slots_.rbegin(), pool->free_slots_.rend(), 0);
    return pool;
}

Ref<CounterPool> CounterPool::map(int id) {
    const auto known = mapped_pools().find(id);
    return known != mapped_pools().end() ? known->second
                                         : new CounterPool(SharedMemory::map({id}, pool_bytes, pool_purpose));
}

CounterArray& CounterPool::at(Count slot) const {
    if (slot < 0 || slot >= slots_in_pool) {
        fail(ErrorClass::intern, "the slot {} of a file lies outside its segment", slot);
    }
    return reinterpret_cast<CounterArray*>(memory_->base)[slot];
}

Count CounterPool::take_slot() {
    const Count slot = free_slots_.back();
    free_slots_.pop_back();
    for (std::atomic<Count>& counter : at(slot)) counter = 0;
    return slot;
}

}  // namespace weir::io
