#pragma once

// MPI_T's control variables (cvars), which are Weir's settings.

#include "bindings/calls/tool/mpit.hpp"

namespace weir::calls::tool {

/// The first MPI_T_init_thread calls `init_cvars`, and the last MPI_T_finalize calls `clear_cvar_handles`.
void init_cvars();
void clear_cvar_handles();

Catalog cvars();
void describe_cvar(int index, const InfoOutputs& description, MPI_Datatype* type, int* scope);

void alloc_cvar_handle(int index, MPI_T_cvar_handle& handle, int* count);
void free_cvar_handle(MPI_T_cvar_handle& handle);
void read_cvar(MPI_T_cvar_handle handle, void* buffer);
void write_cvar(MPI_T_cvar_handle handle, const void* buffer);

}  // namespace weir::calls::tool
