#include "io/agreement.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/plain_data.hpp"
#include "datatype/operation.hpp"
#include "p2p/runtime.hpp"

namespace weir::io {
namespace {

/// An error as a message. Longer texts are cut.
struct ErrorReport {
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

coll::Routine spread_failure(coll::Channel& channel, Outcome* outcome, int culprit) {
    ErrorReport report;
    if (channel.rank() == culprit) {
        const Error error = error_of(outcome->failure);
        report.error_class = error.error_class();
        error.cause().copy(report.cause.data(), report.cause.size());
        error.advice().copy(report.advice.data(), report.advice.size());
    }
    co_await coll::bcast(channel, comm::bytes_of(report), culprit);
    report.cause.back() = report.advice.back() = '\0';
    outcome->attempt([&] {
        throw Error(std::clamp(report.error_class, ErrorClass::buffer, ErrorClass::abi),
                    text("on rank {} of the file, {}", culprit, report.cause.data()), report.advice.data());
    });
}

}  // namespace

coll::Routine agree(coll::Channel& channel, Outcome* outcome, std::span<Count> greatest) {
    std::array<Count, 8> values{outcome->failure ? channel.size() - channel.rank() : 0};
    std::copy(greatest.begin(), greatest.end(), values.begin() + 1);
    const datatype::Buffer all{values.data(), 1 + std::ssize(greatest), &predefined(datatype::Named::int64)};
    const coll::Reduction maximum{all, all.base, &predefined(datatype::Builtin::max)};
    co_await coll::allreduce(channel, maximum);
    std::copy_n(values.begin() + 1, greatest.size(), greatest.begin());
    if (values[0] == 0) co_return;
    const auto culprit = static_cast<int>(channel.size() - std::clamp<Count>(values[0], 1, channel.size()));
    co_await spread_failure(channel, outcome, culprit);
}

void agree_or_fail(coll::Team& team, Outcome outcome, std::span<Count> greatest) {
    coll::run(team, [&](coll::Channel& channel) { return agree(channel, &outcome, greatest); });
    outcome.check();
}

}  // namespace weir::io
