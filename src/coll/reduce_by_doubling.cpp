#include "coll/fold.hpp"
#include "coll/patterns.hpp"
#include "coll/reducers.hpp"

namespace weir::coll {
namespace {

using datatype::bytes_at;

/// Two ranks swap their vectors, and combine as the data arrives.
Routine swap_and_combine(Channel& channel, Combiner combine, Buffer input, Buffer result) {
    Merge merge(combine);
    merge.aim(input.data(), channel.rank() == 0, result.data());
    channel.post_send(1 - channel.rank(), input);
    co_await channel.receive(1 - channel.rank(), result, &merge);
    co_await channel.all_done();
}

/// For long vectors, each combines one half of a round and sends it back. That reads the input only once.
/// It works in place too, since a half comes back only after all of it has arrived.
Routine combine_halves(Channel& channel, Combiner combine, const std::byte* input, std::byte* output, Count bytes) {
    // Short enough for a half to be in the cache still when it is sent back. On a network, fewer messages count for
    // more.
    const Count round_bytes = (channel.spread() ? 32 : 8) * segment_bytes;
    const int other = 1 - channel.rank();
    Merge merge(combine);
    for (Count start = 0; start < bytes; start += round_bytes) {
        const Count length = std::min(round_bytes, bytes - start);
        const Count half = std::min(length, round_up(length / 2, cache_line));
        const auto part = [&](const std::byte* vector, int rank) {
            return bytes_at(vector + start + rank * half, rank == 0 ? half : length - half);
        };
        const Buffer own = part(output, channel.rank());
        merge.aim(part(input, channel.rank()).data(), other == 1, own.data());
        channel.post_send(other, part(input, other));
        co_await channel.receive(other, own, &merge);
        channel.post_send(other, own);
        co_await channel.receive(other, part(output, other));
        co_await channel.all_done();
    }
}

}  // namespace

Routine allreduce_by_doubling(Channel& channel, Reduction reduction) {
    const Buffer input = reduction.input;
    const Segments segments(input, 2);
    const Combiner combine(reduction);
    const int rooms = input.dense() ? 0 : 1;
    Scratch scratch(rooms + 1, segments.bytes);
    co_await scratch.take(channel);
    Merge merge(combine);
    for (Count offset = 0; offset < input.bytes(); offset += segments.bytes) {
        const Stretch own(input, offset, segments.bytes, scratch[0]);
        const Stretch out(reduction.result(), offset, segments.bytes, scratch[0]);
        own.load();
        const std::byte* value = own.data();
        for (int width = 1; width < channel.size(); width *= 2) {
            const Doubling step(channel.rank(), channel.size(), width);
            if (step.idle()) continue;
            step.send(channel, bytes_at(value, own.bytes()));
            merge.aim(value, channel.rank() < step.source, out.data());
            // An arrival waits in scratch only if it would overwrite what is still being sent.
            const bool stream = combine.streams() && (value != out.data() || !channel.sending());
            const Buffer space = bytes_at(stream ? out.data() : scratch[rooms], own.bytes());
            p2p::Sink* const sink = stream ? &merge : nullptr;
            co_await channel.receive(step.source, space, sink);
            co_await channel.all_done();
            if (!stream) merge.with(scratch[rooms], own.bytes());
            value = out.data();
        }
        out.store();
    }
}

Routine allreduce_in_pair(Channel& channel, const Reduction& reduction) {
    const Buffer& input = reduction.input;
    const Combiner combine(reduction);
    if (!combine.streams() || !input.dense()) return allreduce_by_doubling(channel, reduction);
    if (input.bytes() > segment_bytes) {
        return combine_halves(channel, combine, input.data(), reduction.result().data(), input.bytes());
    }
    // All that follow trade one message each way, so the ranks need not agree on working in place.
    if (input.base == reduction.output) return allreduce_by_doubling(channel, reduction);
    if (channel.blocks()) {
        const Buffer result = reduction.result();
        Merge merge(combine);
        merge.aim(input.data(), channel.rank() == 0, result.data());
        channel.swap_on_the_spot(1 - channel.rank(), input, result, &merge);
        return {};
    }
    return swap_and_combine(channel, combine, input, reduction.result());
}

}  // namespace weir::coll
