// A set of positions, stored as ranges.
#pragma once

#include <algorithm>
#include <vector>

#include "events/commit/frame.hpp"

namespace waybill {

class PositionSet {
 public:
  PositionSet() = default;
  /// The ranges may overlap, and be in any order.
  explicit PositionSet(std::vector<PositionRange> ranges) {
    std::ranges::sort(ranges, {}, &PositionRange::begin);
    for (const PositionRange& range : ranges) {
      if (ranges_.empty() || ranges_.back().end() < range.begin()) {
        ranges_.push_back(range);
      } else {
        ranges_.back() = {ranges_.back().begin(), std::max(ranges_.back().end(), range.end())};
      }
    }
  }

  bool contains(const PositionRange& range) const {
    const auto next = std::ranges::upper_bound(ranges_, range.begin(), {}, &PositionRange::begin);
    return next != ranges_.begin() && std::prev(next)->end() >= range.end();
  }

  /// Sorted. No two touch.
  const std::vector<PositionRange>& ranges() const { return ranges_; }

 private:
  std::vector<PositionRange> ranges_;
};

}  // namespace waybill
