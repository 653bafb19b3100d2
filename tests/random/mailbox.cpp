#include "mailbox.hpp"

#include <algorithm>

namespace model {
namespace {

std::string envelope_text(int source, int tag, int length) {
    return "source " + std::to_string(source) + ", tag " + std::to_string(tag) + ", " + std::to_string(length) +
           " words";
}

}  // namespace

bool Mailbox::Pattern::overlaps(Pattern other) const {
    return (source == other.source || source == MPI_ANY_SOURCE || other.source == MPI_ANY_SOURCE) &&
           (tag == other.tag || tag == MPI_ANY_TAG || other.tag == MPI_ANY_TAG);
}

Mailbox::Mailbox(const Program& program, int comm, MPI_Comm handle, int rank, Rng& rng) : handle_(handle), rng_(rng) {
    for (const Message& message : program.messages) {
        if (message.comm != comm || message.to != rank) continue;
        incoming_.push_back(
            {&message, index_in(program.comms[comm].partners_of(rank), message.from), message.may_be_cancelled()});
    }
}

Mailbox::Pattern Mailbox::any_pattern(int step) {
    const int horizon = rng_.one_in(4) ? never : step;
    std::vector<const Incoming*> candidates;
    for (const Incoming& incoming : incoming_) {
        if (incoming.open() && incoming.message->sent_at < horizon) candidates.push_back(&incoming);
    }
    Pattern pattern{0, rng_.below(tags)};
    if (!candidates.empty()) {
        const Incoming* target = rng_.one_of(candidates);
        pattern = {target->source, target->message->tag};
    }
    if (rng_.one_in(3)) pattern.source = MPI_ANY_SOURCE;
    if (rng_.one_in(3)) pattern.tag = MPI_ANY_TAG;
    return pattern;
}

int Mailbox::due(Pattern pattern, int step) const {
    int count = 0;
    for (const Incoming& incoming : incoming_) count += incoming.due(step) && pattern.matches(incoming) ? 1 : 0;
    return count;
}

bool Mailbox::sure_to_match(Pattern pattern, int step) const {
    int competing = 0;
    for (const Attempt& earlier : attempts_) competing += earlier.buffer && earlier.pattern.overlaps(pattern) ? 1 : 0;
    return due(pattern, step) > competing;
}

SharedBuffer Mailbox::buffer_for(Pattern pattern) {
    int longest = 0;
    for (const Incoming& incoming : incoming_) {
        if (incoming.open() && pattern.matches(incoming)) longest = std::max(longest, incoming.message->length);
    }
    return any_buffer(rng_, rng_.unit(), longest);
}

void Mailbox::attempt(int step) {
    const Pattern pattern = any_pattern(step);
    const bool may_block = rng_.one_in(2) && sure_to_match(pattern, step);
    switch (rng_.below(5)) {
        case 0: return probe(pattern, may_block);
        case 1: return matched_probe(pattern, may_block);
        default: return receive(pattern, may_block);
    }
}

void Mailbox::receive(Pattern pattern, bool may_block) {
    Attempt& attempt = attempts_.emplace_back(Attempt{pattern, buffer_for(pattern)});
    const Buffer& buffer = *attempt.buffer;
    Operation& operation = attempt.operation;
    if (may_block) {
        MPI_Recv(buffer.data(), buffer.count(), buffer.type.handle, pattern.source, pattern.tag, handle_,
                 &operation.status);
        operation.done = true;
        return;
    }
    operation.persistent = rng_.one_in(5);
    const auto begin = operation.persistent ? MPI_Recv_init : MPI_Irecv;
    begin(buffer.data(), buffer.count(), buffer.type.handle, pattern.source, pattern.tag, handle_, &operation.request);
    operation.start();
}

void Mailbox::probe(Pattern pattern, bool may_block) {
    Attempt attempt{pattern};
    MPI_Status* status = &attempt.operation.status;
    int found = may_block && rng_.one_in(2) ? 1 : 0;
    if (found != 0) MPI_Probe(pattern.source, pattern.tag, handle_, status);
    for (int tries = rng_.between(1, 3); found == 0 && (may_block || tries-- > 0);) {
        MPI_Iprobe(pattern.source, pattern.tag, handle_, &found, status);
    }
    attempt.operation.done = true;
    if (found != 0) attempts_.push_back(attempt);
}

void Mailbox::matched_probe(Pattern pattern, bool may_block) {
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    int found = may_block && rng_.one_in(2) ? 1 : 0;
    if (found != 0) MPI_Mprobe(pattern.source, pattern.tag, handle_, &message, &status);
    for (int tries = rng_.between(1, 3); found == 0 && (may_block || tries-- > 0);) {
        MPI_Improbe(pattern.source, pattern.tag, handle_, &found, &message, &status);
    }
    if (found == 0) return;
    // What the probe said is verified apart from what the receive gets.
    attempts_.push_back({pattern, nullptr, {.done = true, .status = status}});
    int length = 0;
    MPI_Get_count(&status, MPI_UNSIGNED, &length);
    Attempt& attempt = attempts_.emplace_back(Attempt{pattern, any_buffer(rng_, rng_.unit(), length)});
    if (rng_.one_in(3)) probe(pattern, false);
    const Buffer& buffer = *attempt.buffer;
    attempt.operation.done = rng_.one_in(2);
    if (attempt.operation.done) {
        MPI_Mrecv(buffer.data(), buffer.count(), buffer.type.handle, &message, &attempt.operation.status);
    } else {
        MPI_Imrecv(buffer.data(), buffer.count(), buffer.type.handle, &message, &attempt.operation.request);
    }
}

void Mailbox::complete_oldest(int step) {
    Attempt& oldest = attempts_.front();
    // No later receive can take a message from under the oldest.
    if (!oldest.operation.done && (due(oldest.pattern, step) == 0 || rng_.one_in(10))) {
        oldest.cancel_tried = true;
        MPI_Cancel(&oldest.operation.request);
    }
    if (!oldest.operation.done && rng_.one_in(2)) oldest.operation.wait();
    while (!oldest.operation.done) {
        std::vector<Operation*> unfinished;
        for (Attempt& attempt : attempts_) {
            if (!attempt.operation.done) unfinished.push_back(&attempt.operation);
        }
        complete_some(unfinished, true, rng_);
    }
    verify(oldest);
    attempts_.pop_front();
}

void Mailbox::verify(const Attempt& attempt) {
    const MPI_Status& status = attempt.operation.status;
    int cancelled = 0;
    MPI_Test_cancelled(&status, &cancelled);
    if (cancelled != 0) {
        if (!attempt.cancel_tried) fail("a receive was cancelled unasked");
        return attempt.buffer->check("the buffer of a cancelled receive");
    }
    int length = 0;
    MPI_Get_elements(&status, attempt.buffer ? attempt.buffer->type.handle : MPI_UNSIGNED, &length);
    const std::string got = std::string(attempt.buffer ? "a receive" : "a probe") + " got " +
                            envelope_text(status.MPI_SOURCE, status.MPI_TAG, length);
    for (Incoming& incoming : incoming_) {
        if (incoming.taken || incoming.source != status.MPI_SOURCE || !attempt.pattern.matches(incoming)) continue;
        const Message& message = *incoming.message;
        if (message.may_be_cancelled() && message.length != length) {
            incoming.overtaken = true;
            continue;
        }
        if (message.length != length || message.tag != status.MPI_TAG) {
            fail(got + ", and the earliest match has " + envelope_text(incoming.source, message.tag, message.length));
        }
        if (!attempt.buffer) return;
        incoming.taken = true;
        attempt.buffer->expect(words(message.seed, length));
        return attempt.buffer->check(got);
    }
    fail(got + ", and no such message is left");
}

void Mailbox::post(int step) {
    for (int left = rng_.between(1, 4); left > 0; --left) attempt(step);
    if (!attempts_.empty() && rng_.one_in(3)) complete_oldest(step);
}

void Mailbox::drain(int step) {
    const auto left = [&] { return due({MPI_ANY_SOURCE, MPI_ANY_TAG}, step); };
    while (left() > 0) {
        for (int wave = rng_.between(1, std::min(left() + 1, 30)); wave > 0; --wave) attempt(step);
        while (!attempts_.empty() && left() > 0) complete_oldest(step);
    }
}

void Mailbox::on_cancel_result(const Message& message, bool succeeded) {
    for (Incoming& incoming : incoming_) {
        if (incoming.message != &message) continue;
        incoming.may_be_cancelled = false;
        incoming.cancelled = succeeded;
    }
}

void Mailbox::close() {
    while (!attempts_.empty()) complete_oldest(never);
    for (const Incoming& incoming : incoming_) {
        const std::string message =
            "the message with " + envelope_text(incoming.source, incoming.message->tag, incoming.message->length);
        if (incoming.taken && incoming.cancelled) fail(message + " was both cancelled and received");
        if (incoming.taken && incoming.overtaken) fail(message + " was overtaken");
    }
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, handle_, &found, MPI_STATUS_IGNORE);
    if (found != 0) fail("a message is there that was received or cancelled before");
}

}  // namespace model
