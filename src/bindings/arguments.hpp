#pragma once

// Everything that a function in calls/ may receive from a row of api/functions: the checked and converted arguments.

#include "base/call.hpp"
#include "bindings/arguments/argument_checks.hpp"
#include "bindings/arguments/buffer_arguments.hpp"
#include "bindings/arguments/handle_arguments.hpp"
#include "bindings/arguments/status_slots.hpp"
#include "bindings/arguments/user_callbacks.hpp"
#include "bindings/errors/error_codes.hpp"
#include "bindings/errors/error_handlers.hpp"

namespace weir::calls {

using namespace bindings;

}  // namespace weir::calls
