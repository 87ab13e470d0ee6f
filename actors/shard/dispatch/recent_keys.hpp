// A set that forgets its older keys, so that its memory is bounded.
#pragma once

#include <cstdint>
#include <utility>

#include <absl/container/flat_hash_set.h>

namespace waybill {

class RecentKeys {
 public:
  /// At least this many of the latest keys are kept.
  static constexpr std::size_t generation_size = 50'000;

  void add(std::uint64_t key) {
    if (current_.size() == generation_size) previous_ = std::exchange(current_, {});
    current_.insert(key);
  }
  bool contains(std::uint64_t key) const { return current_.contains(key) || previous_.contains(key); }

 private:
  absl::flat_hash_set<std::uint64_t> current_, previous_;
};

}  // namespace waybill
