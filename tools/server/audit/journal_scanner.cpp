#include "tools/server/audit/journal_scanner.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/journal/sqlite/journal_reader.hpp"

namespace waybill::audit {

JournalScanner::JournalScanner(const std::filesystem::path& data_directory, Progress progress,
                               const CommitRestorer& restore_commit)
    : reader_(open_journal_reader(data_directory, restore_commit)),
      relocation_reader_(open_journal_reader(data_directory, restore_commit)),
      shards_(read_journal_identity(data_directory).shard_count),
      progress_(std::move(progress)) {
  require_all_shards(data_directory);
  for (ShardId id = 0; id < shard_count(); ++id) {
    Shard& shard = shards_[id];
    shard.base = shard.current = reader_->read_base(id);
    shard.end = reader_->read_head(id);
    total_ += shard.end.number - shard.current.number;
  }
}

void JournalScanner::for_each_relocated_frame(ShardId shard,
                                              const std::function<void(const Frame&)>& visit) const {
  relocation_reader_->for_each_relocated_frame(shard, base(shard).number, visit);
}

CommitPtr JournalScanner::next() {
  Shard* oldest = nullptr;
  for (ShardId id = 0; id < shard_count(); ++id) {
    const Commit* commit = peek_commit(id);
    if (commit && (!oldest || commit->header().at() < oldest->next_commit->header().at()))
      oldest = &shards_[id];
  }
  if (!oldest) return nullptr;
  oldest->current = oldest->next_commit->head();
  archive_references_.add_commit(*oldest->next_commit);
  progress_(++done_, total_);
  return std::exchange(oldest->next_commit, nullptr);
}

const Commit* JournalScanner::peek_commit(ShardId id) {
  Shard& shard = shards_[id];
  if (shard.current.number >= std::min(shard.end.number, shard.limit)) return nullptr;
  if (shard.next_commit) return shard.next_commit.get();
  shard.next_commit = reader_->read_commit(id, shard.current.number + 1);
  shard.next_commit->require_follows(shard.current);
  if (shard.next_commit->header().shard_count() != shard_count()) {
    throw CorruptionError(
        fmt::format("the journal is corrupt: its metadata has shard count {}, but its commits have {}",
                    shard_count(), shard.next_commit->header().shard_count()));
  }
  return shard.next_commit.get();
}

}  // namespace waybill::audit
