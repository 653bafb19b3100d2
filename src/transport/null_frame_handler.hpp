#pragma once

#include "transport/channel.hpp"

namespace weir::transport {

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
