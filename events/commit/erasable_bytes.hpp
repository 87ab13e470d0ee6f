// Which bytes of a frame can hold a customer's data.
//
// The hashes depend on this. A field may be added to it only together with the field itself.
#pragma once

#include <string_view>

#include <absl/container/inlined_vector.h>

#include "events/commit/frame.hpp"

namespace waybill {

/// Substrings of `body`. A string's range includes its length, so a string of zeros reads as an empty one.
using ErasableRanges = absl::InlinedVector<std::string_view, 8>;
ErasableRanges list_erasable_ranges(FrameKind kind, std::string_view body);

/// Whether `list_erasable_ranges` can read `body`, which may come from anywhere.
bool is_well_formed(FrameKind kind, std::string_view body);

}  // namespace waybill
