/* Does all that can be done with a datatype to one that is nested 100,000 deep, on a small stack, on two ranks. */

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

enum { depth = 100000, span = 3 * depth, stack_bytes = 256 * 1024 };

static int rank;
static char source[span];
static char target[span];
static char packed[depth];

static void expect(int holds, const char* text, int line) {
    if (holds) return;
    fprintf(stderr, "rank %d, line %d: %s\n", rank, line, text);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The gaps are uneven, so that no loop can stand for the levels. */
static int offset_of(int level) { return 3 * level + (level % 7 == 1); }

/* Each level is a struct of the one before and a byte of another basic type. Some levels are wrapped in another type.
 */
static MPI_Datatype nested_type(void) {
    MPI_Datatype type;
    MPI_Type_dup(MPI_CHAR, &type);
    for (int level = 1; level < depth; ++level) {
        MPI_Datatype members[2] = {type, level % 2 == 0 ? MPI_CHAR : MPI_UINT8_T};
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offset_of(level)}, members, &type);
        MPI_Type_free(&members[0]);
        if (level % 10 != 0) continue;
        MPI_Datatype plain = type;
        if (level % 20 == 0) MPI_Type_dup(plain, &type);
        if (level % 20 != 0) MPI_Type_contiguous(1, plain, &type);
        MPI_Type_free(&plain);
    }
    MPI_Type_commit(&type);
    return type;
}

/* Whether the target has the source's data and nothing in the gaps. */
static int check_and_clear_target(void) {
    int right = 1;
    for (int level = 0; level < depth; ++level) {
        right = right && target[offset_of(level)] == source[offset_of(level)];
        target[offset_of(level)] = 0;
    }
    for (int index = 0; index < span; ++index) right = right && target[index] == 0;
    return right;
}

static void messages(MPI_Datatype type) {
    MPI_Status status;
    int elements = 0;
    MPI_Sendrecv(source, 1, type, 1 - rank, 0, target, 1, type, 1 - rank, 0, MPI_COMM_WORLD, &status);
    MPI_Get_elements(&status, type, &elements);
    EXPECT(check_and_clear_target() && elements == depth);
    MPI_Status_set_elements(&status, type, 3);
    MPI_Get_count(&status, MPI_BYTE, &elements);
    EXPECT(elements == 3);
    MPI_Bcast(rank == 0 ? source : target, 1, type, 0, MPI_COMM_WORLD);
    EXPECT(rank == 0 || check_and_clear_target());
}

static void packing(MPI_Datatype type) {
    MPI_Pack(source, 1, type, packed, depth, (int[]){0}, MPI_COMM_WORLD);
    MPI_Unpack_external("external32", packed, depth, (MPI_Aint[]){0}, target, 1, type);
    EXPECT(check_and_clear_target());
    MPI_Datatype members[2];
    MPI_Aint displacements[2];
    MPI_Type_get_contents(type, 3, 2, 2, (int[3]){0}, displacements, members);
    EXPECT(displacements[1] == offset_of(depth - 1));
    MPI_Type_free(&members[0]);
}

static void windows(MPI_Datatype type) {
    MPI_Win window;
    MPI_Win_create(target, span, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(source, 1, type, 1 - rank, 0, 1, type, window);
    MPI_Win_fence(0, window);
    EXPECT(check_and_clear_target());
    MPI_Win_free(&window);
}

static void files(MPI_Datatype type, const char* name) {
    MPI_File file;
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, (MPI_Offset)rank * span, type, type, "external32", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, source, 1, type, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, target, 1, type, MPI_STATUS_IGNORE);
    EXPECT(check_and_clear_target());
    MPI_File_close(&file);
}

static void* run(void* file_name) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int index = 0; index < span; ++index) source[index] = (char)(1 + index % 113);
    MPI_Datatype type = nested_type();
    messages(type);
    packing(type);
    windows(type);
    files(type, file_name);
    MPI_Type_free(&type);
    MPI_Finalize();
    return NULL;
}

int main(int argc, char** argv) {
    pthread_attr_t attributes;
    pthread_t thread;
    return argc != 2 || pthread_attr_init(&attributes) != 0 ||
           pthread_attr_setstacksize(&attributes, stack_bytes) != 0 ||
           pthread_create(&thread, &attributes, run, argv[1]) != 0 || pthread_join(thread, NULL) != 0;
}
