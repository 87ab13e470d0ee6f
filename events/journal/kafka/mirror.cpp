#include "events/journal/kafka/mirror.hpp"

#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_reader.hpp"

namespace waybill::kafka {

Mirror::Mirror(const KafkaSettings& settings, Admin& admin, const std::filesystem::path& data_directory,
               ShardId shard_count, std::function<void()> on_ready)
    : JournalConsumer(settings, std::move(on_ready)) {
  open_store(settings, admin, data_directory, shard_count);
  open_topic(identity().shard_count);
  deleting_shards_ = store_->read_deleting_shards();
  const auto reader = open_journal_reader(data_directory);
  for (const ShardId shard : list_shards(get_all_shards() & ~deleting_shards_)) {
    const ShardHead head = reader->read_head(shard);
    if (head.number == 0) continue;
    set_position(shard, head, store_->get_record_offset(shard, head.number),
                 store_->get_obsolete_offset(shard));
  }
}

void Mirror::open_store(const KafkaSettings& settings, Admin& admin,
                        const std::filesystem::path& data_directory, ShardId shard_count) {
  // Validate the data directory first, so that a wrong one creates no topic.
  if (std::filesystem::exists(get_journal_path(data_directory))) {
    store_ = std::make_unique<CommitStore>(data_directory, 0, topic_name());
    if (!admin.find_topic(topic_name())) throw make_diverged_topic_error(0);
  }
  shard_count = open_journal_topic(admin, settings, store_ ? 0 : shard_count);
  if (!store_) store_ = std::make_unique<CommitStore>(data_directory, shard_count, topic_name());
  if (identity().shard_count != shard_count)
    throw make_partition_count_error(shard_count, identity().shard_count);
}

void Mirror::mark_complete(ShardSet shards) {
  store_->delete_trimmed_commits();
  for (const ShardId shard : list_shards(shards)) {
    require_no_missing_commit(shard, store_->find_missing_commit(shard));
    set_copying(shard, false);
  }
  store_->mark_complete(shards);
}

void Mirror::begin_deletion(ShardId shard) {
  set_fetching(shard, false);
  set_copying(shard, false);
  set_position(shard, {}, -1);
  store_->begin_deletion(shard);
  deleting_shards_.set(shard);
}

bool Mirror::delete_next_slice() {
  if (deleting_shards_.none()) return false;
  const ShardId shard = list_shards(deleting_shards_).front();
  deleting_shards_[shard] = !store_->delete_next_slice(shard);
  return !deleting_shards_[shard];
}

void Mirror::store_batch(const Batch& batch) {
  for (const ShardId shard : batch.newly_obsolete_shards)
    store_->set_obsolete_offset(shard, partition(shard).obsolete_offset);
  if (!batch.commits.empty() || !batch.offset_entries.empty())
    store_->store(batch.commits, batch.offset_entries);
}

}  // namespace waybill::kafka
