#include <sched.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <cstring>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/settings.hpp"
#include "bootstrap/pmix_client.hpp"
#include "transport/ofi/open.hpp"
#include "transport/shared_memory.hpp"
#include "transport/tcp/listener.hpp"
#include "weir/finding.hpp"
#include "weir/output.hpp"
#include "weir/prefix.hpp"
#include "weir/search_path.hpp"

namespace weir::command {
namespace {

using Verdict = Finding::Verdict;

/// With the default in place of each value that is not valid. `findings` gets those that the user has set.
Settings settings_in_force(Findings* findings = nullptr) {
    Settings settings;
    for (const Setting& setting : all_settings()) {
        try {
            const Setting::Choice choice = setting.apply_environment(settings);
            if (findings == nullptr || choice.source == nullptr) continue;
            findings->push_back(
                {setting.name, choice.value,
                 choice.source == std::string_view(setting.name) ? "" : text("It comes from {}.", choice.source)});
        } catch (const Error& error) {
            setting.apply(settings, setting.default_value);
            if (findings == nullptr) continue;
            findings->push_back(
                {setting.name, error.cause(), text("MPI_Init will fail: {}.", error.advice()), Verdict::problem});
        }
    }
    return settings;
}

/// Where the ulimit is at least `roomy`, it gets no note.
Finding examine_ulimit(const char* flag, int resource, Count roomy, const char* consequence) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) fail_system("getrlimit");
    const auto shown = [&](rlim_t value) {
        const bool in_bytes = resource != RLIMIT_NOFILE && resource != RLIMIT_NPROC;
        return value == RLIM_INFINITY ? "unlimited"
               : in_bytes             ? size_text(static_cast<Count>(value))
                                      : text("{}", value);
    };
    Finding finding{text("ulimit {}", flag), shown(limit.rlim_cur)};
    if (limit.rlim_max != limit.rlim_cur) finding.found += text(" (hard limit {})", shown(limit.rlim_max));
    if (limit.rlim_cur != RLIM_INFINITY) finding.consequence = consequence;
    if (limit.rlim_cur < static_cast<rlim_t>(roomy)) finding.verdict = Verdict::note;
    return finding;
}

Finding examine_cores(const Settings& settings) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) fail_system("sched_getaffinity");
    const int in_mask = CPU_COUNT(&allowed);
    const std::optional<int> quota = limits::core_quota();
    return {"cores",
            text("{} in the affinity mask{}", in_mask, quota ? text(", {} in the cgroup's quota", *quota) : ""),
            text("Up to {} ranks spin while they wait; more yield their cores instead.",
                 settings.cores.value_or(std::min(in_mask, quota.value_or(in_mask))))};
}

/// A child reads its parent, which Yama judges as it does two ranks: neither descends from the reader.
int error_of_cross_memory_attach() {
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) return errno;
    if (child == 0) {
        char byte = 0;
        const iovec place{&byte, 1};
        _exit(process_vm_readv(parent, &place, 1, &place, 1, 0) == 1 ? 0 : errno);
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child) fail_system("waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

Finding examine_tcp(const Settings& settings) {
    namespace tcp = transport::tcp;
    try {
        const std::vector<tcp::Interface> interfaces = tcp::own_interfaces();
        const tcp::Listener listener = tcp::Listener::open(settings, transport::Reach::anywhere, interfaces);
        std::vector<std::string> used;
        bool reachable = false;
        for (const tcp::Interface& each : interfaces) {
            if (std::ranges::count(listener.addresses, each.subnet.address) == 0) continue;
            used.push_back(text("{} ({})", each.subnet.address.to_text(), each.name));
            reachable = reachable || !each.loopback;
        }
        if (!reachable) return {"TCP", joined(used), "No other host can reach this one.", Verdict::note};
        return {"TCP", joined(used), "Other hosts try each of these. A job on one host listens on none of them."};
    } catch (const Error& error) {
        return {"TCP", error.cause(), text("Jobs that need the network will fail: {}.", error.advice()),
                Verdict::problem};
    }
}

/// It starts the network as a rank would.
Finding examine_libfabric(const Settings& settings, bool has_device) {
    namespace ofi = transport::ofi;
    const bool required = settings.network == Settings::Network::ofi;
    const bool tried = settings.network == Settings::Network::automatic && has_device;
    try {
        Budget budget(settings.memory);
        const transport::Membership alone{
            .secret = Secret::random(), .settings = settings, .budget = budget, .ranks = 1};
        return {"libfabric", ofi::open(alone, tried ? ofi::Providers::rdma_only : ofi::Providers::any).description,
                required || tried ? "It carries the messages between hosts."
                                  : "TCP carries the messages between hosts, unless you set WEIR_NETWORK=ofi."};
    } catch (const Error& error) {
        if (!required && !tried)
            return {"libfabric", error.cause(), "It is not needed: TCP carries the messages between hosts."};
        return {"libfabric", error.cause(),
                text("Jobs across hosts will {}: {}.", required ? "fail" : "fall back to TCP", error.advice()),
                required ? Verdict::problem : Verdict::note};
    }
}

Finding examine_mpiexec() {
    const std::filesystem::path own = own_prefix() / "bin/mpiexec";
    if (access(own.c_str(), X_OK) != 0)
        return {"mpiexec", text("{} is missing", own.string()), "Install Weir again.", Verdict::problem};
    const std::optional<std::filesystem::path> first = on_search_path("mpiexec");
    if (first && std::filesystem::equivalent(*first, own)) return {"mpiexec", own};
    return {"mpiexec", first ? text("{} is first on PATH, and is not this Weir's", first->string()) : "none on PATH",
            text("Put {} first on PATH, so that programs built for other MPIs run on Weir too.",
                 own.parent_path().string()),
            Verdict::note};
}

Finding examine_tool(const char* name, const char* with_it, const char* without_it) {
    const std::optional<std::filesystem::path> found = on_search_path(name);
    return {name, found ? found->string() : "none on PATH", found ? with_it : without_it};
}

Finding examine_pmix() {
    try {
        return {"PMIx", bootstrap::pmix_version(), "Open MPI's mpirun and srun --mpi=pmix can start Weir's programs."};
    } catch (const Error& error) {
        return {"PMIx", error.cause(), "Open MPI's mpirun and srun --mpi=pmix cannot start Weir's programs.",
                Verdict::note};
    }
}

}  // namespace

