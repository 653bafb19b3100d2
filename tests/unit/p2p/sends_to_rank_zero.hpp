#pragma once

#include <gtest/gtest.h>

#include "simulated_job.hpp"

namespace weir::p2p::test {

/// A simulated job in which the other ranks send short messages to rank 0.
class SendsToRankZero : public testing::Test {
protected:
    void begin(const std::vector<Count>& budgets) { job_.emplace(budgets, 64); }
    SimulatedJob& job() { return *job_; }

    SendRequest& send(int from, int tag, SendMode mode = SendMode::standard) {
        SendRequest& request =
            sends_.emplace_back(SendArgs{job().peer(from, 0), {0, from, tag}, datatype::bytes_at(&word_, 8), mode});
        job()[from].sender.start(request);
        return request;
    }

    ReceiveRequest& receive(int from, int tag) {
        ReceiveRequest& request = receives_.emplace_back(
            ReceiveArgs{{job().peer(0, from), {0, from, tag}}, datatype::bytes_at(&received_, 8)});
        job()[0].receiver.start(request);
        return request;
    }

    bool probe(int tag) { return job()[0].receiver.try_probe({job().peer(0, 1), {0, 1, tag}}).has_value(); }

    Count sends_done() const {
        return std::count_if(sends_.begin(), sends_.end(), [](const SendRequest& send) { return send.done(); });
    }

private:
    std::int64_t word_ = 7;
    std::int64_t received_ = 0;
    std::deque<SendRequest> sends_;
    std::deque<ReceiveRequest> receives_;
    std::optional<SimulatedJob> job_;
};

inline constexpr int many = 2000;

}  // namespace weir::p2p::test
