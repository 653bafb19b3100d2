#include "rma/collective_step.hpp"

#include <array>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/create/object_buffer.hpp"
#include "datatype/op/operation.hpp"
#include "p2p/process.hpp"

namespace weir::rma {
namespace {

/// An Error as a message. The last character of each text stays a terminator.
struct StepError {
    static constexpr std::size_t max_text = 700;

    ErrorClass error_class{};
    std::array<char, max_text + 1> cause{};
    std::array<char, max_text + 1> advice{};
};

}  // namespace

std::optional<Error> try_collectively(comm::Communicator& comm, FunctionRef<void()> step) {
    std::optional<Error> own;
    try {
        step();
    } catch (const Error& error) {
        own = error;
    } catch (const std::bad_alloc&) {
        own = p2p::this_process.out_of_memory();
    }

    int failed_rank = own ? comm.rank() : comm.size();
    const coll::Reduction lowest{{&failed_rank, 1, &datatype::predefined(datatype::Named::c_int)},
                                 &failed_rank,
                                 &datatype::predefined(datatype::Builtin::min)};
    coll::run(comm.team(), [&](coll::CollContext& ctx) { return coll::allreduce(ctx, lowest); });
    if (failed_rank == comm.size()) return std::nullopt;

    StepError report;
    if (own) {
        report.error_class = own->error_class();
        own->cause().copy(report.cause.data(), StepError::max_text);
        own->advice().copy(report.advice.data(), StepError::max_text);
    }
    coll::run(comm.team(),
              [&](coll::CollContext& ctx) { return coll::bcast(ctx, comm::bytes_of(report), failed_rank); });
    if (failed_rank == comm.rank()) return own;
    report.cause.back() = report.advice.back() = '\0';
    return Error(report.error_class, text("on rank {}: {}", failed_rank, report.cause.data()), report.advice.data());
}

}  // namespace weir::rma
