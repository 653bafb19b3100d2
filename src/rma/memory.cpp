#include "rma/memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/plain_data.hpp"
#include "p2p/runtime.hpp"
#include "rma/agreement.hpp"
#include "rma/commitment.hpp"
#include "rma/hints.hpp"
#include "transport/shared_heap.hpp"

namespace weir::rma {

using transport::SharedAddress;
using transport::SharedMemory;

/// What a rank tells the others of its wish.
struct Memory::Offer {
    Count size;
    Count displacement_unit;
    Count alignment;
    /// Of memory from MPI_Alloc_mem, and otherwise empty.
    SharedAddress place;
    std::int32_t allows_gaps;
    std::int32_t has_neighbours;
};

/// Which ranks share a block with this one, and what it holds.
struct Memory::Plan {
    const Wish& wish;
    std::span<const Offer> offers;
    /// In order, and with this rank among them.
    std::vector<int> members;
    /// Whether any two ranks of the window may share a block.
    bool sharing;
    /// Whether the members map each other's parts, or share only the board.
    bool mapping;
    bool contiguous;

    /// A part with pages of its own gets them from the memory nearest to its rank.
    [[nodiscard]] Count alignment_of(int rank) const {
        const bool own_pages = !contiguous && offers[rank].size >= os::page_bytes();
        return std::max(offers[rank].alignment, own_pages ? os::page_bytes() : 1);
    }

