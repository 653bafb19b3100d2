#include "comm/world.hpp"

namespace weir::comm {
namespace {

struct World {
    p2p::Job job;
    ContextMint mint;
    Ref<Communicator> world;
    Ref<Communicator> self;
};

/// A plain pointer, since programs call MPI from their exit handlers.
World* current = nullptr;

Ref<Communicator> predefined(const char* name, int rank, const Ref<Group>& group, p2p::Context context) {
    auto made = make_ref<Communicator>(rank, group, nullptr, &ErrorHandler::predefined(ErrorHandler::Action::fatal));
    made->name = name;
    made->open(context);
    return made;
}

}  // namespace

void make_world(const p2p::Job& job) {
    const ProcessId process = p2p::engine().self();
    ContextMint mint(process, job.size);
    auto world =
        predefined("MPI_COMM_WORLD", job.rank, make_ref<Group>(ProcessId{process.job, 0}, job.size), mint.world());
    auto self = predefined("MPI_COMM_SELF", 0, make_ref<Group>(process, 1), mint.next());
    current = new World{job, mint, std::move(world), std::move(self)};
}

void destroy_world() { delete std::exchange(current, nullptr); }

Communicator& world() { return *current->world; }
Communicator& self() { return *current->self; }
const p2p::Job& job() { return current->job; }
p2p::Context mint_context() { return current->mint.next(); }

}  // namespace weir::comm
