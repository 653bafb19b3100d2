#include "window.hpp"

#include <algorithm>

namespace model {

Window::Window(MPI_Comm comm, Seed seed, Rng& own) : own_(own) {
    Rng shared(seed);
    int size = 0;
    MPI_Comm_dup(comm, &comm_);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size);
    flavor_ = shared.one_of({Flavor::own_memory, Flavor::special_memory, Flavor::allocated, Flavor::dynamic});
    for (int rank = 0; rank < size; ++rank) {
        const int length = shared.one_of({0, 100, 2'000, 2'000, 30'000});
        model_.push_back(words(shared.next(), length));
    }
    const Words& initial = model_[rank_];
    const auto bytes = static_cast<MPI_Aint>(initial.size() * sizeof(Word));
    own_memory_.resize(initial.size() + 1);
    memory_ = own_memory_.data();
    if (flavor_ == Flavor::special_memory) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory_);
    if (flavor_ == Flavor::allocated) {
        MPI_Win_allocate(bytes, sizeof(Word), MPI_INFO_NULL, comm, &memory_, &handle_);
    } else if (flavor_ == Flavor::dynamic) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &handle_);
        MPI_Win_attach(handle_, memory_, bytes + static_cast<MPI_Aint>(sizeof(Word)));
        addresses_.resize(size);
        MPI_Get_address(memory_, &addresses_[rank_]);
        MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, addresses_.data(), 1, MPI_AINT, comm_);
    } else {
        MPI_Win_create(memory_, bytes, sizeof(Word), MPI_INFO_NULL, comm, &handle_);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank_, 0, handle_);
    std::copy(initial.begin(), initial.end(), memory_);
    MPI_Win_unlock(rank_, handle_);
    MPI_Barrier(comm_);
}

Window::~Window() {
    if (flavor_ == Flavor::dynamic) MPI_Win_detach(handle_, memory_);
    MPI_Win_free(&handle_);
    if (flavor_ == Flavor::special_memory) MPI_Free_mem(memory_);
    MPI_Comm_free(&comm_);
}

Words Window::read_model(const Region& region) const {
    Words values(region.length);
    const Word* part = model_[region.target].data() + region.start;
    for (int word = 0; word < region.length; ++word) values[word] = part[region.type.shape.offset_of(word)];
    return values;
}

void Window::write_model(const Region& region, const Words& values) {
    Word* part = model_[region.target].data() + region.start;
    for (int word = 0; word < region.length; ++word) part[region.type.shape.offset_of(word)] = values[word];
}

MPI_Aint Window::displacement(const Region& region) const {
    if (flavor_ != Flavor::dynamic) return region.start;
    return MPI_Aint_add(addresses_[region.target], region.start * static_cast<MPI_Aint>(sizeof(Word)));
}

SharedBuffer Window::source_of(const Region& region, const Words& values) {
    buffers_.push_back(any_buffer(own_, region.unit, region.length));
    buffers_.back()->set(values);
    return buffers_.back();
}

SharedBuffer Window::buffer_for(const Region& region, const Words& expected) {
    buffers_.push_back(any_buffer(own_, region.unit, region.length));
    buffers_.back()->expect(expected);
    return buffers_.back();
}

MPI_Request* Window::maybe_request() {
    return epoch_ == Epoch::lock_all && own_.one_in(2) ? &requests_.emplace_back() : nullptr;
}

void Window::begin_access(const Region& region) {
    if (epoch_ == Epoch::single_locks)
        MPI_Win_lock(own_.one_of({MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE}), region.target, 0, handle_);
}

void Window::end_access(const Region& region) {
    if (epoch_ == Epoch::single_locks) MPI_Win_unlock(region.target, handle_);
    if (epoch_ != Epoch::lock_all || !own_.one_in(3)) return;
    own_.one_in(2) ? MPI_Win_flush(region.target, handle_) : MPI_Win_flush_local(region.target, handle_);
}

#define BUFFER(buffer) (buffer)->data(), (buffer)->count(), (buffer)->type.handle
#define TARGET(region) (region).target, displacement(region), (region).count(), (region).type.handle

void Window::put(const Region& region, int origin, const Words& values) {
    write_model(region, values);
    if (origin != rank_) return;
    const SharedBuffer source = source_of(region, values);
    begin_access(region);
    MPI_Request* request = maybe_request();
    request != nullptr ? MPI_Rput(BUFFER(source), TARGET(region), handle_, request)
                       : MPI_Put(BUFFER(source), TARGET(region), handle_);
    end_access(region);
}

void Window::get(const Region& region, int origin) {
    if (origin != rank_) return;
    const SharedBuffer result = buffer_for(region, read_model(region));
    begin_access(region);
    MPI_Request* request = maybe_request();
    request != nullptr ? MPI_Rget(BUFFER(result), TARGET(region), handle_, request)
                       : MPI_Get(BUFFER(result), TARGET(region), handle_);
    end_access(region);
}

