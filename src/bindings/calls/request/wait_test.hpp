#pragma once

#include "bindings/arguments.hpp"

// The MPI_Wait, MPI_Test and MPI_Request_get_status families.

namespace weir::calls {

/// What becomes of a completed request. MPI_Request_get_status keeps it; a wait or a test frees or deactivates it.
enum class OnCompletion : bool { keep, retire };

void wait(RequestSlot request, StatusSlot status);
void wait_all(RequestSlots requests, StatusSlots statuses);
void wait_any(RequestSlots requests, int& index, StatusSlot status);
void wait_some(RequestSlots requests, int& count, std::span<int> indices, StatusSlots statuses);

void test(RequestSlot request, int& flag, StatusSlot status, OnCompletion on_completion);
void test_all(RequestSlots requests, int& flag, StatusSlots statuses, OnCompletion on_completion);
void test_any(RequestSlots requests, int& index, int& flag, StatusSlot status, OnCompletion on_completion);
void test_some(RequestSlots requests, int& count, std::span<int> indices, StatusSlots statuses,
               OnCompletion on_completion);

}  // namespace weir::calls
