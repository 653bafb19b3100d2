#include "datatype/derived/rescaled.hpp"

#include <map>
#include <vector>

#include "datatype/derived/checked_math.hpp"
#include "datatype/derived/constructors.hpp"
#include "datatype/derived/contents.hpp"

namespace weir::datatype {
namespace {

/// Reads the arguments of a type's contents in order.
class ContentsReader {
public:
    explicit ContentsReader(const Contents& contents) : rest_(contents.arguments) {}

    Count number() { return array(1)[0]; }
    CountArray array(Count length) { return std::exchange(rest_, rest_.subspan(length)).first(length); }

private:
    std::span<const Count> rest_;
};

TypeRef rebuild_darray(ContentsReader reader, const Datatype& old) {
    const CountArray head = reader.array(3);
    const CountArray sizes = reader.array(head[2]);
    const CountArray distributions = reader.array(head[2]);
    const CountArray blocks = reader.array(head[2]);
    const CountArray grid = reader.array(head[2]);
    std::vector<DarrayDim> dimensions;
    for (Count index = 0; index < sizes.size(); ++index) {
        dimensions.push_back({sizes[index], static_cast<Distribution>(distributions[index]), {}, grid[index]});
        if (blocks[index] != default_block) dimensions.back().block = blocks[index];
    }
    return darray(head[0], head[1], dimensions, static_cast<ArrayOrder>(reader.number()), old);
}

/// Rebuilds a type of any constructor whose first argument is the length of its arrays.
TypeRef rebuild_indexed(TypeCombiner combiner, ContentsReader reader, std::span<const Datatype* const> types) {
    const Count length = reader.number();
    const bool one_length = combiner == TypeCombiner::indexed_block || combiner == TypeCombiner::hindexed_block;
    const CountArray first = reader.array(one_length ? 1 : length);
    const CountArray second = reader.array(length);
    switch (combiner) {
        case TypeCombiner::indexed: return indexed(first, second, *types[0]);
        case TypeCombiner::hindexed: return hindexed(first, second, *types[0]);
        case TypeCombiner::indexed_block: return indexed_block(first[0], second, *types[0]);
        case TypeCombiner::hindexed_block: return hindexed_block(first[0], second, *types[0]);
        case TypeCombiner::structure: return structure(first, second, types);
        default: break;
    }
    const CountArray starts = reader.array(length);
    return subarray(first, second, starts, static_cast<ArrayOrder>(reader.number()), *types[0]);
}

/// Calls the constructor of `contents` again, with `types` as the older types.
TypeRef rebuild(const Contents& contents, std::span<const Datatype* const> types) {
    const std::vector<Count>& numbers = contents.arguments;
    switch (contents.combiner) {
        case TypeCombiner::dup: return types[0];
        case TypeCombiner::contiguous: return contiguous(numbers[0], *types[0]);
        case TypeCombiner::vector: return vector(numbers[0], numbers[1], numbers[2], *types[0]);
        case TypeCombiner::hvector: return hvector(numbers[0], numbers[1], numbers[2], *types[0]);
        case TypeCombiner::resized: return resized(*types[0], numbers[0], numbers[1]);
        case TypeCombiner::darray: return rebuild_darray(ContentsReader(contents), *types[0]);
        default: return rebuild_indexed(contents.combiner, ContentsReader(contents), types);
    }
}

TypeRef rescaled_leaf(const Datatype& type, FunctionRef<Count(const Datatype&)> size_of) {
    if (type.size() == 0) return &type;
    const NamedType& named = *type.shape().basic_type;
    const Count first = size_of(predefined(named.value));
    const Count second = named.family == Family::pair ? size_of(predefined(named.index)) : 0;
    return contiguous(checked::sum(first, second), byte_type());
}

}  // namespace

TypeRef rescaled(const Datatype& type, FunctionRef<Count(const Datatype&)> size_of) {
    // Types may be nested to any depth and share their parts, so there is no recursion, and each part is made once.
    std::map<const Datatype*, TypeRef> made;
    std::vector<const Datatype*> wanted{&type};
    while (!wanted.empty()) {
        const Datatype* next = wanted.back();
        const Contents* contents = next->contents();
        if (made.contains(next)) {
            wanted.pop_back();
        } else if (contents == nullptr || contents->is_fortran_kind()) {
            made.emplace(next, rescaled_leaf(*next, size_of));
        } else {
            std::vector<const Datatype*> parts;
            for (const TypeRef& part : contents->types) {
                const auto found = made.find(part.get());
                found != made.end() ? parts.push_back(found->second.get()) : wanted.push_back(part.get());
            }
            if (wanted.back() == next) made.emplace(next, rebuild(*contents, parts));
        }
    }
    return made[&type];
}

}  // namespace weir::datatype