Findings examine_settings() {
    Findings findings;
    const Settings settings = settings_in_force(&findings);
    for (const std::vector<std::string>& warnings : {unknown_setting_warnings(), settings.warnings}) {
        for (const std::string& warning : warnings) findings.push_back({"environment", warning, "", Verdict::note});
    }
    if (findings.empty()) findings.push_back({"environment", "every setting has its default"});
    return findings;
}

Findings examine_limits() {
    const Settings settings = settings_in_force();
    const Count ample = gib * gib;
    return {
        examine_cores(settings),
        {"memory",
         text("{}, of which {} are free", size_text(limits::host_memory()), size_text(limits::available_memory())),
         text("Messaging takes up to {} on each rank (WEIR_MEMORY).", size_text(settings.memory))},
        examine_ulimit("-v", RLIMIT_AS, ample, "The queues in shared memory shrink to a sixteenth of it."),
        examine_ulimit("-d", RLIMIT_DATA, ample,
                       "The budget counts towards it, and an error names it if it is reached."),
        examine_ulimit("-f", RLIMIT_FSIZE, ample,
                       "Shared memory is no file, so it concerns only the program's own files."),
        examine_ulimit("-n", RLIMIT_NOFILE, kib, "A rank that needs more connections raises it, or closes idle ones."),
        examine_ulimit("-l", RLIMIT_MEMLOCK, transport::ofi::device_present() ? 64 * mib : 0,
                       "Only RDMA locks memory. Weir keeps to half of the limit, and copies what does not fit."),
        examine_ulimit("-u", RLIMIT_NPROC, kib, "Each rank is one process, and starts no thread unless asked to.")};
}

Findings examine_shared_memory() {
    Findings findings;
    const bool wanted = settings_in_force().shared_memory;
    try {
        const auto trial = transport::SharedMemory::create(mib, {});
        const auto sysctl = [](const char* name) {
            std::string value = limits::kernel_file(text("/proc/sys/kernel/{}", name));
            return text("kernel.{}={}", name, value.empty() ? "?" : value.substr(0, value.find('\n')));
        };
        findings.push_back({"System V", text("works ({}, {})", sysctl("shmmax"), sysctl("shmmni")),
                            wanted ? "The ranks of a host share one segment. The size of /dev/shm does not matter."
                                   : "WEIR_SHM is off, so every message takes the network."});
    } catch (const Error& error) {
        findings.push_back({"System V", error.cause(),
                            wanted ? text("Jobs with several ranks on this host will fail: {}.", error.advice())
                                   : "WEIR_SHM is off, so it is not needed.",
                            wanted ? Verdict::problem : Verdict::ok});
    }
    if (const int error = error_of_cross_memory_attach(); error != 0) {
        findings.push_back({"cross-memory attach", text("denied ({})", std::strerror(error)),
                            "Messages are as fast without it, but a long one moves only while its sender is in MPI.",
                            Verdict::note});
    } else {
        findings.push_back({"cross-memory attach", "allowed", "A long message can arrive while its sender computes."});
    }
    return findings;
}

Findings examine_networks() {
    const Settings settings = settings_in_force();
    const bool has_device = transport::ofi::device_present();
    return {examine_tcp(settings),
            {"RDMA", has_device ? "a device is up" : "no device is up"},
            examine_libfabric(settings, has_device)};
}

Findings examine_launchers() {
    Findings findings{examine_mpiexec(),
                      examine_tool("ssh", "mpiexec reaches other hosts with it.",
                                   "Outside Slurm, mpiexec needs -launcher-exec to reach other hosts."),
                      examine_tool("srun", "It starts Weir's programs with --mpi=pmi2 or --mpi=pmix.", ""),
                      examine_pmix()};
    for (const char* name : {"SLURM_JOB_NODELIST", "PBS_NODEFILE"}) {
        const std::string_view hosts = bootstrap::variable(name);
        if (!hosts.empty())
            findings.push_back({"allocation", text("{}={}", name, hosts), "mpiexec takes its hosts from there."});
    }
    return findings;
}

}  // namespace weir::command
