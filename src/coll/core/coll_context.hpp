#pragma once

#include <exception>
#include <string>
#include <tuple>

#include "base/core/error.hpp"
#include "coll/core/blocks.hpp"
#include "coll/core/coroutine.hpp"
#include "coll/core/scratch_queue.hpp"
#include "coll/team.hpp"

namespace weir::coll {

/// The other end of a message: a rank of the channel's circle, unless it is `remote`.
struct PeerRank {
    constexpr PeerRank(int rank, bool remote = false) : rank(rank), remote(remote) {}

    int rank;
    bool remote;
};

inline constexpr PeerRank remote_leader{0, true};

/// The ranks that a routine runs on: the team, this rank's host, or the lowest rank of each host.
enum class Level : std::uint8_t { team, host, leaders };

inline constexpr const char* same_lengths_advice =
    "pass counts and datatypes that come to the same length for the sender and the receiver";

/// The messages of one operation on a team. They share a tag, so each pair of ranks must receive in the order of
/// sending, and collectives may follow each other on one channel. Any send may last until its receive is posted.
///
/// The channel of a blocking call waits on the spot, so that its routine never suspends. A message that fails does
/// not stop the routine, since other ranks depend on it: the first failure is thrown at the end.
class CollContext : p2p::CompletionListener {
    struct Send final : p2p::SendRequest {
        using SendRequest::SendRequest;
        ListLinks<Send> links;
    };
    struct Receive final : p2p::ReceiveRequest {
        Receive(const p2p::ReceiveArgs& message, Count expected) : ReceiveRequest(message), expected(expected) {}
        Count expected;
        ListLinks<Receive> links;
    };

    enum class Condition : std::uint8_t { all_done, received, send_slot, one_done, oldest, admitted };

public:
    /// The most sends, and the most receives, that an operation should have under way.
    static constexpr Count max_in_flight = 64;

    /// What a routine awaits.
    class [[nodiscard]] Awaiter {
    public:
        explicit Awaiter(CollContext* pending) : pending_(pending) {}
        [[nodiscard]] bool await_ready() const { return pending_ == nullptr; }
        void await_suspend(Coroutine::Handle handle) const { pending_->suspended_ = handle; }
        void await_resume() const {}

    private:
        CollContext* pending_;
    };

    /// While it lives, the channel is that of a team of one group, the circle's ranks, which are numbered from 0.
    /// So every algorithm serves as a phase of a larger one. Circles do not nest.
    class LevelScope {
    public:
        LevelScope(CollContext& ctx, Level level) : ctx_(ctx) { ctx.set_level(level); }
        LevelScope(const LevelScope&) = delete;
        LevelScope& operator=(const LevelScope&) = delete;
        ~LevelScope() { ctx_.set_level(Level::team); }

    private:
        CollContext& ctx_;
    };

    /// `resumer` is scheduled whenever the routine can go on. It is null for a blocking call.
    CollContext(Team& team, int tag, p2p::Task* resumer = nullptr)
        : team_(team), resumer_(resumer), tag_(tag), rank_(team.rank()), size_(team.size()) {}
    CollContext(const CollContext&) = delete;
    CollContext& operator=(const CollContext&) = delete;
    ~CollContext() {
        if (!idle()) close();
    }

    [[nodiscard]] Team& team() const { return team_; }
    [[nodiscard]] p2p::Engine& engine() const { return team_.engine(); }
    [[nodiscard]] int rank() const { return rank_; }
    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] bool is_blocking() const { return resumer_ == nullptr; }
    [[nodiscard]] bool inter() const { return team_.inter() && level_ == Level::team; }
    [[nodiscard]] bool whole_team() const { return !team_.inter() && level_ == Level::team; }
    /// Those whom roots and blocks refer to.
    [[nodiscard]] int partners() const { return inter() ? team_.partners().size() : size_; }
    [[nodiscard]] PeerRank partner(int rank) const { return {rank, inter()}; }

    // What algorithms are chosen by. All ranks of the circle get the same answers.
    /// Whether they are on several hosts.
    [[nodiscard]] bool multi_host() const {
        return level_ == Level::team ? !team_.hierarchy().one_host() : level_ == Level::leaders;
    }
    /// Whether they divide into the other two circles.
    [[nodiscard]] bool two_level() const { return level_ == Level::team && team_.hierarchy().two_level(); }
    /// Whether they are on one host, whose ranks outnumber its cores.
    [[nodiscard]] bool oversubscribed() const { return engine().oversubscribed() && !multi_host(); }
    /// As `spread`, for both groups together.
    [[nodiscard]] bool either_multi_host() const { return multi_host() || (inter() && remote_off_host()); }

    [[nodiscard]] RankLocation location() const { return team_.hierarchy().locate(team_.rank()); }

    void post_send(PeerRank to, const Buffer& data) {
        const p2p::Envelope envelope{team_.context(), team_.rank(), tag(to)};
        send({peer(in_team(to)), envelope, data, p2p::SendMode::collective});
    }
    void post_receive(PeerRank from, const Buffer& space) { start_receive(incoming(from, space, nullptr), 0); }
    /// Receives a message that must fill `space`, and waits for it and for those posted before.
    Awaiter receive(PeerRank from, const Buffer& space, p2p::Sink* sink = nullptr) {
        return receive(incoming(from, space, sink), space.bytes());
    }
    Awaiter receive_up_to(PeerRank from, const Buffer& space) { return receive(incoming(from, space, nullptr), 0); }
    /// For a channel that `blocks`: a send and a `receive`, without the cost of a coroutine.
    [[gnu::always_inline]] void sendrecv_blocking(int other, const Buffer& data, const Buffer& space,
                                                  p2p::Sink* sink = nullptr) {
        const p2p::ReceiveArgs message = incoming(other, space, sink);
        send({message.selector.from, {team_.context(), team_.rank(), tag_}, data, p2p::SendMode::collective});
        receive_blocking(message, space.bytes());
        std::ignore = wait_all();
    }
    /// The bytes that the latest receive to finish got.
    [[nodiscard]] Count last_length() const { return last_length_; }
    /// Copies a rank's block for itself, unless it is in place already.
    void copy(const Buffer& from, const Buffer& to) {
        if (from.base != to.base || from.type != to.type) copy_block(team_.rank(), from, to);
    }
    /// Copies a block of `sender`'s to its place, if it fits.
    void copy_block(int sender, const Buffer& block, const Buffer& target);

