#include "comm/world.hpp"

#include "comm/startup.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {
namespace {

/// It outlasts the runtime, so that a session that begins later repeats no context.
struct Membership {
    p2p::Job job;
    ContextMint mint;
    Ref<Group> processes;
};

struct World {
    Ref<Communicator> world;
    Ref<Communicator> self;
};

// Plain pointers, since programs call MPI from their exit handlers.
Membership* membership = nullptr;
World* current = nullptr;

Ref<Communicator> predefined(const char* name, int rank, const Ref<Group>& group, p2p::Context context) {
    auto made =
        make_ref<Communicator>(p2p::engine(), rank, group, nullptr, &ErrorHandler::predefined(startup().error_action));
    made->name = name;
    made->open(context);
    return made;
}

}  // namespace

void enter_job(const p2p::Job& job) {
    if (membership != nullptr) return;
    membership = new Membership{job, ContextMint(job.identity, job.rank, job.size),
                                make_ref<Group>(ProcessId{p2p::engine().self().job, 0}, job.size)};
}

p2p::Job& job() { return membership->job; }
Group& world_group() { return *membership->processes; }
p2p::Context mint_context() { return membership->mint.next(); }

void make_world() {
    current = new World{predefined("MPI_COMM_WORLD", job().rank, &world_group(), membership->mint.world()),
                        predefined("MPI_COMM_SELF", 0, make_ref<Group>(p2p::engine().self(), 1), mint_context())};
}

void destroy_world() { delete std::exchange(current, nullptr); }

Communicator& world() { return *current->world; }
Communicator& self() { return *current->self; }

}  // namespace weir::comm
