#include "comm/dynamic/name_publishing.hpp"

#include "base/call.hpp"
#include "base/core/text_fields.hpp"
#include "comm/dynamic/name_folder.hpp"
#include "comm/info/startup_info.hpp"
#include "p2p/process.hpp"

namespace weir::comm {
namespace {

/// A plain pointer, since programs call MPI from their exit handlers.
NameFolder* open_folder = nullptr;

/// `operation` takes a NameFolder or a Launcher.
auto with_name_service(auto operation) {
    if (open_folder == nullptr) {
        std::string path = value_of_setting("WEIR_NAMES");
        if (!equals_ignore_case(path, "launcher")) open_folder = new NameFolder(std::move(path));
    }
    if (open_folder != nullptr) return operation(*open_folder);
    const Call::Pause pause;
    return operation(p2p::this_process.launcher());
}

std::optional<std::string> published_port(std::string_view service) {
    if (service.empty()) return std::nullopt;
    return with_name_service([&](auto& names) { return names.look_up(service); });
}

}  // namespace

void publish_name(std::string_view service, std::string_view port) {
    if (service.empty()) fail(ErrorClass::service, "service_name is empty");
    if (!with_name_service([&](auto& names) { return names.publish(service, port); })) {
        throw Error(ErrorClass::service, "this name is published already", "unpublish it first, or choose another");
    }
}

void unpublish_name(std::string_view service, std::string_view port) {
    const std::optional<std::string> published = published_port(service);
    if (published && *published != port) fail(ErrorClass::service, "this name is published for another port");
    if (!published || !with_name_service([&](auto& names) { return names.unpublish(service); })) {
        fail(ErrorClass::service, "this name is not published");
    }
}

std::string look_up_name(std::string_view service) {
    std::optional<std::string> port = published_port(service);
    if (!port) {
        throw Error(ErrorClass::name, "this name is not published",
                    "to share names between launches, set WEIR_NAMES to the same folder in each");
    }
    return std::move(*port);
}

void close_name_folder() { delete std::exchange(open_folder, nullptr); }

}  // namespace weir::comm
