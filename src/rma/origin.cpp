#include "rma/origin.hpp"

#include "p2p/runtime.hpp"
#include "rma/server.hpp"
#include "rma/waiting.hpp"

namespace weir::rma {
namespace {

/// Enough for an order to describe its widest unit, a byte to a stride.
constexpr Count least_room = 2 * kib;

}  // namespace

void Origin::put(int rank, const Buffer& data, const Buffer& target, Completion* completion) {
    if (data.bytes() > wire::longest_message - Draft::overhead) {
        Link& link = link_to(rank);
        Draft draft = begin_operation(link, wire::Kind::long_put, wire::longest_message);
        draft.describe(target, 0, data.bytes(), Draft::Data::apart);
        if (draft.head.bytes == data.bytes()) {
            return finish(link, draft, {.data = &data, .acknowledged = true, .completion = completion});
        }
    }
    update(rank, {.operand = &data}, target, 0, data.bytes(), completion);
}

void Origin::get(int rank, const Buffer& result, const Buffer& target, Completion* completion) {
    Link& link = link_to(rank);
    for (Count from = 0; from < target.bytes();) {
        Draft draft = begin_operation(link, wire::Kind::get, least_room);
        draft.describe(target, from, target.bytes(), Draft::Data::apart);
        finish(link, draft, {.result = &result, .result_offset = from, .completion = completion});
        from += draft.head.bytes;
    }
}

void Origin::update(int rank, const Update& update, const Buffer& target, Count from, Count to,
                    Completion* completion) {
    Link& link = link_to(rank);
    while (from < to) {
        Draft draft = begin_operation(link, wire::Kind::update, std::max(least_room, Draft::overhead + to - from));
        draft.head.operation = update.operation;
        if (update.kernel) draft.head.element = target.type->shape().uniform->id;
        draft.describe(target, from, to, Draft::Data::along, update.kernel.unit);
        if (update.operand != nullptr) draft.add(*update.operand, from);
        finish(link, draft, {.result = update.result, .result_offset = from, .completion = completion});
        from += draft.head.bytes;
        // What comes for this rank meanwhile would otherwise fill its rings, and then be copied to the side.
        if (from < to) p2p::engine().serve(false);
    }
}

void Origin::compare_and_swap(int rank, const Swap& swap, const Buffer& target) {
    Link& link = link_to(rank);
    Draft draft = begin_operation(link, wire::Kind::swap, least_room);
    draft.describe(target, 0, swap.bytes, Draft::Data::along);
    draft.add(datatype::bytes_at(swap.replacement, swap.bytes), 0);
    draft.add(datatype::bytes_at(swap.expected, swap.bytes), 0);
    const Buffer result = datatype::bytes_at(swap.result, swap.bytes);
    finish(link, draft, {.result = &result});
}

void Origin::unlock(int rank) {
    Link& link = link_to(rank);
    // The target may still be moving the data of a long put or get after it has read the next order.
    wait(link.ledger, Ledger::finished);
    command(link, wire::Kind::unlock, unconfirmed_.contains(link));
    wait(link.ledger, Ledger::finished);
}

void Origin::complete(std::span<const int> ranks) {
    wait(ledger_, Ledger::finished);
    for (const int rank : ranks) {
        // The target's MPI_Win_wait ends after the orders before this one, so only their faults need a reply.
        Link& link = link_to(rank);
        command(link, wire::Kind::complete, dynamic_ && unconfirmed_.contains(link));
    }
    wait(ledger_, Ledger::finished);
}

bool Origin::flush(int rank, Ledger::Stage stage) {
    const auto found = links_.find(rank);
    if (found == links_.end()) return false;
    Link& link = found->second;
    if (stage == Ledger::finished && unconfirmed_.contains(link)) command(link, wire::Kind::flush, true);
    return wait(link.ledger, stage);
}

bool Origin::flush_all(Ledger::Stage stage) {
    // Each of these costs a constant, as the record of its link does.
    while (stage == Ledger::finished && !unconfirmed_.empty()) command(*unconfirmed_.front(), wire::Kind::flush, true);
    return wait(ledger_, stage);
}

Origin::Link& Origin::link_to(int rank) {
    if (addressee_ != nullptr && addressee_->rank == rank) return *addressee_;
    Link& link = links_[rank];
    link.rank = rank;
    return link;
}

Draft Origin::begin(Link& link, wire::Kind kind, Count room) {
    if (addressee_ != &link || batch_.room() < room) send_batch();
    return {batch_, {.kind = kind, .origin = comm_.rank(), .window = comm_.context()}};
}

Draft Origin::begin_operation(Link& link, wire::Kind kind, Count room) {
    const auto has_room = [] { return Dispatch::has_room(); };
    await(has_room, [&] {
        const Ledger::Entry* oldest = ledger_.before[Ledger::finished].front();
        return oldest != nullptr ? describe_service(comm_, oldest->rank) : "operations on other windows to be served";
    });
    return begin(link, kind, room);
}

void Origin::finish(Link& link, Draft& draft, Enclosures enclosures) {
    // A target serves in order, so any reply vouches for the orders before it. But only an acknowledgement of a command
    // names their faults.
    const bool was_unconfirmed = unconfirmed_.contains(link);
    const bool hides_faults = dynamic_ && draft.head.bytes > 0 && (was_unconfirmed || enclosures.data != nullptr);
    const bool unconfirmed = !enclosures.has_reply() || hides_faults;
    if (unconfirmed != was_unconfirmed) unconfirmed ? unconfirmed_.push_back(link) : unconfirmed_.remove(link);

    constexpr std::uint64_t reply_tags = 1U << 29;
    if (enclosures.has_reply()) draft.head.reply_tag = wire::first_reply_tag + static_cast<int>(serial_ % reply_tags);
    enclosures.reply_tag = draft.head.reply_tag;
    enclosures.asked = {draft.first_address(), draft.head.bytes};
    draft.finish();
    addressee_ = &link;
    if (enclosures.has_reply() || batch_.room() < least_room) return send_batch(enclosures);
    p2p::engine().schedule(*this);
}

void Origin::command(Link& link, wire::Kind kind, bool acknowledged) {
    Draft draft = begin(link, kind, sizeof(wire::Head));
    finish(link, draft, {.acknowledged = acknowledged});
    send_batch();
}

void Origin::send_batch(const Enclosures& enclosures) {
    Link* link = std::exchange(addressee_, nullptr);
    if (link == nullptr) return;
    const std::span<const std::byte> orders = batch_.take();
    if (!enclosures.has_reply() && p2p::engine().try_send(message_of(comm_.peer(link->rank), orders))) return;
    const Dispatch::Records records{{&link->ledger, &ledger_}, &refusal_};
    Dispatch::start(std::make_unique<Dispatch>(link->rank, ++serial_, records, enclosures), comm_, orders, enclosures);
}

void Origin::run() noexcept {
    server::or_give_up([&] { send_batch(); });
}

bool Origin::wait(const Ledger& ledger, Ledger::Stage stage) const {
    const std::uint64_t serial = serial_;
    return await([&] { return ledger.reached(stage, serial); },
                 [&] {
                     const Ledger::Entry* oldest = ledger.before[stage].front();
                     return oldest != nullptr ? describe_service(comm_, oldest->rank) : "nothing";
                 });
}

}  // namespace weir::rma
