#include "rma/agreement.hpp"

#include <array>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/plain_data.hpp"
#include "datatype/operation.hpp"
#include "p2p/runtime.hpp"

namespace weir::rma {
namespace {

/// An Error as a message. The last character of each text stays a terminator.
struct ErrorReport {
    static constexpr std::size_t longest_text = 700;

    ErrorClass error_class{};
    std::array<char, longest_text + 1> cause{};
    std::array<char, longest_text + 1> advice{};
};

}  // namespace

std::optional<Error> try_together(comm::Communicator& comm, FunctionRef<void()> step) {
    std::optional<Error> own;
    try {
        step();
    } catch (const Error& error) {
        own = error;
    } catch (const std::bad_alloc&) {
        own = p2p::this_process.out_of_memory();
    }

    int culprit = own ? comm.rank() : comm.size();
    const coll::Reduction lowest{{&culprit, 1, &datatype::predefined(datatype::Named::c_int)},
                                 &culprit,
                                 &datatype::predefined(datatype::Builtin::min)};
    coll::run(comm.team(), [&](coll::Channel& channel) { return coll::allreduce(channel, lowest); });
    if (culprit == comm.size()) return std::nullopt;

    ErrorReport report;
    if (own) {
        report.error_class = own->error_class();
        own->cause().copy(report.cause.data(), ErrorReport::longest_text);
        own->advice().copy(report.advice.data(), ErrorReport::longest_text);
    }
    coll::run(comm.team(),
              [&](coll::Channel& channel) { return coll::bcast(channel, comm::bytes_of(report), culprit); });
    if (culprit == comm.rank()) return own;
    report.cause.back() = report.advice.back() = '\0';
    return Error(report.error_class, text("on rank {}: {}", culprit, report.cause.data()), report.advice.data());
}

}  // namespace weir::rma
