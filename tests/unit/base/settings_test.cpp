#include "base/settings.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "base/error.hpp"

namespace weir {
namespace {

Settings with(const char* name, const char* value) {
    for (const Setting& setting : all_settings()) EXPECT_EQ(unsetenv(setting.name), 0);
    EXPECT_EQ(setenv(name, value, 1), 0);
    return Settings::from_environment();
}

TEST(Settings, SizesAreReadAsPeopleTypeThem) {
    for (const char* typed : {"64M", "64m", "64MB", "64 MiB", " 64M\r", "65536k", "0.0625G", "67108864", "67108864B"}) {
        EXPECT_EQ(with("WEIR_MEMORY", typed).memory, 64 * mib) << typed;
    }
    EXPECT_EQ(with("WEIR_MEMORY", "0").memory, 0);
    EXPECT_EQ(with("WEIR_MEMORY", "").memory, 32 * mib);
}

TEST(Settings, SwitchesAndCores) {
    for (const char* typed : {"1", "on", "TRUE", "Yes"}) EXPECT_TRUE(with("WEIR_MEMORY_STRICT", typed).memory_strict);
    for (const char* typed : {"0", "Off", "no", ""}) EXPECT_FALSE(with("WEIR_MEMORY_STRICT", typed).memory_strict);
    EXPECT_EQ(with("WEIR_CORES", "12").cores, 12);
    EXPECT_EQ(with("WEIR_CORES", "Auto").cores, std::nullopt);
}

TEST(Settings, ABadValueIsRefusedWithTheValidOnes) {
    const std::initializer_list<std::pair<const char*, const char*>> bad{
        {"WEIR_MEMORY", "lots"},           {"WEIR_MEMORY", "-1M"}, {"WEIR_MEMORY", "64X"}, {"WEIR_MEMORY", "1,5G"},
        {"WEIR_MEMORY", "9999999999999T"}, {"WEIR_MEMORY", "nan"}, {"WEIR_CORES", "0"},    {"WEIR_CORES", "2x"},
        {"WEIR_MEMORY_STRICT", "2"}};
    for (const auto& [name, value] : bad) {
        try {
            with(name, value);
            ADD_FAILURE() << name << "=" << value << " was accepted";
        } catch (const Error& error) {
            EXPECT_EQ(error.cause(), text("{}={} is not valid", name, value));
            EXPECT_TRUE(error.advice().starts_with(text("set {} to ", name)));
        }
    }
}

TEST(Settings, TheReferencePageHasEachDeclaration) {
    std::ifstream file(SETTINGS_PAGE);
    const std::string page{std::istreambuf_iterator<char>(file), {}};
    for (const Setting& setting : all_settings()) {
        const std::string row = text("| `{}` | `{}` | {} | {} |\n", setting.name, setting.default_value,
                                     setting.valid_values, setting.meaning);
        EXPECT_NE(page.find(row), std::string::npos) << "docs/settings.md needs this row:\n" << row;
    }
}

}  // namespace
}  // namespace weir
