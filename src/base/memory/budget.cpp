#include "base/memory/budget.hpp"

#include "base/core/text.hpp"

namespace weir {

std::string Budget::usage_text() const {
    static constexpr std::array names{"queues",         "credit lent to senders", "unexpected messages",
                                      "buffered sends", "collective scratch",     "one-sided operations"};
    std::string list;
    for (std::size_t use = 0; use < held_.size(); ++use) {
        if (held_[use] > 0) list += text("{}{} in {}", list.empty() ? "" : ", ", size_text(held_[use]), names[use]);
    }
    return list.empty() ? "nothing" : list;
}

}  // namespace weir
