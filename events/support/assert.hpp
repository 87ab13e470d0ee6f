// Checks invariants, in release builds too.
#pragma once

#include <source_location>

namespace waybill {

/// Throws std::logic_error. A shard that catches it discards its memory and is loaded again from the journal.
[[noreturn]] void fail_assertion(const char* condition, const char* message,
                                 std::source_location location = std::source_location::current());

#define WAYBILL_ASSERT(condition, message) \
  ((condition) ? void() : ::waybill::fail_assertion(#condition, message))

}  // namespace waybill
