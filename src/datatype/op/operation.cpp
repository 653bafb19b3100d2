#include "datatype/op/operation.hpp"

#include <algorithm>

#include "base/core/error.hpp"
#include "datatype/pack/buffer.hpp"

namespace weir::datatype {
namespace {

struct BuiltinInfo {
    std::string_view name;
    std::string_view operands;
};

constexpr std::string_view ordered = "integer and real types";
constexpr std::string_view numbers = "integer, real and complex types";
constexpr std::string_view logicals = "integer and logical types";
constexpr std::string_view bits = "integer types and MPI_BYTE";
constexpr std::string_view pairs = "pair types such as MPI_DOUBLE_INT";

constexpr std::array<BuiltinInfo, builtin_count> builtin_info{{
    {"MPI_MAX", ordered},
    {"MPI_MIN", ordered},
    {"MPI_SUM", numbers},
    {"MPI_PROD", numbers},
    {"MPI_LAND", logicals},
    {"MPI_BAND", bits},
    {"MPI_LOR", logicals},
    {"MPI_BOR", bits},
    {"MPI_LXOR", logicals},
    {"MPI_BXOR", bits},
    {"MPI_MINLOC", pairs},
    {"MPI_MAXLOC", pairs},
    {"MPI_REPLACE"},
    {"MPI_NO_OP"},
}};

const BuiltinInfo& info_of(Builtin builtin) { return builtin_info[static_cast<std::size_t>(builtin)]; }

constexpr std::array<Builtin, builtin_count> all_builtins() {
    std::array<Builtin, builtin_count> all{};
    for (std::size_t index = 0; index < builtin_count; ++index) all[index] = static_cast<Builtin>(index);
    return all;
}

[[noreturn, gnu::cold]] void fail_invalid_op(Builtin builtin, const Datatype& type) {
    const auto [name, operands] = info_of(builtin);
    if (operands.empty()) fail(ErrorClass::op, "{} is for one-sided accumulates, and cannot reduce", name);
    const NamedType* basic_type = type.shape().basic_type;
    throw Error(ErrorClass::op,
                basic_type != nullptr
                    ? text("{} is not defined for {}; it takes {}", name, basic_type->name, operands)
                    : text("{} is not defined for {}, which mixes basic types", name, type.description()),
                "choose a type that the operation takes, or define the operation with MPI_Op_create");
}

void combine_nothing(const void* /*left*/, const void* /*right*/, void* /*out*/, Count /*bytes*/) {}

void apply_scattered(Kernel kernel, const Buffer& in, const Buffer& inout) {
    constexpr Count capacity = 4 * kib;
    alignas(cache_line) std::array<std::byte, capacity> left;
    alignas(cache_line) std::array<std::byte, capacity> right;
    const Count chunk = capacity - capacity % kernel.unit;
    for (Count done = 0; done < in.bytes(); done += chunk) {
        const Count bytes = std::min(chunk, in.bytes() - done);
        pack(in, done, std::span(left).first(bytes));
        pack(inout, done, std::span(right).first(bytes));
        kernel.run(left.data(), right.data(), right.data(), bytes);
        unpack(std::span(right).first(bytes), inout, done);
    }
}

void* advanced(void* base, Count bytes) {
    return reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(base) + bytes);
}

}  // namespace

constinit StaticTable<Operation, builtin_count> builtin_operations(all_builtins());

std::string_view Operation::name() const { return builtin_ ? info_of(*builtin_).name : "the user's operation"; }

void Operation::check(const Datatype& type) const {
    if (builtin_ && !kernel(type)) fail_invalid_op(*builtin_, type);
}

Kernel Operation::kernel(const Datatype& type) const {
    if (!builtin_ || *builtin_ >= Builtin::replace) return {};
    if (const NamedType* basic_type = type.shape().basic_type) {
        return {find_kernel(*builtin_, *basic_type), predefined(basic_type->id).size()};
    }
    return {type.size() == 0 ? combine_nothing : nullptr};
}

void Operation::apply(const void* in, void* inout, Count count, const Datatype& type) const {
    const Buffer left{const_cast<void*>(in), count, &type};
    const Buffer right{inout, count, &type};
    if (function_) {
        while (count > 0) {
            const Count offset = (left.count - count) * type.extent();
            const Count part = std::min(count, function_->max_count());
            function_->call(advanced(left.base, offset), advanced(inout, offset), part, type);
            count -= part;
        }
    } else if (type.dense()) {
        kernel(type).run(left.data(), right.data(), right.data(), left.bytes());
    } else {
        apply_scattered(kernel(type), left, right);
    }
}

}  // namespace weir::datatype
