// Every way to read and write gives the bytes that the views and pointers say.

#include <algorithm>
#include <random>

#include "mpi/io/support.hpp"

namespace test {
namespace {

/// A read or write of `count` ints from the start of the view. Writes take the same non-const buffer.
using Transfer = std::function<void(MPI_File, void*, int, MPI_Datatype, MPI_Status*)>;

template <class Function, class... Offset>
Transfer blocking(Function* function, Offset... offset) {
    return [=](MPI_File file, void* data, int count, MPI_Datatype type, MPI_Status* status) {
        function(file, offset..., data, count, type, status);
    };
}

template <class Function, class... Offset>
Transfer nonblocking(Function* function, Offset... offset) {
    return [=](MPI_File file, void* data, int count, MPI_Datatype type, MPI_Status* status) {
        MPI_Request request = MPI_REQUEST_NULL;
        function(file, offset..., data, count, type, &request);
        MPI_Wait(&request, status);
    };
}

template <class Begin, class End, class... Offset>
Transfer split(Begin* begin, End* end, Offset... offset) {
    return [=](MPI_File file, void* data, int count, MPI_Datatype type, MPI_Status* status) {
        begin(file, offset..., data, count, type);
        end(file, data, status);
    };
}

struct Form {
    Transfer write;
    Transfer read;
    bool moves_pointer;
};

std::vector<Form> forms() {
    return {
        {blocking(MPI_File_write), blocking(MPI_File_read), true},
        {blocking(MPI_File_write_all), blocking(MPI_File_read_all), true},
        {nonblocking(MPI_File_iwrite), nonblocking(MPI_File_iread), true},
        {nonblocking(MPI_File_iwrite_all), nonblocking(MPI_File_iread_all), true},
        {split(MPI_File_write_all_begin, MPI_File_write_all_end), split(MPI_File_read_all_begin, MPI_File_read_all_end),
         true},
        {blocking(MPI_File_write_at, 0), blocking(MPI_File_read_at, 0), false},
        {blocking(MPI_File_write_at_all, 0), blocking(MPI_File_read_at_all, 0), false},
        {nonblocking(MPI_File_iwrite_at, 0), nonblocking(MPI_File_iread_at, 0), false},
        {nonblocking(MPI_File_iwrite_at_all, 0), nonblocking(MPI_File_iread_at_all, 0), false},
        {split(MPI_File_write_at_all_begin, MPI_File_write_at_all_end, 0),
         split(MPI_File_read_at_all_begin, MPI_File_read_at_all_end, 0), false},
    };
}

int swapped(int number) { return static_cast<int>(__builtin_bswap32(number)); }

TEST(Access, EveryFormWritesAndReadsItsView) {
    constexpr int count = 300;
    for (const Form& form : forms()) {
        const Path path;
        const File file(path);
        file.interleave(3);
        Ints data = interleaved(count, 3);
        MPI_Status status;
        form.write(file, data.data(), count, MPI_INT, &status);
        EXPECT_EQ(count_in(status), count);
        EXPECT_EQ(file.position(), form.moves_pointer ? count : 0);
        EXPECT_EQ(path.contents(), counting(count * size_of()));

        MPI_File_seek(file, 0, MPI_SEEK_SET);
        Ints got(count);
        form.read(file, got.data(), count, MPI_INT, &status);
        EXPECT_EQ(count_in(status), count);
        EXPECT_EQ(got, data);
    }
}

TEST(Access, ReadsStopAtTheEndOfTheFile) {
    const Path path;
    const int whole_rounds = 1500;
    path.fill(counting(whole_rounds * size_of() + 1));
    const int there = whole_rounds + (rank_in() == 0 ? 1 : 0);
    for (const char* datarep : {"native", "external32"}) {
        for (const Form& form : forms()) {
            const File file(path, {{"cb_buffer_size", "4096"}}, MPI_MODE_RDONLY);
            file.interleave(1, datarep);
            Ints got(2 * whole_rounds, -1);
            MPI_Status status;
            form.read(file, got.data(), 2 * whole_rounds, MPI_INT, &status);
            EXPECT_EQ(count_in(status), there);
            Ints expected = interleaved(there);
            if (datarep[0] == 'e') std::transform(expected.begin(), expected.end(), expected.begin(), swapped);
            expected.resize(got.size(), -1);
            EXPECT_EQ(got, expected);
        }
    }
}

/// Runs of a file's ints, each of which belongs to one rank or to none.
struct RandomRuns {
    explicit RandomRuns(std::mt19937& random) {
        const int longest = std::array{2, 40, 6000, 25000}[random() % 4];
        const int owners = size_of() + static_cast<int>(random() % 2);
        for (int run = 0; run < std::min(600, 100'000 / longest); ++run) {
            const int length = 1 + static_cast<int>(random() % longest);
            const int owner = static_cast<int>(random() % owners);
            if (owner == rank_in()) {
                starts.push_back(static_cast<int>(owned.size()));
                lengths.push_back(length);
            }
            owned.resize(owned.size() + length, owner < size_of() ? 1 : 0);
        }
    }

    Ints starts;
    Ints lengths;
    Ints owned;
};

HintList random_hints(std::mt19937& random) {
    const auto any_of = [&](const std::array<const char*, 3>& values) { return values[random() % 3]; };
    const char* two_phase = any_of({"automatic", "enable", "enable"});
    const char* sieving = any_of({"automatic", "enable", "disable"});
    const char* sieve = any_of({"4096", "10001", "1M"});
    return {{"romio_cb_read", two_phase},
            {"romio_cb_write", two_phase},
            {"romio_ds_read", sieving},
            {"romio_ds_write", sieving},
            {"ind_rd_buffer_size", sieve},
            {"ind_wr_buffer_size", sieve},
            {"cb_buffer_size", any_of({"5000", "70001", "4M"})},
            {"cb_nodes", any_of({"1", "3", "8"})},
            {"striping_unit", any_of({"0", "6001", "64K"})}};
}

TEST(Access, RandomViewsHintsAndShortCountsGiveTheSameFile) {
    const std::vector<Form> all_forms = forms();
    for (int seed = 0; seed < 40; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        const RandomRuns runs(random);
        const bool external = random() % 3 == 0;
        const int spacing = 1 + static_cast<int>(random() % 2);

        Ints data;
        for (std::size_t run = 0; run < runs.starts.size(); ++run) {
            for (const int number : counting(runs.lengths[run], runs.starts[run]))
                data.insert(data.end(), spacing, number);
        }
        const int count = static_cast<int>(data.size()) / spacing;
        Ints expected = counting(static_cast<int>(runs.owned.size()));
        for (int& number : expected) number = runs.owned[number] == 0 ? -1 : external ? swapped(number) : number;

        const Path path;
        path.fill(Ints(expected.size(), -1));
        MockDisk disk;
        disk.kind = std::array{tmpfs, lustre, nfs, fuse}[seed % 4];
        const File file(path, random_hints(random), read_write | (seed % 3 == 0 ? 0 : MPI_MODE_UNIQUE_OPEN));
        Type tile;
        Type element;
        MPI_Type_indexed(static_cast<int>(runs.starts.size()), runs.lengths.data(), runs.starts.data(), MPI_INT,
                         tile.out());
        MPI_Type_create_resized(MPI_INT, 0, spacing * MPI_Aint{sizeof(int)}, element.out());
        MPI_File_set_view(file, 0, MPI_INT, tile.committed(), external ? "external32" : "native", MPI_INFO_NULL);
        MPI_File_set_atomicity(file, random() % 8 == 0);

        disk.short_count = random() % 2 == 0 ? 0 : 1 + 1000 * (1 + random() % 5);
        MPI_Status status;
        all_forms[random() % all_forms.size()].write(file, data.data(), count, element.committed(), &status);
        EXPECT_EQ(count_in(status), count);
        ASSERT_TRUE(path.contents() == expected);

        MPI_File_seek(file, 0, MPI_SEEK_SET);
        Ints got = data;
        for (std::size_t index = 0; index < got.size(); index += spacing) got[index] = -1;
        all_forms[random() % all_forms.size()].read(file, got.data(), count, element, &status);
        EXPECT_EQ(count_in(status), count);
        ASSERT_TRUE(got == data);
    }
}

TEST(Access, ManyNonblockingCollectivesMayBeUnderWay) {
    constexpr int parts = 20;
    constexpr int count = 500;
    const Path path;
    const File file(path);
    file.interleave();
    const Ints data = interleaved(parts * count);
    std::array<MPI_Request, parts> requests{};
    for (int part = 0; part < parts; ++part)
        MPI_File_iwrite_all(file, &data[part * count], count, MPI_INT, &requests[part]);
    EXPECT_EQ(file.position(), parts * count);
    MPI_Waitall(parts, requests.data(), MPI_STATUSES_IGNORE);
    EXPECT_EQ(path.contents(), counting(parts * count * size_of()));
}

TEST(Access, ReadOnlyViewsMayOverlap) {
    const Path path;
    path.fill(counting(10));
    const File file(path, {}, MPI_MODE_RDONLY);
    Type tile;
    MPI_Type_vector(3, 3, 2, MPI_INT, tile.out());
    MPI_File_set_view(file, 0, MPI_INT, tile.committed(), "native", MPI_INFO_NULL);
    Ints got(11);
    MPI_File_read_all(file, got.data(), 11, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(got, (Ints{0, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8}));
}

TEST(Access, OffsetsPassFourGigabytes) {
    const Path path;
    const File file(path, {{"romio_cb_write", "enable"}});
    file.view_ints();
    const MPI_Offset offset = (MPI_Offset{3} << 30) * (rank_in() + 1);
    int number = rank_in() + 7;
    MPI_File_write_at_all(file, offset, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(file.size(), (MPI_Offset{12} << 30) * size_of() + 4);
    number = 0;
    MPI_File_read_at_all_c(file, offset, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(number, rank_in() + 7);
}

TEST(Pointers, SeekCountsEtypesOfTheView) {
    const Path path;
    path.fill(counting(31));
    const File file(path);
    file.interleave(2, "native", 1, 3);
    MPI_File_seek(file, -1, MPI_SEEK_END);
    EXPECT_EQ(file.position(), 9);
    MPI_File_seek(file, -4, MPI_SEEK_CUR);
    MPI_Offset byte = 0;
    MPI_File_get_byte_offset(file, file.position(), &byte);
    EXPECT_EQ(byte, 15 * 4);
    Ints got(8);
    MPI_File_read(file, got.data(), 8, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(got, (Ints{15, 20, 21, 26, 27, 0, 0, 0}));
    EXPECT_EQ(file.position(), 10);
    file.return_errors();
    EXPECT_CLASS(MPI_File_seek(file, -11, MPI_SEEK_CUR), MPI_ERR_ARG);
}

TEST(Pointers, AppendStartsBothAtTheEnd) {
    const Path path;
    path.fill(counting(5));
    const File file(path, {}, MPI_MODE_WRONLY | MPI_MODE_APPEND);
    EXPECT_EQ(file.position(), 20);
    EXPECT_EQ(file.shared_position(), 20);
}

TEST(Pointers, TheSharedOneGivesEachRecordAPlaceOfItsOwn) {
    constexpr int records = 100;
    const Path path;
    const File file(path);
    file.view_ints();
    for (const int number : interleaved(records)) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (number % 3 == 0) MPI_File_write_shared(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
        if (number % 3 != 0) MPI_File_iwrite_shared(file, &number, 1, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    // Rank 0 owns the shared pointer, and must serve the other hosts from inside this loop.
    while (rank_in() == 0 && file.shared_position() < records * size_of()) continue;
    Ints contents = path.contents();
    std::sort(contents.begin(), contents.end());
    EXPECT_EQ(contents, counting(records * size_of()));

    MPI_File_seek_shared(file, -size_of(), MPI_SEEK_END);
    int number = -1;
    MPI_File_read_shared(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
    contents = path.contents();
    EXPECT_EQ(over_ranks(MPI_SUM, number), std::accumulate(contents.end() - size_of(), contents.end(), 0));
}

TEST(Pointers, OrderedAccessGoesByRank) {
    const Path path;
    const File file(path);
    file.view_ints();
    const int rank = rank_in();
    const int total = size_of() * (size_of() - 1) / 2;
    const Ints first = counting(rank, rank * (rank - 1) / 2);
    const int second = total + rank;
    MPI_File_write_ordered(file, first.data(), rank, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_ordered_begin(file, &second, 1, MPI_INT);
    MPI_File_write_ordered_end(file, &second, MPI_STATUS_IGNORE);
    EXPECT_EQ(path.contents(), counting(total + size_of()));

    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    int got = -1;
    MPI_File_read_ordered(file, &got, 1, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(got, rank);
    EXPECT_EQ(file.shared_position(), size_of());
}

TEST(Pointers, ASequentialFileTakesItsNextViewWhereThePointerIs) {
    const Path path;
    const File file(path, {}, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    for (const int number : interleaved(2)) {
        MPI_File_write_ordered(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    }
    EXPECT_EQ(path.contents(), counting(2 * size_of()));
    file.return_errors();
    EXPECT_CLASS(MPI_File_seek(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
}

TEST(Datareps, External32IsBigEndianWithItsOwnSizes) {
    const Path path;
    const File file(path);
    Type every_other;
    MPI_Type_vector(2, 1, 2, MPI_LONG, every_other.out());
    MPI_File_set_view(file, rank_in() * 12, MPI_LONG, every_other.committed(), "external32", MPI_INFO_NULL);
    MPI_Aint extent = 0;
    MPI_File_get_type_extent(file, every_other, &extent);
    EXPECT_EQ(extent, 12);

    std::array<long, 2> numbers{0x01020304, -2};
    MPI_File_write_all(file, numbers.data(), 2, MPI_LONG, MPI_STATUS_IGNORE);
    const Ints contents = path.contents();
    EXPECT_EQ(Ints(contents.end() - 3, contents.end()), (Ints{0x04030201, 0, swapped(-2)}));

    file.return_errors();
    if (rank_in() == 0) numbers[1] = 1L << 40;
    EXPECT_CLASS(MPI_File_write_at_all(file, 0, numbers.data(), 2, MPI_LONG, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
}

/// A datarep's write function: stores each short as an int, plus the addend that the extra state points to.
int widen(void* memory, MPI_Datatype /*type*/, int count, void* stored, MPI_Offset position, void* addend) {
    for (int index = 0; index < count; ++index) {
        static_cast<int*>(stored)[index] = static_cast<short*>(memory)[position + index] + *static_cast<int*>(addend);
    }
    return MPI_SUCCESS;
}

int narrow(void* memory, MPI_Datatype /*type*/, int count, void* stored, MPI_Offset position, void* addend) {
    for (int index = 0; index < count; ++index) {
        static_cast<short*>(memory)[position + index] =
            static_cast<short>(static_cast<int*>(stored)[index] - *static_cast<int*>(addend));
    }
    return MPI_SUCCESS;
}

int wide_extent(MPI_Datatype type, MPI_Aint* extent, void* /*addend*/) {
    *extent = sizeof(int);
    return type == MPI_SHORT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

TEST(Datareps, OfTheUserConvertInChunks) {
    static int addend = 1000;
    EXPECT_EQ(MPI_Register_datarep("wide", narrow, widen, wide_extent, &addend), MPI_SUCCESS);
    EXPECT_CLASS(MPI_Register_datarep("wide", narrow, widen, wide_extent, &addend), MPI_ERR_DUP_DATAREP);

    // The ranks need different numbers of chunks.
    const int count = rank_in() == size_of() - 1 ? 70'000 : 100;
    std::vector<short> data(count);
    for (int index = 0; index < count; ++index) data[index] = static_cast<short>(index % 999);
    const Path path;
    const File file(path, {{"cb_buffer_size", "64K"}, {"romio_cb_write", "enable"}, {"ind_rd_buffer_size", "64K"}});
    MPI_File_set_view(file, rank_in() * 400, MPI_SHORT, MPI_SHORT, "wide", MPI_INFO_NULL);
    MPI_Status status;
    MPI_File_write_all(file, data.data(), count, MPI_SHORT, &status);
    EXPECT_EQ(count_in(status, MPI_SHORT), count);
    EXPECT_EQ(path.contents().back(), 69'999 % 999 + addend);

    std::vector<short> got(count);
    MPI_File_read_at(file, 0, got.data(), count, MPI_SHORT, MPI_STATUS_IGNORE);
    EXPECT_TRUE(got == data);

    file.return_errors();
    EXPECT_CLASS(MPI_File_read_at(file, 0, got.data(), 1, MPI_DOUBLE, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
}

}  // namespace
}  // namespace test
