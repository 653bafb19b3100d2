#pragma once

// The calls on info objects, with the ABI's limits on keys and values.

#include "bindings/arguments.hpp"

namespace weir::calls {

inline std::string_view checked_key(std::string_view key) {
    // MPI_Info_get_nthkey must fit the key and its terminator into MPI_MAX_INFO_KEY bytes.
    if (key.empty() || key.size() >= MPI_MAX_INFO_KEY) {
        fail(ErrorClass::info_key, "the key has {} characters, and must have from 1 to {}", key.size(),
             MPI_MAX_INFO_KEY - 1);
    }
    return key;
}

inline void set_entry(comm::Info& info, std::string_view key, std::string_view value) {
    if (value.size() > MPI_MAX_INFO_VAL) {
        fail(ErrorClass::info_value, "the value has {} characters, and may have {}", value.size(), MPI_MAX_INFO_VAL);
    }
    info.set(checked_key(key), value);
}

/// Null when the key is not set. `found` is the user's flag.
inline const std::string* look_up(const comm::Info& info, std::string_view key, int& found) {
    const std::string* value = info.find(checked_key(key));
    found = value != nullptr;
    return value;
}

inline std::string_view nth_key(const comm::Info& info, int index) {
    if (index < 0 || index >= info.size()) {
        fail(ErrorClass::arg, "n is {}, and the info object's {} keys count from 0", index, info.size());
    }
    return info.nth_key(index);
}

inline Ref<comm::Info> environment_from(int argc, char** argv) {
    auto info = make_ref<comm::Info>();
    const std::size_t count = argv == nullptr ? 0 : not_negative(argc, "argc", ErrorClass::arg);
    comm::fill_env_info(*info, {argv, count}, MPI_MAX_INFO_VAL - 1);
    return info;
}

}  // namespace weir::calls
