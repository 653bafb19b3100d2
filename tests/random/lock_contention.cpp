// An epoch in which the ranks take locks of all kinds on the same words at once.
//
// The first two words of each part are an account. A transfer changes both by the same amount, in steps that are not
// atomic, and its amounts add up to nothing. So under a lock an account's difference is that of the model, under
// MPI_Win_lock_all the sum of the accounts is too, and at the end every word is. All locks are taken in one order.

#include <algorithm>

#include "window.hpp"

namespace model {

Word Window::load(int target, int word) {
    if (target == rank_ && own_.one_in(2)) return memory_[word];
    Word value = 0;
    MPI_Get(&value, 1, MPI_UNSIGNED, target, displacement({target, word}), 1, MPI_UNSIGNED, handle_);
    MPI_Win_flush_local(target, handle_);
    return value;
}

Word Window::audit(int target) {
    const Word balance = load(target, 0);
    if (balance - load(target, 1) != model_[target][0] - model_[target][1] || load(target, 0) != balance)
        fail("a lock did not keep out an exclusive one");
    return balance;
}

void Window::pay(int target, Word amount) {
    for (const int word : {0, 1}) {
        const Word sum = load(target, word) + amount;
        if (target == rank_ && own_.one_in(2)) {
            memory_[word] = sum;
            MPI_Win_sync(handle_);
            continue;
        }
        MPI_Put(&sum, 1, MPI_UNSIGNED, target, displacement({target, word}), 1, MPI_UNSIGNED, handle_);
        MPI_Win_flush(target, handle_);
    }
}

void Window::audit_all(const Group& accounts, int assertion) {
    MPI_Win_lock_all(assertion, handle_);
    Word excess = 0;
    for (const int index : own_.permutation(accounts.size()))
        excess += audit(accounts[index]) - model_[accounts[index]][0];
    if (excess != 0) fail("MPI_Win_lock_all did not keep out an exclusive lock");
    MPI_Win_unlock_all(handle_);
}

void Window::transfer(int origin, const Group& accounts, Rng& shared) {
    Group read;
    Group written;
    for (const int target : accounts) {
        if (shared.below(accounts.size()) < 2) (shared.one_in(3) ? read : written).push_back(target);
    }
    Words amounts = words(shared.next(), static_cast<int>(written.size()));
    Word total = 0;
    for (const Word amount : amounts) total += amount;
    if (!amounts.empty()) amounts.back() -= total;
    for (std::size_t index = 0; index < written.size(); ++index) {
        for (const int word : {0, 1}) model_[written[index]][word] += amounts[index];
    }
    if (origin != rank_) return;

    Group locked;
    auto amount = amounts.begin();
    for (const int target : accounts) {
        const bool writes = std::ranges::count(written, target) > 0;
        if (!writes && std::ranges::count(read, target) == 0) continue;
        MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, locked.emplace_back(target), 0, handle_);
        audit(target);
        if (writes) pay(target, *amount++);
    }
    for (const int index : own_.permutation(locked.size())) MPI_Win_unlock(locked[index], handle_);
}

void Window::overlap_shared_locks(int first, int second, int target, Rng& shared) {
    const bool first_locks_all = shared.one_in(2);
    // If `first` locked only one rank, a transfer could rightly block the MPI_Win_lock_all of `second` for good.
    const bool second_locks_all = shared.one_in(2) && first_locks_all;
    if (first == second || (rank_ != first && rank_ != second)) return;
    const int partner = first + second - rank_;
    const auto wait_for_partner = [&] {
        MPI_Sendrecv(nullptr, 0, MPI_BYTE, partner, 0, nullptr, 0, MPI_BYTE, partner, 0, comm_, MPI_STATUS_IGNORE);
    };
    const bool locks_all = rank_ == first ? first_locks_all : second_locks_all;
    wait_for_partner();
    if (rank_ == second) wait_for_partner();
    locks_all ? MPI_Win_lock_all(0, handle_) : MPI_Win_lock(MPI_LOCK_SHARED, target, 0, handle_);
    if (rank_ == first) wait_for_partner();
    const Word own = audit(target);
    Word other = 0;
    MPI_Sendrecv(&own, 1, MPI_UNSIGNED, partner, 0, &other, 1, MPI_UNSIGNED, partner, 0, comm_, MPI_STATUS_IGNORE);
    if (own != other) fail("two shared locks that were held together saw different words");
    locks_all ? MPI_Win_unlock_all(handle_) : MPI_Win_unlock(target, handle_);
}

void Window::contend(Rng& shared) {
    Group accounts = shared.permutation(model_.size());
    std::erase_if(accounts, [&](int target) { return model_[target].empty(); });
    if (accounts.empty()) return;
    const auto any_rank = [&] { return shared.below(model_.size()); };
    for (int left = shared.between(2, 8) * static_cast<int>(model_.size()); left > 0; --left) {
        const int origin = any_rank();
        const int kind = shared.below(8);
        if (kind < 5) {
            transfer(origin, accounts, shared);
        } else if (kind == 5) {
            const int second = any_rank();
            const int target = shared.one_of(accounts);
            overlap_shared_locks(origin, second, target, shared);
        } else if (origin == rank_) {
            audit_all(accounts, 0);
        }
    }

    // MPI_MODE_NOCHECK is for when no lock conflicts: all only read, and then each writes to an account of its own.
    MPI_Barrier(comm_);
    audit_all(accounts, own_.one_of({0, MPI_MODE_NOCHECK}));
    MPI_Barrier(comm_);
    for (int origin = 0; origin < std::ssize(accounts); ++origin) {
        const int target = accounts[origin];
        const auto amount = static_cast<Word>(shared.next());
        for (const int word : {0, 1}) model_[target][word] += amount;
        if (origin != rank_) continue;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, own_.one_of({0, MPI_MODE_NOCHECK}), handle_);
        pay(target, amount);
        MPI_Win_unlock(target, handle_);
    }
}

}  // namespace model
