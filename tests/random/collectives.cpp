#include "collectives.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace model {
namespace {

/// Each word is a map x -> ax + b on 16 bits. Composing them is associative, and does not commute.
Word compose(Word left, Word right) {
    const Word factor = left >> 16 | 1;
    return (factor * (right >> 16 | 1)) << 16 | ((factor * (right & 0xffff) + left) & 0xffff);
}
Word add(Word left, Word right) { return left + right; }
Word greater(Word left, Word right) { return left > right ? left : right; }

/// The operands' shapes for the user-defined reduction functions, which get only a datatype handle.
std::map<MPI_Datatype, Shape> operand_shapes;

template <Word (*combine)(Word, Word)>
void user_function(void* in, void* inout, int* count, MPI_Datatype* type) {
    const Shape& shape = operand_shapes.at(*type);
    for (const int offset : shape.offsets) {
        const Word* left = static_cast<const Word*>(in) + offset;
        Word* right = static_cast<Word*>(inout) + offset;
        for (int position = 0; position < *count * shape.extent; position += shape.extent)
            right[position] = combine(left[position], right[position]);
    }
}

#define CALL(Name, Iname, ...)                                                          \
    (name_ = "MPI_" #Name, form_ == blocking ? MPI_##Name(__VA_ARGS__, handle_)         \
                           : form_ == nonblocking                                       \
                               ? MPI_##Iname(__VA_ARGS__, handle_, &operation_.request) \
                               : MPI_##Name##_init(__VA_ARGS__, handle_, MPI_INFO_NULL, &operation_.request))

class Collective {
public:
    Collective(const Comm& comm, MPI_Comm handle, int rank, Seed seed, Rng& own)
        : comm_(comm),
          partners_(comm.partners_of(rank)),
          handle_(handle),
          rank_(rank),
          seed_(seed),
          shared_(seed),
          own_(own) {}

    Operation start() {
        constexpr int kinds_for_two_groups = 8;
        switch (shared_.below(comm_.inter() ? kinds_for_two_groups : kinds_for_two_groups + 2)) {
            case 0: shared_.one_in(2) ? barrier() : bcast(); break;
            case 1: bcast(); break;
            case 2: gather(); break;
            case 3: scatter(); break;
            case 4: allgather(); break;
            case 5: alltoall(); break;
            case 6: reduce(); break;
            case 7: allreduce(); break;
            case 8: reduce_scatter(); break;
            default: scan();
        }
        if (users_) MPI_Op_free(&op_);
        operation_.check = [out = out_, in = in_, arrays = arrays_, defined = only_defined_, name = name_] {
            if (out) out->check(name + ", the send buffer");
            if (in) defined ? in->check_part(0, *defined, name) : in->check(name);
        };
        operation_.persistent = form_ == persistent;
        operation_.start();
        if (form_ == blocking) operation_.on_complete({});
        return operation_;
    }

private:
    enum Form : std::uint8_t { blocking, nonblocking, persistent };
    static constexpr int everyone = -1;

    [[nodiscard]] int size() const { return static_cast<int>(partners_.size()); }
    [[nodiscard]] int own_index() const { return index_in(partners_, rank_); }
    [[nodiscard]] bool is_root() const { return rank_ == root_; }
    /// Whether this rank gives the root a block, or gets a block from the root.
    [[nodiscard]] bool has_block() const { return index_in(partners_, root_) >= 0; }
    [[nodiscard]] int root_argument() const {
        if (has_block()) return index_in(partners_, root_);
        return is_root() ? MPI_ROOT : MPI_PROC_NULL;
    }

    /// The length of the block between two ranks. With MPI_IN_PLACE it is equal in both directions.
    [[nodiscard]] int length(int from, int to) const {
        if (!irregular_) return length_;
        Rng rng = in_place_ ? Rng(seed_, std::min(from, to), std::max(from, to)) : Rng(seed_, from, to);
        return unit_ * rng.one_of({0, 1, length_ / unit_, rng.below(length_ / unit_ + 1)});
    }
    [[nodiscard]] Words block(int from, int to) const { return words(Rng(seed_, from, to).next(), length(from, to)); }

    /// A block for each partner.
    template <class Length>
    SharedBuffer blocks(const Length& length_for) {
        std::vector<int> lengths;
        for (const int partner : partners_) lengths.push_back(length_for(partner));
        return std::make_shared<Buffer>(Type::random(own_, own_.divisor_of(unit_)), lengths,
                                        irregular_ ? &own_ : nullptr);
    }

    void barrier() {
        if (form_ == blocking) MPI_Barrier(handle_);
        if (form_ == nonblocking) MPI_Ibarrier(handle_, &operation_.request);
        if (form_ == persistent) MPI_Barrier_init(handle_, MPI_INFO_NULL, &operation_.request);
    }

    void bcast() {
        in_ = any_buffer(own_, unit_, length_);
        if (is_root()) in_->set(words(seed_, length_));
        if (has_block()) in_->expect(words(seed_, length_));
        CALL(Bcast, Ibcast, in_->data(), in_->count(), in_->type.handle, root_argument());
    }

    /// Prepares a gather or an allgather, and gives its sendbuf.
    const void* prepare_gathering(bool gathers) {
        out_ = any_buffer(own_, unit_, length(rank_, everyone));
        out_->set(block(rank_, everyone));
        in_ = blocks([&](int from) { return gathers ? length(from, everyone) : 0; });
        if (!gathers) return out_->data();
        for (int from = 0; from < size(); ++from) in_->expect(block(partners_[from], everyone), from);
        if (!in_place_) return out_->data();
        in_->set(block(rank_, everyone), own_index());
        return MPI_IN_PLACE;
    }

    void gather() {
        const void* source = prepare_gathering(is_root());
        const Buffer& out = *out_;
        const Buffer& in = *in_;
        if (irregular_) {
            CALL(Gatherv, Igatherv, source, out.count(), out.type.handle, in.data(), in.counts.data(),
                 in.displacements.data(), in.type.handle, root_argument());
        } else {
            CALL(Gather, Igather, source, out.count(), out.type.handle, in.data(), in.count(), in.type.handle,
                 root_argument());
        }
    }

    void allgather() {
        const void* source = prepare_gathering(true);
        const Buffer& out = *out_;
        const Buffer& in = *in_;
        if (irregular_) {
            CALL(Allgatherv, Iallgatherv, source, out.count(), out.type.handle, in.data(), in.counts.data(),
                 in.displacements.data(), in.type.handle);
        } else {
            CALL(Allgather, Iallgather, source, out.count(), out.type.handle, in.data(), in.count(), in.type.handle);
        }
    }

    void scatter() {
        out_ = blocks([&](int to) { return is_root() ? length(root_, to) : 0; });
        for (int to = 0; is_root() && to < size(); ++to) out_->set(block(root_, partners_[to]), to);
        in_ = any_buffer(own_, unit_, length(root_, rank_));
        const bool stays = in_place_ && is_root();
        if (has_block() && !stays) in_->expect(block(root_, rank_));
        const Buffer& out = *out_;
        const Buffer& in = *in_;
        void* target = stays ? MPI_IN_PLACE : in.data();
        if (irregular_) {
            CALL(Scatterv, Iscatterv, out.data(), out.counts.data(), out.displacements.data(), out.type.handle, target,
                 in.count(), in.type.handle, root_argument());
        } else {
            CALL(Scatter, Iscatter, out.data(), out.count(), out.type.handle, target, in.count(), in.type.handle,
                 root_argument());
        }
    }

    void alltoall() {
        length_ = length_ / unit_ / 2 * unit_;
        out_ = blocks([&](int to) { return length(rank_, to); });
        in_ = blocks([&](int from) { return length(from, rank_); });
        Buffer& out = *out_;
        Buffer& in = *in_;
        for (int index = 0; index < size(); ++index) {
            (in_place_ ? in : out).set(block(rank_, partners_[index]), index);
            in.expect(block(partners_[index], rank_), index);
        }
        const void* source = in_place_ ? MPI_IN_PLACE : out.data();
        if (!irregular_) {
            CALL(Alltoall, Ialltoall, source, out.count(), out.type.handle, in.data(), in.count(), in.type.handle);
        } else if (shared_.one_in(2)) {
            CALL(Alltoallv, Ialltoallv, source, out.counts.data(), out.displacements.data(), out.type.handle, in.data(),
                 in.counts.data(), in.displacements.data(), in.type.handle);
        } else {
            arrays_->out = {out};
            arrays_->in = {in};
            CALL(Alltoallw, Ialltoallw, source, out.counts.data(), arrays_->out.displacements.data(),
                 arrays_->out.types.data(), in.data(), in.counts.data(), arrays_->in.displacements.data(),
                 arrays_->in.types.data());
        }
    }

    /// Chooses the operation, makes the buffers for a vector of `length` words, and gives the sendbuf.
    const void* prepare_reducing(int length, bool in_place) {
        users_ = shared_.one_in(2);
        const bool plain_sum = shared_.one_in(2);
        if (users_) {
            combine_ = plain_sum ? add : compose;
            MPI_Op_create(plain_sum ? user_function<add> : user_function<compose>, plain_sum ? 1 : 0, &op_);
        } else {
            combine_ = plain_sum ? add : greater;
            op_ = plain_sum ? MPI_SUM : MPI_MAX;
        }
        const auto make_buffer = [&] {
            Rng same(seed_, unit_);
            return std::make_shared<Buffer>(users_ ? Type::random(same, unit_) : Type(), std::vector{length});
        };
        out_ = make_buffer();
        in_ = make_buffer();
        operand_shapes[in_->type.handle] = in_->type.shape;
        (in_place ? in_ : out_)->set(operand(rank_, length));
        return in_place ? MPI_IN_PLACE : out_->data();
    }

    [[nodiscard]] Words operand(int rank, int length) const { return words(Rng(seed_, rank).next(), length); }

    /// The reduction over the lowest `ranks` of the partners.
    [[nodiscard]] Words reduced(int ranks, int length) const {
        Words result = operand(partners_[0], length);
        Word* left = result.data();
        for (int index = 1; index < ranks; ++index) {
            const Words next = operand(partners_[index], length);
            const Word* right = next.data();
            for (int word = 0; word < length; ++word) left[word] = combine_(left[word], right[word]);
        }
        return result;
    }

    void reduce() {
        const void* source = prepare_reducing(length_, in_place_ && is_root());
        if (is_root()) in_->expect(reduced(size(), length_));
        CALL(Reduce, Ireduce, source, in_->data(), in_->count(), in_->type.handle, op_, root_argument());
    }

    void allreduce() {
        const void* source = prepare_reducing(length_, in_place_);
        in_->expect(reduced(size(), length_));
        CALL(Allreduce, Iallreduce, source, in_->data(), in_->count(), in_->type.handle, op_);
    }

    void reduce_scatter() {
        length_ = length_ / unit_ / 2 * unit_;
        std::vector<int> starts{0};
        for (const int to : partners_) starts.push_back(starts.back() + length(everyone, to));
        const void* source = prepare_reducing(starts.back(), in_place_);
        const Words whole = reduced(size(), starts.back());
        const Words share(whole.begin() + starts[own_index()], whole.begin() + starts[own_index() + 1]);
        in_place_ ? void(only_defined_ = share) : in_->expect(share);
        std::vector<int>& counts = arrays_->counts;
        for (const int to : partners_) counts.push_back(length(everyone, to) / in_->type.shape.size());
        if (irregular_) {
            CALL(Reduce_scatter, Ireduce_scatter, source, in_->data(), counts.data(), in_->type.handle, op_);
        } else {
            CALL(Reduce_scatter_block, Ireduce_scatter_block, source, in_->data(), counts[0], in_->type.handle, op_);
        }
    }

    void scan() {
        const void* source = prepare_reducing(length_, in_place_);
        const bool inclusive = shared_.one_in(2);
        const int ranks = own_index() + (inclusive ? 1 : 0);
        ranks > 0 ? in_->expect(reduced(ranks, length_)) : void(only_defined_.emplace());
        if (inclusive) {
            CALL(Scan, Iscan, source, in_->data(), in_->count(), in_->type.handle, op_);
        } else {
            CALL(Exscan, Iexscan, source, in_->data(), in_->count(), in_->type.handle, op_);
        }
    }

    /// The arguments of MPI_Alltoallw for one side.
    struct TypedBlocks {
        TypedBlocks() = default;
        TypedBlocks(const Buffer& buffer)
            : displacements(buffer.displacements), types(displacements.size(), buffer.type.handle) {
            for (int& displacement : displacements)
                displacement *= buffer.type.shape.extent * static_cast<int>(sizeof(Word));
        }

        std::vector<int> displacements;
        std::vector<MPI_Datatype> types;
    };
    /// Argument arrays, which must last as long as the operation.
    struct Arrays {
        TypedBlocks out;
        TypedBlocks in;
        std::vector<int> counts;
    };

    const Comm& comm_;
    const Group& partners_;
    MPI_Comm handle_;
    int rank_;
    Seed seed_;
    Rng shared_;
    Rng& own_;

    Form form_ = shared_.one_of({blocking, nonblocking, nonblocking, nonblocking, persistent});
    int unit_ = shared_.unit();
    int length_ = (shared_.length() + unit_ - 1) / unit_ * unit_;
    int root_ = shared_.one_of(comm_.members());
    bool irregular_ = shared_.one_in(2);
    bool in_place_ = shared_.one_in(3) && !comm_.inter();

    MPI_Op op_ = MPI_OP_NULL;
    bool users_ = false;
    Word (*combine_)(Word, Word) = nullptr;

    std::string name_;
    SharedBuffer out_;
    SharedBuffer in_;
    std::shared_ptr<Arrays> arrays_ = std::make_shared<Arrays>();
    /// Set where the standard leaves the rest of the receive buffer open.
    std::optional<Words> only_defined_;
    Operation operation_;
};

}  // namespace

Operation start_collective(const Comm& comm, MPI_Comm handle, int rank, Seed seed, Rng& own) {
    return Collective(comm, handle, rank, seed, own).start();
}

}  // namespace model
