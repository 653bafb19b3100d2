#include "bindings/calls/tool/mpit_events.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/os/os.hpp"
#include "p2p/engine.hpp"

namespace weir::calls::tool {
namespace {

constexpr std::array source_rows{CatalogEntry{"engine", "Weir's messaging, timed by the clock of MPI_Wtime."}};
constexpr int only_source = 0;

constexpr std::array<std::string_view, 3> unexpected_items{"source", "tag", "bytes"};
constexpr std::array<std::string_view, 3> buffered_items{"destination", "tag", "bytes"};
constexpr std::array<std::string_view, 2> growth_items{"old_limit", "new_limit"};
constexpr std::array<std::string_view, 1> peer_items{"rank"};
constexpr std::array<std::string_view, 2> traffic_items{"frames_sent", "frames_received"};
constexpr Enumeration unexpected_elements{"arrival", unexpected_items};
constexpr Enumeration buffered_elements{"departure", buffered_items};
constexpr Enumeration growth_elements{"growth", growth_items};
constexpr Enumeration peer_elements{"peer", peer_items};
constexpr Enumeration traffic_elements{"traffic", traffic_items};

/// In the order of `Event`.
constexpr std::array event_rows{
    CatalogEntry{"unexpected_message", "A message came before its receive. The source is a rank of its communicator.",
                 Category::queues, &unexpected_elements},
    CatalogEntry{"send_buffered",
                 "A send ended since its receiver buffered it. The destination is a rank of MPI_COMM_WORLD.",
                 Category::budget, &buffered_elements},
    CatalogEntry{"budget_grown", "The budget grew, since a sender could not go on.", Category::budget,
                 &growth_elements},
    CatalogEntry{"peer_met", "This process made a record of another, whose rank is that in its MPI_COMM_WORLD.",
                 Category::queues, &peer_elements},
    CatalogEntry{"engine_stops",
                 "MPI_Finalize, or the exit of a program with only sessions, has delivered every message.",
                 Category::queues, &traffic_elements},
};

/// The callback safety levels, from the least restrictive to the most.
constexpr std::array<MPI_T_cb_safety, 4> safeties{MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                                  MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE};
/// Callbacks run one at a time, with no lock held.
constexpr MPI_T_cb_safety needed_safety = MPI_T_CB_REQUIRE_NONE;

template <class Function>
struct BoundCallback {
    Function* function = nullptr;
    void* user_data = nullptr;
};

struct EventRegistration {
    /// The registered callback of the least restrictive safety level. Its function is null if none is registered.
    [[nodiscard]] BoundCallback<MPI_T_event_cb_function> callback() const {
        const auto* found = std::find_if(callbacks.begin(), callbacks.end(), [](auto each) { return each.function; });
        return found != callbacks.end() ? *found : callbacks.front();
    }
    [[nodiscard]] bool subscribes_to(Event raised) const { return raised == event && callback().function != nullptr; }

    Event event;
    /// The number of events that were recorded before this registration was made.
    std::uint64_t first_event;
    std::array<BoundCallback<MPI_T_event_cb_function>, safeties.size()> callbacks{};
    MPI_T_event_dropped_cb_function* on_dropped = nullptr;
    Count dropped = 0;
};

struct EventInstance {
    [[nodiscard]] int elements() const {
        return static_cast<int>(event_rows[static_cast<int>(event)].enumeration->items.size());
    }

