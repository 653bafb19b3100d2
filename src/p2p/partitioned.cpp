#include "p2p/partitioned.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "p2p/runtime.hpp"

namespace weir::p2p {
namespace {

template <class Plain>
datatype::Buffer as_message(const Plain& object) {
    return datatype::bytes_at(plain_bytes(object).data(), sizeof object);
}

datatype::Buffer elements_of(const datatype::Buffer& whole, Count first, Count count) {
    const auto address = reinterpret_cast<std::uintptr_t>(whole.base) + first * whole.type->extent();
    return {reinterpret_cast<void*>(address), count, whole.type};
}

}  // namespace

Partitioned::Partitioned(const datatype::Buffer& whole, int partitions) : partitions_(partitions) {
    whole_.assign(whole);
}

Partitioned::~Partitioned() { engine().unschedule(*this); }

void Partitioned::check(int partition) const {
    if (partition >= 0 && partition < partitions_) return;
    fail(ErrorClass::arg, "partition is {}, and the request's {} partitions count from 0", partition, partitions_);
}

void Partitioned::leave_to_finish(std::unique_ptr<Request> message) {
    struct Deleter final : Listener {
        void on_done(Request& request) noexcept override { delete &request; }
    };
    static Deleter deleter;
    if (message != nullptr && !message->done()) message.release()->listener = &deleter;
}

void Partitioned::run() noexcept {
    if (done()) return;
    try {
        if (!advance()) return;
    } catch (...) {
        failure_ = std::current_exception();
    }
    mark_done();
}

void Partitioned::collect(Receipt& receipt) {
    receipt = {};
    if (failure_) std::rethrow_exception(failure_);
}

void Partitioned::on_done(Request& /*part*/) noexcept { engine().schedule(*this); }

PartitionedSend::PartitionedSend(const Outgoing& message, int partitions, Context own_context)
    : Partitioned(message.data, partitions),
      to_(message.to),
      envelope_(message.envelope),
      own_context_(own_context),
      ready_(partitions) {
    runs_.reserve(std::max(partitions, 1));
    for (Slot& slot : slots_) slot.heading.listener = slot.data.listener = this;
    if (to_ == nullptr) return;
    introducer_ = std::make_unique<Introducer<SendRequest>>();
    introducer_->introduction = {.context = own_context, .bytes = whole_.bytes()};
    introducer_->prepare({to_, envelope_, as_message(introducer_->introduction)});
    introducer_->start();
}

PartitionedSend::~PartitionedSend() { leave_to_finish(std::move(introducer_)); }

void PartitionedSend::start() {
    ready_.assign(partitions(), false);
    unready_ = partitions();
    runs_.clear();
    runs_sent_ = 0;
    mark_started();
    if (unready_ > 0) return;
    note_run({0, 0});
    run();
}

void PartitionedSend::check_unready(int partition) const {
    check(partition);
    if (ready_[partition]) fail(ErrorClass::arg, "partition {} was marked ready before, since MPI_Start", partition);
}

void PartitionedSend::mark_ready(int partition) {
    // A list may name a partition twice.
    if (ready_[partition]) return;
    ready_[partition] = true;
    --unready_;
    if (whole_.bytes() > 0 || unready_ == 0) note_run({partition, partition + 1});
}

void PartitionedSend::note_run(Run run) {
    if (to_ == nullptr) return;
    Run* const unsent = runs_sent_ < runs_.size() ? &runs_.back() : nullptr;
    if (unsent != nullptr && unsent->end == run.first) {
        unsent->end = run.end;
    } else if (unsent != nullptr && unsent->first == run.end) {
        unsent->first = run.first;
    } else {
        runs_.push_back(run);
    }
}

void PartitionedSend::send_ready() {
    run();
    engine().notify();
}

bool PartitionedSend::advance() {
    for (Slot& slot : slots_) {
        while (runs_sent_ < runs_.size() && slot.free()) send(runs_[runs_sent_++], slot);
    }
    return unready_ == 0 && runs_sent_ == runs_.size() && as_send() == nullptr;
}

void PartitionedSend::send(Run run, Slot& slot) {
    const Count count = whole_.count / std::max(partitions(), 1);
    const datatype::Buffer data = elements_of(whole_, run.first * count, (run.end - run.first) * count);
    slot.stretch = {run.first * partition_bytes(), data.bytes()};
    slot.heading.prepare({to_, {own_context_, envelope_.source, stretch_tag}, as_message(slot.stretch)});
    slot.data.prepare({to_, {own_context_, envelope_.source, data_tag}, data});
    slot.heading.start();
    if (data.bytes() > 0) slot.data.start();
}

SendRequest* PartitionedSend::as_send() {
    for (Slot& slot : slots_) {
        if (!slot.free()) return slot.heading.done() ? &slot.data : &slot.heading;
    }
    return nullptr;
}

std::string PartitionedSend::describe() const {
    if (unready_ == 0) return text("the start of the partitioned receive with tag {}", envelope_.tag);
    const auto first = std::find(ready_.begin(), ready_.end(), false) - ready_.begin();
    return text("MPI_Pready for {} of {} partitions with tag {}, of which the first is {}", unready_, partitions(),
                envelope_.tag, first);
}

PartitionedReceive::PartitionedReceive(const Incoming& message, int partitions)
    : Partitioned(message.space, partitions), selector_(message.selector), missing_(partitions) {
    heading_.listener = this;
    for (Slot& slot : slots_) {
        slot.whole = &whole_;
        slot.data.listener = this;
    }
    if (selector_.from == nullptr) return;
    introducer_ = std::make_unique<Introducer<ReceiveRequest>>();
    introducer_->prepare({selector_, as_message(introducer_->introduction)});
    introducer_->listener = this;
    introducer_->start();
}

PartitionedReceive::~PartitionedReceive() { leave_to_finish(std::move(introducer_)); }

void PartitionedReceive::start() {
    if (introducer_ == nullptr) return;
    missing_.assign(partitions(), partition_bytes());
    announced_ = 0;
    all_announced_ = false;
    mark_started();
    run();
}

bool PartitionedReceive::advance() {
    if (!introducer_->done()) return false;
    const Introduction& sender = introducer_->introduction;
    if (sender.version != Introduction::current_version || sender.bytes < 0) {
        fail(ErrorClass::intern, "the sender speaks version {} of partitioned communication, and this rank {}",
             sender.version, Introduction::current_version);
    }
    bool busy = false;
    for (Slot& slot : slots_) {
        while (slot.data.done()) {
            count_arrival(std::exchange(slot.stretch, {}));
            if (!all_announced_ && !std::exchange(heading_posted_, true)) {
                heading_.prepare({selector(stretch_tag), as_message(next_)});
                heading_.start();
            }
            if (!heading_posted_ || !heading_.done()) break;
            receive(slot);
        }
        busy = busy || slot.stretch.bytes > 0;
    }
    return !busy && all_announced_;
}

Selector PartitionedReceive::selector(Tag tag) const {
    return {selector_.from, {introducer_->introduction.context, selector_.pattern.source, tag}};
}

void PartitionedReceive::receive(Slot& slot) {
    heading_posted_ = false;
    const auto [offset, bytes] = next_;
    const Count total = introducer_->introduction.bytes;
    if (bytes < std::min<Count>(1, total) || bytes > total - announced_ || offset < 0 || offset > total - bytes) {
        fail(ErrorClass::intern, "the sender names {} bytes from {} on, and has {} in all", bytes, offset, total);
    }
    announced_ += bytes;
    all_announced_ = announced_ == total;
    if (bytes == 0) return;
    slot.stretch = next_;
    const Count element = whole_.type->size();
    if (offset + bytes <= whole_.bytes() && offset % element == 0 && bytes % element == 0) {
        slot.data.prepare({selector(data_tag), elements_of(whole_, offset / element, bytes / element)});
    } else {
        slot.data.prepare({selector(data_tag), datatype::bytes_at(nullptr, bytes), &slot});
    }
    slot.data.start();
}

void PartitionedReceive::Slot::take(Count offset, std::span<const std::byte> piece) noexcept {
    const Count start = stretch.offset + offset;
    const Count bytes = std::min<Count>(std::ssize(piece), whole->bytes() - start);
    if (bytes > 0) datatype::unpack(piece.first(bytes), *whole, start);
}

void PartitionedReceive::count_arrival(Stretch stretch) {
    const Count end = std::min(stretch.offset + stretch.bytes, whole_.bytes());
    for (Count offset = stretch.offset; offset < end;) {
        const Count partition = offset / partition_bytes();
        const Count border = std::min(end, (partition + 1) * partition_bytes());
        missing_[partition] -= border - std::exchange(offset, border);
    }
}

void PartitionedReceive::collect(Receipt& receipt) {
    Partitioned::collect(receipt);
    const Count sent = introducer_ != nullptr ? introducer_->introduction.bytes : 0;
    receipt = {selector_.pattern.source, selector_.pattern.tag, std::min(sent, whole_.bytes())};
    if (sent <= whole_.bytes()) return;
    throw Error(ErrorClass::truncate,
                text("rank {} sent {} bytes, and the buffer holds {}", receipt.source, sent, whole_.bytes()),
                "make partitions times count come to the same length in MPI_Psend_init and MPI_Precv_init");
}

std::string PartitionedReceive::describe() const {
    const int source = selector_.pattern.source;
    const int tag = selector_.pattern.tag;
    if (!introducer_->done()) return text("an MPI_Psend_init of rank {} with tag {}", source, tag);
    return text("partitions from rank {} with tag {}, which has sent {} of {}", source, tag, size_text(announced_),
                size_text(introducer_->introduction.bytes));
}

}  // namespace weir::p2p
