#include "diagnosis/check/collective_check.hpp"

#include <cstdlib>

#include "coll/core/tree_node.hpp"
#include "coll/run.hpp"
#include "comm/create/object_buffer.hpp"
#include "diagnosis/check/type_check.hpp"
#include "diagnosis/object_names.hpp"
#include "introspection/text_format.hpp"
#include "p2p/deadlock/external_dependency.hpp"
#include "p2p/process.hpp"

namespace weir::diagnosis {
namespace {

/// The arguments that one rank has passed, as they travel between ranks.
struct CallArgs {
    int rank = 0;
    int root = -1;
    introspection::FixedText<44> call;
    introspection::FixedText<24> operation;
    SignatureHash types;
    /// Negative if the rank has no length to compare.
    Count bytes = -1;
    introspection::CallSite call_site = introspection::no_call_site;
};

enum class Mismatch : std::uint64_t { none, call, root, operation, size, types };

Mismatch mismatch_between(const CallArgs& one, const CallArgs& other) {
    if (one.call.get() != other.call.get()) return Mismatch::call;
    if (one.root != other.root) return Mismatch::root;
    if (one.operation.get() != other.operation.get()) return Mismatch::operation;
    if (one.bytes < 0 || other.bytes < 0) return Mismatch::none;
    if (one.bytes != other.bytes) return Mismatch::size;
    return one.types.matches(other.types) ? Mismatch::none : Mismatch::types;
}

/// Combines some ranks' arguments. If all agree, `reference` stands for them; otherwise `differing` contradicts it.
struct ArgsTally {
    CallArgs reference;
    Count bytes_sent = 0;
    Count bytes_expected = 0;
    std::uint64_t checksum = 0;
    CallArgs differing;
    Mismatch mismatch = Mismatch::none;

    void add(const ArgsTally& more) {
        bytes_sent += more.bytes_sent;
        bytes_expected += more.bytes_expected;
        checksum += more.checksum;
        // A wrong call or root makes other arguments differ too, so the lowest Mismatch is the one to report.
        const auto keep = [&](Mismatch found, const CallArgs& one, const CallArgs& other) {
            if (found == Mismatch::none || (mismatch != Mismatch::none && mismatch <= found)) return;
            std::tie(mismatch, reference, differing) = std::tuple(found, one, other);
        };
        keep(mismatch_between(reference, more.reference), reference, more.reference);
        keep(more.mismatch, more.reference, more.differing);
    }

