#include "comm/topology/split_type.hpp"

#include <array>

#include "base/core/text_fields.hpp"
#include "base/cpu/topology.hpp"
#include "comm/create/comm_create.hpp"
#include "comm/world.hpp"

namespace weir::comm {
namespace {

/// Distinguishes a resource from the other resources of its type on this host.
using ResourceId = std::optional<Count>;

struct ResourceType {
    /// hwloc's name, which programs know from other MPIs. The name also matches without the `provider` prefix.
    std::string_view name;
    std::string_view alias;
    ResourceId (*instance_of)(int cpu);
};

constexpr std::string_view provider = "hwloc://";

/// From large to small.
constexpr std::array<ResourceType, 8> resource_types{{
    {"hwloc://Machine", "node", [](int /*cpu*/) { return ResourceId(0); }},
    {"hwloc://Package", "socket", cpu::package_of},
    {"hwloc://NUMANode", "numa", cpu::numa_node_of},
    {"hwloc://L3Cache", "l3", [](int cpu) { return cpu::cache_of(cpu, 3); }},
    {"hwloc://L2Cache", "l2", [](int cpu) { return cpu::cache_of(cpu, 2); }},
    {"hwloc://L1Cache", "l1", [](int cpu) { return cpu::cache_of(cpu, 1); }},
    {"hwloc://Core", "core", cpu::core_of},
    {"hwloc://PU", "hwthread", [](int cpu) { return ResourceId(cpu); }},
}};

struct ResourceAffinity {
    bool host_has_any = false;
    /// The one resource that this process may use. Empty if the process may use several.
    ResourceId only;
};

ResourceAffinity affinity_for(const ResourceType& type) {
    const cpu::CpuSet allowed = cpu::CpuSet::own();
    ResourceAffinity affinity;
    for (int cpu = 0; cpu < cpu::CpuSet::max_cpus; ++cpu) {
        if (!allowed.contains(cpu)) continue;
        const ResourceId instance = type.instance_of(cpu);
        if (affinity.host_has_any && instance != affinity.only) return {true, std::nullopt};
        if (!instance) break;
        affinity = {true, instance};
    }
    return affinity;
}

/// A colour for all members for which `same_group` holds: the index of the first such member, counting both groups.
std::int64_t first_member(const Communicator& parent, FunctionRef<bool(ProcessId)> same_group) {
    std::array<Group*, 2> groups{&parent.group(), &parent.partners()};
    if ((*groups[1])[0] < (*groups[0])[0]) std::swap(groups[0], groups[1]);
    std::int64_t index = 0;
    for (Group* group : groups) {
        for (int rank = 0; rank < group->size(); ++rank, ++index) {
            const ProcessId process = (*group)[rank];
            if (process == parent.engine().self() || same_group(process)) return index;
        }
    }
    return index;
}

/// `kind` keeps apart the ranks that asked for different resources or process sets.
Ref<Communicator> split_among(Communicator& parent, FunctionRef<bool(ProcessId)> same_group, std::int64_t kind,
                              int key) {
    return split(parent, kind << 32 | first_member(parent, same_group), key);
}

Ref<Communicator> with_resource_hint(Ref<Communicator> made, std::string_view type) {
    if (made) made->hints.resource_type = type;
    return made;
}

Ref<Communicator> split_by_instance(Communicator& parent, const ResourceType& type, ResourceId instance, int key) {
    if (!instance) return split(parent, std::nullopt, key);
    const p2p::Engine& engine = parent.engine();
    const ProcessId self = engine.self();
    const auto on_this_host = [&](ProcessId process) {
        return process.job == self.job && engine.host_of(process) == engine.host_of(self);
    };
    const std::int64_t kind = (*instance + 1) * std::ssize(resource_types) + (&type - resource_types.data());
    return with_resource_hint(split_among(parent, on_this_host, kind, key), type.name);
}

}  // namespace

Ref<Info> hw_resource_info() {
    auto info = make_ref<Info>();
    for (const ResourceType& type : resource_types) {
        const ResourceAffinity affinity = affinity_for(type);
        if (affinity.host_has_any) info->set(type.name, affinity.only ? "true" : "false");
    }
    return info;
}

Ref<Communicator> split_by_resource(Communicator& parent, std::string_view type, int key) {
    if (equals_ignore_case(type, shared_memory_resource)) {
        const auto shares_memory = [&](ProcessId process) { return parent.engine().shares_memory_with(process); };
        return with_resource_hint(split_among(parent, shares_memory, 0, key), shared_memory_resource);
    }
    for (const ResourceType& known : resource_types) {
        if (equals_ignore_case(type, known.name) || equals_ignore_case(type, known.name.substr(provider.size())) ||
            equals_ignore_case(type, known.alias)) {
            return split_by_instance(parent, known, affinity_for(known).only, key);
        }
    }
    return split(parent, std::nullopt, key);
}

Ref<Communicator> split_unguided(Communicator& parent, int key) {
    Ref<Communicator> made = split_by_resource(parent, shared_memory_resource, key);
    const auto has_all = [&] {
        return made && made->size() == parent.size() && made->partner_count() == parent.partner_count();
    };
    for (const ResourceType& type : std::span(resource_types).subspan(1)) {
        if (!has_all()) return made;
        const ResourceAffinity affinity = affinity_for(type);
        made = split_by_instance(parent, type, affinity.host_has_any ? affinity.only : 0, key);
    }
    return has_all() ? nullptr : made;
}

Ref<Communicator> split_by_process_set(Communicator& parent, std::string_view name, int key) {
    const Ref<Group> set = parent.session ? find_process_set(*parent.session, name) : nullptr;
    if (!set) return split(parent, std::nullopt, key);
    const auto in_set = [&](ProcessId process) { return set->rank_of(process).has_value(); };
    return split_among(parent, in_set, set->size() == 1 ? 1 : 2, key);
}

}  // namespace weir::comm
