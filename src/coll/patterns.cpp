#include "coll/patterns.hpp"

#include "coll/scratch.hpp"

namespace weir::coll {

Route::Route(const Team& team, Blocks blocks, int direction)
    : blocks_(blocks),
      direction_(direction),
      ring_(std::max(team.size(), team.partners().size())),
      partners_(team.partners().size()) {
    steps_ = team.inter() ? ring_ : ring_ - 1;
    first_ = team.inter() ? team.rank() : team.rank() + direction;
}

Route::Message Route::operator[](int step) const {
    if (edges_ != nullptr) return {edges_[step].rank, blocks_[edges_[step].block]};
    Count rank = Count{first_} + direction_ * step;
    if (rank < 0) rank += ring_;
    if (rank >= ring_) rank -= ring_;
    if (rank >= partners_) return {};
    const Buffer block = blocks_[static_cast<int>(rank)];
    return {block.bytes() > 0 ? static_cast<int>(rank) : -1, block};
}

Routine exchange(Channel& channel, Route outgoing, Route incoming, OwnBlock own) {
    int sent = 0;
    int posted = 0;
    const auto can_send = [&] { return sent < outgoing.steps() && channel.may_send(); };
    const auto can_receive = [&] { return posted < incoming.steps() && channel.may_receive(); };
    const auto all_issued = [&] { return sent == outgoing.steps() && posted == incoming.steps(); };
    while (true) {
        while (can_send()) {
            const Route::Message message = outgoing[sent++];
            if (message.rank >= 0) channel.post_send(channel.partner(message.rank), message.block);
        }
        if (own.from.count > 0) channel.copy(std::exchange(own.from, {}), own.to);
        while (can_receive()) {
            const Route::Message message = incoming[posted++];
            if (message.rank < 0) continue;
            if (all_issued()) {
                co_await channel.receive_up_to(channel.partner(message.rank), message.block);
            } else {
                channel.post_receive(channel.partner(message.rank), message.block);
            }
        }
        if (all_issued()) break;
        if (!can_send()) co_await channel.one_done();
    }
    co_await channel.all_done();
}

Routine send(Channel& channel, Party to, Buffer data) {
    channel.post_send(to, data);
    co_await channel.all_done();
}

namespace {

/// A rank's place in a tree in which every rank has up to `radix` children, numbered level by level from the root.
class Tree {
public:
    Tree(const Channel& channel, int root, int radix)
        : size_(channel.size()), root_(root), radix_(radix), place_(channel.rank() - root) {
        if (place_ < 0) place_ += size_;
    }

    [[nodiscard]] bool has_parent() const { return place_ > 0; }
    [[nodiscard]] int parent() const { return rank_at(place_ <= radix_ ? 0 : (place_ - 1) / radix_); }
    [[nodiscard]] Count children() const { return std::clamp<Count>(size_ - first_child(), 0, radix_); }
    [[nodiscard]] int child(Count index) const { return rank_at(first_child() + index); }

private:
    [[nodiscard]] Count first_child() const { return place_ * radix_ + 1; }
    [[nodiscard]] int rank_at(Count place) const {
        return static_cast<int>(place + root_ < size_ ? place + root_ : place + root_ - size_);
    }

    Count size_;
    Count root_;
    Count radix_;
    Count place_;
};

constexpr Count pipeline_bytes = 32 * kib;

/// In a chain every rank sends each byte once, but it takes as many steps to fill as there are ranks.
Routine pipeline(Channel& channel, Buffer data, int root) {
    const int radix = data.bytes() / pipeline_bytes >= 2 * Count{channel.size()} ? 1 : 2;
    Scratch room(data.dense() ? 0 : 1, pipeline_bytes);
    co_await room.take(channel);
    for (Count offset = 0; offset < data.bytes(); offset += pipeline_bytes) {
        const Stretch stretch(data, offset, pipeline_bytes, room[0]);
        if (channel.rank() == root) stretch.load();
        co_await pass_down(channel, stretch.packed(), root, radix);
        if (channel.rank() != root) stretch.store();
    }
}

}  // namespace

Routine pass_down(Channel& channel, Buffer data, int root, int radix) {
    const Tree tree(channel, root, radix);
    if (tree.has_parent()) co_await channel.receive(tree.parent(), data);
    for (Count index = 0; index < tree.children(); ++index) {
        co_await channel.room_to_send();
        channel.post_send(tree.child(index), data);
    }
    co_await channel.all_done();
}

Routine report_up(Channel& channel, int radix) {
    const Tree tree(channel, 0, radix);
    const Buffer nothing = datatype::bytes_at(nullptr, 0);
    for (Count index = 0; index < tree.children(); ++index) co_await channel.receive(tree.child(index), nothing);
    if (tree.has_parent()) channel.post_send(tree.parent(), nothing);
    co_await channel.all_done();
}

Routine bcast_locally(Channel& channel, Buffer data, int root) {
    if (channel.size() == 1 || data.bytes() == 0) return {};
    if (channel.size() == 2 || p2p::engine().crowded()) return pass_down(channel, data, root, crowded_radix);
    if (data.bytes() <= pipeline_bytes) return pass_down(channel, data, root, short_radix);
    return pipeline(channel, data, root);
}

bool Doubling::suits(int size) {
    constexpr Count most_served = 8;
    for (Count width = 2 * most_served; width < size; width *= 2) {
        const Count upper_size = size % (2 * width) - width;
        if (upper_size > 0 && upper_size * most_served < width) return false;
    }
    return true;
}

}  // namespace weir::coll
