#pragma once

#include "bindings/arguments.hpp"
#include "comm/info/info.hpp"

namespace weir::calls {

std::string_view checked_key(std::string_view key);
void set_entry(comm::Info& info, std::string_view key, std::string_view value);
/// Null when the key is not set. `found` says so too.
const std::string* look_up(const comm::Info& info, std::string_view key, int& found);
std::string_view nth_key(const comm::Info& info, int index);
Ref<comm::Info> environment_from(int argc, char** argv);

}  // namespace weir::calls
