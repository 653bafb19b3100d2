#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace weir::bootstrap {

/// What started this process, and its way to meet the other ranks of the job.
class Launcher {
public:
    virtual ~Launcher() = default;

    [[nodiscard]] virtual int rank() const = 0;
    [[nodiscard]] virtual int size() const = 0;
    /// Which of the programs on the launcher's command line this is.
    [[nodiscard]] virtual int application_number() = 0;
    [[nodiscard]] virtual int universe_size() = 0;

    /// Publishes a value, which every rank can `get` after the next fence. Neither text may hold a space or "=".
    virtual void put(std::string_view key, std::string_view value) = 0;
    /// Returns once every rank has called it.
    virtual void fence() = 0;
    [[nodiscard]] virtual std::string get(std::string_view key) = 0;

    /// Says that this rank has finalized, so its exit is no failure.
    virtual void finish() = 0;
    /// Ends the whole job with this exit status.
    [[noreturn]] virtual void abort(int status) noexcept = 0;
};

/// A process that no launcher started is a job of one rank, and so is one that a rank started.
/// A process has one connection, so it calls this once.
std::unique_ptr<Launcher> connect();

}  // namespace weir::bootstrap
