#pragma once

// Service names. The launcher keeps them, unless WEIR_NAMES names a folder.

#include <string>
#include <string_view>

namespace weir::comm {

void publish_name(std::string_view service, std::string_view port);
void unpublish_name(std::string_view service, std::string_view port);
[[nodiscard]] std::string look_up_name(std::string_view service);
/// For when the last client of the runtime ends.
void close_name_folder();

}  // namespace weir::comm
