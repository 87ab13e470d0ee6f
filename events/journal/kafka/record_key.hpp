// The keys of the journal topic's records that hold commits.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/commit/ids.hpp"

namespace waybill::kafka {

/// A rewrite copies a shard's commits from `first` on, and then deletes the records before `start_offset`.
struct Rewrite {
  CommitNumber first = 0;
  std::int64_t start_offset = 0;

  bool operator==(const Rewrite&) const = default;
};

/// `NUMBER` for a new commit, and `NUMBER/FIRST/START_OFFSET` for a copy.
struct RecordKey {
  CommitNumber number = 0;
  std::optional<Rewrite> rewrite;

  /// `number` is 0 if the record is not a commit.
  static RecordKey parse(std::string_view text);
  std::string to_string() const;
  bool operator==(const RecordKey&) const = default;
};

}  // namespace waybill::kafka
