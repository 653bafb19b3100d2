#include "mpiexec/job.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/text.hpp"
#include "mpiexec/drop_in.hpp"
#include "mpiexec/failure.hpp"

namespace weir::mpiexec {
namespace {

/// Linux has no more process ids than this.
constexpr int most_ranks = 1 << 22;

std::string full_path_of_folder(const std::string& folder) {
    char path[PATH_MAX];
    // Looking up "." inside it shows that it is a folder, and one that may be entered.
    if (access((folder + "/.").c_str(), X_OK) != 0 || realpath(folder.c_str(), path) == nullptr) {
        throw Failure{status_usage, text("cannot start in the folder {}: {}", folder, std::strerror(errno))};
    }
    return path;
}

/// As a shell in the program's folder would look; then in that folder itself, as users of other MPIs expect; and
/// last in the folder where the user typed the name.
std::vector<std::string> places_to_look(const std::string& name, const std::string& directory, std::string_view path) {
    if (name.starts_with('/')) return {name};
    const std::string base = directory.empty() ? "" : directory + '/';
    const bool bare = name.find('/') == std::string::npos;
    std::vector<std::string> candidates;
    for (const std::string_view folder : split_list(bare ? path : "")) {
        candidates.push_back(text("{}{}/{}", folder.starts_with('/') ? "" : base, folder.empty() ? "." : folder, name));
    }
    candidates.push_back(text("{}{}{}", base, bare ? "./" : "", name));
    if (!directory.empty()) candidates.push_back(text("{}/{}", full_path_of_folder("."), name));
    return candidates;
}

std::string find_program(const std::string& name, const std::string& directory, const Variables& variables) {
    const auto path = variables.find("PATH");
    Failure failure{status_not_found, text("cannot find the program \"{}\"", name),
                    name.find('/') == std::string::npos ? "give its path, or add its folder to PATH" : ""};
    for (const std::string& candidate :
         places_to_look(name, directory, path != variables.end() ? path->second : "/usr/bin:/bin")) {
        struct stat about {};
        if (name.empty() || stat(candidate.c_str(), &about) != 0) continue;
        if (!S_ISDIR(about.st_mode) && access(candidate.c_str(), X_OK) == 0) return candidate;
        failure = cannot_run(candidate, S_ISDIR(about.st_mode) ? EISDIR : errno);
    }
    throw Failure(failure);
}

Program prepare_program(const Options& options, const ProgramOptions& wanted, int first_rank) {
    Program program{.ranks = {first_rank, wanted.ranks}, .arguments = wanted.command};
    // Merging keeps the value that is already there, so the most specific comes first.
    Variables variables = wanted.variables;
    variables.merge(Variables(options.variables));
    if (!wanted.directory.empty()) {
        program.directory = full_path_of_folder(wanted.directory);
        variables.emplace("PWD", program.directory);
    }
    variables.merge(inherited_variables());
    // Inside another job, these describe that job.
    for (const char* name : {"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE", "PMI_SPAWNED", "MPI_LOCALRANKID",
                             "MPI_LOCALNRANKS"}) {
        variables.erase(name);
    }
    turn_drop_in_off(variables);
    if (options.drop_in) turn_drop_in_on(variables);
    program.path = find_program(wanted.command[0], program.directory, variables);
    for (const auto& [name, value] : variables) program.environment.push_back(text("{}={}", name, value));
    return program;
}

}  // namespace

Job::Job(const Options& options) {
    int next_rank = 0;
    for (const ProgramOptions& wanted : options.programs) {
        if (wanted.ranks > most_ranks - next_rank) {
            throw Failure{status_usage, text("a host cannot run more than {} ranks", most_ranks)};
        }
        programs.push_back(prepare_program(options, wanted, next_rank));
        next_rank += wanted.ranks;
    }
    places = places_to_bind_to(options.bind_to);
}

int Job::program_number(int rank) const {
    const auto before = [rank](const Program& program) { return program.ranks.end() <= rank; };
    return static_cast<int>(std::partition_point(programs.begin(), programs.end(), before) - programs.begin());
}

}  // namespace weir::mpiexec
