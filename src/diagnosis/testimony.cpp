#include "diagnosis/testimony.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "diagnosis/labels.hpp"
#include "diagnosis/names.hpp"
#include "diagnosis/waits.hpp"
#include "diagnosis/witness.hpp"
#include "p2p/acquaintance.hpp"
#include "p2p/runtime.hpp"
#include "rma/window.hpp"

namespace weir::diagnosis {
namespace {

using Way = p2p::Witness::Way;
using Transfers = std::vector<WaitStory::Transfer>;

/// Messages of the program's with one envelope that no receive has matched. They lie at their receiver, or at their
/// sender for want of credit.
struct Unreceived {
    Way way;
    const p2p::Peer* peer;
    p2p::Envelope envelope;
    Count bytes;
    std::uint64_t label;
    Count count = 0;
};

std::vector<Unreceived> all_unreceived() {
    constexpr std::size_t most_envelopes = 1024;
    std::map<std::tuple<Way, ProcessId, p2p::Context, int>, Unreceived> found;
    const auto note = [&](const Unreceived& message) {
        if (lane_of(message.envelope.context) != comm::Lane::point_to_point) return;
        const std::tuple key(message.way, message.peer->process, message.envelope.context, message.envelope.tag);
        if (found.size() < most_envelopes || found.contains(key)) ++found.try_emplace(key, message).first->second.count;
    };
    const auto& arrivals = p2p::engine().unexpected_queue();
    for (const p2p::Arrival* each = arrivals.front(); each != nullptr; each = arrivals.after(*each)) {
        note({Way::from, each->sender, each->envelope, each->message.bytes, each->message.label});
    }
    p2p::engine().for_each_backlogged([&](const p2p::SendRequest& send) {
        note({Way::to, send.to, send.envelope, send.data.bytes(), send.label});
    });
    std::vector<Unreceived> all;
    all.reserve(found.size());
    for (const auto& [key, message] : found) all.push_back(message);
    return all;
}

/// The one part of the envelope that keeps the message from a receive that is waited for, or null.
const char* near_miss(const Unreceived& message, const Transfers& awaited) {
    for (const auto& [way, peer, pattern] : awaited) {
        if (message.way != Way::from || way != Way::from || lane_of(pattern.context) != comm::Lane::point_to_point)
            continue;
        const bool context = pattern.context != message.envelope.context;
        const bool source = peer != nullptr && peer != message.peer;
        const bool tag = pattern.tag != p2p::any_tag && pattern.tag != message.envelope.tag;
        if (int{context} + int{source} + int{tag} == 1) return context ? "communicator" : source ? "source" : "tag";
    }
    return nullptr;
}

void tell_unreceived(Account& account, std::vector<Unreceived> messages, const Transfers& awaited, std::size_t most) {
    std::stable_partition(messages.begin(), messages.end(),
                          [&](const auto& each) { return near_miss(each, awaited) != nullptr; });
    std::size_t told = 0;
    Count untold = 0;
    for (const Unreceived& message : messages) {
        if (told == most) {
            untold += message.count;
            continue;
        }
        if (!owner_of(message.envelope.context).is_users) continue;
        ++told;
        const char* difference = near_miss(message, awaited);
        const std::string words =
            text("holds {} {} {}{} ({}{}){}",
                 message.count == 1 ? "an unreceived message" : text("{} unreceived messages", message.count),
                 message.way == Way::from ? "from" : "of its own for", rank_name(message.peer->process),
                 envelope_text(message.peer, message.envelope), message.count == 1 ? "" : "the first has ",
                 size_text(message.bytes), difference != nullptr ? text(": only the {} differs", difference) : "");
        const evidence::Place place = place_in(message.label);
        account.add(Topic::unreceived, words,
                    place != evidence::nowhere ? "sent at " + evidence::place_text(place) : "",
                    int{difference != nullptr});
    }
    if (untold > 0) account.add(Topic::unreceived, text("holds {} more unreceived messages", untold), "", 0);
}

void tell_communicators(Account& account) {
    constexpr int most_told = 32;
    int told = 0;
    int epochs = 0;
    for_each_communicator([&](const comm::Communicator& communicator, const Counted& owner) {
        if (communicator.size() + int{communicator.inter()} > 1 && ++told <= most_told) {
            account.add(Topic::collectives, communicator.context(), communicator.team().operations());
        }
        const auto* window = dynamic_cast<const rma::Window*>(&owner);
        const std::string open = window != nullptr ? window->open_epochs() : "";
        if (!open.empty() && ++epochs <= most_told)
            account.add(Topic::epoch, text("holds {} of {}", open, owner_of(owner).name));
    });
}

const char* doubt_about(const p2p::Standstill& standstill, const p2p::Wait& own) {
    if (standstill.finishing) return nullptr;
    if (own.polls) return "polling";
    if (p2p::Acquaintance::any()) return "another job";
    return standstill.every_thread_is_blocked() ? nullptr : "other threads";
}

}  // namespace

void testify_to_standstill(Account& account, p2p::Wait& own) {
    const p2p::Standstill& standstill = p2p::engine().standstill();
    own.place = evidence::caller();
    account.add(Topic::process, os::host_name(), getpid());
    if (standstill.finishing) account.add(Topic::finalizing);
    if (const char* doubt = doubt_about(standstill, own)) account.add(Topic::doubt, doubt);

    Transfers awaited;
    for (const p2p::Wait* wait = standstill.waits.front(); wait != nullptr; wait = standstill.waits.after(*wait)) {
        if (wait->done()) continue;
        const WaitStory story(*wait);
        account.add(Topic::wait,
                    text("{} in {}{}{}", wait->polls ? "polls" : "waits", story.call, story.awaited.empty() ? "" : " ",
                         story.awaited),
                    wait->place != evidence::nowhere ? "at " + evidence::place_text(wait->place) : "", story.partner);
        if (const auto& collective = story.collective) {
            account.add(Topic::collective, collective->context, collective->number, collective->call,
                        owner_of(collective->context).name, collective->generic_call);
        }
        awaited.insert(awaited.end(), story.transfers.begin(), story.transfers.end());
    }

    std::vector<Unreceived> messages = all_unreceived();
    std::erase_if(messages, [&](const Unreceived& message) {
        return std::any_of(awaited.begin(), awaited.end(), [&](const WaitStory::Transfer& transfer) {
            return transfer.way == message.way && transfer.peer == message.peer &&
                   transfer.envelope == message.envelope;
        });
    });
    tell_unreceived(account, std::move(messages), awaited, 3);
    tell_communicators(account);
    const std::string refusal = p2p::engine().explain_refusal();
    for (std::string_view rest = refusal; !rest.empty();) account.add(Topic::starved, take_field(rest, '\n'));
}

void testify_to_leftovers(Account& account) {
    constexpr std::size_t most_told = 16;
    std::vector<Unreceived> messages = all_unreceived();
    std::erase_if(messages, [](const Unreceived& message) { return message.label == 0; });
    tell_unreceived(account, std::move(messages), {}, most_told);

    std::map<std::tuple<evidence::Place, std::string_view, std::string_view>, Count> leaks;
    Diagnosis::of_this_process().for_each_noted([&](const char* noun, const char* call, evidence::Place place) {
        ++leaks[{place, noun, call}];
    });
    std::size_t told = 0;
    Count untold = 0;
    for (const auto& [origin, count] : leaks) {
        const auto& [place, noun, call] = origin;
        if (++told > most_told) {
            untold += count;
        } else {
            account.add(Topic::leak, text("leaks {} {}{} from {}", count, noun, count == 1 ? "" : "s", call),
                        "made at " + evidence::place_text(place));
        }
    }
    if (untold > 0) account.add(Topic::leak, text("leaks {} more handles", untold));
}

}  // namespace weir::diagnosis
