#include "comm/info.hpp"

#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <memory>
#include <utility>

#include "base/error.hpp"

namespace weir::comm {
namespace {

auto position(auto& entries, std::string_view key) {
    return std::find_if(entries.begin(), entries.end(), [&](const Info::Entry& entry) { return entry.key == key; });
}

std::vector<std::string> own_command_line() {
    std::vector<std::string> words;
    // A C++ stream would link the locales in, and slow every program's start.
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen("/proc/self/cmdline", "re"), std::fclose);
    std::string word;
    for (int character = 0; file && (character = std::fgetc(file.get())) != EOF;) {
        if (character == '\0') {
            words.push_back(std::exchange(word, {}));
        } else {
            word += static_cast<char>(character);
        }
    }
    return words;
}

}  // namespace

const std::string* Info::find(std::string_view key) const {
    const auto entry = position(entries_, key);
    return entry == entries_.end() ? nullptr : &entry->value;
}

bool Info::says(std::string_view key, std::string_view word) const {
    const std::string* value = find(key);
    if (value == nullptr) return false;
    constexpr const char* blanks = " \t\r\n";
    const std::size_t first = value->find_first_not_of(blanks);
    return first != std::string::npos && value->find_last_not_of(blanks) + 1 - first == word.size() &&
           strncasecmp(value->data() + first, word.data(), word.size()) == 0;
}

void Info::set(std::string_view key, std::string_view value) {
    const auto entry = position(entries_, key);
    if (entry == entries_.end()) {
        entries_.push_back({std::string(key), std::string(value)});
    } else {
        entry->value = value;
    }
}

void Info::erase(std::string_view key) {
    const auto entry = position(entries_, key);
    if (entry == entries_.end()) fail(ErrorClass::info_nokey, "the info object has no key \"{}\"", key);
    entries_.erase(entry);
}

void describe_process(Info& info, std::span<const char* const> arguments, std::size_t longest_value) {
    const auto set = [&](std::string_view key, std::string_view value) {
        info.set(key, value.substr(0, longest_value));
    };
    const auto words =
        arguments.empty() ? own_command_line() : std::vector<std::string>(arguments.begin(), arguments.end());
    if (!words.empty()) set("command", words[0]);
    if (words.size() > 1) {
        std::string joined = words[1];
        for (const std::string& word : std::span(words).subspan(2)) joined.append(" ").append(word);
        set("argv", joined);
    }
    if (utsname system{}; uname(&system) == 0) {
        set("host", system.nodename);
        set("arch", system.machine);
    }
    if (std::array<char, PATH_MAX> folder{}; getcwd(folder.data(), folder.size()) != nullptr) {
        set("wdir", folder.data());
    }
}

}  // namespace weir::comm
