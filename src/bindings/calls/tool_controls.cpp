#include "bindings/calls/tool_controls.hpp"

#include <array>
#include <cstring>

#include "base/settings.hpp"
#include "p2p/engine.hpp"

namespace weir::calls::tool {
namespace {

struct Control {
    const Setting* setting;
    /// In elements, of which a text has as many as it may take with its terminator.
    int count;
};

constinit Held<MPI_T_cvar_handle, Control> held_controls;
/// Settings are read as the engine starts, so a tool that comes later can never change them.
bool came_too_late = false;

constexpr std::array<std::string_view, 2> switch_items{"off", "on"};
constexpr Enumeration switch_enumeration{"switch", switch_items};

template <class Value>
bool is_a(const Setting& setting) {
    return std::holds_alternative<Value>(setting.value(Settings()));
}

SettingValue value_now(const Setting& setting) {
    if (p2p::engine().running()) return setting.value(p2p::engine().settings());
    return setting.value(Settings::from_environment());
}

template <class Number>
std::string number_as_typed(const void* buffer) {
    Number number = 0;
    copy_value(&number, buffer, sizeof number);
    return std::to_string(number);
}

std::string as_typed(const Control& control, const void* buffer) {
    if (is_a<bool>(*control.setting)) return number_as_typed<int>(buffer);
    if (is_a<Count>(*control.setting)) return number_as_typed<MPI_Count>(buffer);
    const char* text = &needed(static_cast<const char*>(buffer));
    return {text, strnlen(text, control.count - 1)};
}

}  // namespace

void open_controls() { came_too_late = p2p::engine().running(); }
void forget_controls() { held_controls.all().clear(); }

Catalog controls() {
    return {static_cast<int>(all_settings().size()), [](int index) {
                const Setting& setting = all_settings()[index];
                return Entry{setting.name, setting.meaning, Category::settings,
                             is_a<bool>(setting) ? &switch_enumeration : nullptr};
            }};
}

void describe_control(int index, const Description& description, MPI_Datatype* type, int* scope) {
    description.set(controls()[index]);
    const Setting& setting = all_settings()[index];
    tell(type, is_a<bool>(setting) ? MPI_INT : (is_a<Count>(setting) ? MPI_COUNT : MPI_CHAR));
    tell(scope, came_too_late ? MPI_T_SCOPE_READONLY : MPI_T_SCOPE_LOCAL);
}

void open_control(int index, MPI_T_cvar_handle& handle, int* count) {
    constexpr int usual_text_capacity = 256;
    controls().check(index);
    Control control{&all_settings()[index], 1};
    if (is_a<std::string>(*control.setting)) {
        const auto length = static_cast<int>(std::get<std::string>(value_now(*control.setting)).size());
        control.count = std::max(usual_text_capacity, length + 1);
    }
    handle = held_controls.add(control);
    tell(count, control.count);
}

void close_control(MPI_T_cvar_handle& handle) { held_controls.remove(handle); }

void read_control(MPI_T_cvar_handle handle, void* buffer) {
    Control control = held_controls[handle];
    const SettingValue value = value_now(*control.setting);
    if (const bool* on = std::get_if<bool>(&value)) {
        const int number = *on ? 1 : 0;
        copy_value(buffer, &number, sizeof number);
    } else if (const Count* number = std::get_if<Count>(&value)) {
        copy_value(buffer, number, sizeof *number);
    } else {
        TextSlot{&needed(static_cast<char*>(buffer)), &control.count}.set(std::get<std::string>(value));
    }
}

void write_control(MPI_T_cvar_handle handle, const void* buffer) {
    const Control& control = held_controls[handle];
    if (came_too_late) refuse(MPI_T_ERR_CVAR_SET_NEVER);
    if (p2p::engine().running()) refuse(MPI_T_ERR_CVAR_SET_NOT_NOW);
    if (!override_setting(*control.setting, as_typed(control, buffer))) refuse(MPI_T_ERR_INVALID);
}

}  // namespace weir::calls::tool
