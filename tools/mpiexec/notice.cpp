#include "mpiexec/notice.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "bootstrap/pmi_line.hpp"
#include "mpiexec/failure.hpp"

namespace weir::mpiexec {
namespace {

/// Stands between a failure's cause and its advice. No path or message holds one.
constexpr char advice_separator = '\0';

int take_number(std::string_view& line) {
    const std::size_t space = line.find(' ');
    const auto number = bootstrap::whole_number(line.substr(0, space));
    if (!number || space == std::string_view::npos) throw Failure{status_failed, "an agent's message was garbled"};
    line.remove_prefix(space + 1);
    return *number;
}

}  // namespace

std::string Notice::line() const {
    std::string line = text("{} {} {} {}", static_cast<int>(kind), rank, number, words);
    std::replace(line.begin(), line.end(), '\n', ' ');
    return line;
}

Notice Notice::from_line(std::string_view line) {
    return {static_cast<Kind>(take_number(line)), take_number(line), take_number(line), std::string(line)};
}

Notice notice_of(const Failure& failure) {
    return {.kind = Notice::Kind::failed,
            .number = failure.status,
            .words = failure.cause + advice_separator + failure.advice};
}

Failure failure_in(const Notice& notice) {
    const std::size_t separator = notice.words.find(advice_separator);
    return {notice.number, notice.words.substr(0, separator), notice.words.substr(separator + 1)};
}

}  // namespace weir::mpiexec
