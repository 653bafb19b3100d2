#pragma once

#include "p2p/message.hpp"
#include "p2p/request.hpp"

namespace weir::p2p {

/// One message on its way out. It keeps its datatype alive.
class SendRequest : public Request {
public:
    SendRequest() = default;
    explicit SendRequest(const Outgoing& message) { prepare(message); }
    ~SendRequest() override;

    /// Says what the next start sends.
    void prepare(const Outgoing& message);

    void start() override;
    void cancel() override;
    void collect(Receipt& receipt) override;
    [[nodiscard]] std::string describe() const override;
    [[nodiscard]] SendRequest* as_send() override { return this; }
};

}  // namespace weir::p2p
