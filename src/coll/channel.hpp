#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <tuple>

#include "base/list.hpp"
#include "coll/blocks.hpp"
#include "coll/routine.hpp"
#include "coll/scratch_queue.hpp"
#include "coll/team.hpp"
#include "p2p/runtime.hpp"

namespace weir::coll {

/// The other end of a message: a rank of the channel's circle, unless it is `remote`.
struct Party {
    constexpr Party(int rank, bool remote = false) : rank(rank), remote(remote) {}

    int rank;
    bool remote;
};

inline constexpr Party remote_leader{0, true};

/// The ranks that a routine runs on: the team, this rank's host, or the lowest rank of each host.
enum class Circle : std::uint8_t { team, host, leaders };

inline constexpr const char* same_lengths_advice =
    "pass counts and datatypes that come to the same length for the sender and the receiver";

/// The messages of one operation on a team. They share a tag, so each pair of ranks must receive in the order of
/// sending, and collectives may follow each other on one channel. Any send may last until its receive is posted.
///
/// The channel of a blocking call waits on the spot, so that its routine never suspends. A message that fails does
/// not stop the routine, since other ranks depend on it: the first failure is thrown at the end.
class Channel : p2p::Listener {
    struct Send final : p2p::SendRequest {
        using SendRequest::SendRequest;
        Links<Send> in_channel;
    };
    struct Receive final : p2p::ReceiveRequest {
        Receive(const p2p::Incoming& message, Count least) : ReceiveRequest(message), least(least) {}
        Count least;
        Links<Receive> in_channel;
    };

    enum class Goal : std::uint8_t { all_done, received, send_room, one_done, oldest, admitted };

public:
    /// The most sends, and the most receives, that an operation should have under way.
    static constexpr Count window = 64;

    /// What a routine awaits.
    class [[nodiscard]] Wait {
    public:
        explicit Wait(Channel* unready) : unready_(unready) {}
        [[nodiscard]] bool await_ready() const { return unready_ == nullptr; }
        void await_suspend(Routine::Handle routine) const { unready_->suspended_ = routine; }
        void await_resume() const {}

    private:
        Channel* unready_;
    };

    /// While it lives, the channel is that of a team of one group, the circle's ranks, which are numbered from 0.
    /// So every algorithm serves as a phase of a larger one. Circles do not nest.
    class Within {
    public:
        Within(Channel& channel, Circle circle) : channel_(channel) { channel.enter(circle); }
        Within(const Within&) = delete;
        Within& operator=(const Within&) = delete;
        ~Within() { channel_.enter(Circle::team); }

    private:
        Channel& channel_;
    };

    /// `resumer` is scheduled whenever the routine can go on. It is null for a blocking call.
    Channel(Team& team, int tag, p2p::Task* resumer = nullptr)
        : team_(team), resumer_(resumer), tag_(tag), rank_(team.rank()), size_(team.size()) {}
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel() {
        if (!idle()) close();
    }

    [[nodiscard]] Team& team() const { return team_; }
    [[nodiscard]] int rank() const { return rank_; }
    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] bool blocks() const { return resumer_ == nullptr; }
    [[nodiscard]] bool inter() const { return team_.inter() && circle_ == Circle::team; }
    [[nodiscard]] bool whole_team() const { return !team_.inter() && circle_ == Circle::team; }
    /// Those whom roots and blocks refer to.
    [[nodiscard]] int partners() const { return inter() ? team_.partners().size() : size_; }
    [[nodiscard]] Party partner(int rank) const { return {rank, inter()}; }

    // What algorithms are chosen by. All ranks of the circle get the same answers.
    /// Whether they are on several hosts.
    [[nodiscard]] bool spread() const {
        return circle_ == Circle::team ? !team_.placement().one_host() : circle_ == Circle::leaders;
    }
    /// Whether they divide into the other two circles.
    [[nodiscard]] bool layered() const { return circle_ == Circle::team && team_.placement().layered(); }
    /// Whether they are on one host, whose ranks outnumber its cores.
    [[nodiscard]] bool crowded() const { return p2p::engine().crowded() && !spread(); }
    /// As `spread`, for both groups together.
    [[nodiscard]] bool between_hosts() const { return spread() || (inter() && groups_apart()); }

    [[nodiscard]] Seat seat() const { return team_.placement().seat_of(team_.rank()); }

