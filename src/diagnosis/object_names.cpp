#include "diagnosis/object_names.hpp"

#include "comm/world.hpp"
#include "diagnosis/diagnosis_observer.hpp"
#include "introspection/text_format.hpp"
#include "io/file.hpp"
#include "p2p/process.hpp"
#include "p2p/protocol/peer.hpp"
#include "rma/window.hpp"

namespace weir::diagnosis {
namespace {

const comm::Communicator& communicator_of(const RefCounted& object) {
    if (const auto* window = dynamic_cast<const rma::Window*>(&object)) return window->communicator();
    if (const auto* file = dynamic_cast<const io::File*>(&object)) return file->communicator();
    return static_cast<const comm::Communicator&>(object);
}

/// A number that tells the contexts of a job apart, and is zero for MPI_COMM_WORLD.
std::uint64_t serial_of(p2p::Context context) {
    return (base_context(context) - (comm::job().identity << comm::context_kind_bits)) >> comm::context_kind_bits;
}

std::string display_name(const char* noun, const std::string& name, const comm::Communicator& communicator) {
    if (!name.empty()) return text("{} \"{}\"", noun, introspection::printable(name));
    return text("{} #{} of size {}", noun, communicator.is_open() ? serial_of(communicator.context()) : 0,
                communicator.size());
}

}  // namespace

void for_each_communicator(FunctionRef<void(const comm::Communicator&, const RefCounted& owner)> visit) {
    DiagnosisObserver::of_this_process().for_each_context_owner([&](const RefCounted& object) {
        const comm::Communicator& communicator = communicator_of(object);
        if (communicator.is_open()) visit(communicator, object);
    });
}

ContextOwner owner_of(const RefCounted& object) {
    const comm::Communicator& communicator = communicator_of(object);
    if (const auto* window = dynamic_cast<const rma::Window*>(&object)) {
        return {display_name("window", window->name, communicator), &communicator, false};
    }
    if (const auto* file = dynamic_cast<const io::File*>(&object)) {
        return {display_name("file", file->name, communicator), &communicator, false};
    }
    const bool predefined = communicator.name == "MPI_COMM_WORLD" || communicator.name == "MPI_COMM_SELF";
    return {predefined ? communicator.name : display_name("communicator", communicator.name, communicator),
            &communicator};
}

ContextOwner owner_of(p2p::Context context) {
    const RefCounted* found = nullptr;
    for_each_communicator([&](const comm::Communicator& communicator, const RefCounted& owner) {
        if (communicator.context() == base_context(context)) found = &owner;
    });
    if (found != nullptr) return owner_of(*found);
    return {is_world(context) ? "MPI_COMM_WORLD" : text("communicator #{} (freed)", serial_of(context))};
}

bool is_world(p2p::Context context) { return serial_of(context) == 0; }

std::string rank_name(ProcessId process) {
    return text("rank {}{}", process.rank, process.job == p2p::engine().self().job ? "" : " of another job");
}

int job_rank(const p2p::Peer* peer) {
    return peer != nullptr && peer->process.job == p2p::engine().self().job ? peer->process.rank : -1;
}

std::string envelope_text(const p2p::Peer* peer, const p2p::Envelope& envelope) {
    const comm::ContextKind kind = context_kind(envelope.context);
    const ContextOwner owner = owner_of(envelope.context);
    const bool has_users_tag =
        kind == comm::ContextKind::point_to_point ? owner.user_visible : kind != comm::ContextKind::collective;
    // Only point-to-point and collective contexts are sure to belong to a communicator.
    const bool has_owner = owner.communicator != nullptr || kind <= comm::ContextKind::collective;
    std::string words;
    if (has_users_tag && has_owner)
        words = envelope.tag == p2p::any_tag ? " with any tag" : text(" with tag {}", envelope.tag);
    if (has_owner) words += " on " + owner.name;
    if (peer == nullptr || owner.communicator == nullptr) return words;
    const std::optional<int> rank = owner.communicator->partners().rank_of(peer->process);
    return rank && rank != peer->process.rank ? text("{}, where that is rank {}", words, *rank) : words;
}

}  // namespace weir::diagnosis
