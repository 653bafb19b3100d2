#include "comm/bonds.hpp"

#include <list>
#include <map>
#include <set>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/cards.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {
namespace {

coll::Routine whole_barrier(coll::Channel& channel) { return coll::barrier(channel); }

class Bond final : p2p::Task, p2p::Listener {
public:
    Bond(const Communicator& communicator, const std::set<std::uint32_t>& jobs)
        : context_(communicator.context()),
          session_(communicator.session),
          team_(make_ref<coll::Team>(communicator.engine(), in_lane(context_, Lane::parting), communicator.rank(),
                                     &communicator.group(), communicator.inter() ? &communicator.partners() : nullptr)),
          jobs_(jobs.begin(), jobs.end()) {}
    Bond(const Bond&) = delete;
    Bond& operator=(const Bond&) = delete;
    ~Bond() = default;

    [[nodiscard]] const Session* session() const { return session_.get(); }

    /// Gives the barrier. Once that is done, the wait loop destroys the bond.
    p2p::Request& let_go() {
        if (!barrier_) {
            auto barrier = coll::make_request(*team_, coll::Form::nonblocking, whole_barrier);
            barrier->listener = this;
            barrier->start();
            barrier_ = std::move(barrier);
        }
        return *barrier_;
    }
    /// For the middle of the protocol, where no message may start.
    void let_go_soon() noexcept { p2p::engine().schedule(*this); }

private:
    void on_done(p2p::Request& /*barrier*/) noexcept override { let_go_soon(); }
    void run() noexcept override;

    p2p::Context context_;
    Ref<Session> session_;
    Ref<coll::Team> team_;
    std::list<p2p::Acquaintance> jobs_;
    std::unique_ptr<p2p::Request> barrier_;
};

/// Never destroyed, since programs call MPI from their exit handlers.
std::map<p2p::Context, Bond>& bonds() {
    static auto& by_context = *new std::map<p2p::Context, Bond>;
    return by_context;
}

Bond* find_bond(p2p::Context context) {
    if (!Card::in_use()) return nullptr;
    const auto place = bonds().find(context);
    return place != bonds().end() ? &place->second : nullptr;
}

void Bond::run() noexcept {
    try {
        if (!let_go().done()) return;
        p2p::engine().unschedule(*this);
        bonds().erase(p2p::Context{context_});
    } catch (const std::exception&) {
        // There is no memory for the barrier. `part_from_jobs` tries again, and can report that.
    }
}

void wait_until_parted(p2p::Context context) {
    const auto show_barrier = [&](FunctionRef<void(p2p::Request&)> show) {
        if (Bond* bond = find_bond(context)) show(bond->let_go());
    };
    p2p::engine().wait_until([&] { return find_bond(context) == nullptr; }, show_barrier);
}

}  // namespace

void bind_to_jobs(const Communicator& communicator) {
    if (!Card::in_use()) return;
    const std::uint32_t own_job = p2p::engine().self().job;
    std::set<std::uint32_t> jobs;
    for (Group* group : {&communicator.group(), &communicator.partners()}) {
        for (int rank = 0; rank < group->size(); ++rank) {
            if (const std::uint32_t job = (*group)[rank].job; job != own_job) jobs.insert(job);
        }
    }
    if (!jobs.empty()) bonds().try_emplace(communicator.context(), communicator, jobs);
}

void unbind(p2p::Context context) noexcept {
    if (Bond* bond = find_bond(context)) bond->let_go_soon();
}

void disconnect(const Communicator& communicator) {
    // The barriers of duplicates that were just freed go first, so that they are over when this one is.
    p2p::engine().poll(p2p::nothing_awaited);
    Bond* bond = find_bond(communicator.context());
    if (bond == nullptr) return coll::run(communicator.team(), whole_barrier);
    bond->let_go();
    wait_until_parted(communicator.context());
}

void part_from_jobs(const Session* session) {
    std::vector<p2p::Context> contexts;
    for (const auto& [context, bond] : bonds()) {
        if (bond.session() == session) contexts.push_back(context);
    }
    // All at once, since other members may disconnect them one by one, in any order.
    for (const p2p::Context context : contexts) {
        if (Bond* bond = find_bond(context)) bond->let_go();
    }
    for (const p2p::Context context : contexts) wait_until_parted(context);
}

}  // namespace weir::comm
