#include "rma/dispatch.hpp"

#include "p2p/runtime.hpp"
#include "rma/allowance.hpp"

namespace weir::rma {
namespace {

/// For the orders of all windows together.
constinit Allowance orders_allowance;

}  // namespace

bool Dispatch::has_room() {
    // The batch before the order's own may have to go too.
    constexpr Count dearest_order = 2 * (sizeof(Dispatch) + wire::longest_message);
    return orders_allowance.has_room(dearest_order);
}

Dispatch::Dispatch(int rank, std::uint64_t serial, const Records& records, const Enclosures& enclosures)
    : records_(records), completion_(enclosures.completion), rank_(rank) {
    if (enclosures.data != nullptr) borrower_ = &data_;
    if (enclosures.result != nullptr) borrower_ = &reply_;
    for (const Ledger::Stage stage : {Ledger::buffers_free, Ledger::finished}) {
        if (stage == Ledger::buffers_free && borrower_ == nullptr) continue;
        for (std::size_t ledger = 0; ledger < records_.ledgers.size(); ++ledger) {
            entries_[stage][ledger] = {serial, rank};
            records_.ledgers[ledger]->before[stage].push_back(entries_[stage][ledger]);
        }
    }
    if (borrower_ != nullptr && completion_ != nullptr) completion_->add_part();
    orders_allowance.take(cost_);
}

Dispatch::~Dispatch() {
    if (borrower_ != nullptr) leave(Ledger::buffers_free);
    leave(Ledger::finished);
    orders_allowance.give_back(cost_);
}

void Dispatch::start(std::unique_ptr<Dispatch> dispatch, const comm::Communicator& comm,
                     std::span<const std::byte> orders, const Enclosures& enclosures) {
    p2p::Peer& peer = comm.peer(dispatch->rank_);
    if (enclosures.has_reply()) {
        dispatch->expect_reply({&peer, {comm.context(), dispatch->rank_, enclosures.reply_tag}}, enclosures);
    }
    if (!p2p::engine().try_send(message_of(peer, orders))) {
        dispatch->copy_.assign(orders.begin(), orders.end());
        dispatch->cost_ += std::ssize(dispatch->copy_);
        orders_allowance.take(std::ssize(dispatch->copy_));
        dispatch->send_.prepare(message_of(peer, dispatch->copy_));
        dispatch->begin(dispatch->send_);
    }
    if (enclosures.data != nullptr) {
        dispatch->data_.prepare({&peer, {comm.context(), comm.rank(), wire::long_put_tag}, *enclosures.data});
        dispatch->begin(dispatch->data_);
    }
    dispatch.release()->finish_part();
}

void Dispatch::expect_reply(const p2p::Selector& selector, const Enclosures& enclosures) {
    p2p::Incoming reply{selector, datatype::bytes_at(&fault_, sizeof fault_)};
    if (enclosures.result != nullptr) {
        result_.assign(*enclosures.result);
        result_offset_ = enclosures.result_offset;
        fault_ = enclosures.asked;
        reply.space = datatype::bytes_at(result_.dense() ? result_.data() + result_offset_ : nullptr, fault_.bytes);
        if (!result_.dense()) reply.sink = this;
    }
    reply_.prepare(reply);
    begin(reply_);
}

void Dispatch::begin(p2p::Request& request) {
    request.listener = this;
    ++parts_;
    request.start();
}

void Dispatch::on_done(p2p::Request& request) noexcept {
    if (&request == &reply_ && !reply_.cancelled) check_reply();
    if (&request == borrower_) leave(Ledger::buffers_free);
    finish_part();
}

void Dispatch::take(Count offset, std::span<const std::byte> piece) noexcept {
    datatype::unpack(piece, result_, result_offset_ + offset);
}

void Dispatch::check_reply() {
    const bool reads = borrower_ == &reply_;
    if (reply_.message_bytes == (reads ? fault_.bytes : 0)) return;
    std::optional<Refusal>& first = reads && completion_ != nullptr ? completion_->refusal : *records_.refusal;
    if (!first) first = Refusal{rank_, fault_};
}

void Dispatch::leave(Ledger::Stage stage) {
    for (std::size_t ledger = 0; ledger < records_.ledgers.size(); ++ledger) {
        records_.ledgers[ledger]->before[stage].remove(entries_[stage][ledger]);
    }
    if (stage != Ledger::buffers_free) return;
    borrower_ = nullptr;
    if (completion_ != nullptr) std::exchange(completion_, nullptr)->finish_part();
}

void Dispatch::finish_part() {
    if (--parts_ == 0) delete this;
}

}  // namespace weir::rma
