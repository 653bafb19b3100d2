#include "bindings/diagnosis_edge.hpp"

#include <unordered_map>

#include "bindings/calls/tool.hpp"
#include "bindings/objects.hpp"
#include "diagnosis/witness.hpp"

namespace weir::bindings {
namespace {

const char* noun_for(HandleKind kind) {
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
struct Noted {
    struct Origin {
        Handle handle;
        const char* call;
        evidence::Place place;
    };
    std::unordered_map<const void*, Origin> origins;
    std::size_t sweep_at = 0;
};

class Handles final : public diagnosis::Diagnosis {
public:
    void for_each_subject(FunctionRef<void(const Counted&)> visit) const override {
        if (phase == Phase::running) {
            visit(comm::world());
            visit(comm::self());
        }
        for (const Registry* registry :
             {&Objects<comm::Communicator>::registry, &Objects<rma::Window>::registry, &Objects<io::File>::registry}) {
            registry->table.for_each_object([&](void* object) { visit(*static_cast<const Counted*>(object)); });
        }
    }

    void note_handles() override {
        const AnyThreadLock lock;
        HandleTable::notes_origins = true;
    }

    void for_each_noted(FunctionRef<void(const char*, const char*, evidence::Place)> visit) const override {
        const AnyThreadLock lock;
        for (const auto& [table, noted] : notes) {
            for (const auto& [object, origin] : noted.origins) {
                if (table->find(origin.handle) == object) visit(noun_for(table->kind()), origin.call, origin.place);
            }
        }
    }

    void on_event(p2p::Event event, const p2p::EventValues& values) noexcept override {
        calls::tool::on_event(event, values);
    }

    /// The tables' notes are kept apart, since an AnyThreadCall may read no table but the one that it adds to.
    std::unordered_map<const HandleTable*, Noted> notes;
};

}  // namespace

p2p::Witness& process_observer() {
    static auto& observer = *new Handles;
    return observer;
}

void HandleTable::note_origin(void* object, Handle handle) const noexcept {
    const AnyThreadLock lock;
    const CallInfo& call = AnyThreadCall::info() != nullptr ? *AnyThreadCall::info() : *Call::info();
    if (call.call_class == CallInfo::gives_predefined) return;
    try {
        auto& [origins, sweep_at] = static_cast<Handles&>(process_observer()).notes[this];
        if (origins.size() >= sweep_at) {
            std::erase_if(origins, [&](const auto& each) { return find(each.second.handle) != each.first; });
            sweep_at = 1024 + 2 * origins.size();
        }
        origins[object] = {handle, call.name, evidence::caller()};
    } catch (const std::bad_alloc&) {
        // The handle is made all the same, and its leak would go unreported.
    }
}

}  // namespace weir::bindings