    Event event;
    os::Nanoseconds time;
    EventValues values;
};

constinit MpitHandleMap<MPI_T_event_registration, EventRegistration> registrations;

/// A ring of the events that are recorded and not yet delivered. When it is full, new events are dropped.
std::array<EventInstance, 256> instances;
std::uint64_t recorded = 0;
std::uint64_t delivered = 0;
bool delivering = false;

/// The registration whose callback is running, and the free callback to run afterwards if it is freed meanwhile.
MPI_T_event_registration in_callback = nullptr;
BoundCallback<MPI_T_event_free_cb_function> pending_free_callback;

struct EventDeliveryTask final : p2p::Task {
    void run() noexcept override { deliver_events(); }
};
EventDeliveryTask delivery;

void call_free_callback(MPI_T_event_registration handle, BoundCallback<MPI_T_event_free_cb_function> on_free) {
    if (on_free.function == nullptr) return;
    const Call::Pause pause;
    on_free.function(handle, needed_safety, on_free.user_data);
}

/// `visit` may call the user, who may make and free registrations.
void for_each_registration(FunctionRef<void(MPI_T_event_registration, EventRegistration&)> visit) {
    auto& all = registrations.all();
    for (auto next = all.begin(); next != all.end();) {
        MPI_T_event_registration handle = in_callback = next->first;
        visit(handle, next->second);
        in_callback = nullptr;
        call_free_callback(handle, std::exchange(pending_free_callback, {}));
        next = all.upper_bound(handle);
    }
}

void deliver_oldest() {
    EventInstance& instance = instances[delivered % instances.size()];
    for_each_registration([&](MPI_T_event_registration handle, EventRegistration& registration) {
        if (!registration.subscribes_to(instance.event) || delivered < registration.first_event) return;
        const auto [function, user_data] = registration.callback();
        const Call::Pause pause;
        function(reinterpret_cast<MPI_T_event_instance>(&instance), handle, needed_safety, user_data);
    });
    ++delivered;
}

void report_dropped(MPI_T_event_registration handle, EventRegistration& registration) {
    MPI_T_event_dropped_cb_function* function = registration.on_dropped;
    if (function == nullptr || registration.dropped == 0) return;
    const Count count = std::exchange(registration.dropped, 0);
    void* user_data = registration.callback().user_data;
    const Call::Pause pause;
    function(count, handle, only_source, needed_safety, user_data);
}

const EventInstance& instance_of(MPI_T_event_instance handle) {
    const EventInstance& oldest = instances[delivered % instances.size()];
    if (!delivering || static_cast<const void*>(handle) != &oldest) fail_mpit(MPI_T_ERR_INVALID_HANDLE);
    return oldest;
}

std::size_t level_of(MPI_T_cb_safety safety) {
    const auto* found = std::find(safeties.begin(), safeties.end(), safety);
    if (found == safeties.end()) fail_mpit(MPI_T_ERR_INVALID);
    return found - safeties.begin();
}

void store_empty_info(MPI_Info* info) {
    if (info != nullptr) *info = acquire_handle(make_ref<comm::Info>().get());
}

}  // namespace

void record(Event event, const EventValues& values) noexcept {
    const bool full = recorded - delivered == instances.size();
    bool subscribed = false;
    for (auto& [handle, registration] : registrations.all()) {
        if (!registration.subscribes_to(event)) continue;
        subscribed = true;
        if (full) ++registration.dropped;
    }
    if (!subscribed) return;
    if (!full) instances[recorded++ % instances.size()] = {event, os::now(), values};
    if (p2p::engine().running()) p2p::engine().schedule(delivery);
}

void deliver_events() noexcept {
    if (std::exchange(delivering, true)) return;
    do {
        while (delivered < recorded) deliver_oldest();
        for_each_registration(&report_dropped);
    } while (delivered < recorded);
    delivering = false;
}

void stop_delivering() noexcept { p2p::engine().unschedule(delivery); }
void clear_registrations() { registrations.all().clear(); }

Catalog sources() { return catalog_of<source_rows>(); }

void describe_source(int index, const InfoOutputs& description, MPI_T_source_order* ordering,
                     MPI_Count* ticks_per_second, MPI_Count* max_ticks, MPI_Info* info) {
    description.set(sources()[index]);
    store_optional(ordering, MPI_T_SOURCE_ORDERED);
    store_optional(ticks_per_second, os::second);
    store_optional(max_ticks, std::numeric_limits<os::Nanoseconds>::max());
    store_empty_info(info);
}

Count time_of_source(int index) {
    sources().check(index);
    return os::now();
}

Catalog event_types() { return catalog_of<event_rows>(); }

void describe_event(int index, const InfoOutputs& description, const ElementOutputs& elements, MPI_Info* info) {
    const CatalogEntry entry = event_types()[index];
    description.set(entry);
    store_empty_info(info);
    if (elements.count == nullptr) return;
    const auto count = static_cast<int>(entry.enumeration->items.size());
    const int stored = std::min(std::exchange(*elements.count, count), count);
    for (int element = 0; element < stored; ++element) {
        if (elements.types != nullptr) elements.types[element] = MPI_COUNT;
        if (elements.displacements != nullptr) elements.displacements[element] = element * MPI_Aint{sizeof(Count)};
    }
}

void alloc_registration(int index, MPI_Info info, MPI_T_event_registration& handle) {
    event_types().check(index);
    checked_hints(info, "info");
    handle = registrations.add({static_cast<Event>(index), recorded});
}

void free_registration(MPI_T_event_registration handle, MPI_T_event_free_cb_function* on_free, void* user_data) {
    deliver_events();
    registrations.check(handle);
    registrations.all().erase(handle);
    if (handle != in_callback) return call_free_callback(handle, {on_free, user_data});
    pending_free_callback = {on_free, user_data};
}

void set_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info info,
                  MPI_T_event_cb_function* function, void* user_data) {
    set_hints(handle, safety, info);
    registrations[handle].callbacks[level_of(safety)] = {function, user_data};
}

void set_dropped_handler(MPI_T_event_registration handle, MPI_T_event_dropped_cb_function* function) {
    registrations[handle].on_dropped = function;
}

void set_hints(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info info) {
    registrations.check(handle);
    level_of(safety);
    checked_hints(info, "info");
}

void get_hints(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info& info) {
    set_hints(handle, safety, MPI_INFO_NULL);
    store_empty_info(&info);
}

void read_element(MPI_T_event_instance instance, int index, void* buffer) {
    const EventInstance& event = instance_of(instance);
    if (index < 0 || index >= event.elements()) fail_mpit(MPI_T_ERR_INVALID_INDEX);
    copy_value(buffer, &event.values[index], sizeof(Count));
}

void copy_elements(MPI_T_event_instance instance, void* buffer) {
    const EventInstance& event = instance_of(instance);
    copy_value(buffer, event.values.data(), event.elements() * sizeof(Count));
}

Count time_of(MPI_T_event_instance instance) { return instance_of(instance).time; }

int source_of(MPI_T_event_instance instance) {
    instance_of(instance);
    return only_source;
}

}  // namespace weir::calls::tool
