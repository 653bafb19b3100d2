#include "mpiexec/remote/remote_shell.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/core/text.hpp"
#include "mpiexec/hosts/this_host.hpp"
#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {
namespace {

/// Quotes a word in a way that sh and csh both understand.
std::string quoted_for_shell(const std::string& word) {
    const auto is_plain = [](unsigned char ch) { return std::isalnum(ch) != 0 || std::strchr("/._-+", ch) != nullptr; };
    if (std::ranges::all_of(word, is_plain)) return word;
    std::string quoted = "'";
    for (const char ch : word) quoted += ch == '\'' || ch == '!' ? text("'\\{}'", ch) : text("{}", ch);
    return quoted + '\'';
}

/// Runs in the forked child, and returns only on failure.
void exec_remote_shell(const StringList& command, RemoteShell::Kind kind, const InheritedState& inherited,
                       const PipeEnds& child) {
    const int socket = child.socket.number();
    if (dup2(child.output.number(), STDERR_FILENO) < 0) return;
    if (dup2(socket, STDIN_FILENO) < 0 || dup2(socket, STDOUT_FILENO) < 0) return;
    // Signals to mpiexec's process group are for the ranks, and must not end the remote shell. ssh stays in the group,
    // where it can ask for a password. srun handles even ignored signals, so srun leaves the group.
    for (const int signal : forwardable_signals) std::signal(signal, SIG_IGN);
    if (kind == RemoteShell::Kind::slurm && setsid() < 0) return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || !inherited.restore()) return;
    EnvVars variables = kind == RemoteShell::Kind::fork ? login_env() : own_env();
    // These variables would have srun change or divert the relay's bytes, or refuse --quiet. Ranks still get them.
    for (const char* name :
         {"SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SLURM_DEBUG"})
        variables.erase(name);
    const StringList environment = env_lines(variables);
    execvpe(command[0].c_str(), to_argv(command).data(), to_argv(environment).data());
}

}  // namespace

StringList relay_command(const LaunchEnv& launch_env, const std::string& host) {
    using Kind = RemoteShell::Kind;
    const Kind kind = launch_env.shell.kind;
    const std::string program = own_program("");
    StringList command = launch_env.shell.command;
    if (kind == Kind::fork) {
        command = {program};
    } else if (kind == Kind::slurm) {
        if (command.empty()) command = {"srun"};
        command.insert(command.end(),
                       {"--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--nodelist=" + host, "--overlap", "--whole",
                        "--cpu-bind=none", "--mpi=none", "--input=all", "--quiet", program});
    } else {
        if (command.empty()) command = {kind == Kind::ssh ? "ssh" : "rsh"};
        // A terminal would change the bytes. A control master that other ssh sessions share would die with the job.
        // The other options turn off what ssh_config may ask for on behalf of interactive logins.
        if (("/" + command[0]).ends_with("/ssh"))
            command.insert(command.end(), {"-x", "-T", "-oControlMaster=no", "-oRemoteCommand=none",
                                           "-oPermitLocalCommand=no", "-oClearAllForwardings=yes"});
        command.insert(command.end(), {host, quoted_for_shell(program)});
    }
    command.insert(command.end(), {relay_flag, text("{}", launch_env.link_timeout)});
    return command;
}

pid_t start_remote_shell(const StringList& command, RemoteShell::Kind kind, const InheritedState& inherited,
                         const PipeEnds& child) {
    const pid_t pid = fork();
    if (pid < 0) throw_errno("starting a remote shell");
    if (pid > 0) return pid;
    exec_remote_shell(command, kind, inherited, child);
    print_stderr(text("cannot run {}: {}\n", command[0], std::strerror(errno)));
    _exit(exit_cannot_run);
}

}  // namespace weir::mpiexec
