#pragma once

#include "bindings/arguments.hpp"

namespace weir::calls {

void* allocate_memory(Count size, const comm::Info* hints);
void free_memory(void* base);

}  // namespace weir::calls
