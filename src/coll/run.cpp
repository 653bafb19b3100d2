#include "coll/run.hpp"

#include "base/call.hpp"
#include "base/text.hpp"
#include "p2p/runtime.hpp"

namespace weir::coll {

CollectiveRequest::CollectiveRequest(Team& team, Form form)
    : team_(&team), call_(Call::name()), channel_(team, team.next_tag(form), this) {
    // Ranks may start persistent operations in different orders, so those must never wait for each other.
    if (form == Form::nonblocking) channel_.join_turns();
}

CollectiveRequest::~CollectiveRequest() {
    if (!done()) p2p::engine().unschedule(*this);
    channel_.close();
}

void CollectiveRequest::start() {
    routine_ = begin(channel_);
    mark_started();
    if (routine_.done()) finish();
}

void CollectiveRequest::run() noexcept {
    if (channel_.resume()) finish();
}

void CollectiveRequest::finish() noexcept {
    try {
        std::exchange(routine_, {}).check();
    } catch (...) {
        channel_.note_failure();
    }
    channel_.close();
    mark_done();
}

void CollectiveRequest::collect(p2p::Receipt& receipt) {
    receipt = {};
    channel_.check();
}

std::string CollectiveRequest::describe() const { return text("{}, which needs {}", call_, channel_.describe()); }

}  // namespace weir::coll
