#include "bindings/calls/tool_meters.hpp"

#include <array>
#include <variant>

#include "p2p/engine.hpp"

namespace weir::calls::tool {
namespace {

struct Meter : Entry {
    /// A reading of it has a value of its own, which the user starts, stops and resets. Others show the present.
    [[nodiscard]] constexpr bool accumulates() const {
        return variable_class == MPI_T_PVAR_CLASS_COUNTER || variable_class == MPI_T_PVAR_CLASS_HIGHWATERMARK;
    }

    int variable_class;
    /// The level, the count since the engine started, or the highest level since the last sample.
    Count (*sample)(Budget& budget, const p2p::Gauges& gauges);
};

template <Budget::Use use>
constexpr Meter budget_share(std::string_view name, std::string_view meaning) {
    return {{name, meaning, Category::budget},
            MPI_T_PVAR_CLASS_LEVEL,
            [](Budget& budget, const p2p::Gauges& /*gauges*/) { return budget.held(use); }};
}

template <Count p2p::Gauges::*gauge>
constexpr Meter queue_gauge(std::string_view name, int variable_class, std::string_view meaning) {
    return {{name, meaning, Category::queues}, variable_class, [](Budget& /*budget*/, const p2p::Gauges& gauges) {
                return gauges.*gauge;
            }};
}

constexpr std::array meter_rows{
    Meter{
        {"budget_limit", "The bytes that messaging may take: WEIR_MEMORY, or what it has grown to.", Category::budget},
        MPI_T_PVAR_CLASS_SIZE,
        [](Budget& budget, const p2p::Gauges& /*gauges*/) { return budget.limit(); }},
    Meter{{"budget_held", "The bytes of the budget that are in use.", Category::budget},
          MPI_T_PVAR_CLASS_LEVEL,
          [](Budget& budget, const p2p::Gauges& /*gauges*/) { return budget.held(); }},
    Meter{{"budget_peak", "The most bytes of the budget that were in use at once.", Category::budget},
          MPI_T_PVAR_CLASS_HIGHWATERMARK,
          [](Budget& budget, const p2p::Gauges& /*gauges*/) { return budget.take_peak(); }},
    budget_share<Budget::Use::queues>("budget_queues", "The bytes of the budget in the transports' queues."),
    budget_share<Budget::Use::credit>("budget_credit", "The bytes of the budget that are lent to senders."),
    budget_share<Budget::Use::unexpected>("budget_unexpected", "The bytes of the budget in unexpected messages."),
    budget_share<Budget::Use::buffered>("budget_buffered",
                                        "The bytes of the budget in long messages of blocked senders."),
    budget_share<Budget::Use::scratch>("budget_scratch", "The bytes of the budget in the scratch of collectives."),
    budget_share<Budget::Use::one_sided>("budget_one_sided", "The bytes of the budget in one-sided operations."),
    queue_gauge<&p2p::Gauges::unexpected_messages>("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL,
                                                   "Messages that have come and have no receive yet."),
    queue_gauge<&p2p::Gauges::posted_receives>("posted_receives", MPI_T_PVAR_CLASS_LEVEL,
                                               "Receives that have no message yet."),
    queue_gauge<&p2p::Gauges::backlogged_sends>("backlogged_sends", MPI_T_PVAR_CLASS_LEVEL,
                                                "Sends that wait for room at their receivers."),
    queue_gauge<&p2p::Gauges::peers>("peers", MPI_T_PVAR_CLASS_LEVEL, "The processes that this one has a record of."),
    queue_gauge<&p2p::Gauges::frames_sent>("frames_sent", MPI_T_PVAR_CLASS_COUNTER,
                                           "Short messages, pieces of long ones and control frames that were sent."),
    queue_gauge<&p2p::Gauges::frames_received>(
        "frames_received", MPI_T_PVAR_CLASS_COUNTER,
        "Short messages, pieces of long ones and control frames that have come."),
};

struct Reading {
    [[nodiscard]] const Meter& meter() const { return meter_rows[index]; }
    void restart() {
        const bool watermark = meter().variable_class == MPI_T_PVAR_CLASS_HIGHWATERMARK;
        value = watermark && p2p::engine().running() ? p2p::engine().budget().held() : 0;
    }

