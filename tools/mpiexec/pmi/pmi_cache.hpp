#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "mpiexec/control/control_message.hpp"

namespace weir::mpiexec {

/// A relay's memory of the PMI answers that are the same for every rank of a job. Only the supervisor holds a whole
/// store. A value travels down when a rank asks for it, and over each link once, however many ranks below want it.
class PmiCache {
public:
    PmiCache(MessageHandler up, MessageHandler down) : up_(std::move(up)), down_(std::move(down)) {}

    /// Takes a request or a question from below.
    void submit(ControlMessage request);
    /// Takes an answer from above.
    void handle(const ControlMessage& reply);
    /// After a barrier, keys may have new values.
    void clear();

private:
    /// The job, and the question.
    using Key = std::pair<int, std::string>;

    void send_reply(const ControlMessage& request, const std::string& line) const;

    MessageHandler up_;
    MessageHandler down_;
    std::map<Key, std::string> replies_;
    std::size_t bytes_ = 0;
    /// Of each list, only the first has gone up.
    std::map<Key, std::vector<ControlMessage>> waiting_;
};

}  // namespace weir::mpiexec
