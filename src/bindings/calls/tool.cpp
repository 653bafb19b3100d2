#include "bindings/calls/tool.hpp"

#include <array>
#include <cstring>
#include <mutex>

#include "bindings/calls/clients.hpp"
#include "bindings/calls/tool_controls.hpp"
#include "bindings/calls/tool_events.hpp"
#include "bindings/calls/tool_meters.hpp"
#include "bindings/diagnosis_edge.hpp"

namespace weir::calls::tool {
namespace {

struct Refusal {
    int code;
};

/// Calls of MPI_T_init_thread that no MPI_T_finalize has matched.
Count clients = 0;

int code_of(FunctionRef<void()> call) noexcept {
    try {
        static constexpr CallInfo tool_call{"an MPI_T function", CallInfo::internal};
        const Call scope(tool_call);
        call();
        return MPI_SUCCESS;
    } catch (const Refusal& refusal) {
        return refusal.code;
    } catch (const std::bad_alloc&) {
        return MPI_T_ERR_MEMORY;
    } catch (...) {
        return MPI_T_ERR_INVALID;
    }
}

constexpr std::array category_rows{
    Entry{"weir", "All that Weir shows to tools."},
    Entry{"settings", "The WEIR_ environment variables.", Category::weir},
    Entry{"budget", "The memory that messaging takes on this rank.", Category::weir},
    Entry{"queues", "The messages that wait on this rank, and its traffic.", Category::weir},
};

const Enumeration& enumeration_of(MPI_T_enum handle) {
    for (const Catalog& catalog : {controls(), event_types()}) {
        for (int index = 0; index < catalog.size; ++index) {
            const Enumeration* enumeration = catalog[index].enumeration;
            if (enumeration != nullptr && enumeration->handle() == handle) return *enumeration;
        }
    }
    refuse(MPI_T_ERR_INVALID_HANDLE);
}

}  // namespace

void on_event(Event event, const EventValues& values) noexcept {
    record(event, values);
    if (event != Event::engine_stops) return;
    // This one is raised outside the protocol, and there is no later turn of the wait loop.
    deliver_events();
    take_last_sample();
    stop_delivering();
}

void refuse(int code) { throw Refusal{code}; }

int answer(FunctionRef<void()> call) noexcept {
    return code_of([&] {
        if (clients == 0) refuse(MPI_T_ERR_NOT_INITIALIZED);
        call();
    });
}

int open_interface(int required, int* provided) noexcept {
    // Several threads may be the first to ask for the engine's lock to be turned on.
    static std::mutex opening;
    const std::lock_guard only_one(opening);
    return code_of([&] {
        const bool is_level = required == MPI_THREAD_SINGLE || required == MPI_THREAD_FUNNELED ||
                              required == MPI_THREAD_SERIALIZED || required == MPI_THREAD_MULTIPLE;
        if (!is_level) refuse(MPI_T_ERR_INVALID);
        needed(provided) = required;
        if (required == MPI_THREAD_MULTIPLE) expect_threads();
        if (clients++ > 0) return;
        open_controls();
        process_observer().follows_events = true;
    });
}

void close_interface() {
    if (clients == 1) deliver_events();
    if (clients == 0 || --clients > 0) return;
    process_observer().follows_events = false;
    stop_delivering();
    forget_registrations();
    forget_sessions();
    forget_controls();
}

void copy_value(void* to, const void* from, std::size_t bytes) {
    if (to == nullptr || from == nullptr) refuse(MPI_T_ERR_INVALID);
    std::memcpy(to, from, bytes);
}

void TextSlot::set(std::string_view text) const {
    if (length == nullptr) return;
    if (buffer != nullptr && *length > 0) {
        text = text.substr(0, *length - 1);
        buffer[text.copy(buffer, text.size())] = '\0';
    }
    *length = static_cast<int>(text.size()) + 1;
}

int find(const Catalog& catalog, const char* name) {
    const std::string_view wanted = &needed(name);
    for (int index = 0; index < catalog.size; ++index) {
        if (catalog[index].name == wanted) return index;
    }
    refuse(MPI_T_ERR_INVALID_NAME);
}

void Description::set(const Entry& entry) const {
    name.set(entry.name);
    meaning.set(entry.meaning);
    tell(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    tell(enumeration, entry.enumeration != nullptr ? entry.enumeration->handle() : nullptr);
    tell(binding, MPI_T_BIND_NO_OBJECT);
}

void describe_enumeration(MPI_T_enum handle, int* items, TextSlot name) {
    const Enumeration& enumeration = enumeration_of(handle);
    tell(items, static_cast<int>(enumeration.items.size()));
    name.set(enumeration.name);
}

void describe_item(MPI_T_enum handle, int index, int* value, TextSlot name) {
    const Enumeration& enumeration = enumeration_of(handle);
    if (index < 0 || index >= std::ssize(enumeration.items)) refuse(MPI_T_ERR_INVALID_INDEX);
    tell(value, index);
    name.set(enumeration.items[index]);
}

Catalog categories() { return catalog_of<category_rows>(); }

void describe_category(int index, const Description& description, int* controls_in_it, int* meters_in_it,
                       int* categories_in_it) {
    description.set(categories()[index]);
    tell(controls_in_it, list_members(controls(), index, 0, nullptr));
    tell(meters_in_it, list_members(meters(), index, 0, nullptr));
    tell(categories_in_it, list_members(categories(), index, 0, nullptr));
}

int list_members(const Catalog& catalog, int category, int capacity, int* indices) {
    categories().check(category);
    if (capacity < 0 || (capacity > 0 && indices == nullptr)) refuse(MPI_T_ERR_INVALID);
    int members = 0;
    for (int index = 0; index < catalog.size; ++index) {
        if (catalog[index].category != static_cast<Category>(category)) continue;
        if (members < capacity) indices[members] = index;
        ++members;
    }
    return members;
}

}  // namespace weir::calls::tool
