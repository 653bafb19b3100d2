#include "comm/session.hpp"

#include "base/core/text_fields.hpp"
#include "comm/world.hpp"
#include "p2p/process.hpp"

namespace weir::comm {

Ref<Group> find_process_set(Session& session, std::string_view name) {
    if (equals_ignore_case(name, process_set_names[0]))
        return make_range_group(&session, world_group()[0], world_group().size());
    if (equals_ignore_case(name, process_set_names[1])) return make_range_group(&session, p2p::engine().self(), 1);
    return {};
}

}  // namespace weir::comm