    /// The length of the block up to the room of one member's part. Each process maps the block at another address, so
    /// a room has slack in which its own rank aligns the part. Contiguous parts are aligned as one, by the first.
    [[nodiscard]] Count bytes_before(std::size_t member) const {
        auto bytes = static_cast<Count>(members.size() * sizeof(Board::Entry));
        bool aligned = false;
        for (const int rank : std::span(members).first(allocates(wish.flavor) ? member : 0)) {
            if (contiguous && offers[rank].size == 0) continue;
            bytes += offers[rank].size + (contiguous && aligned ? 0 : alignment_of(rank));
            aligned = true;
        }
        return bytes;
    }
    [[nodiscard]] Count block_bytes() const { return bytes_before(members.size()); }
};

namespace {

constexpr transport::Purpose window_purpose{"a window", "make the window smaller"};
/// More than any host has, and little enough that the sum over a host's ranks does not overflow.
constexpr Count most_window_bytes = Count{1} << 46;

void check_wish(const Wish& wish) {
    if (wish.size < 0) fail(ErrorClass::size, "size is {}, and must not be negative", wish.size);
    if (wish.displacement_unit <= 0) {
        fail(ErrorClass::disp, "disp_unit is {}, and must be positive", wish.displacement_unit);
    }
    if (!allocates(wish.flavor)) return;
    if (const Count most = std::max(wish.size, alignment_in(wish.hints)); most > most_window_bytes) {
        fail(ErrorClass::no_mem, "the window needs {}, which is more than a process can address", size_text(most));
    }
}

template <class Value>
std::vector<Value> gather_from_all(comm::Communicator& comm, const Value& own) {
    std::vector<Value> all(comm.size());
    const auto blocks = coll::Blocks::in_a_row(comm::bytes_of(all[0]));
    coll::run(comm.team(),
              [&](coll::Channel& channel) { return coll::allgather(channel, comm::bytes_of(own), blocks); });
    return all;
}

/// Whether the two can wake each other, as ranks that take each other's locks must.
bool is_neighbour(const comm::Communicator& comm, int rank) {
    return rank == comm.rank() || p2p::engine().shares_memory_with(comm.group()[rank]);
}

/// For a rank that may be on another host, where the segment's id means nothing, or something else.
std::unique_ptr<SharedMemory> map_of_stranger(const SharedAddress& place, Count bytes, int owner) {
    try {
        return SharedMemory::map(place, bytes, window_purpose);
    } catch (const Error& error) {
        if (error.error_class() == ErrorClass::no_mem) throw;
    }
    throw Error(ErrorClass::rma_shared, text("the memory of rank {} is out of reach, as on another host", owner),
                "pass a communicator from MPI_Comm_split_type with MPI_COMM_TYPE_SHARED");
}

void warn_of_unmapped_window(const Error& cause) {
    static bool warned = false;
    if (std::exchange(warned, true)) return;
    say(
        text("weir: warning: the ranks of a host cannot map a window, so they reach it by messages, which is slower\n"
             "  cause: {}\n{}",
             cause.cause(), cause.advice().empty() ? "" : text("  try:   {}\n", cause.advice())));
}

}  // namespace

Memory::Memory(comm::Communicator& comm, const Wish& wish) : shared_(wish.flavor == Flavor::shared) {
    together(comm, [&] { check_wish(wish); });
    std::vector<int> members(comm.size());
    std::iota(members.begin(), members.end(), 0);
    if (!shared_) std::erase_if(members, [&](int rank) { return !is_neighbour(comm, rank); });

    const bool allocating = allocates(wish.flavor);
    const Offer own{.size = wish.size,
                    .displacement_unit = wish.displacement_unit,
                    .alignment = allocating ? alignment_in(wish.hints) : 1,
                    .place = transport::shared_heap::locate(wish.base, wish.size),
                    .allows_gaps = !shared_ || (wish.hints && wish.hints->says(noncontiguous_key, "true")),
                    .has_neighbours = members.size() > 1};
    const std::vector<Offer> offers = gather_from_all(comm, own);
    contiguous_ = std::any_of(offers.begin(), offers.end(), [](const Offer& offer) { return offer.allows_gaps == 0; });
    if (allocating) {
        together(comm, [&] {
            Count bytes = 0;
            for (const int rank : members) bytes += offers[rank].size;
            require_spare_memory(bytes);
        });
    }

    const auto mappable = [&](int rank) { return allocating || offers[rank].size == 0 || offers[rank].place.valid(); };
    const bool mapping = wish.flavor != Flavor::dynamic && std::all_of(members.begin(), members.end(), mappable);
    std::optional<Error> hindrance;
    if (std::any_of(offers.begin(), offers.end(), [](const Offer& offer) { return offer.has_neighbours != 0; })) {
        hindrance = carry_out(comm, {wish, offers, std::move(members), true, mapping, contiguous_});
        if (!hindrance) return;
        if (shared_) throw Error(*hindrance);
        shared_memory_.clear();
    }
    if (auto failure = carry_out(comm, {wish, offers, {comm.rank()}, false, true, contiguous_})) throw Error(*failure);
    const auto would_map = [&](const Offer& offer) {
        return offer.has_neighbours != 0 && (allocating || offer.place.valid());
    };
    if (hindrance && comm.rank() == 0 && std::any_of(offers.begin(), offers.end(), would_map))
        warn_of_unmapped_window(*hindrance);
}

std::optional<std::byte*> Memory::address_of(int rank) const {
    if (part(rank).near()) return part(rank).base;
    if (!shared_) return std::nullopt;
    if (!contiguous_) return part(rank).size > 0 ? block_ + entries()[rank].start : nullptr;
    // Each part is as far from this rank's own as the parts between them are long.
    const auto own = static_cast<int>(&board_.own() - entries());
    Count distance = 0;
    for (int between = std::min(own, rank); between < std::max(own, rank); ++between) distance += part(between).size;
    return part(own).base + (rank > own ? distance : -distance);
}

void Memory::pass_on_to_children(int rank) {
    if (const Part& near = part(rank); !shared_ && near.near()) pass_on({near.base, near.base + near.size});
}

void Memory::pass_on(std::span<std::byte> bytes) {
    // Any other memory is private, or this rank's own of MPI_Alloc_mem.
    for (const auto& memory : shared_memory_) memory->copy_on_fork(bytes);
}

std::optional<Error> Memory::carry_out(comm::Communicator& comm, const Plan& plan) {
    const int leader = plan.members.front();
    SharedAddress place;
    std::optional<Error> failure = try_together(comm, [&] {
        if (comm.rank() != leader) return;
        make_block(plan);
        if (!shared_memory_.empty()) place = shared_memory_.front()->address;
    });
    if (failure) return failure;
    if (plan.sharing) place = gather_from_all(comm, place)[leader];
    failure = try_together(comm, [&] { join_block(comm, plan, place); });
    if (failure) return failure;
    return try_together(comm, [&] {
        find_parts(comm, plan);
        if (!allocates(plan.wish.flavor)) return;
        commit(part(comm.rank()).base, plan.wish.size);
        const std::span all_parts(block_ + plan.bytes_before(0), block_ + plan.block_bytes());
        shared_ ? pass_on(all_parts) : pass_on_to_children(comm.rank());
    });
}

void Memory::make_block(const Plan& plan) {
    constexpr Count alignment = alignof(Board::Entry);
    const Count bytes = round_up(plan.block_bytes(), alignment);
    if (plan.members.size() > 1) {
        block_ = shared_memory_.emplace_back(SharedMemory::allocate(bytes, alignment, window_purpose))->base;
    } else {
        block_ = static_cast<std::byte*>(std::aligned_alloc(alignment, bytes));
        if (block_ == nullptr) throw std::bad_alloc();
        private_block_.reset(block_);
    }
    std::memset(block_, 0, plan.bytes_before(0));
}

void Memory::join_block(const comm::Communicator& comm, const Plan& plan, const SharedAddress& place) {
    if (const int leader = plan.members.front(); leader != comm.rank()) {
        shared_memory_.push_back(is_neighbour(comm, leader)
                                     ? SharedMemory::map(place, plan.block_bytes(), window_purpose)
                                     : map_of_stranger(place, plan.block_bytes(), leader));
        block_ = shared_memory_.back()->base;
    }
    const auto member = std::lower_bound(plan.members.begin(), plan.members.end(), comm.rank()) - plan.members.begin();
    Board::Entry& own = entries()[member];
    const Count room = plan.bytes_before(member);
    own.start = room + padding(block_ + room, plan.alignment_of(comm.rank()));
    own.process = comm.group()[comm.rank()];
    own.group.join(comm.rank(), comm.size());
    board_ = Board({entries(), plan.members.size()}, own);
}

void Memory::find_parts(const comm::Communicator& comm, const Plan& plan) {
    std::vector<Part> parts;
    parts.reserve(plan.offers.size());
    for (const Offer& offer : plan.offers) parts.push_back({offer.size, offer.displacement_unit});

    const auto has_bytes = [&](int rank) { return parts[rank].size > 0; };
    const auto first = std::find_if(plan.members.begin(), plan.members.end(), has_bytes);
    Count next = first != plan.members.end() ? entries()[first - plan.members.begin()].start : plan.bytes_before(0);
    for (std::size_t member = 0; member < plan.members.size(); ++member) {
        const int rank = plan.members[member];
        Part& part = parts[rank];
        const Count start = contiguous_ ? std::exchange(next, next + part.size) : entries()[member].start;
        if (!is_neighbour(comm, rank)) continue;
        part.entry = &entries()[member];
        part.mapped = plan.mapping || rank == comm.rank();
        if (!part.mapped) continue;
        if (allocates(plan.wish.flavor)) {
            // As in MPICH, an empty part has an address unless it would stand between gaps.
            part.base = part.size > 0 || contiguous_ || !shared_ ? block_ + start : nullptr;
        } else if (rank == comm.rank()) {
            part.base = static_cast<std::byte*>(plan.wish.base);
        } else if (part.size > 0) {
            shared_memory_.push_back(SharedMemory::map(plan.offers[rank].place, part.size, window_purpose));
            part.base = shared_memory_.back()->base;
        }
    }

    one_board_ = std::all_of(parts.begin(), parts.end(), [](const Part& part) { return part.entry != nullptr; });
    all_near_ = std::all_of(parts.begin(), parts.end(), [](const Part& part) { return part.near(); });
    first_nearby_ = plan.members.front();
    nearby_.assign(parts.begin() + first_nearby_, parts.begin() + plan.members.back() + 1);
    if (nearby_.size() == parts.size()) return;
    const Part model{parts[0].size, parts[0].displacement_unit};
    const auto alike = [&](const Part& part) {
        return part.size == model.size && part.displacement_unit == model.displacement_unit;
    };
    others_ = std::all_of(parts.begin(), parts.end(), alike) ? std::vector{model} : std::move(parts);
}

}  // namespace weir::rma
