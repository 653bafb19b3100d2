#include "diagnosis/collective_check.hpp"

#include <bit>
#include <cstdlib>

#include "base/call.hpp"
#include "coll/run.hpp"
#include "comm/plain_data.hpp"
#include "diagnosis/labels.hpp"
#include "diagnosis/names.hpp"
#include "evidence/words.hpp"
#include "p2p/acquaintance.hpp"
#include "p2p/runtime.hpp"

namespace weir::diagnosis {
namespace {

/// What one rank has passed.
struct Ballot {
    int rank = 0;
    int root = -1;
    evidence::FixedText<44> call;
    evidence::FixedText<24> operation;
    TypePrint types;
    /// Negative if it does not count.
    Count bytes = -1;
    evidence::Place place = evidence::nowhere;
};

enum class Dispute : std::uint64_t { none, call, root, operation, size, types };

Dispute dispute_between(const Ballot& one, const Ballot& other) {
    if (one.call.get() != other.call.get()) return Dispute::call;
    if (one.root != other.root) return Dispute::root;
    if (one.operation.get() != other.operation.get()) return Dispute::operation;
    if (one.bytes < 0 || other.bytes < 0) return Dispute::none;
    if (one.bytes != other.bytes) return Dispute::size;
    return one.types.matches(other.types) ? Dispute::none : Dispute::types;
}

/// The ballots of some ranks: one that stands for all, or two that differ.
struct Poll {
    Ballot model;
    Ballot dissenter;
    Dispute dispute = Dispute::none;
    Count bytes_sent = 0;
    Count bytes_expected = 0;
    std::uint64_t balance = 0;

    void add(const Poll& more) {
        bytes_sent += more.bytes_sent;
        bytes_expected += more.bytes_expected;
        balance += more.balance;
        // A wrong call or root makes other arguments differ too, so it is the better finding.
        const auto keep = [&](Dispute found, const Ballot& one, const Ballot& other) {
            if (found == Dispute::none || (dispute != Dispute::none && dispute <= found)) return;
            std::tie(dispute, model, dissenter) = std::tuple(found, one, other);
        };
        keep(dispute_between(model, more.model), model, more.model);
        keep(more.dispute, more.model, more.dissenter);
    }

