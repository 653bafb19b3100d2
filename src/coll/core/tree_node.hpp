#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/core/count.hpp"

namespace weir::coll {

/// In place of an arity, selects a binomial tree. Over all roots together, a rank then has only 2 log n neighbours.
inline constexpr int binomial = 0;
/// The arity of a tree that is a chain.
inline constexpr int chain = 1;

/// A rank's node in a binomial tree, or in a k-ary tree with up to `arity` children each, numbered level by level.
class TreeNode {
public:
    TreeNode(int rank, int size, int root, int arity)
        : size_(size), root_(root), arity_(arity), vrank_(vrank_of(rank)) {
        children_ = arity == binomial ? bits(subtree_size() - 1) : std::clamp<Count>(size_ - first_child(), 0, arity_);
    }

    [[nodiscard]] bool has_parent() const { return vrank_ > 0; }
    [[nodiscard]] int parent() const {
        if (arity_ == binomial) return rank_at(vrank_ & (vrank_ - 1));
        return rank_at(vrank_ <= arity_ ? 0 : (vrank_ - 1) / arity_);
    }

    [[nodiscard]] int children() const { return static_cast<int>(children_); }
    /// The children with the largest subtrees come first.
    [[nodiscard]] int child(int index) const {
        return rank_at(arity_ == binomial ? vrank_ + (Count{1} << (children_ - 1 - index)) : first_child() + index);
    }

    /// In a binomial tree, the index of the child whose subtree holds `rank`, or -1.
    [[nodiscard]] int child_toward(int rank) const {
        const Count distance = vrank_of(rank) - vrank_;
        return distance > 0 && distance < subtree_size() ? static_cast<int>(children_ - bits(distance)) : -1;
    }

private:
    static Count bits(Count value) { return static_cast<Count>(std::bit_width(static_cast<std::uint64_t>(value))); }

    /// The size of this rank's binomial subtree.
    [[nodiscard]] Count subtree_size() const {
        return vrank_ == 0 ? size_ : std::min(vrank_ & -vrank_, size_ - vrank_);
    }
    [[nodiscard]] Count first_child() const { return vrank_ * arity_ + 1; }
    [[nodiscard]] Count vrank_of(int rank) const { return rank >= root_ ? rank - root_ : rank - root_ + size_; }
    [[nodiscard]] int rank_at(Count vrank) const {
        return static_cast<int>(vrank + root_ < size_ ? vrank + root_ : vrank + root_ - size_);
    }

    Count size_;
    Count root_;
    Count arity_;
    Count vrank_;
    Count children_ = 0;
};

}  // namespace weir::coll
