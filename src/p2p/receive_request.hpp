#pragma once

#include "p2p/message.hpp"
#include "p2p/request.hpp"

namespace weir::p2p {

/// One message on its way in. It keeps its datatype alive.
class ReceiveRequest : public Request {
public:
    ReceiveRequest() = default;
    explicit ReceiveRequest(const Incoming& message) { prepare(message); }
    ~ReceiveRequest() override;

    /// Says what the next start receives.
    void prepare(const Incoming& message);

    void start() override;
    void cancel() override;
    /// Fills the receipt, then throws if the message was longer than the buffer.
    void collect(Receipt& receipt) override;
    [[nodiscard]] std::string describe() const override;

    /// Starts to receive the message that Engine::claim set aside for this request.
    void start_claimed(const datatype::Buffer& space);
};

}  // namespace weir::p2p