    [[nodiscard]] bool agreed() const { return dispute == Dispute::none && balance == 0; }
};

Poll own_poll(const comm::Communicator& communicator, const CollectiveCall& call) {
    Ballot ballot{.rank = communicator.rank(), .root = call.root.value_or(-1), .place = evidence::caller()};
    ballot.call = Call::info()->generic_name();
    ballot.operation = call.operation;
    const auto with = [&](const std::optional<CollectiveCall::Data>& data) {
        Ballot sized = ballot;
        if (data) sized.types = TypePrint(*data->type, sized.bytes = data->count * data->type->size());
        return sized;
    };
    Poll poll{with(call.sent ? call.sent : call.received),
              {},
              Dispute::none,
              call.bytes_sent,
              call.bytes_expected,
              call.balance};
    poll.add({with(call.received)});
    return poll;
}

Error error_of(const Poll& poll) {
    const auto told = [&](const Ballot& ballot) {
        const std::string what = poll.dispute == Dispute::call        ? "called " + ballot.call.get()
                                 : poll.dispute == Dispute::root      ? text("passed root {}", ballot.root)
                                 : poll.dispute == Dispute::operation ? "passed " + ballot.operation.get()
                                                                      : "passed " + ballot.types.describe(ballot.bytes);
        return text("rank {} {} at {}", ballot.rank, what, evidence::place_text(ballot.place));
    };
    constexpr std::array matters{"sizes", "collectives", "roots", "operations", "sizes", "types"};
    const char* matter = matters.at(static_cast<std::size_t>(poll.dispute));
    const std::string facts =
        poll.dispute != Dispute::none ? text("{}, and {}", told(poll.model), told(poll.dissenter))
        : poll.bytes_sent != poll.bytes_expected
            ? text("they send {} bytes in all, and expect {}", poll.bytes_sent, poll.bytes_expected)
            : "some rank expects another length of a block than its sender gives";
    const Error error(ErrorClass::not_same, facts,
                      poll.dispute == Dispute::call
                          ? "call the same collectives, in the same order, on every rank of the communicator"
                          : text("pass {} that agree on every rank of the communicator", matter));
    return error.leading_to(text("the ranks' {} do not match", matter));
}

/// Up a binomial tree of the local group, and down again.
coll::Routine count_ballots(coll::Channel& channel, Poll* poll) {
    const int rank = channel.rank();
    const Count subtree = rank == 0 ? std::bit_ceil<std::uint32_t>(channel.size()) : rank & -rank;
    Poll more;
    for (Count distance = 1; distance < subtree && rank + distance < channel.size(); distance *= 2) {
        co_await channel.receive(static_cast<int>(rank + distance), comm::bytes_of(more));
        poll->add(more);
    }
    if (rank != 0) {
        channel.post_send(rank & (rank - 1), comm::bytes_of(*poll));
        co_await channel.all_done();
        co_await channel.receive(rank & (rank - 1), comm::bytes_of(*poll));
    }
    for (Count distance = 1; distance < subtree && rank + distance < channel.size(); distance *= 2) {
        channel.post_send(static_cast<int>(rank + distance), comm::bytes_of(*poll));
    }
    co_await channel.all_done();
}

coll::Routine count_in_background(coll::Channel& channel, Poll poll, p2p::Context context) {
    const Ballot own = poll.model;
    co_await count_ballots(channel, &poll);
    if (poll.agreed()) co_return;
    p2p::this_process.report_failure([&] {
        return text("{} on {} failed: MPI_ERR_NOT_SAME\n{}", own.call.get(), owner_of(context).name,
                    evidence::explanation(error_of(poll), own.place));
    });
    p2p::this_process.abort_job(EXIT_FAILURE);
}

/// Another job need not be checking.
bool spans_jobs(const comm::Communicator& communicator) {
    if (!p2p::Acquaintance::any()) return false;
    for (const comm::Group* group : {&communicator.group(), &communicator.partners()}) {
        for (int rank = 0; rank < group->size(); ++rank) {
            if ((*group)[rank].job != p2p::engine().self().job) return true;
        }
    }
    return false;
}

std::uint64_t weight_of(int from, int to, Count bytes) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    const std::uint64_t pair =
        ((std::uint64_t{static_cast<std::uint32_t>(from)} << 32 | static_cast<std::uint32_t>(to)) + 1) * golden;
    return (((pair ^ pair >> 32) * golden) | 1) * static_cast<std::uint64_t>(bytes);
}

}  // namespace

void CollectiveCall::sends(int from, int to, Count bytes) {
    bytes_sent += bytes;
    balance += weight_of(from, to, bytes);
}

void CollectiveCall::expects(int from, int to, Count bytes) {
    bytes_expected += bytes;
    balance -= weight_of(from, to, bytes);
}

void check_collective(comm::Communicator& communicator, const CollectiveCall& call) {
    if (spans_jobs(communicator)) return;
    Poll poll = own_poll(communicator, call);
    if (call.blocking) {
        coll::run(communicator.team(), [&](coll::Channel& channel) { return count_ballots(channel, &poll); });
        if (!poll.agreed()) throw error_of(poll);
        return;
    }
    struct Disposal final : p2p::Listener {
        void on_done(p2p::Request& request) noexcept override { delete &request; }
    };
    static Disposal disposal;
    std::unique_ptr<p2p::Request> request = coll::make_request(
        communicator.team(), coll::Form::nonblocking, [poll, context = communicator.context()](coll::Channel& channel) {
            return count_in_background(channel, poll, context);
        });
    request->start();
    if (!request->done()) request.release()->listener = &disposal;
}

}  // namespace weir::diagnosis
