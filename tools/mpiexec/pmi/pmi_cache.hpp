#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "mpiexec/control/control_message.hpp"

namespace weir::mpiexec {

/// A relay's cache of the PMI replies that are equal for every rank of a job. Only the supervisor holds a whole KVS.
/// A value travels down when a rank asks for it, and over each link once, however many ranks below want it.
class PmiCache {
public:
    PmiCache(MessageHandler up, MessageHandler down) : up_(std::move(up)), down_(std::move(down)) {}

    /// Takes a request from below, and replies from the cache or sends the request up.
    void submit(ControlMessage request);
    /// Takes a cacheable reply from above, and passes it to the ranks that wait for it.
    void handle(const ControlMessage& reply);
    /// Must follow each barrier, after which keys may have new values.
    void clear();

private:
    /// The job, and the request line.
    using Key = std::pair<int, std::string>;

    void send_reply(const ControlMessage& request, const std::string& line) const;

    MessageHandler up_;
    MessageHandler down_;
    std::map<Key, std::string> replies_;
    std::size_t bytes_ = 0;
    /// The requests that wait for a reply. Only the first of each list has been sent up.
    std::map<Key, std::vector<ControlMessage>> waiting_;
};

}  // namespace weir::mpiexec
