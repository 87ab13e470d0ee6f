// Verifies a journal's integrity, and that the stored views equal its replay.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "projections/state_store/view_file.hpp"
#include "tools/server/audit/journal_scanner.hpp"

namespace waybill::audit {

/// A commit whose hash covers all earlier commits of its shard. The text form is SHARD:NUMBER:HASH.
struct Checkpoint {
  ShardId shard = 0;
  CommitNumber number = 0;
  /// In hex.
  std::string hash;

  static std::optional<Checkpoint> parse(std::string_view text);
  std::string to_string() const;
};

/// A read snapshot of one shard's views.
struct StoredShardViews {
  StoredShardViews(const std::filesystem::path& views_path, ShardId shard);

  std::filesystem::path path;
  ViewFile file;
  Transaction transaction;
  ShardHead head;
};
using StoredViews = std::map<ShardId, StoredShardViews>;

/// Opens the views that `data_directory` has. Call it before opening the journal, so that the journal is not
/// behind them.
StoredViews open_stored_views(const std::filesystem::path& data_directory);

struct VerificationResult {
  std::uint64_t commits = 0, events = 0;
  /// One for each shard that has commits.
  std::vector<Checkpoint> heads;
};

/// Throws, naming the first incorrect commit or row. Builds views in
/// `temporary_directory`.
VerificationResult verify(JournalScanner& scanner, StoredViews& stored,
                          const std::vector<Checkpoint>& saved_heads,
                          const std::filesystem::path& temporary_directory);

}  // namespace waybill::audit
