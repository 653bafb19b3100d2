#include "comm/dynamic/job_connections.hpp"

#include <list>
#include <map>
#include <set>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/dynamic/packed_address.hpp"
#include "p2p/process.hpp"

namespace weir::comm {
namespace {

class JobConnection final : p2p::Task, p2p::CompletionListener {
public:
    JobConnection(const Communicator& communicator, const std::set<std::uint32_t>& jobs)
        : context_(communicator.context()),
          session_(communicator.session),
          team_(make_ref<coll::Team>(communicator.engine(), context_for(context_, ContextKind::disconnect),
                                     communicator.rank(), &communicator.group(),
                                     communicator.inter() ? &communicator.partners() : nullptr)),
          jobs_(jobs.begin(), jobs.end()) {}

    [[nodiscard]] const Session* session() const { return session_.get(); }

    /// Returns the disconnect barrier. Once the barrier is done, the progress loop destroys this connection.
    p2p::Request& start_disconnect() {
        if (!barrier_) {
            auto barrier = coll::make_request(*team_, coll::RunMode::nonblocking, &coll::barrier);
            barrier->listener = this;
            barrier->start();
            barrier_ = std::move(barrier);
        }
        return *barrier_;
    }
    /// Defers `start_disconnect` to a task, for callers inside the protocol, where no message may start.
    void schedule_disconnect() noexcept { team_->engine().schedule(*this); }

private:
    void on_done(p2p::Request& /*barrier*/) noexcept override { schedule_disconnect(); }
    void run() noexcept override;

    p2p::Context context_;
    Ref<Session> session_;
    Ref<coll::Team> team_;
    std::list<p2p::ExternalDependency> jobs_;
    std::unique_ptr<p2p::Request> barrier_;
};

/// Never destroyed, since programs call MPI from their exit handlers.
std::map<p2p::Context, JobConnection>& job_connections() {
    static auto& by_context = *new std::map<p2p::Context, JobConnection>;
    return by_context;
}

JobConnection* find_connection(p2p::Context context) {
    if (!PackedAddress::in_use()) return nullptr;
    const auto found = job_connections().find(context);
    return found != job_connections().end() ? &found->second : nullptr;
}

void JobConnection::run() noexcept {
    try {
        if (!start_disconnect().done()) return;
        team_->engine().unschedule(*this);
        job_connections().erase(p2p::Context{context_});
    } catch (const std::exception&) {
        // There is no memory for the barrier. `disconnect_all` tries again, and can report the error.
    }
}

void wait_disconnected(p2p::Engine& engine, p2p::Context context) {
    const auto visit_barrier = [&](FunctionRef<void(p2p::Request&)> visit) {
        if (JobConnection* connection = find_connection(context)) visit(connection->start_disconnect());
    };
    engine.wait_until([&] { return find_connection(context) == nullptr; }, visit_barrier);
}

}  // namespace

void connect_jobs(const Communicator& communicator) {
    if (!PackedAddress::in_use()) return;
    const std::uint32_t own_job = communicator.engine().self().job;
    std::set<std::uint32_t> jobs;
    for (Group* group : {&communicator.group(), &communicator.partners()}) {
        for (int rank = 0; rank < group->size(); ++rank) {
            if (const std::uint32_t job = (*group)[rank].job; job != own_job) jobs.insert(job);
        }
    }
    if (!jobs.empty()) job_connections().try_emplace(communicator.context(), communicator, jobs);
}

void release_jobs(p2p::Context context) noexcept {
    if (JobConnection* connection = find_connection(context)) connection->schedule_disconnect();
}

void disconnect(const Communicator& communicator) {
    // Start the barriers of duplicates that were just freed first, so that they are over when this barrier is.
    communicator.engine().poll(p2p::nothing_awaited);
    JobConnection* connection = find_connection(communicator.context());
    if (connection == nullptr) return coll::run(communicator.team(), coll::barrier);
    connection->start_disconnect();
    wait_disconnected(communicator.engine(), communicator.context());
}

void disconnect_all(const Session* session) {
    std::vector<p2p::Context> contexts;
    for (const auto& [context, connection] : job_connections()) {
        if (connection.session() == session) contexts.push_back(context);
    }
    // Start all barriers before waiting, since other members may disconnect one by one, in any order.
    for (const p2p::Context context : contexts) {
        if (JobConnection* connection = find_connection(context)) connection->start_disconnect();
    }
    for (const p2p::Context context : contexts) wait_disconnected(p2p::engine(), context);
}

}  // namespace weir::comm