    [[nodiscard]] bool agreed() const { return mismatch == Mismatch::none && checksum == 0; }
};

ArgsTally own_tally(const comm::Communicator& communicator, const CollectiveCall& call) {
    CallArgs args{
        .rank = communicator.rank(), .root = call.root.value_or(-1), .call_site = introspection::find_call_site()};
    args.call = Call::info()->generic_name();
    args.operation = call.operation;
    const auto with = [&](const std::optional<CollectiveCall::Data>& data) {
        CallArgs sized = args;
        if (data) sized.types = SignatureHash(*data->type, sized.bytes = data->count * data->type->size());
        return sized;
    };
    ArgsTally tally{with(call.sent ? call.sent : call.received), call.bytes_sent, call.bytes_expected, call.checksum};
    tally.add({with(call.received)});
    return tally;
}

Error error_of(const ArgsTally& tally) {
    const auto describe_args = [&](const CallArgs& args) {
        const std::string what = tally.mismatch == Mismatch::call        ? "called " + args.call.get()
                                 : tally.mismatch == Mismatch::root      ? text("passed root {}", args.root)
                                 : tally.mismatch == Mismatch::operation ? "passed " + args.operation.get()
                                                                         : "passed " + args.types.describe(args.bytes);
        return text("rank {} {} at {}", args.rank, what, introspection::call_site_text(args.call_site));
    };
    constexpr std::array nouns{"sizes", "collectives", "roots", "operations", "sizes", "types"};
    const char* noun = nouns.at(static_cast<std::size_t>(tally.mismatch));
    const std::string cause =
        tally.mismatch != Mismatch::none
            ? text("{}, and {}", describe_args(tally.reference), describe_args(tally.differing))
        : tally.bytes_sent != tally.bytes_expected
            ? text("they send {} bytes in all, and expect {}", tally.bytes_sent, tally.bytes_expected)
            : "some rank expects another length of a block than its sender gives";
    const Error error(ErrorClass::not_same, cause,
                      tally.mismatch == Mismatch::call
                          ? "call the same collectives, in the same order, on every rank of the communicator"
                          : text("pass {} that agree on every rank of the communicator", noun));
    return error.as_cause_of(text("the ranks' {} do not match", noun));
}

/// Reduces the tallies up a binomial tree of the local group, and broadcasts the result.
coll::Coroutine compare_args(coll::CollContext& ctx, ArgsTally* tally) {
    const coll::TreeNode node(ctx.rank(), ctx.size(), 0, coll::binomial);
    ArgsTally more;
    for (int index = node.children() - 1; index >= 0; --index) {
        co_await ctx.receive(node.child(index), comm::bytes_of(more));
        tally->add(more);
    }
    if (node.has_parent()) {
        ctx.post_send(node.parent(), comm::bytes_of(*tally));
        co_await ctx.wait_all();
        co_await ctx.receive(node.parent(), comm::bytes_of(*tally));
    }
    for (int index = 0; index < node.children(); ++index) ctx.post_send(node.child(index), comm::bytes_of(*tally));
    co_await ctx.wait_all();
}

coll::Coroutine compare_in_background(coll::CollContext& ctx, ArgsTally tally, p2p::Context context) {
    const CallArgs own = tally.reference;
    co_await compare_args(ctx, &tally);
    if (tally.agreed()) co_return;
    p2p::this_process.report_failure([&] {
        return text("{} on {} failed: MPI_ERR_NOT_SAME\n{}", own.call.get(), owner_of(context).name,
                    introspection::error_details(error_of(tally), own.call_site));
    });
    p2p::this_process.abort_job(EXIT_FAILURE);
}

/// A communicator that spans jobs is not checked, since a remote job may run without WEIR_CHECK.
bool spans_jobs(const comm::Communicator& communicator) {
    if (!p2p::ExternalDependency::any()) return false;
    for (const comm::Group* group : {&communicator.group(), &communicator.partners()}) {
        for (int rank = 0; rank < group->size(); ++rank) {
            if ((*group)[rank].job != p2p::engine().self().job) return true;
        }
    }
    return false;
}

std::uint64_t block_hash(int from, int to, Count bytes) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    const std::uint64_t pair =
        ((std::uint64_t{static_cast<std::uint32_t>(from)} << 32 | static_cast<std::uint32_t>(to)) + 1) * golden;
    return (((pair ^ pair >> 32) * golden) | 1) * static_cast<std::uint64_t>(bytes);
}

}  // namespace

void CollectiveCall::add_send(int from, int to, Count bytes) {
    bytes_sent += bytes;
    checksum += block_hash(from, to, bytes);
}

void CollectiveCall::add_receive(int from, int to, Count bytes) {
    bytes_expected += bytes;
    checksum -= block_hash(from, to, bytes);
}

void check_collective(comm::Communicator& communicator, const CollectiveCall& call) {
    if (spans_jobs(communicator)) return;
    ArgsTally tally = own_tally(communicator, call);
    if (call.blocking) {
        coll::run(communicator.team(), [&](coll::CollContext& ctx) { return compare_args(ctx, &tally); });
        if (!tally.agreed()) throw error_of(tally);
        return;
    }
    struct DeleteWhenDone final : p2p::CompletionListener {
        void on_done(p2p::Request& request) noexcept override { delete &request; }
    };
    static DeleteWhenDone deleter;
    std::unique_ptr<p2p::Request> request =
        coll::make_request(communicator.team(), coll::RunMode::nonblocking,
                           [tally, context = communicator.context()](coll::CollContext& ctx) {
                               return compare_in_background(ctx, tally, context);
                           });
    request->start();
    if (!request->done()) request.release()->listener = &deleter;
}

}  // namespace weir::diagnosis
