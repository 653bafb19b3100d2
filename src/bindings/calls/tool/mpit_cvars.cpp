#include "bindings/calls/tool/mpit_cvars.hpp"

#include <array>
#include <cstring>

#include "base/settings.hpp"
#include "p2p/engine.hpp"

namespace weir::calls::tool {
namespace {

struct Cvar {
    const Setting* setting;
    /// The number of elements. For a string it is the capacity, including the terminator.
    int count;
};

constinit MpitHandleMap<MPI_T_cvar_handle, Cvar> cvar_handles;
/// Settings are read as the engine starts, so a tool that comes later can never change them.
bool cvars_read_only = false;

constexpr std::array<std::string_view, 2> switch_items{"off", "on"};
constexpr Enumeration switch_enumeration{"switch", switch_items};

template <class Value>
bool has_type(const Setting& setting) {
    return std::holds_alternative<Value>(setting.value(Settings()));
}

SettingValue current_value(const Setting& setting) {
    if (p2p::engine().running()) return setting.value(p2p::engine().settings());
    return setting.value(Settings::from_environment());
}

template <class Number>
std::string number_to_text(const void* buffer) {
    Number number = 0;
    copy_value(&number, buffer, sizeof number);
    return std::to_string(number);
}

std::string buffer_to_text(const Cvar& cvar, const void* buffer) {
    if (has_type<bool>(*cvar.setting)) return number_to_text<int>(buffer);
    if (has_type<Count>(*cvar.setting)) return number_to_text<MPI_Count>(buffer);
    const char* text = &deref(static_cast<const char*>(buffer));
    return {text, strnlen(text, cvar.count - 1)};
}

}  // namespace

void init_cvars() { cvars_read_only = p2p::engine().running(); }
void clear_cvar_handles() { cvar_handles.all().clear(); }

Catalog cvars() {
    return {static_cast<int>(all_settings().size()), [](int index) {
                const Setting& setting = all_settings()[index];
                return CatalogEntry{setting.name, setting.meaning, Category::settings,
                                    has_type<bool>(setting) ? &switch_enumeration : nullptr};
            }};
}

void describe_cvar(int index, const InfoOutputs& description, MPI_Datatype* type, int* scope) {
    description.set(cvars()[index]);
    const Setting& setting = all_settings()[index];
    store_optional(type, has_type<bool>(setting) ? MPI_INT : (has_type<Count>(setting) ? MPI_COUNT : MPI_CHAR));
    store_optional(scope, cvars_read_only ? MPI_T_SCOPE_READONLY : MPI_T_SCOPE_LOCAL);
}

void alloc_cvar_handle(int index, MPI_T_cvar_handle& handle, int* count) {
    constexpr int usual_text_capacity = 256;
    cvars().check(index);
    Cvar cvar{&all_settings()[index], 1};
    if (has_type<std::string>(*cvar.setting)) {
        const auto length = static_cast<int>(std::get<std::string>(current_value(*cvar.setting)).size());
        cvar.count = std::max(usual_text_capacity, length + 1);
    }
    handle = cvar_handles.add(cvar);
    store_optional(count, cvar.count);
}

void free_cvar_handle(MPI_T_cvar_handle& handle) { cvar_handles.remove(handle); }

void read_cvar(MPI_T_cvar_handle handle, void* buffer) {
    Cvar cvar = cvar_handles[handle];
    const SettingValue value = current_value(*cvar.setting);
    if (const bool* on = std::get_if<bool>(&value)) {
        const int number = *on ? 1 : 0;
        copy_value(buffer, &number, sizeof number);
    } else if (const Count* number = std::get_if<Count>(&value)) {
        copy_value(buffer, number, sizeof *number);
    } else {
        TextSlot{&deref(static_cast<char*>(buffer)), &cvar.count}.set(std::get<std::string>(value));
    }
}

void write_cvar(MPI_T_cvar_handle handle, const void* buffer) {
    const Cvar& cvar = cvar_handles[handle];
    if (cvars_read_only) fail_mpit(MPI_T_ERR_CVAR_SET_NEVER);
    if (p2p::engine().running()) fail_mpit(MPI_T_ERR_CVAR_SET_NOT_NOW);
    if (!override_setting(*cvar.setting, buffer_to_text(cvar, buffer))) fail_mpit(MPI_T_ERR_INVALID);
}

}  // namespace weir::calls::tool
