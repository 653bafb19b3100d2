#include "comm/info/info.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <climits>

#include "base/core/error.hpp"
#include "base/core/text_fields.hpp"
#include "base/os/limits.hpp"

namespace weir::comm {
namespace {

/// How many slots a node of the Fenwick tree counts: the node's own slot, and the slots right before it.
std::size_t fenwick_span(std::size_t slot) { return std::size_t{1} << std::countr_one(slot); }

std::vector<std::string> own_command_line() {
    std::string line = limits::read_kernel_file("/proc/self/cmdline");
    if (line.empty()) return {};
    if (line.back() == '\0') line.pop_back();
    const std::vector<std::string_view> words = split_at('\0', line);
    return {words.begin(), words.end()};
}

}  // namespace

Info::Info(std::span<const Entry> entries) {
    for (const auto& [key, value] : entries) set(key, value);
}

std::vector<Info::Entry> Info::entries() const {
    std::vector<Entry> all;
    all.reserve(by_key_.size());
    for (const Slot& slot : slots_) {
        if (slot.item != nullptr) all.push_back({slot.item->first, slot.item->second.text});
    }
    return all;
}

const std::string& Info::nth_key(Count n) const {
    std::size_t passed = 0;
    for (std::size_t step = std::bit_floor(slots_.size()); step > 0; step /= 2) {
        if (passed + step > slots_.size() || slots_[passed + step - 1].items > n) continue;
        passed += step;
        n -= slots_[passed - 1].items;
    }
    return slots_[passed].item->first;
}

const std::string* Info::find(std::string_view key) const {
    const auto item = by_key_.find(key);
    return item == by_key_.end() ? nullptr : &item->second.text;
}

bool Info::value_equals(std::string_view key, std::string_view word) const {
    const std::string* value = find(key);
    return value != nullptr && equals_ignore_case(*value, word);
}

void Info::set(std::string_view key, std::string_view value) {
    // Reserve the slot first, so that running out of memory leaves no key without a slot.
    if (slots_.size() == slots_.capacity()) slots_.reserve(2 * slots_.size() + 1);
    const auto [item, is_new] = by_key_.try_emplace(std::string(key), Value{std::string(value)});
    if (is_new) return append_slot(*item);
    item->second.text = value;
}

void Info::erase(std::string_view key) {
    const auto item = by_key_.find(key);
    if (item == by_key_.end()) fail(ErrorClass::info_nokey, "the info object has no key \"{}\"", key);
    slots_[item->second.slot].item = nullptr;
    for (std::size_t slot = item->second.slot; slot < slots_.size(); slot += fenwick_span(slot)) --slots_[slot].items;
    by_key_.erase(item);
    if (slots_.size() > 2 * by_key_.size()) drop_empty_slots();
}

void Info::append_slot(Item& item) {
    const std::size_t slot = item.second.slot = slots_.size();
    Count items = 1;
    for (std::size_t back = 1; back < fenwick_span(slot); back *= 2) items += slots_[slot - back].items;
    slots_.push_back({&item, items});
}

void Info::drop_empty_slots() {
    std::erase_if(slots_, [](const Slot& slot) { return slot.item == nullptr; });
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
        slots_[slot].item->second.slot = slot;
        slots_[slot].items = static_cast<Count>(fenwick_span(slot));
    }
}

void fill_env_info(Info& info, std::span<const char* const> arguments, std::size_t longest_value) {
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