    [[nodiscard]] bool sending() const { return !sends_.empty(); }
    [[nodiscard]] bool may_send() const { return sends_.size() < max_in_flight; }
    [[nodiscard]] bool may_receive() const { return receives_.size() < max_in_flight; }

    Awaiter wait_all() { return until(Condition::all_done); }
    Awaiter wait_send_slot() { return until(Condition::send_slot); }
    /// Waits until one of the messages that are under way is done.
    Awaiter wait_any();
    /// Waits until the team has no older nonblocking operation. Blocking and persistent operations do not wait.
    Awaiter wait_oldest() { return until(Condition::oldest); }

    /// Waits until the ScratchQueue lets a nonblocking or persistent operation take scratch that the budget lacks.
    Awaiter wait_admitted(Count bytes);

    /// Keeps the exception that is being handled, if it is the first.
    void record_failure() noexcept;
    /// The same for MPI_ERR_TRUNCATE with this cause.
    void record_mismatch(std::string cause);
    /// Throws the first failure, and forgets it.
    void check() {
        if (failure_) throw_failure();
    }

    /// For the request that runs a routine on this channel.
    void add_to_outstanding();
    [[nodiscard]] bool resume() { return Coroutine::resume(std::exchange(suspended_, {})); }
    /// Gives up this operation's turn, and the messages that an exception left under way.
    void close() noexcept;
    [[nodiscard]] std::string describe() const;
    [[nodiscard]] p2p::SendRequest* oldest_send() const { return sends_.front(); }
    [[nodiscard]] p2p::ReceiveRequest* oldest_receive() const { return receives_.front(); }

private:
    friend class ScratchQueue;

    void set_level(Level level);
    [[nodiscard]] bool remote_off_host() const;
    [[nodiscard]] PeerRank in_team(PeerRank who) const {
        if (level_ == Level::team) return who;
        return team_.hierarchy().rank_at(level_ == Level::host ? RankLocation{host_, who.rank}
                                                               : RankLocation{who.rank, 0});
    }
    [[nodiscard]] p2p::Peer* peer(PeerRank who) const {
        return &engine().peer((who.remote ? team_.partners() : team_.local())[who.rank]);
    }
    [[nodiscard]] int tag(PeerRank who) const { return who.remote ? tag_ | Team::inter_tag_bit : tag_; }
    [[nodiscard]] p2p::ReceiveArgs incoming(PeerRank from, const Buffer& space, p2p::Sink* sink) const {
        from = in_team(from);
        return {{peer(from), {team_.context(), from.rank, tag(from)}}, space, sink};
    }
    [[nodiscard]] bool idle() const { return sends_.empty() && receives_.empty(); }

    Awaiter until(Condition condition) { return reached(condition) ? Awaiter(nullptr) : wait_for(condition); }
    [[nodiscard]] bool reached(Condition condition) const {
        switch (condition) {
            case Condition::all_done: return idle();
            case Condition::received: return receives_.empty();
            case Condition::send_slot: return may_send();
            case Condition::one_done: return sends_.size() + receives_.size() < in_flight_;
            case Condition::oldest: return outstanding_.links.previous == nullptr;
            case Condition::admitted: return admission_.state > Admission::waiting;
        }
        return true;
    }
    Awaiter wait_for(Condition condition);
    void wake();
    [[noreturn]] void throw_failure();
    void send(const p2p::SendArgs& message) {
        if (!engine().try_send(message)) start_send(message);
    }
    void start_send(const p2p::SendArgs& message);
    void receive_blocking(const p2p::ReceiveArgs& message, Count expected);
    void start_receive(const p2p::ReceiveArgs& message, Count expected);
    Awaiter receive(const p2p::ReceiveArgs& message, Count expected);
    void on_done(p2p::Request& request) noexcept override;

    Team& team_;
    p2p::Task* resumer_;
    int tag_;
    int rank_;
    int size_;
    int host_ = 0;
    Level level_ = Level::team;
    Condition condition_ = Condition::all_done;
    Count last_length_ = 0;
    Count in_flight_ = 0;
    IntrusiveList<Send, &Send::links> sends_;
    IntrusiveList<Receive, &Receive::links> receives_;
    Coroutine::Handle suspended_;
    std::exception_ptr failure_;
    OutstandingOp outstanding_;
    Admission admission_;
};

Coroutine suspend_for(CollContext::Awaiter wait);
/// The last wait of an algorithm. It costs no coroutine frame unless it suspends, which a blocking call never does.
inline Coroutine end_with(CollContext::Awaiter wait) { return wait.await_ready() ? Coroutine() : suspend_for(wait); }
/// Sends one message, and waits for all messages in flight.
Coroutine send(CollContext& ctx, PeerRank to, Buffer data);

/// Runs `algorithm(ctx, args...)` on the ranks of `level`.
template <auto algorithm, class... Args>
Coroutine at_level(CollContext& ctx, Level level, Args... args) {
    const CollContext::LevelScope scope(ctx, level);
    co_await algorithm(ctx, args...);
}

}  // namespace weir::coll
