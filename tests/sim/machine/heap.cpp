// A heap for one real thread, which is quicker than the C library's. AddressSanitizer brings its own.
#ifndef __SANITIZE_ADDRESS__
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tests/sim/machine/stand_in.h"

namespace rehome::sim {
namespace {

// It lies before its bytes, which are never given to a block of another size.
struct Block {
  Block* next_free;
  size_t size;
};

constexpr size_t grain = sizeof(Block);
constexpr size_t largest_small = 1024;
constexpr size_t heap_size = size_t{16} << 30U;

struct Heap {
  char* unused;
  char* end;
  std::array<Block*, largest_small / grain + 64> free;

  Block*& free_of(size_t size) {
    return free[size <= largest_small ? size / grain : largest_small / grain + std::bit_width(size)];
  }

  Block* extend(size_t size, size_t alignment) {
    if (unused == nullptr) {
      void* mapped = ::mmap(nullptr, heap_size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (mapped == MAP_FAILED) std::abort();
      unused = static_cast<char*>(mapped);
      end = unused + heap_size;
    }
    unused += -(reinterpret_cast<size_t>(unused) + grain) % alignment;
    if (std::cmp_less(end - unused, grain + size)) std::abort();
    return reinterpret_cast<Block*>(std::exchange(unused, unused + grain + size));
  }

  void* take(size_t wanted, size_t alignment = grain) {
    if (wanted > heap_size) return nullptr;
    const size_t size =
        wanted <= largest_small ? (wanted + grain - 1) / grain * grain : std::bit_ceil(wanted);
    Block*& first = free_of(size);
    Block* block = first != nullptr && alignment <= grain ? std::exchange(first, first->next_free)
                                                          : extend(size, alignment);
    block->size = size;
    return block + 1;
  }
};

constinit Heap heap{};

Block* block_of(void* bytes) { return static_cast<Block*>(bytes) - 1; }

}  // namespace

STAND_IN(void*, malloc, (size_t size)) { return heap.take(size); }
STAND_IN(void*, aligned_alloc, (size_t alignment, size_t size)) { return heap.take(size, alignment); }
STAND_IN(void*, memalign, (size_t alignment, size_t size)) { return heap.take(size, alignment); }
STAND_IN(int, posix_memalign, (void** bytes, size_t alignment, size_t size)) {
  *bytes = heap.take(size, alignment);
  return *bytes != nullptr ? 0 : ENOMEM;
}
STAND_IN(size_t, malloc_usable_size, (void* bytes)) { return bytes != nullptr ? block_of(bytes)->size : 0; }

STAND_IN(void, free, (void* bytes)) {
  if (bytes == nullptr) return;
  Block* block = block_of(bytes);
  block->next_free = std::exchange(heap.free_of(block->size), block);
}

STAND_IN(void*, calloc, (size_t count, size_t each)) {
  void* bytes = each == 0 || count <= heap_size / each ? heap.take(count * each) : nullptr;
  return bytes != nullptr ? std::memset(bytes, 0, count * each) : nullptr;
}

STAND_IN(void*, realloc, (void* bytes, size_t size)) {
  if (bytes == nullptr) return heap.take(size);
  if (size <= block_of(bytes)->size) return bytes;
  void* moved = heap.take(size);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, bytes, block_of(bytes)->size);
  stand_in_free(bytes);
  return moved;
}

}  // namespace rehome::sim
#endif
