// The schema of DATA/journal.db, which holds the embedded journal or a node's Kafka mirror.
#pragma once

#include <filesystem>
#include <string>

#include "events/commit/commit.hpp"
#include "events/support/database.hpp"

namespace waybill {

inline constexpr int journal_file_format = 2;

/// Fixed when the file is created.
struct JournalIdentity {
  ShardId shard_count = 0;
  /// Random.
  std::string id;
  /// The Kafka topic that the file mirrors. Empty if it is the journal itself.
  std::string topic;
};

std::filesystem::path get_journal_path(const std::filesystem::path& data_directory);

/// The row of a commit in the table `commits`. A shard's rows are adjacent, and in order.
constexpr std::int64_t get_commit_row_id(ShardId shard, CommitNumber number) {
  return static_cast<std::int64_t>(std::uint64_t{shard} << 44 | number);
}

/// Creates the file atomically, so that a file without its tables is known to be corrupt. A new mirror has no
/// complete shard.
void create_journal_file(const std::filesystem::path& data_directory, ShardId shard_count,
                         const std::string& topic);

/// Prepares a format 1 file for format 2 commits. It keeps its `format` until it stores the first, so the
/// previous version can still open it. Does nothing to a newer file.
void prepare_for_format_2(Database& journal);

/// Lets a mirror that has every shard drop some.
void create_incomplete_shards_table(Database& journal);

/// Throws CorruptionError if the file is not a journal or has a newer format.
Database open_journal_file(const std::filesystem::path& data_directory, Database::Mode mode);

JournalIdentity read_journal_identity(Database& journal);
JournalIdentity read_journal_identity(const std::filesystem::path& data_directory);

/// The shards that the file has from their beginning. A cluster node's mirror may lack the others, or have a
/// part.
ShardSet read_complete_shards(Database& journal);
ShardSet read_complete_shards(const std::filesystem::path& data_directory);
/// Throws, naming the missing shards, unless every shard is complete.
void require_all_shards(const std::filesystem::path& data_directory);

}  // namespace waybill
