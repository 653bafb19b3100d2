#pragma once

// MPI_T's events. The engine raises them where no callback may run, so the progress loop delivers them from a queue.

#include "bindings/calls/tool/mpit.hpp"

namespace weir::calls::tool {

void record(Event event, const EventValues& values) noexcept;
/// Runs the callbacks of all recorded events, unless some thread is doing so already.
void deliver_events() noexcept;
/// Unschedules the delivery task until the next event.
void stop_delivering() noexcept;
void clear_registrations();

Catalog sources();
void describe_source(int index, const InfoOutputs& description, MPI_T_source_order* ordering,
                     MPI_Count* ticks_per_second, MPI_Count* max_ticks, MPI_Info* info);
Count time_of_source(int index);

/// The outputs for an event's elements. On entry, `count` is the capacity of the arrays.
struct ElementOutputs {
    MPI_Datatype* types;
    MPI_Aint* displacements;
    int* count;
};

Catalog event_types();
void describe_event(int index, const InfoOutputs& description, const ElementOutputs& elements, MPI_Info* info);

void alloc_registration(int index, MPI_Info info, MPI_T_event_registration& handle);
void free_registration(MPI_T_event_registration handle, MPI_T_event_free_cb_function* on_free, void* user_data);
void set_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info info,
                  MPI_T_event_cb_function* function, void* user_data);
void set_dropped_handler(MPI_T_event_registration handle, MPI_T_event_dropped_cb_function* function);
/// No hint applies to events: `set_hints` only checks its arguments, and `get_hints` gives an empty info object.
void set_hints(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info info);
void get_hints(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info& info);

/// An instance is valid while its callback runs.
void read_element(MPI_T_event_instance instance, int index, void* buffer);
void copy_elements(MPI_T_event_instance instance, void* buffer);
Count time_of(MPI_T_event_instance instance);
int source_of(MPI_T_event_instance instance);

}  // namespace weir::calls::tool
