#pragma once

#include <string>
#include <string_view>

#include "comm/error_handler.hpp"

namespace weir::comm {

/// One client of the runtime. The groups and communicators that come from it keep it alive after it has ended.
class Session : public RefCounted {
public:
    Ref<const ErrorHandler> error_handler;
    /// What MPI_Session_attach_buffer has attached, if anything.
    Ref<RefCounted> attached_buffer;
    /// The name of the level that it provides.
    std::string_view thread_level;
    std::string memory_kinds;
};

}  // namespace weir::comm