    MPI_T_pvar_session session;
    int index;
    bool running;
    /// As MPI_UNSIGNED_LONG_LONG.
    std::uint64_t value = 0;
};

constinit Held<MPI_T_pvar_session, std::monostate, MPI_T_ERR_INVALID_SESSION> sessions;
constinit Held<MPI_T_pvar_handle, Reading> readings;
std::array<Count, meter_rows.size()> last_sample{};

/// Brings every running reading up to date. With no engine, every level is zero and nothing is counted.
void take_sample() {
    std::array<Count, meter_rows.size()> sample{};
    if (p2p::engine().running()) {
        const p2p::Gauges gauges = p2p::engine().gauges();
        for (std::size_t index = 0; index < sample.size(); ++index) {
            sample[index] = meter_rows[index].sample(p2p::engine().budget(), gauges);
        }
    }
    for (auto& [handle, reading] : readings.all()) {
        if (!reading.running) continue;
        const std::uint64_t now = sample[reading.index];
        switch (reading.meter().variable_class) {
            case MPI_T_PVAR_CLASS_COUNTER: reading.value += now - last_sample[reading.index]; break;
            case MPI_T_PVAR_CLASS_HIGHWATERMARK: reading.value = std::max(reading.value, now); break;
            default: reading.value = now;
        }
    }
    last_sample = sample;
}

Reading& reading_of(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    sessions.check(session);
    if (readings[handle].session != session) refuse(MPI_T_ERR_INVALID_HANDLE);
    take_sample();
    return readings[handle];
}

/// Changes one reading, or all in the session that can be changed.
void change(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int refusal, FunctionRef<void(Reading&)> apply) {
    if (handle != MPI_T_PVAR_ALL_HANDLES) {
        Reading& reading = reading_of(session, handle);
        if (!reading.meter().accumulates()) refuse(refusal);
        return apply(reading);
    }
    sessions.check(session);
    take_sample();
    for (auto& [each, reading] : readings.all()) {
        if (reading.session == session && reading.meter().accumulates()) apply(reading);
    }
}

Reading& writable_reading(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    Reading& reading = reading_of(session, handle);
    if (!reading.meter().accumulates()) refuse(MPI_T_ERR_PVAR_NO_WRITE);
    return reading;
}

}  // namespace

void take_last_sample() noexcept {
    take_sample();
    last_sample = {};
}

void forget_sessions() {
    readings.all().clear();
    sessions.all().clear();
}

Catalog meters() { return catalog_of<meter_rows>(); }

int find_meter(const char* name, int variable_class) {
    const int index = find(meters(), name);
    if (meter_rows[index].variable_class != variable_class) refuse(MPI_T_ERR_INVALID_NAME);
    return index;
}

void describe_meter(int index, const Description& description, const MeterFacts& facts) {
    description.set(meters()[index]);
    const Meter& meter = meter_rows[index];
    tell(facts.variable_class, meter.variable_class);
    tell(facts.type, MPI_UNSIGNED_LONG_LONG);
    tell(facts.read_only, !meter.accumulates());
    tell(facts.continuous, !meter.accumulates());
    tell(facts.atomic, meter.accumulates());
}

void open_session(MPI_T_pvar_session& session) { session = sessions.add({}); }

void close_session(MPI_T_pvar_session& session) {
    std::erase_if(readings.all(), [&](const auto& held) { return held.second.session == session; });
    sessions.remove(session);
}

void open_reading(MPI_T_pvar_session session, int index, MPI_T_pvar_handle& handle, int* count) {
    sessions.check(session);
    meters().check(index);
    Reading reading{session, index, !meter_rows[index].accumulates()};
    reading.restart();
    handle = readings.add(reading);
    tell(count, 1);
}

void close_reading(MPI_T_pvar_session session, MPI_T_pvar_handle& handle) {
    reading_of(session, handle);
    readings.remove(handle);
}

void set_running(MPI_T_pvar_session session, MPI_T_pvar_handle handle, bool running) {
    change(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, [&](Reading& reading) { reading.running = running; });
}

void reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    change(session, handle, MPI_T_ERR_PVAR_NO_WRITE, [](Reading& reading) { reading.restart(); });
}

void read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buffer) {
    copy_value(buffer, &reading_of(session, handle).value, sizeof(Reading::value));
}

void read_and_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buffer) {
    Reading& reading = writable_reading(session, handle);
    copy_value(buffer, &reading.value, sizeof reading.value);
    reading.restart();
}

void write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buffer) {
    copy_value(&writable_reading(session, handle).value, buffer, sizeof(Reading::value));
}

}  // namespace weir::calls::tool
