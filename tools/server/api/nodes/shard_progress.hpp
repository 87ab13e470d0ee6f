// How far a node has got with each shard, and the text in which nodes exchange that.
#pragma once

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "projections/runtime/views.hpp"
#include "tools/server/engine/shard_access.hpp"

namespace waybill::api {

/// Both are 0 for a shard that the node does not keep.
struct ShardProgress {
  CommitNumber stored = 0, applied = 0;
};

inline std::string format_progress(const ShardAccess& shards) {
  std::string text;
  for (ShardId shard = 0; shard < shards.journal.shard_count(); ++shard)
    text +=
        fmt::format("{} {} ", shards.views.get_stored_commit(shard), shards.views.get_applied_commit(shard));
  return text;
}

/// By shard. Empty if `text` is not the result of `format_progress`.
inline std::vector<ShardProgress> parse_progress(const std::string& text) {
  const std::vector<std::string> fields = absl::StrSplit(text, ' ', absl::SkipEmpty());
  std::vector<ShardProgress> progress(fields.size() / 2);
  for (std::size_t shard = 0; shard < progress.size(); ++shard) {
    if (!absl::SimpleAtoi(fields[2 * shard], &progress[shard].stored) ||
        !absl::SimpleAtoi(fields[2 * shard + 1], &progress[shard].applied))
      return {};
  }
  return progress;
}

}  // namespace waybill::api
