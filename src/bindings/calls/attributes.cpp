#include "bindings/calls/attributes.hpp"

#include <algorithm>
#include <array>

#include "bindings/calls/type_annex.hpp"

namespace weir::calls {
namespace {

class UserKeyval final : public comm::Keyval {
public:
    UserKeyval(Subject subject, const CopyFunction& copy, const DeleteFunction& erase)
        : Keyval(subject), copy_(copy), erase_(erase) {}

    [[nodiscard]] std::optional<AttributeValue> copy(comm::Holder from, const AttributeValue& value) const override {
        return copy_(from, number(), value);
    }
    void erase(comm::Holder from, const AttributeValue& value) const override { erase_(from, number(), value); }

private:
    CopyFunction copy_;
    DeleteFunction erase_;
};

/// MPI_Wtime reads the host's clock.
int world_has_one_clock() {
    comm::Group& world = comm::world().group();
    for (int rank = 0; rank < world.size(); ++rank) {
        if (rank != comm::world().rank() && !p2p::engine().shares_memory_with(world[rank])) return 0;
    }
    return 1;
}

struct Predefined {
    int keyval;
    const char* name;
    int (*read)();
    /// What C gets a pointer into.
    std::optional<AttributeValue> stored;
};

Predefined* find_predefined(int keyval) {
    static std::array<Predefined, 7> table{{
        {MPI_TAG_UB, "MPI_TAG_UB", [] { return tag_upper_bound; }},
        {MPI_HOST, "MPI_HOST", [] { return MPI_PROC_NULL; }},
        {MPI_IO, "MPI_IO", [] { return MPI_ANY_SOURCE; }},
        {MPI_WTIME_IS_GLOBAL, "MPI_WTIME_IS_GLOBAL", world_has_one_clock},
        {MPI_UNIVERSE_SIZE, "MPI_UNIVERSE_SIZE", [] { return comm::job().universe_size; }},
        {MPI_APPNUM, "MPI_APPNUM", [] { return comm::job().application_number; }},
        {MPI_LASTUSEDCODE, "MPI_LASTUSEDCODE", [] { return last_used_code(); }},
    }};
    const auto found = std::find_if(table.begin(), table.end(), [&](const auto& row) { return row.keyval == keyval; });
    return found == table.end() ? nullptr : &*found;
}

comm::Keyval& user_keyval(int number, Subject subject) {
    if (number == MPI_KEYVAL_INVALID) fail(ErrorClass::keyval, "the keyval is MPI_KEYVAL_INVALID");
    if (const Predefined* predefined = find_predefined(number)) {
        fail(ErrorClass::keyval, "{} is predefined, and can only be read, from a communicator", predefined->name);
    }
    return comm::Keyval::find(number, subject);
}

template <class Object>
void copy_or_undo(Object& original, Object& duplicate) {
    const Cache from(original);
    try {
        from.attributes.copy_to(from.holder, Cache(duplicate).attributes);
    } catch (...) {
        const Lent<Object> lent(duplicate);
        delete_attributes(duplicate);
        throw;
    }
}

}  // namespace

int create_keyval(Subject subject, const CopyFunction& copy, const DeleteFunction& erase) {
    return comm::Keyval::enroll(make_ref<UserKeyval>(subject, copy, erase));
}

void free_keyval(Subject subject, int& number) {
    user_keyval(number, subject).free();
    number = MPI_KEYVAL_INVALID;
}

Cache::Cache(comm::Communicator& communicator)
    : subject(Subject::communicator), holder(handle_of(communicator)), attributes(communicator.attributes) {}

Cache::Cache(const datatype::Datatype& type)
    : subject(Subject::datatype), holder(handle_of(type)), attributes(TypeAnnex::of(type).attributes()) {}

void set_attribute(const Cache& cache, int keyval, const AttributeValue& value) {
    cache.attributes.set(cache.holder, user_keyval(keyval, cache.subject), value);
}

bool get_attribute(const Cache& cache, int keyval, AttributeSlot slot) {
    Predefined* predefined = cache.subject == Subject::communicator ? find_predefined(keyval) : nullptr;
    const AttributeValue* value = predefined != nullptr
                                      ? &predefined->stored.emplace(AttributeValue::Form::integer, predefined->read())
                                      : cache.attributes.find(user_keyval(keyval, cache.subject));
    if (value != nullptr) slot.set(*value);
    return value != nullptr;
}

void delete_attribute(const Cache& cache, int keyval) {
    cache.attributes.erase(cache.holder, user_keyval(keyval, cache.subject));
}

void delete_attributes(const Cache& cache) { cache.attributes.clear(cache.holder); }

void copy_attributes(comm::Communicator& original, comm::Communicator& duplicate) {
    if (!original.attributes.empty()) copy_or_undo(original, duplicate);
}

void copy_attributes(const datatype::Datatype& original, const datatype::Datatype& duplicate) {
    if (original.annex()) copy_or_undo(original, duplicate);
}

void delete_attributes_of_predefined_objects() {
    delete_attributes(comm::self());
    delete_attributes(comm::world());
    for (std::size_t id = 0; id < datatype::named_count; ++id) {
        const datatype::Datatype& type = datatype::predefined_types[id];
        if (type.annex()) delete_attributes(type);
    }
}

}  // namespace weir::calls
