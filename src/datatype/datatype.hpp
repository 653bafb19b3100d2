#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/count.hpp"
#include "base/memory/ref.hpp"
#include "datatype/predefined/named_types.hpp"
#include "datatype/predefined/static_table.hpp"
#include "datatype/typemap/layout.hpp"

namespace weir::datatype {

class Datatype;
struct Contents;
struct Signature;

/// How the runs of a type's data follow each other in memory, from best to worst.
enum class RunOrder : std::uint8_t {
    ascending,
    /// No run starts before the one that precedes it, but some share bytes.
    overlapping,
    unordered,
};

/// The size, bounds, layout and signature of one element of a type, as its constructor computes them.
struct Shape {
    Count size = 0;
    Count lower_bound = 0;
    Count extent = 0;
    Count true_lower_bound = 0;
    Count true_extent = 0;
    /// Where the data lies in memory: the root of the layout.
    PlacedLoop root;
    /// The number of basic elements. A pair type, such as MPI_DOUBLE_INT, has two.
    Count elements = 0;
    Count external_size = 0;
    /// The strictest alignment among the basic types of the data.
    Count alignment = 1;
    /// The further alignment under MPICH's bounds rule, which includes the types of some blocks that hold no data.
    Count mpich_alignment = 1;
    /// The one predefined type that all the data is made of, or null if there are several or there is no data.
    const NamedType* basic_type = nullptr;
    /// The sequence of basic types that the data repeats, or null if the data has just one basic type.
    const Signature* signature = nullptr;
    /// The outermost bound markers of the standard's type map. Resizing sets them, and derived types inherit them.
    std::optional<Count> lower_marker;
    std::optional<Count> upper_marker;
    RunOrder run_order = RunOrder::ascending;
    /// How far the last run starts after the first. Meaningless if `run_order` is unordered.
    Count last_run_offset = 0;
};

/// What the layers above keep with a datatype, such as its handle and attributes. It is destroyed with the type.
class Extension {
public:
    Extension() = default;
    Extension(const Extension&) = delete;
    Extension& operator=(const Extension&) = delete;
    virtual ~Extension() = default;
};

/// An MPI datatype, predefined or derived. The shape never changes; the name, extension and committed flag may.
class Datatype : public RefCounted {
public:
    struct Predefined {
        const NamedType* named;
        Shape shape;
    };
    constexpr explicit Datatype(const Predefined& row)
        : RefCounted(Immortal{}), dense_(is_dense(row.shape)), committed_(true), shape_(row.shape), named_(row.named) {}

    /// Bytes of data in one element.
    [[nodiscard]] Count size() const { return shape_.size; }
    [[nodiscard]] Count lower_bound() const { return shape_.lower_bound; }
    [[nodiscard]] Count upper_bound() const { return shape_.lower_bound + shape_.extent; }
    [[nodiscard]] Count extent() const { return shape_.extent; }
    [[nodiscard]] Count true_lower_bound() const { return shape_.true_lower_bound; }
    [[nodiscard]] Count true_extent() const { return shape_.true_extent; }
    [[nodiscard]] const Shape& shape() const { return shape_; }

    /// Whether any number of elements is one ascending run of bytes, which starts at the true lower bound.
    [[nodiscard]] bool dense() const { return dense_; }

    /// Null unless the type is predefined.
    [[nodiscard]] const NamedType* named() const { return named_; }
    /// The constructor and its arguments. Null if the type is predefined.
    [[nodiscard]] const Contents* contents() const { return contents_; }

    [[nodiscard]] bool committed() const { return committed_; }
    void commit() const { committed_ = true; }

    /// As in "MPI_INT", or what the user has set. A derived type starts with an empty name.
    [[nodiscard]] std::string_view name() const {
        if (given_name_) return *given_name_;
        return named_ != nullptr ? named_->name : std::string_view();
    }
    void rename(std::string_view name) const { given_name_ = std::make_unique<std::string>(name); }

    /// For messages: the name, or else the constructor and the size.
    [[nodiscard]] std::string description() const;

    [[nodiscard]] std::unique_ptr<Extension>& extension() const { return extension_; }

protected:
    Datatype(const Shape& shape, const Contents* contents)
        : dense_(is_dense(shape)), shape_(shape), contents_(contents) {}

private:
    static constexpr bool is_dense(const Shape& shape) {
        return shape.size == 0 || (shape.root.loop.is_run() && shape.extent == shape.size);
    }

    bool dense_;
    mutable bool committed_ = false;
    Shape shape_;
    const NamedType* named_ = nullptr;
    const Contents* contents_ = nullptr;
    mutable std::unique_ptr<std::string> given_name_;
    mutable std::unique_ptr<Extension> extension_;
};

using TypeRef = Ref<const Datatype>;

extern constinit StaticTable<Datatype, named_count> predefined_types;

constexpr const Datatype& predefined(Named id) { return predefined_types[id]; }

inline const Datatype& byte_type() { return predefined(Named::byte); }

}  // namespace weir::datatype
