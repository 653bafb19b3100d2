#include "program.hpp"

#include <algorithm>
#include <map>

namespace model {
namespace {

class Generator {
public:
    Generator(Seed seed, int ranks) : rng_(seed) {
        Group world(ranks);
        for (int rank = 0; rank < ranks; ++rank) world[rank] = rank;
        add_comm({world});
        // Programs differ in how far the senders get ahead.
        drains_ = rng_.one_of({1, 4, 12});
    }

    void add_steps() {
        const int comm = rng_.one_of(live_comms_);
        const int rank = rng_.one_of(program_.comms[comm].members());
        int roll = rng_.below(100 + drains_);
        const auto falls_on = [&](int weight) { return (roll -= weight) < 0; };
        if (falls_on(40)) return add_send(comm, rank);
        if (falls_on(1)) return add_flood(comm, rank);
        if (falls_on(4)) return add_cancel();
        if (falls_on(14)) return add(Step::post, comm, rank);
        if (falls_on(2)) return add(Step::partitioned, comm, rank);
        if (falls_on(26)) return add(Step::collective, comm);
        if (falls_on(5)) return live_comms_.size() < most_comms ? add_child(comm) : add_free(comm);
        if (falls_on(1)) return add_free(comm);
        if (falls_on(7)) return add_window_step(comm);
        add_drain(comm, rank);
    }

    Program finish() {
        while (!windows_.empty()) add_free_window(windows_.begin()->first);
        while (!live_comms_.empty()) add_end(live_comms_.back());
        return std::move(program_);
    }

    [[nodiscard]] int now() const { return static_cast<int>(program_.steps.size()); }

private:
    static constexpr std::size_t most_comms = 7;
    static constexpr std::size_t most_windows = 2;

    void add(Step::Kind kind, int subject, int rank = -1, std::vector<int> made = {}) {
        program_.steps.push_back({kind, subject, rank, rng_.next(), std::move(made)});
    }

    int add_comm(Comm comm) {
        program_.comms.push_back(std::move(comm));
        return live_comms_.emplace_back(static_cast<int>(program_.comms.size()) - 1);
    }

    void add_message(int comm, int from, int to, int length, bool blocking) {
        const auto number = static_cast<int>(program_.messages.size());
        program_.messages.push_back({comm, from, to, rng_.below(tags), length, rng_.next(), blocking, now()});
        add(Step::send, number);
        if (blocking) add_drain(comm, to);
    }

    void add_send(int comm, int from) {
        const int to = rng_.one_of(program_.comms[comm].partners_of(from));
        int length = rng_.length() / 2 * 2;
        if (!rng_.one_in(8)) return add_message(comm, from, to, length, from != to && rng_.one_in(12));
        ++length;
        while (std::count(cancellable_lengths_.begin(), cancellable_lengths_.end(), length) > 0) length += 2;
        cancellable_lengths_.push_back(length);
        undecided_.push_back(static_cast<int>(program_.messages.size()));
        add_message(comm, from, to, length, false);
        if (rng_.one_in(3)) add_cancel();
    }

    void add_flood(int comm, int to) {
        const int longest = rng_.one_of({2, 100, 2'000});
        for (int left = rng_.between(20, 100); left > 0; --left) {
            const int from = rng_.one_of(program_.comms[comm].partners_of(to));
            add_message(comm, from, to, 2 * rng_.below(longest), false);
        }
    }

    void add_cancel() {
        if (!undecided_.empty()) add_cancel_of(rng_.one_of(undecided_));
    }

    void add_cancel_of(int message) {
        std::erase(undecided_, message);
        program_.messages[message].cancelled_at = now();
        add(Step::cancel, message);
    }

    void add_drain(int comm, int rank) {
        for (Message& message : program_.messages) {
            if (message.comm == comm && message.to == rank) message.received_by = std::min(message.received_by, now());
        }
        add(Step::drain, comm, rank);
    }

    /// Up to `most` groups in any order, which may leave some ranks out.
    std::vector<Group> divide(const Group& ranks, int most) {
        std::vector<Group> groups(most);
        for (const int index : rng_.permutation(ranks.size())) {
            if (!rng_.one_in(8)) groups[rng_.below(most)].push_back(ranks[index]);
        }
        if (rng_.one_in(2)) std::sort(groups[0].begin(), groups[0].end());
        std::erase(groups, Group());
        return groups;
    }

    void add_child(int comm) {
        const Comm parent = program_.comms[comm];
        if (rng_.one_in(3)) return add(Step::duplicate, comm, -1, {add_comm(parent)});
        if (parent.inter()) return add(Step::merge, comm, -1, {add_comm({parent.members()})});
        const std::vector<Group> groups = divide(parent.first, rng_.between(1, 2));
        if (groups.size() == 2 && rng_.one_in(2))
            return add(Step::connect, comm, -1, {add_comm({groups[0], groups[1]})});
        std::vector<int> made;
        made.reserve(groups.size());
        for (const Group& group : groups) made.push_back(add_comm({group}));
        add(Step::divide, comm, -1, made);
    }

    void add_free(int comm) {
        if (comm != 0) add_end(comm);
    }

    void add_end(int comm) {
        for (const int message : std::vector(undecided_)) {
            if (program_.messages[message].comm == comm) add_cancel_of(message);
        }
        for (const int rank : program_.comms[comm].members()) add_drain(comm, rank);
        std::erase(live_comms_, comm);
        add(Step::free_comm, comm);
    }

    void add_window_step(int comm) {
        if (windows_.empty() || (windows_.size() < most_windows && rng_.one_in(4))) {
            if (program_.comms[comm].inter()) return;
            windows_[now()] = false;
            return add(Step::make_window, comm, -1, {now()});
        }
        auto& [window, in_epoch] = *std::next(windows_.begin(), rng_.below(windows_.size()));
        if (rng_.one_in(10)) return add_free_window(window);
        in_epoch = !in_epoch;
        add(in_epoch ? Step::open_epoch : Step::close_epoch, window);
    }

    void add_free_window(int window) {
        if (windows_[window]) add(Step::close_epoch, window);
        add(Step::free_window, window);
        windows_.erase(window);
    }

    Rng rng_;
    Program program_;
    int drains_ = 0;
    std::vector<int> live_comms_;
    /// The messages that are still to be cancelled.
    std::vector<int> undecided_;
    std::vector<int> cancellable_lengths_;
    /// Whether each window is in an epoch. A window's number is the number of the step that made the window.
    std::map<int, bool> windows_;
};

}  // namespace

int index_in(const Group& group, int rank) {
    const auto found = std::find(group.begin(), group.end(), rank);
    return found != group.end() ? static_cast<int>(found - group.begin()) : -1;
}

Group Comm::members() const {
    Group all = first;
    all.insert(all.end(), second.begin(), second.end());
    return all;
}

Program Program::generate(Seed seed, int ranks, int length) {
    Generator generator(seed, ranks);
    while (generator.now() < length) generator.add_steps();
    return generator.finish();
}

}  // namespace model
