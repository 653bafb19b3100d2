#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/core/secret.hpp"
#include "base/memory/budget.hpp"
#include "base/settings.hpp"
#include "transport/channel.hpp"

namespace weir::transport {

/// From where a process may be reached.
enum class ListenScope : std::uint8_t { host, anywhere };

/// What a network is made from. The references outlive it.
struct NetworkConfig {
    ProcessId self;
    /// Only a process that proves to know it gets in.
    Secret secret;
    /// For the `initial_credit` of other processes' channels to this one.
    std::uint64_t initial_credit = 0;
    ListenScope scope = ListenScope::anywhere;
    const Settings& settings;
    /// Buffers beyond a fixed 256 KiB are charged as `queues`.
    Budget& budget;
    /// The `address` of another process, or nothing if it is not known yet. It may ask the launcher, and may throw.
    std::function<std::optional<std::string>(ProcessId)> address_of;
    /// The size of the job, whose ranks alone get in. Zero for the network by which other jobs come.
    int ranks = 0;
};

/// Frames to and from processes that share no memory with this one. No member blocks.
class Network : public Connector {
public:
    virtual ~Network() = default;

    /// What others need in order to reach this process: under 900 printable bytes, with no space, "=" or ";".
    [[nodiscard]] virtual std::string address() const = 0;

    /// Hands over frames that have come, and goes on with what `flush` could not finish. True if anything happened.
    virtual bool poll(FrameHandler& handler) = 0;

    /// After a `poll` that found nothing: a descriptor that turns readable when another is worth while, or -1 if the
    /// caller should poll again soon. The caller waits on it without the engine's lock, and for at most a second.
    [[nodiscard]] virtual int descriptor_to_sleep_on() = 0;

    /// Makes the connection to a process before it is needed. Both sides call this and `poll` until it is true.
    [[nodiscard]] virtual bool preconnect(ProcessId process) = 0;

    /// Takes the place of `poll` once this process wants no more frames, while others may still need it to acknowledge
    /// their last or to close a connection. It does not call `address_of`, since the launcher is busy with a fence.
    virtual void linger() = 0;
};

/// A network's buffer, which is charged to the budget for as long as it lives.
class BudgetedBuffer {
public:
    /// The first `free_bytes` are not charged, since they belong to the fixed floor.
    BudgetedBuffer(Budget& budget, Count bytes, Count free_bytes = 0)
        : memory_(new std::byte[bytes]),
          size_(bytes),
          charge_(budget, Budget::Use::queues, std::max<Count>(0, bytes - free_bytes)) {}

    [[nodiscard]] std::span<std::byte> bytes() const { return {memory_.get(), size_}; }

private:
    std::unique_ptr<std::byte[]> memory_;
    std::size_t size_;
    BudgetCharge charge_;
};

/// Drops whatever it is handed.
class NullFrameHandler : public FrameHandler {
public:
    virtual ~NullFrameHandler() = default;

    void on_frame(ProcessId /*from*/, Header /*header*/, std::span<const std::byte> /*payload*/) override {}
    [[nodiscard]] bool divisible(Header /*header*/) const override { return true; }
    void on_part(ProcessId /*from*/, Header /*header*/, std::span<const std::byte> /*part*/) override {}
    [[nodiscard]] std::span<std::byte> destination_for(ProcessId /*from*/, Header /*header*/) override { return {}; }
    void on_lost(ProcessId /*process*/, std::string_view /*cause*/) override {}
};

}  // namespace weir::transport
