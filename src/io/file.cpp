// Opening, closing and the settings of a file. Its reads and writes are in file_transfers.cpp.

#include "io/file.hpp"

#include <array>
#include <bit>

#include "base/error.hpp"
#include "coll/placement.hpp"
#include "coll/run.hpp"
#include "comm/construct.hpp"
#include "comm/startup.hpp"
#include "datatype/checked.hpp"
#include "io/agreement.hpp"
#include "p2p/runtime.hpp"

namespace weir::io {
namespace {

Ref<comm::Communicator> private_duplicate(comm::Communicator& parent) {
    if (parent.inter()) fail(ErrorClass::comm, "a file cannot be opened on an inter-communicator");
    Ref<comm::Communicator> duplicate = unopened_duplicate(parent);
    open_duplicate(parent, *duplicate);
    return duplicate;
}

void check_mode(Mode mode) {
    if (std::popcount(mode.flags & (Mode::read_only | Mode::read_write | Mode::write_only)) != 1) {
        fail(ErrorClass::amode, "amode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
    }
    if (mode.has(Mode::read_only) && mode.has(Mode::create | Mode::exclusive)) {
        fail(ErrorClass::amode, "MPI_MODE_RDONLY does not go with MPI_MODE_CREATE or MPI_MODE_EXCL");
    }
    if (mode.has(Mode::read_write) && mode.has(Mode::sequential)) {
        fail(ErrorClass::amode, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
    }
}

/// An agreement that fails unless all ranks pass the same value.
void agree_on_same(coll::Team& team, const Outcome& outcome, Count value, std::string_view what) {
    std::array<Count, 2> greatest{value, ~value};
    agree_or_fail(team, outcome, greatest);
    if (greatest[0] != ~greatest[1]) fail(ErrorClass::not_same, "the ranks of the file differ in {}", what);
}

/// Runs a step on rank 0 alone, while the others wait for it.
template <class Step>
void on_first_rank(coll::Team& team, const Step& step, std::span<Count> greatest = {}) {
    Outcome outcome;
    if (team.rank() == 0) outcome.attempt(step);
    agree_or_fail(team, outcome, greatest);
}

coll::Routine outlast_others(coll::Channel& channel) { co_await channel.oldest(); }

}  // namespace

File::File(comm::Communicator& parent, std::string_view name, Checked<Mode> mode, const comm::Info* hints)
    : name(name), ranks_(private_duplicate(parent)), store_(*ranks_) {
    open(mode, hints);
}

void File::open(Checked<Mode> mode, const comm::Info* hints) {
    coll::Team& team = ranks_->team();
    Descriptor& descriptor = store_.descriptor;
    Outcome outcome;
    std::string path;
    outcome.attempt([&] {
        mode_ = mode();
        check_mode(mode_);
        path = path_of(name);
        store_.hints.update(hints);
        const datatype::Datatype& byte = datatype::byte_type();
        view_ = make_ref<View>(0, byte, byte, Representation::named("native"), true);
    });
    agree_on_same(team, outcome, protocol_version << 32 | mode_.flags, "amode, or in their versions of Weir");

    const bool alone = mode_.has(Mode::unique_open) && (team.size() == 1 || mode_.has(Mode::read_only));
    enum FromFirst : std::uint8_t { segment, slot, start };
    std::array<Count, 3> from_first{SharedWords::Address{}.segment, 0, 0};
    const auto open_first = [&] {
        descriptor.open_first(path, mode_, store_.hints.permissions);
        descriptor.choose_caching(mode_, alone);
        const SharedWords::Address address = store_.words.offer();
        from_first = {address.segment, address.slot, mode_.has(Mode::append) ? size() : 0};
        store_.words.store(SharedWords::file_pointer, from_first[start]);
    };
    on_first_rank(team, open_first, from_first);
    store_.hosts = coll::Placement::of(group()).hosts();
    own_pointer_ = from_first[start];

    enum Lack : std::uint8_t { words, reading };
    std::array<Count, 2> lacks{};
    outcome.attempt([&] {
        if (team.rank() > 0) {
            descriptor.open_again(path, mode_);
            descriptor.choose_caching(mode_, alone);
        }
        lacks = {!store_.words.accept({from_first[segment], from_first[slot]}), !descriptor.readable()};
    });
    agree_or_fail(team, outcome, lacks);
    all_read_ = lacks[reading] == 0;
    if (lacks[words] != 0) store_.lock.note_remote_ranks();

    outcome.attempt([&] {
        if (team.rank() == 0 && lacks[words] != 0) store_.words.start_answering();
    });
    adopt(outcome, store_.hints, view_);
}

/// Takes on new hints and a new view, and settles with the other ranks how to write under them.
void File::adopt(const Outcome& outcome, const Hints& hints, const Ref<const View>& view) {
    enum AnyRank : std::uint8_t { forbids_sieving, has_holes, converts };
    std::array<Count, 3> any{hints.writes.sieving != Choice::enable, view->has_holes(),
                             !view->representation().native()};
    agree_or_fail(ranks_->team(), outcome, any);
    // A sieve is safe only if all who write take the lock, and only those who opened the file together can.
    const bool only_writers = mode_.has(Mode::unique_open) && !mode_.has(Mode::read_only);
    const bool wants_sieve = any[forbids_sieving] == 0 && any[has_holes] != 0 && only_writers && all_read_;
    if (wants_sieve) store_.lock.prepare(ranks_->team(), store_.descriptor);
    // The writes of a nonblocking collective are tasks.
    store_.sieves_writes = wants_sieve && !store_.lock.needs_messages();
    store_.converts = any[converts] != 0;
    store_.hints = hints;
    view_ = view;
}

/// Waits for the nonblocking collective accesses, whose requests the user may have freed.
void File::finish_nonblocking() {
    const auto last = coll::make_request(ranks_->team(), coll::Form::nonblocking, &outlast_others);
    last->start();
    p2p::engine().wait(*last);
}

void File::close() {
    finish_nonblocking();
    const bool deletes = mode_.has(Mode::delete_on_close);
    Outcome outcome;
    if (!deletes) outcome.attempt([&] { store_.descriptor.sync(); });
    store_.lock.close(ranks_->team());
    Outcome closing;
    closing.attempt([&] { store_.descriptor.close(); });
    outcome.attempt([&] { closing.check(); });

    Outcome agreed;
    agreed.attempt([&] { agree_or_fail(ranks_->team(), outcome); });
    store_.words.close();
    if (deletes) on_first_rank(ranks_->team(), [&] { delete_file(store_.descriptor.absolute_path()); });
    agreed.check();
}

void File::sync() {
    finish_nonblocking();
    Outcome outcome;
    outcome.attempt([&] { store_.descriptor.sync(); });
    agree_or_fail(ranks_->team(), outcome);
    store_.descriptor.invalidate_cache();
}

void File::resize(Count bytes) { change_size(bytes, &Descriptor::resize); }
void File::preallocate(Count bytes) { change_size(bytes, &Descriptor::preallocate); }

void File::change_size(Count bytes, void (Descriptor::*change)(Count)) {
    finish_nonblocking();
    Outcome outcome;
    outcome.attempt([&] {
        if (bytes < 0) fail(ErrorClass::arg, "size is {}, and must not be negative", bytes);
        require_allowed(Direction::write);
        require_seekable();
        store_.flush_cache();
    });
    agree_on_same(ranks_->team(), outcome, bytes, "size");
    on_first_rank(ranks_->team(), [&] {
        store_.invalidate_cache();
        (store_.descriptor.*change)(bytes);
        store_.flush_cache();
    });
    store_.descriptor.invalidate_cache();
}

void File::set_view(Checked<NewView> view, const comm::Info* hints) {
    const bool sequential = mode_.has(Mode::sequential);
    // The shared pointer counts only once every rank has done with it.
    if (sequential) agree_or_fail(ranks_->team(), {});
    Hints new_hints = store_.hints;
    Ref<const View> new_view = view_;
    Outcome outcome;
    outcome.attempt([&] {
        new_hints.update(hints);
        const NewView wanted = view();
        if (wanted.displacement.has_value() == sequential) {
            fail(ErrorClass::arg, "disp must be MPI_DISPLACEMENT_CURRENT with MPI_MODE_SEQUENTIAL, and only then");
        }
        const Count displacement =
            sequential ? view_->offset_at(view_->position_of(shared_pointer())) : *wanted.displacement;
        new_view = make_ref<View>(displacement, wanted.etype, wanted.filetype,
                                  Representation::named(wanted.representation), !mode_.has(Mode::read_only));
    });
    finish_nonblocking();
    adopt(outcome, new_hints, new_view);
    own_pointer_ = 0;
    on_first_rank(ranks_->team(), [&] { store_.words.store(SharedWords::file_pointer, 0); });
}

void File::set_hints(const comm::Info* hints) {
    Hints new_hints = store_.hints;
    new_hints.update(hints);
    finish_nonblocking();
    adopt({}, new_hints, view_);
}

Ref<comm::Info> File::hints() const {
    auto info = make_ref<comm::Info>();
    store_.hints.report(*info, ranks_->size(), store_.hosts);
    const comm::Session* session = ranks_->session.get();
    info->set(comm::memory_kinds_key, session != nullptr ? session->memory_kinds : comm::startup().memory_kinds);
    return info;
}

void File::set_atomic(bool atomic) {
    finish_nonblocking();
    Outcome outcome;
    outcome.attempt([&] { store_.flush_cache(); });
    agree_on_same(ranks_->team(), outcome, atomic ? 1 : 0, "flag");
    atomic_ = atomic;
    store_.atomic = atomic && !mode_.has(Mode::read_only);
    if (store_.atomic) store_.lock.prepare(ranks_->team(), store_.descriptor);
}

Count File::sought(Count etypes, Whence whence, Count current) const {
    const Count base = whence == Whence::set ? 0 : whence == Whence::current ? current : view_->etypes_before(size());
    const Count target = datatype::checked::sum(base, etypes);
    if (target < 0) fail(ErrorClass::arg, "the file pointer would be {}, and must not be negative", target);
    return target;
}

void File::seek(Count etypes, Whence whence) { own_pointer_ = sought(etypes, whence, own_pointer()); }

void File::seek_shared(Count etypes, Checked<Whence> whence) {
    Whence checked_whence = Whence::set;
    Outcome outcome;
    outcome.attempt([&] {
        require_seekable();
        checked_whence = whence();
    });
    const auto both = static_cast<std::uint64_t>(etypes) << 2 | static_cast<std::uint64_t>(checked_whence);
    agree_on_same(ranks_->team(), outcome, static_cast<Count>(both), "offset or whence");
    on_first_rank(ranks_->team(), [&] {
        store_.words.store(SharedWords::file_pointer, sought(etypes, checked_whence, shared_pointer()));
    });
}

Count File::own_pointer() const {
    require_seekable();
    return own_pointer_;
}

Count File::size() const {
    store_.words.answer();
    if (store_.atomic) store_.invalidate_cache();
    return store_.descriptor.size();
}

Count File::shared_pointer() {
    store_.words.answer();
    return store_.words.load(SharedWords::file_pointer);
}

void File::require_allowed(Direction direction) const {
    if (direction == Direction::write && mode_.has(Mode::read_only)) {
        fail(ErrorClass::read_only, "\"{}\" was opened with MPI_MODE_RDONLY", name);
    }
    if (direction == Direction::read && mode_.has(Mode::write_only)) {
        fail(ErrorClass::access, "\"{}\" was opened with MPI_MODE_WRONLY", name);
    }
}

void File::require_seekable() const {
    if (!mode_.has(Mode::sequential)) return;
    throw Error(ErrorClass::unsupported_operation, text("\"{}\" was opened with MPI_MODE_SEQUENTIAL", name),
                "read and write it through the shared pointer only");
}

}  // namespace weir::io
