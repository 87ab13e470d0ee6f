// Starts loading memory into the CPU cache, so that the cache misses of several objects overlap.
#pragma once

#include <cstddef>

namespace waybill {

inline void prefetch_bytes(const void* address, std::size_t byte_count) {
  constexpr std::size_t cache_line_bytes = 64;
  for (std::size_t offset = 0; offset < byte_count; offset += cache_line_bytes)
    __builtin_prefetch(static_cast<const char*>(address) + offset);
}

}  // namespace waybill
