#include "bindings/calls/communicators.hpp"

#include "bindings/calls/attributes.hpp"
#include "bindings/calls/buffered.hpp"
#include "bindings/calls/groups.hpp"
#include "coll/collectives.hpp"
#include "coll/run.hpp"

namespace weir::calls {
namespace {

using comm::Communicator;

/// The one resource by which Weir tells processes apart is the memory that they share.
bool splits_by_shared_memory(int type, const comm::Info* hints) {
    switch (type) {
        case MPI_UNDEFINED: return false;
        case MPI_COMM_TYPE_SHARED:
        case MPI_COMM_TYPE_HW_UNGUIDED: return true;
        case MPI_COMM_TYPE_HW_GUIDED:
        case MPI_COMM_TYPE_RESOURCE_GUIDED:
            return hints != nullptr && hints->says(comm::resource_type_key, comm::shared_memory_resource);
        default: fail(ErrorClass::arg, "split_type is {}, which is neither an MPI_COMM_TYPE_ nor MPI_UNDEFINED", type);
    }
}

int tag_for(std::string_view label) {
    if (label.size() > MPI_MAX_STRINGTAG_LEN) {
        fail(ErrorClass::arg, "stringtag has {} characters, and may have {}", label.size(), MPI_MAX_STRINGTAG_LEN);
    }
    return static_cast<int>(std::hash<std::string_view>()(label) % tag_upper_bound);
}

/// Runs `make` with a stand-in for the parent: the world's processes and contexts, under another error handler.
Ref<Communicator> without_parent(const comm::Info* hints, const comm::ErrorHandler& handler,
                                 FunctionRef<Ref<Communicator>(Communicator&)> make) {
    const Ref<Communicator> parent = comm::unopened_duplicate(comm::world());
    parent->error_handler = &handler;
    parent->open(comm::world().context());
    try {
        Ref<Communicator> made = make(*parent);
        if (made) made->hints.update(hints);
        return made;
    } catch (const Error& error) {
        throw Failure(error, parent);
    }
}

}  // namespace

Communicator& intra(Communicator& communicator) {
    if (communicator.inter()) {
        throw Error(ErrorClass::comm, "this call takes no inter-communicator",
                    "make one group of the two with MPI_Intercomm_merge");
    }
    return communicator;
}

Communicator& inter(Communicator& communicator) {
    if (!communicator.inter()) fail(ErrorClass::comm, "the communicator has no remote group");
    return communicator;
}

void set_name(Communicator& communicator, std::string_view name) {
    name = name.substr(0, MPI_MAX_OBJECT_NAME - 1);
    communicator.name = name.substr(0, name.find_last_not_of(' ') + 1);
}

std::string_view name_of(MPI_Comm handle) {
    if (handle == MPI_COMM_NULL) return "MPI_COMM_NULL";
    return object_of<Communicator>(handle, "comm").name;
}

Ref<Communicator> duplicate(Communicator& parent, const comm::Info* hints) {
    Ref<Communicator> made = comm::unopened_duplicate(parent);
    made->hints.update(hints);
    comm::open_duplicate(parent, *made);
    copy_attributes(parent, *made);
    return made;
}

Ref<Communicator> start_duplicate(Communicator& parent, const comm::Info* hints, RequestSlot request) {
    Ref<Communicator> made = comm::unopened_duplicate(parent);
    made->hints.update(hints);
    copy_attributes(parent, *made);
    launch(comm::open_duplicate_later(parent, *made), &parent, request);
    return made;
}

Ref<Communicator> split_by_colour(Communicator& parent, int colour, int key) {
    if (colour == MPI_UNDEFINED) return comm::split(parent, std::nullopt, key);
    if (colour < 0) {
        throw Error(ErrorClass::arg, text("color is {}, and must not be negative", colour),
                    "pass MPI_UNDEFINED to leave this rank out");
    }
    return comm::split(parent, colour, key);
}

Ref<Communicator> split_by_type(Communicator& parent, int type, int key, const comm::Info* hints) {
    if (!splits_by_shared_memory(type, hints)) return comm::split(parent, std::nullopt, key);
    Ref<Communicator> made = comm::split(parent, comm::shared_memory_colour(parent), key);
    if (!made) return {};
    const bool whole = made->size() == parent.size() && made->partner_count() == parent.partner_count();
    if (type == MPI_COMM_TYPE_HW_UNGUIDED && whole) return {};
    made->hints.update(hints);
    made->hints.note_shared_memory();
    return made;
}

Ref<Communicator> join_groups(Communicator& local, int local_leader, Lazy<Communicator> peer, int remote_leader,
                              int tag) {
    comm::Bridge bridge;
    if (rank_below(intra(local).size(), local_leader, "local_leader") == local.rank()) {
        const Communicator& over = peer.get();
        bridge = {&over, rank_below(over.partner_count(), remote_leader, "remote_leader"), checked_tag(tag, "tag")};
    }
    return comm::create_inter(local, local_leader, bridge);
}

Ref<Communicator> create_from_group(comm::Group& group, std::string_view label, const comm::Info* hints,
                                    const comm::ErrorHandler& handler) {
    return without_parent(hints, handler, [&](Communicator& parent) {
        return comm::create_among(parent, group, tag_for(label), comm::Lane::named_subgroup);
    });
}

Ref<Communicator> create_from_groups(comm::Group& local, int local_leader, Lazy<comm::Group> remote, int remote_leader,
                                     std::string_view label, const comm::Info* hints,
                                     const comm::ErrorHandler& handler) {
    return without_parent(hints, handler, [&](Communicator& parent) -> Ref<Communicator> {
        if (local.size() == 0 || (!remote.null() && remote.get().size() == 0)) return {};
        comm::Bridge bridge{&parent, 0, tag_for(label), comm::Lane::named_leaders};
        const Ref<Communicator> ours = comm::create_among(parent, local, bridge.tag, comm::Lane::named_subgroup);
        if (!ours) fail(ErrorClass::group, "this process is not in local_group");
        if (rank_below(local.size(), local_leader, "local_leader") == ours->rank()) {
            comm::Group& theirs = remote.get();
            const ProcessId leader = theirs[rank_below(theirs.size(), remote_leader, "remote_leader")];
            bridge.remote_leader = parent.group().rank_of(leader).value();
        }
        return comm::create_inter(*ours, local_leader, bridge);
    });
}

void free_communicator(Slot<Communicator>& slot) {
    if (!slot.predefined()) {
        delete_attributes(*slot);
        detach_buffer(slot->attached_buffer);
    }
    slot.free();
}

void disconnect(Slot<Communicator>& slot) {
    if (!slot.predefined()) {
        p2p::engine().wait_until([&] { return slot->orphans == 0; }, [](auto /*visit*/) {});
        coll::run(slot->team(), coll::barrier);
    }
    free_communicator(slot);
}

}  // namespace weir::calls
