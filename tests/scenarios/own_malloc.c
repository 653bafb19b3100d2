// A replacement allocator, to be preloaded. Its blocks and the C library's do not mix: free aborts on a foreign one.

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void* __libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void* memory);

typedef struct {
    void* start;
    size_t bytes;
    uint64_t mark;
} Header;

static const uint64_t own_mark = 0x6f776e20626c6f63;

static Header* header_of(void* memory) {
    Header* header = (Header*)memory - 1;
    if (header->mark != own_mark) abort();
    return header;
}

void* memalign(size_t alignment, size_t bytes) {
    const size_t lead = alignment > 32 ? alignment : 32;
    char* start = bytes <= SIZE_MAX - lead ? __libc_memalign(lead, lead + bytes) : NULL;
    if (start == NULL) return NULL;
    ((Header*)(start + lead))[-1] = (Header){start, bytes, own_mark};
    return start + lead;
}

void free(void* memory) {
    if (memory == NULL) return;
    Header* header = header_of(memory);
    header->mark = 0;
    __libc_free(header->start);
}

void* malloc(size_t bytes) { return memalign(1, bytes); }
void* aligned_alloc(size_t alignment, size_t bytes) { return memalign(alignment, bytes); }
size_t malloc_usable_size(void* memory) { return memory == NULL ? 0 : header_of(memory)->bytes; }

int posix_memalign(void** memory, size_t alignment, size_t bytes) {
    *memory = memalign(alignment, bytes);
    return *memory == NULL ? ENOMEM : 0;
}

void* calloc(size_t count, size_t size) {
    size_t bytes = 0;
    void* memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : memalign(1, bytes);
    return memory == NULL ? NULL : memset(memory, 0, bytes);
}

void* realloc(void* old, size_t bytes) {
    void* memory = memalign(1, bytes);
    if (memory == NULL || old == NULL) return memory;
    const size_t old_bytes = header_of(old)->bytes;
    memcpy(memory, old, old_bytes < bytes ? old_bytes : bytes);
    free(old);
    return memory;
}

/// Shows the test that the library was loaded.
__attribute__((constructor)) static void report_loaded(void) {
    static const char line[] = "own malloc\n";
    if (write(STDOUT_FILENO, line, sizeof line - 1) < 0) abort();
}
