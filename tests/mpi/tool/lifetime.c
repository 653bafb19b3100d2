// MPI_T before MPI_Init and after MPI_Finalize.

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(1)))

static MPI_T_cvar_handle cvar(const char* name) {
    int index = -1, count = 0;
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    CHECK(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS);
    CHECK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) == MPI_SUCCESS);
    return handle;
}

static MPI_T_pvar_session session;

static MPI_T_pvar_handle pvar(const char* name, int variable_class) {
    int index = -1, count = 0;
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    CHECK(MPI_T_pvar_get_index(name, variable_class, &index) == MPI_SUCCESS);
    CHECK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count) == MPI_SUCCESS);
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value = 0;
    CHECK(MPI_T_pvar_read(session, handle, &value) == MPI_SUCCESS);
    return value;
}

static void keep_values(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety,
                        void* values) {
    (void)registration, (void)safety;
    CHECK(MPI_T_event_copy(event, values) == MPI_SUCCESS);
}

static void listen_for(const char* name, MPI_Count* values) {
    int index = -1;
    MPI_T_event_registration registration;
    CHECK(MPI_T_event_get_index(name, &index) == MPI_SUCCESS);
    CHECK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration) == MPI_SUCCESS);
    CHECK(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, values, keep_values) ==
          MPI_SUCCESS);
}

static void* make_and_free_handles(void* unused) {
    for (int round = 0; round < 3000; round++) {
        MPI_T_cvar_handle handle = cvar("WEIR_MEMORY");
        CHECK(MPI_T_cvar_handle_free(&handle) == MPI_SUCCESS);
    }
    return unused;
}

static void choose_settings(void) {
    MPI_Count bytes = 0;
    CHECK(MPI_T_cvar_read(cvar("WEIR_MEMORY"), &bytes) == MPI_SUCCESS && bytes == 5 << 20);
    bytes = -1;
    CHECK(MPI_T_cvar_write(cvar("WEIR_MEMORY"), &bytes) == MPI_T_ERR_INVALID);
    bytes = 1 << 20;
    CHECK(MPI_T_cvar_write(cvar("WEIR_MEMORY"), &bytes) == MPI_SUCCESS);
    const int off = 0;
    CHECK(MPI_T_cvar_write(cvar("WEIR_MEMORY_STRICT"), &off) == MPI_SUCCESS);
    char text[256] = "";
    CHECK(MPI_T_cvar_write(cvar("WEIR_PORTS"), "some") == MPI_T_ERR_INVALID);
    CHECK(MPI_T_cvar_read(cvar("WEIR_PORTS"), text) == MPI_SUCCESS && strcmp(text, "any") == 0);
    CHECK(MPI_T_cvar_write(cvar("WEIR_PORTS"), " 40000-49999") == MPI_SUCCESS);
    CHECK(MPI_T_cvar_read(cvar("WEIR_PORTS"), text) == MPI_SUCCESS && strcmp(text, "40000-49999") == 0);
}

/// Needs more buffering than the budget has.
static void send_to_itself_first(void) {
    enum { LENGTH = 3 << 19 };
    static char message[LENGTH];
    MPI_Send(message, LENGTH, MPI_BYTE, 0, 6, MPI_COMM_SELF);
    MPI_Recv(message, LENGTH, MPI_BYTE, 0, 6, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

int main(void) {
    int number = 0, rank = 0;
    CHECK(MPI_T_cvar_get_num(&number) == MPI_T_ERR_NOT_INITIALIZED);
    CHECK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &number) == MPI_SUCCESS && number == MPI_THREAD_MULTIPLE);
    choose_settings();
    CHECK(MPI_T_pvar_session_create(&session) == MPI_SUCCESS);
    MPI_T_pvar_handle limit = pvar("budget_limit", MPI_T_PVAR_CLASS_SIZE);
    MPI_T_pvar_handle sent = pvar("frames_sent", MPI_T_PVAR_CLASS_COUNTER);
    CHECK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES) == MPI_SUCCESS && value_of(limit) == 0);
    MPI_Count growth[2] = {0}, buffered[3] = {0}, peer[1] = {-1}, traffic[2] = {0};
    listen_for("budget_grown", growth);
    listen_for("send_buffered", buffered);
    listen_for("peer_met", peer);
    listen_for("engine_stops", traffic);

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(value_of(limit) == 1 << 20);
    CHECK(MPI_T_cvar_write(cvar("WEIR_MEMORY_STRICT"), &number) == MPI_T_ERR_CVAR_SET_NOT_NOW);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, make_and_free_handles, NULL) == 0);
    make_and_free_handles(NULL);
    CHECK(pthread_join(other, NULL) == 0);
    send_to_itself_first();
    const unsigned long long last_limit = value_of(limit);
    MPI_Finalize();

    CHECK(growth[0] == 1 << 20 && growth[1] >= 2 << 20 && growth[1] == (MPI_Count)last_limit);
    CHECK(buffered[0] == rank && buffered[1] == 6 && buffered[2] == 3 << 19);
    CHECK(peer[0] == 0 || peer[0] == 1);
    CHECK(traffic[0] > 0 && value_of(sent) == (unsigned long long)traffic[0]);
    CHECK(MPI_T_finalize() == MPI_SUCCESS);
    CHECK(MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
