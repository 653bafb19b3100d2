#pragma once

#include "bindings/arguments.hpp"

// Starting, cancelling and freeing requests, and generalized requests.

namespace weir::calls {

void start(RequestSlot slot);
void cancel(RequestSlot slot);
void free_request(RequestSlot slot);

void start_generalized(const QueryFunction& query, const FreeFunction& free, const CancelFunction& cancel,
                       RequestSlot slot);
void complete_generalized(RequestSlot slot);

}  // namespace weir::calls
