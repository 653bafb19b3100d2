#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/function_ref.hpp"
#include "bootstrap/host_map.hpp"

namespace weir::bootstrap {

using KeyValueList = std::vector<std::pair<std::string, std::string>>;

/// One of the programs of a job that is to be spawned.
struct SpawnProgram {
    std::string command;
    std::vector<std::string> arguments;
    int ranks = 1;
    /// From MPI_Comm_spawn's info: "wdir", "path", "host" and so on. A launcher ignores those that it does not know.
    KeyValueList hints;
};

/// What started this process, and its way to meet the other ranks of the job.
class Launcher {
public:
    virtual ~Launcher() = default;

    [[nodiscard]] virtual int rank() const = 0;
    [[nodiscard]] virtual int size() const = 0;
    /// Which of the programs on the launcher's command line this is.
    [[nodiscard]] virtual int application_number() = 0;
    [[nodiscard]] virtual int universe_size() = 0;
    [[nodiscard]] const HostMap& hosts();
    /// Whether a job that is spawned with no word on hosts is sure to stay on this one.
    [[nodiscard]] virtual bool spawns_on_this_host() { return false; }

    /// Publishes a value, which every rank can `get` after the next fence. Neither text may hold a space or "=".
    virtual void put(std::string_view key, std::string_view value) = 0;
    /// Returns once every rank has called it.
    virtual void fence() = 0;
    /// A fence that carries no values, and calls `progress` about every millisecond.
    virtual void fence_with_progress(FunctionRef<void()> progress) = 0;
    /// `owner` is the rank that put it.
    [[nodiscard]] virtual std::string get(std::string_view key, int owner) = 0;

    // Other jobs. These may block, so several threads may call them at once, without the engine's lock.

    /// Starts a new job, whose ranks find `preput` with `inherited`. Keys and values are as for `put`.
    /// Throws ErrorClass::spawn where the launcher cannot or will not.
    virtual void spawn(std::span<const SpawnProgram> programs, const KeyValueList& preput) = 0;
    /// Nothing, unless this job was spawned with such a bequest. It needs no fence.
    [[nodiscard]] virtual std::optional<std::string> get_preput(std::string_view key) = 0;

    /// A service's name and its port may hold any text. False if the name is taken.
    [[nodiscard]] virtual bool publish(std::string_view service, std::string_view port) = 0;
    /// False if the name is not published.
    [[nodiscard]] virtual bool unpublish(std::string_view service) = 0;
    [[nodiscard]] virtual std::optional<std::string> look_up(std::string_view service) = 0;

    /// Says that this rank has finalized, so its exit is no failure.
    virtual void finish() = 0;
    /// Takes `finish` back, for a session that begins after the last one ended. Keys may then be put once more.
    virtual void resume();
    /// Hands over a piece of the report of a failure, which may be empty. False if the launcher does not print it.
    [[nodiscard]] virtual bool send_report(std::string_view /*report*/) { return false; }
    /// Ends the whole job with this exit status. Where the launcher gathers reports, a `connected` rank stays until it
    /// has: the others would stop at the broken connections, and never come to the same error.
    [[noreturn]] virtual void abort(int status, bool connected) noexcept = 0;

protected:
    [[nodiscard]] virtual HostMap query_host_map() = 0;
    /// For a launcher that does not tell: every rank counts as a host.
    [[nodiscard]] HostMap one_host_per_rank() const;

    /// A launcher takes each key once, so every `resume` changes their spelling.
    [[nodiscard]] std::string versioned_key(std::string_view key) const;

    /// For a launcher that hangs up on a rank which has finished: it is told only when no session can follow.
    void finalize_at_exit();
    void finalize_if_pending() noexcept;
    virtual void send_finalize() {}

private:
    std::optional<HostMap> hosts_;
    int resume_count_ = 0;
};

/// Whether the environment shows a launcher, without taking up its offer.
bool started_by_launcher();

/// A process that no launcher started is a job of one rank, and so is one that a rank started.
/// A process has one connection, so it calls this once.
std::unique_ptr<Launcher> connect();

}  // namespace weir::bootstrap
