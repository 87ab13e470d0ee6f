// Hashes a frame so that its erasure leaves the hash unchanged. docs/formats.md has the definition.
#pragma once

#include <span>

#include "events/commit/frame.hpp"

namespace waybill {

/// `frame` must be well formed, and still point into its commit.
Sha256 compute_frame_hash(const Frame& frame);

/// Zeroes the erasable bytes of a verified frame, and replaces its salt with their digest. Returns false if
/// the frame has no salt, and so nothing to erase.
bool erase_frame(std::span<char> frame);

}  // namespace waybill
