#pragma once

#define WEIR_EXPORT [[gnu::visibility("default")]]

/// Exports a weak alias of a function, so that a profiler's own definition of the alias takes precedence.
#define WEIR_WEAK_ALIAS(alias_name, function) \
    WEIR_EXPORT [[gnu::weak, gnu::alias(#function)]] decltype(function) alias_name
