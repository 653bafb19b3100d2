#pragma once

// Sessions and process sets.

#include <tuple>

#include "bindings/arguments.hpp"
#include "bindings/calls/p2p/bsend.hpp"
#include "comm/session.hpp"

namespace weir::calls {

Ref<comm::Session> begin_session(const comm::Info* hints, const comm::ErrorHandler& handler);
void end_session(HandleSlot<comm::Session>& slot);
Ref<comm::Info> describe_session(const comm::Session& session);

std::string_view nth_process_set(int index);
Ref<comm::Group> process_set(comm::Session& session, std::string_view name);
Ref<comm::Info> describe_process_set(comm::Session& session, std::string_view name);

}  // namespace weir::calls