void Window::accumulate(const Region& region, int origin, const Words& values, bool fetches) {
    const Words before = read_model(region);
    Words sums = before;
    for (int word = 0; word < region.length; ++word) sums[word] += values[word];
    write_model(region, sums);
    if (origin != rank_) return;
    const SharedBuffer source = source_of(region, values);
    begin_access(region);
    if (fetches) {
        const SharedBuffer result = buffer_for(region, before);
        MPI_Get_accumulate(BUFFER(source), BUFFER(result), TARGET(region), MPI_SUM, handle_);
    } else if (MPI_Request* request = maybe_request()) {
        MPI_Raccumulate(BUFFER(source), TARGET(region), MPI_SUM, handle_, request);
    } else {
        MPI_Accumulate(BUFFER(source), TARGET(region), MPI_SUM, handle_);
    }
    end_access(region);
}

void Window::count_up(const Region& region, const Group& origins) {
    static constexpr Word one = 1;
    Word& counter = model_[region.target][region.start];
    const auto count = static_cast<Word>(origins.size());
    for (const int origin : origins) {
        if (origin != rank_) continue;
        fetched_counters_.push_back({std::make_shared<Buffer>(Type(), std::vector{1}), counter, count});
        begin_access(region);
        MPI_Fetch_and_op(&one, fetched_counters_.back().fetched->data(), MPI_UNSIGNED, region.target,
                         displacement(region), MPI_SUM, handle_);
        end_access(region);
    }
    counter += count;
}

void Window::swap(const Region& region, int origin, bool matches, Word value) {
    Word& cell = model_[region.target][region.start];
    const Word before = std::exchange(cell, matches ? value : cell);
    if (origin != rank_) return;
    const SharedBuffer operands = buffers_.emplace_back(std::make_shared<Buffer>(Type(), std::vector{1, 1, 1}));
    operands->set({value}, 0);
    operands->set({matches ? before : ~before}, 1);
    operands->expect({before}, 2);
    Word* word = operands->data();
    begin_access(region);
    MPI_Compare_and_swap(word, word + 1, word + 2, MPI_UNSIGNED, region.target, displacement(region), handle_);
    end_access(region);
}

void Window::use(const Region& region, Rng& shared) {
    Group origins(shared.between(1, 4));
    for (int& origin : origins) origin = shared.below(model_.size());
    const auto any_values = [&] { return words(shared.next(), region.length); };
    switch (shared.below(7)) {
        case 0:
        case 1: return put(region, origins[0], any_values());
        case 2:
            for (const int origin : origins) get(region, origin);
            return;
        case 3:
            for (const int origin : origins) accumulate(region, origin, any_values(), false);
            return;
        case 4:
            // One origin's accumulates keep their order.
            for (const bool fetches : {false, true, true}) accumulate(region, origins[0], any_values(), fetches);
            return;
        case 5: return count_up(region, origins);
        default:
            const bool matches = shared.one_in(2);
            swap(region, origins[0], matches, static_cast<Word>(shared.next()));
    }
}

void Window::open_epoch(Seed seed) {
    Rng shared(seed);
    epoch_ = shared.one_of(
        {Epoch::fence, Epoch::groups, Epoch::lock_all, Epoch::single_locks, Epoch::contention, Epoch::contention});
    if (epoch_ == Epoch::contention) return contend(shared);
    if (epoch_ == Epoch::fence) MPI_Win_fence(shared.one_of({0, MPI_MODE_NOPRECEDE}), handle_);
    if (epoch_ == Epoch::lock_all) MPI_Win_lock_all(0, handle_);
    if (epoch_ == Epoch::groups) {
        MPI_Group all = MPI_GROUP_NULL;
        MPI_Win_get_group(handle_, &all);
        MPI_Win_post(all, 0, handle_);
        MPI_Win_start(all, 0, handle_);
        MPI_Group_free(&all);
    }
    std::vector<int> used(model_.size());
    for (int left = shared.between(1, 12); left > 0; --left) {
        const int target = shared.below(model_.size());
        const int unit = shared.unit();
        const int length = (shared.length() / unit + 1) * unit;
        const Region region{target, used[target], unit, length, Type::random(shared, shared.divisor_of(unit))};
        if (region.start + region.span() > static_cast<int>(model_[target].size())) continue;
        used[target] += region.span();
        use(region, shared);
    }
}

void Window::close_epoch() {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    if (epoch_ == Epoch::fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, handle_);
    if (epoch_ == Epoch::lock_all) MPI_Win_unlock_all(handle_);
    if (epoch_ == Epoch::groups) {
        MPI_Win_complete(handle_);
        MPI_Win_wait(handle_);
    }
    for (const SharedBuffer& buffer : buffers_) buffer->check("an origin's buffer");
    for (const FetchedCounter& counter : fetched_counters_) {
        if (*counter.fetched->data() - counter.first >= counter.count)
            fail("MPI_Fetch_and_op gave a value that the counter never had");
    }
    requests_.clear();
    buffers_.clear();
    fetched_counters_.clear();

    const auto check_memory = [&] {
        compare(memory_, model_[rank_].data(), static_cast<int>(model_[rank_].size()), "a window");
    };
    if (epoch_ == Epoch::fence || epoch_ == Epoch::groups) {
        check_memory();
    } else {
        MPI_Barrier(comm_);
        MPI_Win_lock(MPI_LOCK_SHARED, rank_, 0, handle_);
        check_memory();
        MPI_Win_unlock(rank_, handle_);
    }
    MPI_Barrier(comm_);
}

}  // namespace model
