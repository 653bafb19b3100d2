#include "comm/create/root_broadcast.hpp"

#include <new>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "p2p/process.hpp"

namespace weir::comm {

void broadcast(Communicator& members, const datatype::Buffer& data, int root) {
    coll::run(members.team(), [&](coll::CollContext& ctx) { return coll::bcast(ctx, data, root); });
}

void run_on_root(Communicator& members, int root, FunctionRef<void()> work) {
    Error outcome(ErrorClass::success, "");
    try {
        if (members.rank() == root) work();
    } catch (const Error& error) {
        outcome = error;
    } catch (const std::bad_alloc&) {
        outcome = p2p::this_process.out_of_memory();
    }
    ErrorClass error_class = outcome.error_class();
    broadcast(members, bytes_of(error_class), root);
    if (error_class == ErrorClass::success) return;

    std::string cause = outcome.cause();
    std::string advice = outcome.advice();
    broadcast_with_size(members, cause, root);
    broadcast_with_size(members, advice, root);
    throw Error(error_class, members.rank() == root ? cause : text("on rank {}, {}", root, cause), advice);
}

}  // namespace weir::comm
