#include "mpiexec/pmi/pmi_cache.hpp"

#include "bootstrap/pmi/pmi_line.hpp"

namespace weir::mpiexec {
namespace {

constexpr std::size_t cache_capacity = 1 << 20;
constexpr std::size_t bytes_per_entry = 128;

bool is_cacheable(std::string_view request) {
    for (const char* start : {"cmd=get ", "cmd=get_my_kvsname", "cmd=get_maxes", "cmd=get_universe_size"}) {
        if (request.starts_with(start)) return true;
    }
    return false;
}

}  // namespace

void PmiCache::submit(ControlMessage request) {
    if (!is_cacheable(request.payload)) return up_(request);
    const Key key{request.job, request.payload};
    if (const auto known = replies_.find(key); known != replies_.end()) return send_reply(request, known->second);
    std::vector<ControlMessage>& waiting = waiting_[key];
    waiting.push_back(request);
    request.kind = ControlKind::cacheable_request;
    if (waiting.size() == 1) up_(request);
}

void PmiCache::handle(const ControlMessage& reply) {
    const Key key{reply.job, reply.detail};
    if (bytes_ > cache_capacity) clear();
    // A missing key may be put at any time, so only successes are cached. The waiting requests get even a failure: they
    // came after the first request, but with no barrier in between.
    if (bootstrap::pmi_number(reply.payload, "rc") == 0 && replies_.emplace(key, reply.payload).second) {
        bytes_ += bytes_per_entry + reply.detail.size() + reply.payload.size();
    }
    if (const auto waiting = waiting_.extract(key)) {
        for (const ControlMessage& request : waiting.mapped()) send_reply(request, reply.payload);
    }
}

void PmiCache::clear() {
    replies_.clear();
    bytes_ = 0;
}

void PmiCache::send_reply(const ControlMessage& request, const std::string& line) const {
    down_({ControlKind::cacheable_reply, request.host, request.job, request.rank, 0, line, request.payload});
}

}  // namespace weir::mpiexec
