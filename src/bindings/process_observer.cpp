#include "bindings/process_observer.hpp"

#include <unordered_map>

#include "bindings/calls/tool/mpit.hpp"
#include "bindings/handles/object_handles.hpp"
#include "diagnosis/diagnosis_observer.hpp"

namespace weir::bindings {
namespace {

const char* kind_name(HandleKind kind) {
    switch (kind) {
        case HandleKind::comm: return "communicator";
        case HandleKind::group: return "group";
        case HandleKind::datatype: return "datatype";
        case HandleKind::file: return "file";
        case HandleKind::errhandler: return "error handler";
        case HandleKind::op: return "operation";
        case HandleKind::info: return "info object";
        case HandleKind::win: return "window";
        case HandleKind::request: return "request";
        case HandleKind::message: return "matched message";
        case HandleKind::session: return "session";
    }
    return "handle";
}

/// Where the handles of one table were made.
struct TrackedHandles {
    struct HandleOrigin {
        Handle handle;
        const char* call;
        introspection::CallSite call_site;
    };
    std::unordered_map<const void*, HandleOrigin> origins;
    std::size_t sweep_at = 0;
};

class ProcessObserver final : public diagnosis::DiagnosisObserver {
public:
    void for_each_context_owner(FunctionRef<void(const RefCounted&)> visit) const override {
        if (init_state == InitState::running) {
            visit(comm::world());
            visit(comm::self());
        }
        for (const HandleRegistry* registry :
             {&Objects<comm::Communicator>::registry, &Objects<rma::Window>::registry, &Objects<io::File>::registry}) {
            registry->table.for_each_object([&](void* object) { visit(*static_cast<const RefCounted*>(object)); });
        }
    }

    void track_handles() override {
        const AnyThreadLock lock;
        HandleTable::tracks_origins = true;
    }

    void for_each_tracked(FunctionRef<void(const char*, const char*, introspection::CallSite)> visit) const override {
        const AnyThreadLock lock;
        for (const auto& [table, tracked] : tracked_handles) {
            for (const auto& [object, origin] : tracked.origins) {
                if (table->find(origin.handle) == object)
                    visit(kind_name(table->kind()), origin.call, origin.call_site);
            }
        }
    }

    void on_event(p2p::Event event, const p2p::EventValues& values) noexcept override {
        calls::tool::on_event(event, values);
    }

    /// The tables' notes are kept apart, since an AnyThreadCall may read no table but the one that it adds to.
    std::unordered_map<const HandleTable*, TrackedHandles> tracked_handles;
};

}  // namespace

p2p::Observer& process_observer() {
    static auto& observer = *new ProcessObserver;
    return observer;
}

void HandleTable::track_origin(void* object, Handle handle) const noexcept {
    const AnyThreadLock lock;
    const CallInfo& call = AnyThreadCall::info() != nullptr ? *AnyThreadCall::info() : *Call::info();
    if (call.call_class == CallInfo::gives_predefined) return;
    try {
        auto& [origins, sweep_at] = static_cast<ProcessObserver&>(process_observer()).tracked_handles[this];
        if (origins.size() >= sweep_at) {
            std::erase_if(origins, [&](const auto& each) { return find(each.second.handle) != each.first; });
            sweep_at = 1024 + 2 * origins.size();
        }
        origins[object] = {handle, call.name, introspection::find_call_site()};
    } catch (const std::bad_alloc&) {
        // The handle is made all the same, and its leak would go unreported.
    }
}

}  // namespace weir::bindings
