#pragma once

#include "data.hpp"
#include "program.hpp"

namespace model {

/// A window, and the model of every rank's part of it. The accesses of an epoch have regions of their own, but for
/// those that may share one: gets, and accumulates with one operation.
class Window {
public:
    /// `own` is for the choices in which ranks may differ.
    Window(MPI_Comm comm, Seed seed, Rng& own);
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window();

    /// Begins an epoch of any kind on all ranks, and its accesses.
    void open_epoch(Seed seed);
    /// Ends the epoch, and checks the fetched data and this rank's part.
    void close_epoch();

private:
    enum class Flavor : std::uint8_t { own_memory, special_memory, allocated, dynamic };
    enum class Epoch : std::uint8_t { fence, groups, lock_all, single_locks, contention };

    /// Elements in one rank's part.
    struct Region {
        int target;
        int start;
        int unit;
        int length;
        Type type;

        [[nodiscard]] int count() const { return length / type.shape.size(); }
        [[nodiscard]] int span() const { return count() * type.shape.extent; }
    };

    [[nodiscard]] Words read_model(const Region& region) const;
    void write_model(const Region& region, const Words& values);
    [[nodiscard]] MPI_Aint displacement(const Region& region) const;
    [[nodiscard]] SharedBuffer source_of(const Region& region, const Words& values);
    [[nodiscard]] SharedBuffer buffer_for(const Region& region, const Words& expected);
    /// Null where the access is to have no request.
    [[nodiscard]] MPI_Request* maybe_request();
    void begin_access(const Region& region);
    void end_access(const Region& region);

    void put(const Region& region, int origin, const Words& values);
    void get(const Region& region, int origin);
    void accumulate(const Region& region, int origin, const Words& values, bool fetches);
    void count_up(const Region& region, const Group& origins);
    void swap(const Region& region, int origin, bool matches, Word value);
    void use(const Region& region, Rng& shared);

    // An epoch of the kind `contention`. `accounts` are the ranks whose parts are not empty, in the order of locking.
    void contend(Rng& shared);
    void transfer(int origin, const Group& accounts, Rng& shared);
    /// Rank `first` holds a shared lock until rank `second` holds one too.
    void overlap_shared_locks(int first, int second, int target, Rng& shared);
    void audit_all(const Group& accounts, int assertion);
    /// Checks an account, and gives its first word.
    Word audit(int target);
    void pay(int target, Word amount);
    [[nodiscard]] Word load(int target, int word);

    Rng& own_;
    MPI_Comm comm_ = MPI_COMM_NULL;
    int rank_ = 0;
    Flavor flavor_;
    Epoch epoch_ = Epoch::fence;
    MPI_Win handle_ = MPI_WIN_NULL;
    Words own_memory_;
    Word* memory_ = nullptr;
    /// Where each part starts, in a dynamic window.
    std::vector<MPI_Aint> addresses_;
    std::vector<Words> model_;

    std::vector<SharedBuffer> buffers_;
    std::vector<MPI_Request> requests_;
    /// The result of a fetch-and-add, and the range in which the result must lie.
    struct FetchedCounter {
        SharedBuffer fetched;
        Word first;
        Word count;
    };
    std::vector<FetchedCounter> fetched_counters_;
};

}  // namespace model
