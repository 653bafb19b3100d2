#pragma once

#include "base/core/function_ref.hpp"
#include "p2p/match/posted_queue.hpp"
#include "p2p/match/probe_cache.hpp"
#include "p2p/protocol/peer_table.hpp"

namespace weir::p2p {

/// Finds the messages for posted receives and for probes in the backlogs of stalled senders.
///
/// It is ordinary matching, with the unexpected queue left at the sender: each new message is shown once, and is
/// matched against the posted receives; each new receive is asked about once, and is matched against the shown
/// messages. So neither side's queue is searched twice. Where the new messages outnumber the receives, they are
/// revealed all at once and the receives are asked about again.
class RemoteMatcher {
public:
    RemoteMatcher(PeerTable& peers, PostedQueue& posted) : peers_(peers), posted_(posted) {}

    /// Whether no sender has messages that wait at its end, as far as is known here.
    [[nodiscard]] bool idle() const { return stalled_.empty() && probe_cache.empty(); }

    void on_posted(ReceiveRequest& receive) {
        if (!stalled_.empty()) query_for(receive);
    }
    /// Before the receive leaves the posted queue.
    void on_unposted(ReceiveRequest& receive) {
        if (receive.at_cursor) move_cursors_past(receive);
    }
    /// An MPI_Iprobe found nothing here.
    void on_probe_missed(const Selector& selector);

    /// Whether the answer to such a probe is worth a short wait: a backlog that was overtaken may hold its message.
    [[nodiscard]] bool reply_pending(const Selector& selector);
    /// That wait was in vain, and is not repeated until the senders have been heard again.
    void time_out(const Selector& selector);

    void on_stalled(Peer& peer, const wire::BacklogState& state);
    void on_resumed(Peer& peer);
    void on_no_match(Peer& peer, const wire::BacklogState& state);

    /// An offer's report is learnt first. Then it is tried on the receives that it matches, and closed with the
    /// verdict.
    void update_backlog(Peer& peer, const wire::BacklogState& state);
    /// Whether the offered message is sure to be the earliest of its sender's for this receive.
    [[nodiscard]] static bool may_accept(const Peer& peer, const ReceiveRequest& receive);
    void close_offer(const MessageInfo& offered, bool accepted);

    /// Writes the verdict and the next question. False if there is no room.
    [[nodiscard]] bool flush(Peer& peer);

    ProbeCache probe_cache;

private:
    void query_for(ReceiveRequest& receive);
    void move_cursors_past(ReceiveRequest& receive);
    void for_each_stalled(Peer* only, FunctionRef<void(Peer&)> visit);
    bool send_query(Peer& peer, RemoteMatch::Pending query, wire::FrameKind kind, const Envelope& pattern = {});

    PeerTable& peers_;
    PostedQueue& posted_;
    IntrusiveList<Peer, &Peer::stalled_link> stalled_;
    std::uint64_t random_ = 1;
};

}  // namespace weir::p2p