    void post_send(Party to, const Buffer& data) {
        const p2p::Envelope envelope{team_.context(), team_.rank(), tag(to)};
        send({peer(in_team(to)), envelope, data, p2p::SendMode::collective});
    }
    void post_receive(Party from, const Buffer& space) { start_receive(incoming(from, space, nullptr), 0); }
    /// Receives a message that must fill `space`, and waits for it and for those posted before.
    Wait receive(Party from, const Buffer& space, p2p::Sink* sink = nullptr) {
        return receive(incoming(from, space, sink), space.bytes());
    }
    Wait receive_up_to(Party from, const Buffer& space) { return receive(incoming(from, space, nullptr), 0); }
    /// For a channel that `blocks`: a send and a `receive`, without the cost of a coroutine.
    [[gnu::always_inline]] void swap_on_the_spot(int other, const Buffer& data, const Buffer& space,
                                                 p2p::Sink* sink = nullptr) {
        const p2p::Incoming message = incoming(other, space, sink);
        send({message.selector.from, {team_.context(), team_.rank(), tag_}, data, p2p::SendMode::collective});
        receive_on_the_spot(message, space.bytes());
        std::ignore = all_done();
    }
    /// The bytes that the latest receive to finish got.
    [[nodiscard]] Count last_length() const { return last_length_; }
    /// Copies a rank's block for itself, unless it is in place already.
    void copy(const Buffer& from, const Buffer& to) {
        if (from.base != to.base || from.type != to.type) deliver(team_.rank(), from, to);
    }
    /// Copies a block of `sender`'s to its place, if it fits.
    void deliver(int sender, const Buffer& block, const Buffer& place);

    [[nodiscard]] bool sending() const { return !sends_.empty(); }
    [[nodiscard]] bool may_send() const { return sends_.size() < window; }
    [[nodiscard]] bool may_receive() const { return receives_.size() < window; }

    Wait all_done() { return until(Goal::all_done); }
    Wait room_to_send() { return until(Goal::send_room); }
    /// Waits until one of the messages that are under way is done.
    Wait one_done();
    /// Waits until the team has no older nonblocking operation. Blocking and persistent operations do not wait.
    Wait oldest() { return until(Goal::oldest); }

    /// Waits until the ScratchQueue lets a nonblocking or persistent operation take scratch that the budget lacks.
    Wait admitted(Count bytes);

    /// Keeps the exception that is being handled, if it is the first.
    void note_failure() noexcept;
    /// The same for MPI_ERR_TRUNCATE with this cause.
    void note_mismatch(std::string cause);
    /// Throws the first failure, and forgets it.
    void check() {
        if (failure_) throw_failure();
    }

    /// For the request that runs a routine on this channel.
    void join_turns();
    [[nodiscard]] bool resume() { return Routine::resume(std::exchange(suspended_, {})); }
    /// Gives up this operation's turn, and the messages that an exception left under way.
    void close() noexcept;
    [[nodiscard]] std::string describe() const;
    [[nodiscard]] p2p::SendRequest* oldest_send() const { return sends_.front(); }
    [[nodiscard]] p2p::ReceiveRequest* oldest_receive() const { return receives_.front(); }

private:
    friend class ScratchQueue;

    void enter(Circle circle);
    [[nodiscard]] bool groups_apart() const;
    [[nodiscard]] Party in_team(Party party) const {
        if (circle_ == Circle::team) return party;
        return team_.placement().rank_at(circle_ == Circle::host ? Seat{host_, party.rank} : Seat{party.rank, 0});
    }
    [[nodiscard]] p2p::Peer* peer(Party party) const {
        return &p2p::engine().peer((party.remote ? team_.partners() : team_.local())[party.rank]);
    }
    [[nodiscard]] int tag(Party party) const { return party.remote ? tag_ | Team::between_groups_bit : tag_; }
    [[nodiscard]] p2p::Incoming incoming(Party from, const Buffer& space, p2p::Sink* sink) const {
        from = in_team(from);
        return {{peer(from), {team_.context(), from.rank, tag(from)}}, space, sink};
    }
    [[nodiscard]] bool idle() const { return sends_.empty() && receives_.empty(); }

    Wait until(Goal goal) { return reached(goal) ? Wait(nullptr) : wait_for(goal); }
    [[nodiscard]] bool reached(Goal goal) const {
        switch (goal) {
            case Goal::all_done: return idle();
            case Goal::received: return receives_.empty();
            case Goal::send_room: return may_send();
            case Goal::one_done: return sends_.size() + receives_.size() < under_way_;
            case Goal::oldest: return turn_.links.previous == nullptr;
            case Goal::admitted: return admission_.state > Admission::waiting;
        }
        return true;
    }
    Wait wait_for(Goal goal);
    void wake();
    [[noreturn]] void throw_failure();
    void send(const p2p::Outgoing& message) {
        if (!p2p::engine().try_send(message)) start_send(message);
    }
    void start_send(const p2p::Outgoing& message);
    void receive_on_the_spot(const p2p::Incoming& message, Count least);
    void start_receive(const p2p::Incoming& message, Count least);
    Wait receive(const p2p::Incoming& message, Count least);
    void on_done(p2p::Request& request) noexcept override;

    Team& team_;
    p2p::Task* resumer_;
    int tag_;
    int rank_;
    int size_;
    int host_ = 0;
    Circle circle_ = Circle::team;
    Goal goal_ = Goal::all_done;
    Count last_length_ = 0;
    Count under_way_ = 0;
    List<Send, &Send::in_channel> sends_;
    List<Receive, &Receive::in_channel> receives_;
    Routine::Handle suspended_;
    std::exception_ptr failure_;
    Turn turn_;
    Admission admission_;
};

}  // namespace weir::coll
