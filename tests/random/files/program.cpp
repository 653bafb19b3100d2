#include "random/files/program.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace model::files {
namespace {

void expect_same(const Bytes& got, const Bytes& expected, const std::string& what) {
    if (got == expected) return;
    const auto at = std::mismatch(got.begin(), got.end(), expected.begin(), expected.end()).first - got.begin();
    wrong(what + " gives " + std::to_string(got.size()) + " bytes of " + std::to_string(expected.size()) +
          ", which differ from byte " + std::to_string(at));
}

void expect_size(const Handle& handle, const Bytes& contents, const std::string& when) {
    const int size = handle.size();
    if (size == std::ssize(contents)) return;
    wrong("the size " + when + " is " + std::to_string(size) + ", not " + std::to_string(contents.size()));
}

}  // namespace

Program::Program(Seed seed, std::string path, bool direct) : rng_(seed), path_(std::move(path)), direct_(direct) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    MPI_Comm_split(MPI_COMM_WORLD, rank_ % 2, -rank_, &half_);
}

Program::~Program() { MPI_Comm_free(&half_); }

void Program::run() {
    open();
    for (const int phase : rng_.permutation(6)) {
        switch (phase) {
            case 0: write_in_atomic_mode(); break;
            case 1: append_records(); break;
            case 2: change_size(); break;
            default: write_apart();
        }
        if (rng_.one_in(3)) {
            close();
            open();
        } else {
            settle();
        }
        check_whole_file();
        settle();
    }
    write_while_others_close();
    open();
    check_whole_file();
    close();
}

void Program::open() {
    const bool unique = rng_.one_in(4);
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | (unique ? MPI_MODE_UNIQUE_OPEN : 0);
    handles_.push_back(std::make_unique<Handle>(MPI_COMM_WORLD, path_, mode, rng_));
    if (unique) return;
    handles_.push_back(std::make_unique<Handle>(half_, path_, MPI_MODE_RDWR, rng_));
    Rng own(rng_.next(), rank_);
    handles_.push_back(std::make_unique<Handle>(MPI_COMM_SELF, path_, MPI_MODE_RDWR, own));
    descriptor_ = ::open(path_.c_str(), O_RDWR | (direct_ ? O_DIRECT : 0));
    if (descriptor_ < 0) wrong("the file cannot be opened plainly");
    if (rng_.below(2 * ranks_) == rank_ && lockf(descriptor_, F_LOCK, 0) != 0) wrong("the file cannot be locked");
}

void Program::close() {
    while (!handles_.empty()) handles_.pop_back();
    if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
    MPI_Barrier(MPI_COMM_WORLD);
}

void Program::settle() {
    for (const auto& handle : handles_) MPI_File_sync(*handle);
    MPI_Barrier(MPI_COMM_WORLD);
    for (const auto& handle : handles_) MPI_File_sync(*handle);
}

void Program::check_whole_file() {
    Handle& handle = *handles_[rng_.below(handles_.size())];
    handle.view_all();
    const bool asks_size_first = rng_.one_in(2);
    if (asks_size_first) expect_size(handle, contents_, "after a sync");
    expect_same(handle.read(any_form(), static_cast<int>(contents_.size()) + 100), contents_, "a read after a sync");
}

Form Program::any_form() { return static_cast<Form>(rng_.below(5)); }

