#include "coll/table.hpp"

#include <algorithm>

#include "p2p/runtime.hpp"

namespace weir::coll {
namespace {

/// A team's share of the commons goes by its share of the ranks, so that each rank can sit at about this many tables.
constexpr int tables_per_rank = 4;

}  // namespace

/// The ranks' claims for each side follow it.
struct alignas(cache_line) Table::Head {
    std::atomic<std::uint64_t> arrivals;
    std::atomic<std::uint64_t> rounds_ended;
    /// Ranks that have not left.
    std::atomic<int> seated;
    /// For each side, whether all lengths were the same.
    std::array<bool, 2> agreed;
};

/// What a rank has come for.
struct Table::Claim {
    /// The low bits are enough to tell who is late.
    std::atomic<std::uint32_t> round;
    Purpose purpose;
    Count length;
};

Count Table::head_bytes(int ranks) {
    return round_up(Count{sizeof(Head)} + Count{sizeof(Claim)} * 2 * ranks, cache_line);
}

Table::Commons::Lease Table::rent(int ranks) {
    const std::shared_ptr<Commons> commons = p2p::engine().commons().lock();
    const int lots = std::max(1, Commons::lots / tables_per_rank * ranks / p2p::engine().host_ranks());
    if (lots * commons->lot_bytes() < head_bytes(ranks) + 2 * cache_line * ranks) return {};
    const Commons::Lease lease = commons->rent(lots);
    if (lease.count == 0) return lease;
    Head* head = new (commons->memory_of(lease).data()) Head{};
    head->seated = ranks;
    std::uninitialized_value_construct_n(reinterpret_cast<Claim*>(head + 1), 2 * ranks);
    return lease;
}

Table::Table(Commons::Lease lease, const p2p::Members& members, int rank, p2p::Context context)
    : commons_(p2p::engine().commons()),
      lease_(lease),
      members_(members),
      rank_(rank),
      ranks_(members.size()),
      context_(context) {
    const std::span<std::byte> memory = commons_.lock()->memory_of(lease);
    head_ = reinterpret_cast<Head*>(memory.data());
    sides_ = memory.data() + head_bytes(ranks_);
    room_ = (std::ssize(memory) - head_bytes(ranks_)) / 2 & -cache_line;
}

Table::~Table() {
    const std::shared_ptr<Commons> commons = commons_.lock();
    if (commons != nullptr && --head_->seated == 0) commons->give_back(lease_);
}

std::span<Table::Claim> Table::claims() const {
    return {reinterpret_cast<Claim*>(head_ + 1) + (round_ & 1) * ranks_, static_cast<std::size_t>(ranks_)};
}

Table::Dissent Table::meet(Purpose purpose, Count length, FunctionRef<void()> finish) {
    ++round_;
    const std::span<Claim> all = claims();
    all[rank_].purpose = purpose;
    all[rank_].length = length;
    all[rank_].round.store(round_, std::memory_order_relaxed);
    const auto other = [&] {
        return std::ranges::find_if(all, [&](const Claim& each) { return each.length != length; });
    };
    const bool last = ++head_->arrivals == round_ * ranks_;
    if (last && std::ranges::all_of(all, [&](const Claim& each) { return each.purpose == purpose; })) {
        head_->agreed[round_ & 1] = other() == all.end();
        end_round(finish);
    } else {
        wait_for_round();
    }
    p2p::engine().note_progress();
    return head_->agreed[round_ & 1] ? Dissent{} : Dissent{static_cast<int>(other() - all.begin()), other()->length};
}

void Table::end_round(FunctionRef<void()> finish) {
    if (head_->agreed[round_ & 1]) finish();
    head_->rounds_ended = round_;
    for (int rank = 0; rank < ranks_; ++rank) p2p::engine().wake(members_[rank]);
}

void Table::wait_for_round() {
    // Reports learn whom a rank waits for from its requests, so one stands in for the first rank that is late.
    const auto latecomer = [this](FunctionRef<void(p2p::Request&)> visit) {
        for (int rank = 0; rank < ranks_; ++rank) {
            if (claims()[rank].round.load(std::memory_order_relaxed) == static_cast<std::uint32_t>(round_)) continue;
            p2p::ReceiveRequest stand_in({{&p2p::engine().peer(members_[rank]), {context_, rank, 0}}, {}, nullptr});
            return visit(stand_in);
        }
    };
    p2p::engine().wait_until([this] { return head_->rounds_ended >= round_; }, latecomer);
}

}  // namespace weir::coll
