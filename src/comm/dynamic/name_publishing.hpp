#pragma once

// MPI_Publish_name and its relatives. The launcher is the name service, unless WEIR_NAMES names a folder.

#include <string>
#include <string_view>

namespace weir::comm {

void publish_name(std::string_view service, std::string_view port);
void unpublish_name(std::string_view service, std::string_view port);
[[nodiscard]] std::string look_up_name(std::string_view service);
/// Called when the last runtime reference is released.
void close_name_folder();

}  // namespace weir::comm