/// Some runs belong to nobody, and the last may lie past the end of the file.
std::vector<Runs> Program::assign_runs(int owners) {
    std::vector<Runs> assigned(owners);
    const int longest = rng_.one_of({3, 40, 40, 700, 9'000, 90'000});
    const int runs = std::min(rng_.between(owners, 40 * owners), 300'000 / longest);
    int offset = rng_.below(contents_.size() + 5000);
    for (int run = 0; run < runs; ++run) {
        const int length = rng_.between(1, longest);
        const int owner = rng_.below(owners + 1);
        if (owner < owners) assigned[owner].add(offset, length);
        offset += length;
    }
    return assigned;
}

/// Writes new data to the model, and returns the data.
Bytes Program::note_write(const Runs& runs) {
    Bytes data(runs.bytes);
    std::uint8_t* next = data.data();
    auto value = static_cast<unsigned>(rng_.below(251));
    for (std::size_t run = 0; run < runs.offsets.size(); ++run) {
        contents_.resize(std::max<std::size_t>(contents_.size(), runs.offsets[run] + runs.lengths[run]));
        std::uint8_t* stored = &contents_[runs.offsets[run]];
        for (int left = runs.lengths[run]; left > 0; --left) *stored++ = *next++ = 1 + ++value % 251;
    }
    return data;
}

void Program::write_plainly(const Runs& runs, const Bytes& data) const {
    const std::uint8_t* next = data.data();
    for (std::size_t run = 0; run < runs.offsets.size(); next += runs.lengths[run++]) {
        if (pwrite(descriptor_, next, runs.lengths[run], runs.offsets[run]) != runs.lengths[run]) wrong("pwrite fails");
    }
}

/// Each handle of each rank, and each descriptor, has runs of its own among the others'. With no sync, a handle reads
/// what it wrote, and its later write wins.
void Program::write_apart() {
    const int handles = static_cast<int>(handles_.size());
    const int ways = handles + (descriptor_ >= 0 ? 1 : 0);
    const std::vector<Runs> assigned = assign_runs(ranks_ * ways);
    const Runs* own = &assigned[rank_ * ways];
    for (int way = 0; way < handles; ++way) handles_[way]->view(own[way], rng_.one_in(5) ? "external32" : "native");

    for (int passes = rng_.between(1, 3); passes > 0; --passes) {
        std::vector<Bytes> written;
        written.reserve(assigned.size());
        for (const Runs& runs : assigned) written.push_back(note_write(runs));
        const Bytes* data = &written[rank_ * ways];
        const int plain_turn = (rng_.below(handles) + rank_) % handles;
        for (const int way : rng_.permutation(handles)) {
            const Form form = any_form();
            handles_[way]->begin_write(form, data[way], rng_.one_in(3));
            if (way == plain_turn && ways > handles) write_plainly(own[handles], data[handles]);
        }
        for (const auto& handle : handles_) handle->end_write();
        if (rng_.one_in(3)) continue;
        for (const int way : rng_.permutation(handles)) {
            const Form form = any_form();
            handles_[way]->begin_read(form, own[way].bytes, rng_.one_in(3));
        }
        for (int way = 0; way < handles; ++way) expect_same(handles_[way]->end_read(), data[way], "a read of own runs");
    }
}

/// All ranks write the same runs at once. Then one rank writes, and the others see its data and the size with no sync.
void Program::write_in_atomic_mode() {
    const Runs runs = assign_runs(1)[0];
    world().view(runs);
    MPI_File_set_atomicity(world(), 1);
    for (int round = 0; round < 3; ++round) {
        world().write(any_form(), Bytes(runs.bytes, 1 + round * ranks_ + rank_));
        const Bytes got = world().read(Form::independent, runs.bytes);
        expect_same(got, Bytes(runs.bytes, got.empty() ? 0 : got[0]), "an atomic read");
    }
    for (const Runs& last : {runs, assign_runs(1)[0]}) {
        world().view(last);
        const Bytes data = note_write(last);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rng_.below(ranks_) == rank_) world().write(Form::independent, data);
        MPI_Barrier(MPI_COMM_WORLD);
        expect_size(world(), contents_, "in atomic mode");
        expect_same(world().read(any_form(), last.bytes), data, "a read after an atomic write");
    }
    MPI_File_set_atomicity(world(), 0);
}

/// The last rank goes on in atomic mode when the others are in MPI_File_close already, which takes longer on NFS.
void Program::write_while_others_close() {
    while (handles_.size() > 1) handles_.pop_back();
    const Runs runs = assign_runs(1)[0];
    world().view(runs);
    MPI_File_set_atomicity(world(), 1);
    const Bytes data = note_write(runs);
    if (rank_ == ranks_ - 1) {
        usleep(direct_ ? 500'000 : 10'000);
        world().write(Form::independent, data);
    }
    close();
}

/// Records go through the shared pointer, first in the order of the ranks and then in any.
void Program::append_records() {
    constexpr int records = 3;
    const int length = rng_.one_of({1, 30, 5000});
    const Bytes record(length, 1 + rank_);
    world().view_all();
    MPI_File_seek_shared(world(), 0, MPI_SEEK_END);
    MPI_File_write_ordered(world(), record.data(), length, MPI_BYTE, MPI_STATUS_IGNORE);
    for (int rank = 0; rank < ranks_; ++rank) contents_.insert(contents_.end(), length, 1 + rank);
    for (int left = records; left > 0; --left) {
        MPI_File_write_shared(world(), record.data(), length, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    settle();

    Bytes got(records * ranks_ * length);
    const auto start = static_cast<MPI_Offset>(contents_.size());
    MPI_File_read_at(world(), start, got.data(), static_cast<int>(got.size()), MPI_BYTE, MPI_STATUS_IGNORE);
    for (int index = 0; index < records * ranks_; ++index)
        contents_.insert(contents_.end(), length, got[index * length]);
    for (int rank = 0; rank < ranks_; ++rank) {
        if (std::count(contents_.begin() + start, contents_.end(), 1 + rank) != records * length) {
            wrong("records of rank " + std::to_string(rank) + " are missing");
        }
    }
}

void Program::change_size() {
    for (int changes = 2; changes > 0; --changes) {
        const int size = rng_.below(contents_.size() + 20'000);
        const bool only_grows = rng_.one_in(3);
        (only_grows ? MPI_File_preallocate : MPI_File_set_size)(world(), size);
        if (!only_grows || size > std::ssize(contents_)) contents_.resize(size);
        expect_size(world(), contents_, "after a change");
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

}  // namespace model::files
