#pragma once

// Every type that a row's parameters hand to a call.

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
