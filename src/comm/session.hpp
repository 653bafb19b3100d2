#pragma once

#include <string>
#include <string_view>

#include "comm/error_handler.hpp"

namespace weir::comm {

/// An MPI session. The groups and communicators derived from a session keep this object alive after it is finalized.
class Session : public RefCounted {
public:
    Ref<const ErrorHandler> error_handler;
    /// The buffer of MPI_Session_attach_buffer, if any.
    Ref<RefCounted> attached_buffer;
    /// The name of the thread level that the session provides.
    std::string_view thread_level;
    std::string memory_kinds;
};

}  // namespace weir::comm
