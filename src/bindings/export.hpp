#pragma once

#define WEIR_EXPORT [[gnu::visibility("default")]]

/// Another name for a function, which a profiler may define in its place.
#define WEIR_WEAK_ALIAS(alias_name, function) \
    WEIR_EXPORT [[gnu::weak, gnu::alias(#function)]] decltype(function) alias_name
