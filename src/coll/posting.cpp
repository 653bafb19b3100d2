#include "coll/posting.hpp"

#include "base/error.hpp"
#include "coll/patterns.hpp"
#include "p2p/runtime.hpp"

namespace weir::coll {
namespace {

using datatype::bytes_at;
using transport::Commons;

/// So that the root can write one piece while another is read, and leave lots for tables.
constexpr int most_lots = Commons::lots / 8;

/// The start of a lease. The piece follows it.
struct alignas(cache_line) Poster {
    std::atomic<int> readers_left;
};

/// What the root says of each piece. With no lots, the piece follows in messages.
struct Notice {
    static constexpr std::uint64_t genuine = 0x9d5e'7a31'c4b8'62f1;

    Commons::Lease lease;
    Count whole_bytes = 0;
    /// A root with too little data to post sends that instead, which must not pass for a lease.
    std::uint64_t seal = genuine;
};

Count longest_piece(const Commons& commons) { return most_lots * commons.lot_bytes() - Count{sizeof(Poster)}; }

Commons::Lease post(Commons& commons, const Buffer& data, Count offset, Count bytes, int readers) {
    const Commons::Lease lease =
        commons.rent(static_cast<int>((bytes + Count{sizeof(Poster)} - 1) / commons.lot_bytes() + 1));
    if (lease.count == 0) return lease;
    const std::span<std::byte> memory = commons.memory_of(lease);
    new (memory.data()) Poster{readers};
    datatype::pack(data, offset, memory.subspan(sizeof(Poster), bytes));
    return lease;
}

void read(Commons& commons, Commons::Lease lease, const Buffer& data, Count offset, Count bytes) {
    const std::span<std::byte> memory = commons.memory_of(lease);
    if (bytes > 0) datatype::unpack(memory.subspan(sizeof(Poster), bytes), data, offset);
    if (--reinterpret_cast<Poster*>(memory.data())->readers_left == 0) commons.give_back(lease);
}

void check_length(const Notice& notice, Count bytes, int root) {
    if (notice.seal == Notice::genuine && notice.whole_bytes == bytes) return;
    const bool too_long = notice.seal == Notice::genuine && notice.whole_bytes > bytes;
    throw Error(
        too_long ? ErrorClass::truncate : ErrorClass::count,
        text("rank {} broadcasts {} than the {} bytes that this rank expects", root, too_long ? "more" : "less", bytes),
        same_lengths_advice);
}

}  // namespace

bool worth_posting(const Channel& channel, Count bytes) {
    constexpr Count least_bytes = 8 * kib;
    return bytes >= least_bytes && channel.size() > 2 && channel.whole_team() && channel.crowded() &&
           p2p::engine().commons().lock()->lot_bytes() > 0;
}

Routine bcast_by_posting(Channel& channel, Buffer data, int root) {
    Commons& commons = *p2p::engine().commons().lock();
    const Count piece = longest_piece(commons);
    Notice notice{.whole_bytes = data.bytes()};
    for (Count offset = 0; offset < notice.whole_bytes; offset += piece) {
        if (channel.rank() == root) {
            notice.lease = post(commons, data, offset, std::min(piece, data.bytes() - offset), channel.size() - 1);
        } else {
            notice.seal = 0;
        }
        co_await pass_down(channel, bytes_at(&notice, sizeof notice), root, 0);
        if (notice.seal != Notice::genuine) break;
        const Count end = std::min({offset + piece, data.bytes(), notice.whole_bytes});
        if (notice.lease.count == 0) {
            co_await pipeline(channel, data, root, offset, end);
        } else if (channel.rank() != root) {
            read(commons, notice.lease, data, offset, end - offset);
        }
    }
    check_length(notice, data.bytes(), root);
}

}  // namespace weir::coll
