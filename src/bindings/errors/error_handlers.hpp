#pragma once

#include "bindings/arguments/user_callbacks.hpp"

namespace weir::bindings {

/// The handle that a call was given, whose object's handler hears of its errors. It need not be valid.
struct ErrorTarget {
    ErrorTarget() = default;
    ErrorTarget(HandleKind kind, std::intptr_t handle) : kind(kind), handle(static_cast<Handle>(handle)) {}

    HandleKind kind = HandleKind::comm;
    Handle handle = MPI_COMM_NULL;
};

/// The handler that hears of an error, and the handle that it is shown.
struct ResolvedHandler {
    Ref<const comm::ErrorHandler> handler;
    Handle handle;
};

/// `owner` is the object of the request that failed, if one did. The caller holds the AnyThreadLock.
ResolvedHandler resolve_handler(ErrorTarget error_target, RefCounted* owner);

/// Throws if the user made the handler for another kind of object.
const comm::ErrorHandler* handler_for(HandleKind object_kind, const comm::ErrorHandler& handler);

void set_error_handler(comm::Communicator& comm, const comm::ErrorHandler& handler);
void set_error_handler(comm::Session& session, const comm::ErrorHandler& handler);

/// A file's handler. That of MPI_FILE_NULL is the one that a file gets when it is opened.
Ref<const comm::ErrorHandler>& file_error_handler(MPI_File handle);

}  // namespace weir::bindings
