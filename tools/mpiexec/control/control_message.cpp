#include "mpiexec/control/control_message.hpp"

#include "base/core/text.hpp"
#include "mpiexec/control/serialize.hpp"

namespace weir::mpiexec {
namespace {

// Control messages travel as lines of text, since srun passes output on by the line.
constexpr char message_mark = '\x01';
/// The byte after this mark has its `escape_bit` flipped.
constexpr char escape_mark = '\x02';
constexpr char escape_bit = '\x40';

}  // namespace

std::string ControlMessage::line() const {
    std::string line(1, message_mark);
    for (const char byte : serialize(*this)) {
        const bool special = byte == '\n' || byte == '\0' || byte == escape_mark;
        if (special) line += escape_mark;
        line += static_cast<char>(special ? byte ^ escape_bit : byte);
    }
    return line;
}

std::optional<ControlMessage> ControlMessage::from_line(std::string_view line) {
    const std::size_t start = line.find(message_mark);
    if (start == std::string_view::npos) return std::nullopt;
    std::string serialized;
    bool escaped = false;
    for (const char byte : line.substr(start + 1)) {
        if (byte != escape_mark) serialized += static_cast<char>(escaped ? byte ^ escape_bit : byte);
        escaped = byte == escape_mark;
    }
    return deserialize<ControlMessage>(serialized);
}

void ControlMessage::reject() const {
    throw JobFailure{exit_failure, text("a message of the kind {} came out of place", static_cast<int>(kind))};
}

ControlMessage to_message(const JobFailure& failure, ControlKind kind) {
    return {.kind = kind, .number = failure.exit_code, .payload = failure.cause, .detail = failure.advice};
}

}  // namespace weir::mpiexec
