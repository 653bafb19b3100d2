#include "coll/algorithms.hpp"

namespace weir::coll {
namespace {

using transport::BlockPool;

/// So that the root can write one piece while another is read, and leave lots for tables.
constexpr int max_piece_blocks = BlockPool::block_count / 8;

/// The start of a lease. The piece follows it.
struct alignas(cache_line) PieceHeader {
    std::atomic<int> readers_left;
};

/// What the root says of each piece. With no lots, the piece follows in messages.
struct PieceDescriptor {
    static constexpr std::uint64_t valid_magic = 0x9d5e'7a31'c4b8'62f1;

    BlockPool::Range range;
    Count whole_bytes = 0;
    /// A root with too little data to post sends that instead, which must not pass for a lease.
    std::uint64_t magic = valid_magic;
};

Count longest_piece(const BlockPool& pool) {
    return max_piece_blocks * pool.block_bytes() - Count{sizeof(PieceHeader)};
}

BlockPool::Range write_piece(BlockPool& pool, const Buffer& data, Count offset, Count bytes, int readers) {
    const BlockPool::Range range =
        pool.allocate(static_cast<int>((bytes + Count{sizeof(PieceHeader)} - 1) / pool.block_bytes() + 1));
    if (range.count == 0) return range;
    const std::span<std::byte> memory = pool.memory_of(range);
    new (memory.data()) PieceHeader{readers};
    datatype::pack(data, offset, memory.subspan(sizeof(PieceHeader), bytes));
    return range;
}

void read_piece(BlockPool& pool, BlockPool::Range range, const Buffer& data, Count offset, Count bytes) {
    const std::span<std::byte> memory = pool.memory_of(range);
    if (bytes > 0) datatype::unpack(memory.subspan(sizeof(PieceHeader), bytes), data, offset);
    if (--reinterpret_cast<PieceHeader*>(memory.data())->readers_left == 0) pool.release(range);
}

void check_length(const PieceDescriptor& info, Count bytes, int root) {
    if (info.magic == PieceDescriptor::valid_magic && info.whole_bytes == bytes) return;
    const bool too_long = info.magic == PieceDescriptor::valid_magic && info.whole_bytes > bytes;
    throw Error(
        too_long ? ErrorClass::truncate : ErrorClass::count,
        text("rank {} broadcasts {} than the {} bytes that this rank expects", root, too_long ? "more" : "less", bytes),
        same_lengths_advice);
}

}  // namespace

Coroutine bcast_shm(CollContext& ctx, Buffer data, int root, Count pipeline_bytes) {
    BlockPool& pool = *ctx.engine().block_pool().lock();
    const Count piece = longest_piece(pool);
    PieceDescriptor info{.whole_bytes = data.bytes()};
    for (Count offset = 0; offset < info.whole_bytes; offset += piece) {
        if (ctx.rank() == root) {
            info.range = write_piece(pool, data, offset, std::min(piece, data.bytes() - offset), ctx.size() - 1);
        } else {
            info.magic = 0;
        }
        co_await fan_out(ctx, bytes_at(&info, sizeof info), root, 0);
        if (info.magic != PieceDescriptor::valid_magic) break;
        const Count end = std::min({offset + piece, data.bytes(), info.whole_bytes});
        if (info.range.count == 0) {
            co_await bcast_pipeline(ctx, data, root, offset, end, pipeline_bytes);
        } else if (ctx.rank() != root) {
            read_piece(pool, info.range, data, offset, end - offset);
        }
    }
    check_length(info, data.bytes(), root);
}

}  // namespace weir::coll
