#include "mpiexec/placement/cpu_binding.hpp"

#include <dlfcn.h>
#include <hwloc.h>

#include <cstdlib>

#include "base/core/text.hpp"
#include "base/core/text_fields.hpp"
#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {
namespace {

constexpr std::pair<const char*, hwloc_obj_type_t> binding_levels[] = {
    {"hwthread", HWLOC_OBJ_PU},     {"core", HWLOC_OBJ_CORE},       {"l1cache", HWLOC_OBJ_L1CACHE},
    {"l2cache", HWLOC_OBJ_L2CACHE}, {"l3cache", HWLOC_OBJ_L3CACHE}, {"numa", HWLOC_OBJ_NUMANODE},
    {"socket", HWLOC_OBJ_PACKAGE},  {"package", HWLOC_OBJ_PACKAGE},
};

hwloc_obj_type_t binding_level(const std::string& kind) {
    std::string known = "none";
    for (const auto& [name, type] : binding_levels) {
        if (lower_case(kind) == name) return type;
        known += text(", {}", name);
    }
    throw JobFailure{exit_usage, text("cannot bind to \"{}\"", kind), text("one of {}", known)};
}

/// hwloc is loaded on demand, so that only jobs that bind depend on it and pay for the loading.
void* hwloc_function(const char* name) {
    static void* const library = dlopen("libhwloc.so.15", RTLD_LAZY);
    void* function = library != nullptr ? dlsym(library, name) : nullptr;
    if (function == nullptr) {
        throw JobFailure{exit_failure, text("-bind-to needs hwloc: {}", dlerror()),
                         "install it (libhwloc15 on Debian and Ubuntu), or leave -bind-to out"};
    }
    return function;
}

#define WEIR_HWLOC(name) reinterpret_cast<decltype(&hwloc_##name)>(hwloc_function("hwloc_" #name))

hwloc_topology_t load_topology() {
    // Plug-ins look for devices, and the x86 component visits every processor: slow, and of no use here.
    // Children get their environment from `own_env`, so they see neither setting.
    if (setenv("HWLOC_PLUGINS_PATH", "", 0) != 0 || setenv("HWLOC_COMPONENTS", "-x86", 0) != 0) throw_errno("setenv");
    hwloc_topology_t topology = nullptr;
    if (WEIR_HWLOC(topology_init)(&topology) != 0 || WEIR_HWLOC(topology_load)(topology) != 0) {
        throw_errno("reading the host's topology");
    }
    return topology;
}

}  // namespace

cpu::CpuSet allowed_cpus() {
    const std::optional<cpu::CpuSet> allowed = cpu::CpuSet::of(0);
    if (!allowed) throw_errno("sched_getaffinity");
    return *allowed;
}

std::vector<cpu::CpuSet> binding_cpu_sets(const std::string& kind) {
    if (lower_case(kind) == "none") return {};
    const hwloc_obj_type_t type = binding_level(kind);
    const cpu::CpuSet allowed = allowed_cpus();

    hwloc_topology_t topology = load_topology();
    const auto object_at = WEIR_HWLOC(get_obj_by_depth);
    const auto next_cpu = WEIR_HWLOC(bitmap_next);
    const int depth = WEIR_HWLOC(get_type_depth)(topology, type);
    std::vector<cpu::CpuSet> cpu_sets;
    for (hwloc_obj_t object = object_at(topology, depth, 0); object != nullptr; object = object->next_cousin) {
        cpu::CpuSet cpus;
        for (int id = next_cpu(object->cpuset, -1); id >= 0; id = next_cpu(object->cpuset, id)) {
            if (id < cpu::CpuSet::max_cpus && allowed.contains(id)) cpus.add(id);
        }
        if (cpus.count() > 0) cpu_sets.push_back(cpus);
    }
    WEIR_HWLOC(topology_destroy)(topology);
    if (cpu_sets.empty()) {
        throw JobFailure{exit_failure, text("this host shows no {} to bind to", kind), "-bind-to hwthread"};
    }
    return cpu_sets;
}

}  // namespace weir::mpiexec
