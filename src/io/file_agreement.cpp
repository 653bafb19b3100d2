#include "io/file_agreement.hpp"

#include <algorithm>
#include <array>

#include "base/core/error.hpp"
#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/create/object_buffer.hpp"
#include "datatype/op/operation.hpp"
#include "p2p/process.hpp"

namespace weir::io {
namespace {

/// An error as a message. Longer texts are cut.
struct FileErrorMessage {
    ErrorClass error_class = ErrorClass::other;
    std::array<char, 640> cause{};
    std::array<char, 256> advice{};
};

Error error_of(const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const Error& error) {
        return error;
    } catch (const std::bad_alloc&) {
        return p2p::this_process.out_of_memory();
    } catch (const std::exception& exception) {
        return {ErrorClass::intern, exception.what()};
    }
}

coll::Coroutine bcast_failure(coll::CollContext& ctx, Outcome* outcome, int failed_rank) {
    FileErrorMessage report;
    if (ctx.rank() == failed_rank) {
        const Error error = error_of(outcome->failure);
        report.error_class = error.error_class();
        error.cause().copy(report.cause.data(), report.cause.size());
        error.advice().copy(report.advice.data(), report.advice.size());
    }
    co_await coll::bcast(ctx, comm::bytes_of(report), failed_rank);
    report.cause.back() = report.advice.back() = '\0';
    outcome->attempt([&] {
        throw Error(std::clamp(report.error_class, ErrorClass::buffer, ErrorClass::abi),
                    text("on rank {} of the file, {}", failed_rank, report.cause.data()), report.advice.data());
    });
}

}  // namespace

coll::Coroutine agree(coll::CollContext& ctx, Outcome* outcome, std::span<Count> maxima) {
    std::array<Count, 8> values{outcome->failure ? ctx.size() - ctx.rank() : 0};
    std::copy(maxima.begin(), maxima.end(), values.begin() + 1);
    const datatype::Buffer all{values.data(), 1 + std::ssize(maxima), &predefined(datatype::Named::int64)};
    const coll::Reduction maximum{all, all.base, &predefined(datatype::Builtin::max)};
    co_await coll::allreduce(ctx, maximum);
    std::copy_n(values.begin() + 1, maxima.size(), maxima.begin());
    if (values[0] == 0) co_return;
    const auto failed_rank = static_cast<int>(ctx.size() - std::clamp<Count>(values[0], 1, ctx.size()));
    co_await bcast_failure(ctx, outcome, failed_rank);
}

void agree_or_fail(coll::Team& team, Outcome outcome, std::span<Count> maxima) {
    coll::run(team, [&](coll::CollContext& ctx) { return agree(ctx, &outcome, maxima); });
    outcome.check();
}

}  // namespace weir::io
