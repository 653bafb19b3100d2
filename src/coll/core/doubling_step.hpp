#pragma once

#include "coll/core/coll_context.hpp"

namespace weir::coll {

/// A step of recursive doubling, in which two adjacent ranges of `width` ranks exchange their data. The upper range may
/// be cut short by the team's end, and then each of its ranks sends to several ranks of the lower range.
struct DoublingStep {
    DoublingStep(int rank, int size, int width) {
        const int own_first = rank & -width;
        const int index = rank - own_first;
        other_first = own_first ^ width;
        own_size = std::min(width, size - own_first);
        other_size = std::min(width, size - other_first);
        if (other_size <= 0) return;
        source = other_first + (index < other_size ? index : index % other_size);
        first_target = other_first + index;
    }

    [[nodiscard]] bool idle() const { return other_size <= 0; }
    void send(CollContext& ctx, const Buffer& data) const {
        for (int to = first_target; to < other_first + other_size; to += own_size) ctx.post_send(to, data);
    }

    int own_size;
    int other_first;
    int other_size;
    int source = 0;
    int first_target = 0;
};

}  // namespace weir::coll
