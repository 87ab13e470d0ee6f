#include "events/journal/kafka/journal_consumer.hpp"

#include <numeric>
#include <utility>

#include <absl/strings/numbers.h>
#include <spdlog/spdlog.h>

#include "events/commit/redaction.hpp"
#include "events/journal/kafka/topics.hpp"
#include "events/support/buffers.hpp"

namespace waybill::kafka {
namespace {

using SeekTarget = JournalConsumer::Partition::SeekTarget;

/// Bounds one transaction, and so the delay of this node's own commits behind fetched ones.
constexpr std::size_t read_bytes_max = 4 << 20;
constexpr std::size_t copied_bytes_max = 256 << 10;
/// Stands for the offset of a commit that was read from a copy. Offsets derived from it stay negative.
constexpr std::int64_t unknown_offset = INT64_MIN / 2;
constexpr std::chrono::seconds catch_up_timeout{30};
/// Several metadata refreshes, so that a fetch has reached the partition's true leader.
constexpr std::chrono::seconds missing_head_timeout{30};

Client::Role get_journal_consumer_role() {
  return {.type = RD_KAFKA_CONSUMER,
          // Restarting a partition's fetch waits for the fetch in flight.
          .defaults = {{"fetch.wait.max.ms", "100"},
                       {"fetch.error.backoff.ms", "100"},
                       // A deposed leader answers fetches with no error, so only a refresh finds the new one.
                       {"topic.metadata.refresh.interval.ms", "5000"}},
          .required = {{"check.crcs", "true"},
                       {"auto.offset.reset", "error"},
                       {"enable.auto.commit", "false"},
                       {"enable.partition.eof", "true"},
                       {"isolation.level", "read_uncommitted"}}};
}

std::string_view get_key_text(const rd_kafka_message_t& record) {
  return {static_cast<const char*>(record.key), record.key_len};
}

}  // namespace

JournalConsumer::JournalConsumer(const KafkaSettings& settings, const std::function<void()>& on_ready)
    : topic_name_(get_journal_topic(settings)),
      consumer_(settings, get_journal_consumer_role()),
      queue_(rd_kafka_queue_new(consumer_.get()), on_ready),
      copy_queue_(rd_kafka_queue_new(consumer_.get()), on_ready) {}

JournalConsumer::~JournalConsumer() {
  for (ShardId shard = 0; shard < shard_count(); ++shard) set_fetching(shard, false);
}

void JournalConsumer::open_topic(ShardId shard_count) {
  topic_ = consumer_.open_topic(topic_name_);
  consumer_.fetch_metadata(topic_.get(), 1'000);
  partitions_.resize(shard_count);
}

void JournalConsumer::set_position(ShardId shard, const ShardHead& head, std::int64_t head_offset,
                                   std::int64_t obsolete_offset) {
  partitions_[shard] = {.head = head,
                        .head_offset = head_offset,
                        .next_offset = std::max<std::int64_t>(head_offset + 1, 0),
                        .obsolete_offset = obsolete_offset};
}

void JournalConsumer::catch_up(Admin& admin, ShardSet shards, const Progress& progress) {
  catching_up_ = true;
  for (bool needs_pass = shards.any(); std::exchange(needs_pass, false);) {
    read_until_offsets(shards, admin.query_end_offsets(topic_name_, shard_count(), catch_up_timeout, shards),
                       progress);
    for (const ShardId shard : list_shards(shards)) needs_pass |= pop_gap_flag(shard);
  }
  catching_up_ = false;
}

void JournalConsumer::set_copying(ShardId shard, bool is_copying) {
  Partition& partition = partitions_[shard];
  if (std::exchange(partition.is_copying, is_copying) == is_copying || !partition.is_fetching) return;
  // A fetch cannot change its queue.
  set_fetching(shard, false);
  set_fetching(shard, true);
}

bool JournalConsumer::has_reached(ShardId shard, std::int64_t offset) const {
  const Partition& partition = partitions_[shard];
  if (offset == 0 && partition.head.number == 0) return true;
  return partition.seek_target == SeekTarget::none && !partition.resume_offset &&
         partition.next_offset >= offset;
}

void JournalConsumer::require_no_missing_commit(ShardId shard, CommitNumber missing_commit) const {
  if (!missing_commit) return;
  throw CorruptionError(
      fmt::format("commit {} of shard {} is missing from topic {}, and no cleanup has trimmed it",
                  missing_commit, shard, topic_name_));
}

void JournalConsumer::read_until_offsets(ShardSet shards, const Offsets& end_offsets,
                                         const Progress& progress) {
  const std::int64_t total = std::accumulate(end_offsets.begin(), end_offsets.end(), std::int64_t{0});
  for (const ShardId shard : list_shards(shards)) {
    if (end_offsets[shard] < partitions_[shard].next_offset) throw make_diverged_topic_error(shard);
    set_fetching(shard, true);
  }
  std::pair<std::int64_t, std::uint64_t> progress_before{-1, 0};
  for (Time last_progress_at = now();;) {
    std::int64_t done = 0;
    for (const ShardId shard : list_shards(shards)) {
      if (has_reached(shard, 0)) done += std::min(partitions_[shard].next_offset, end_offsets[shard]);
    }
    if (const std::pair current{done, read_copy_count_}; std::exchange(progress_before, current) != current) {
      last_progress_at = now();
      if (progress) progress(done, total);
    }
    if (done == total) return;
    if (now() > last_progress_at + catch_up_timeout)
      check_error(RD_KAFKA_RESP_ERR__TIMED_OUT, "read topic " + topic_name_);
    poll_records(100);
    flush();
    maintain_wal();
  }
}

void JournalConsumer::set_fetching(ShardId shard, bool is_enabled) {
  Partition& partition = partitions_[shard];
  if (std::exchange(partition.is_fetching, is_enabled) == is_enabled) return;
  if (is_enabled) return start_fetching(shard, SeekTarget::head);
  rd_kafka_consume_stop(topic_.get(), shard);
}

void JournalConsumer::start_fetching(ShardId shard, SeekTarget seek_target) {
  Partition& partition = partitions_[shard];
  partition.seek_target = partition.head_offset < 0 ? SeekTarget::oldest : seek_target;
  partition.resume_offset.reset();
  // Unlike RD_KAFKA_OFFSET_BEGINNING, offset 0 needs no lookup. If it was deleted, `on_message` starts again.
  consume_from(shard, seek_target == SeekTarget::head ? std::max<std::int64_t>(partition.head_offset, 0)
                                                      : RD_KAFKA_OFFSET_BEGINNING);
}

void JournalConsumer::consume_from(ShardId shard, std::int64_t offset) {
  const Queue& queue = partitions_[shard].is_copying ? copy_queue_ : queue_;
  if (rd_kafka_consume_start_queue(topic_.get(), shard, offset, queue.get())) {
    check_error(rd_kafka_last_error(), "read topic " + topic_name_);
  }
}

bool JournalConsumer::poll_records(int timeout_ms) { return poll_queue(queue_, read_bytes_max, timeout_ms); }

bool JournalConsumer::poll_copied_records() { return poll_queue(copy_queue_, copied_bytes_max, 0); }

bool JournalConsumer::poll_queue(const Queue& queue, std::size_t bytes_max, int timeout_ms) {
  bool has_read = false;
  for (std::size_t bytes = 0; bytes < bytes_max; has_read = true) {
    const Message message(rd_kafka_consume_queue(queue.get(), has_read ? 0 : timeout_ms));
    if (!message) break;
    on_message(*message);
    bytes += message->len;
  }
  return has_read;
}

void JournalConsumer::on_message(const rd_kafka_message_t& message) {
  switch (message.err) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      return validate_record(message);
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      return on_partition_end(message.partition, message.offset);
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      // The oldest record distinguishes a rewritten topic from a truncated one.
      rd_kafka_consume_stop(topic_.get(), message.partition);
      return start_fetching(message.partition, SeekTarget::oldest);
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      throw std::runtime_error(fmt::format("cannot read partition {} of topic {}: {}", message.partition,
                                           topic_name_, rd_kafka_message_errstr(&message)));
    default:
      spdlog::warn("reading topic {}: {}", topic_name_, rd_kafka_message_errstr(&message));
  }
}

void JournalConsumer::on_partition_end(ShardId shard, std::int64_t offset) {
  Partition& partition = partitions_.at(shard);
  if (partition.seek_target == SeekTarget::head) return;
  if (partition.resume_offset) {
    partition.next_offset = *std::exchange(partition.resume_offset, std::nullopt);
    rd_kafka_consume_stop(topic_.get(), shard);
    return consume_from(shard, partition.next_offset);
  }
  if (partition.seek_target == SeekTarget::oldest) {
    if (partition.head.number) return handle_missing_head(shard);
    // A rewrite always leaves a commit.
    if (offset) {
      throw CorruptionError(
          fmt::format("every record in partition {} of topic {} has been deleted", shard, topic_name_));
    }
  }
  // The last offsets can be transaction markers, if the topic is a copy.
  partition.next_offset = std::max(partition.next_offset, offset);
}

/// The broker's log ends before the mirror's head. After a network partition that can be a deposed leader, so
/// a running node seeks the head again. It accepts no fetched record meanwhile.
void JournalConsumer::handle_missing_head(ShardId shard) {
  std::optional<Time>& since = partitions_[shard].head_missing_since;
  if (!since) since = now();
  if (catching_up_ || now() > *since + missing_head_timeout) throw make_diverged_topic_error(shard);
  rd_kafka_consume_stop(topic_.get(), shard);
  start_fetching(shard, SeekTarget::head);
}

void JournalConsumer::validate_record(const rd_kafka_message_t& record) {
  Partition& partition = partitions_.at(record.partition);
  // librdkafka repeats an offset lookup that a stop has interrupted, which can rewind a later fetch.
  if (partition.seek_target == SeekTarget::head && record.offset < partition.head_offset) return;
  const RecordKey key = RecordKey::parse(get_key_text(record));
  const CommitNumber number = key.number;
  const SeekTarget previous_target = std::exchange(partition.seek_target, SeekTarget::none);
  if (previous_target == SeekTarget::head &&
      (number != partition.head.number || parse_commit(record, number)->head().hash != partition.head.hash)) {
    throw make_diverged_topic_error(record.partition);
  }
  if (previous_target == SeekTarget::oldest && record.offset <= partition.head_offset)
    return handle_missing_head(record.partition);
  // A user's copy of a rewritten topic begins at offset 0.
  const bool is_next_record = record.offset <= partition.next_offset &&
                              (partition.next_offset || (key == RecordKey{1} && !partition.head.number));
  if (previous_target == SeekTarget::oldest && !is_next_record) partition.resume_offset = record.offset;
  partition.head_missing_since.reset();
  if (!partition.resume_offset) {
    if (record.offset < partition.next_offset) return;
    partition.next_offset = record.offset + 1;
  }
  if (key.rewrite) return handle_copy(record, key);
  if (partition.resume_offset) return;
  if (number == 0 && get_key_text(record) != barrier_key) {
    spdlog::warn("skipping offset {} in partition {} of topic {}, which waybill did not write", record.offset,
                 record.partition, topic_name_);
  }
  if (number <= partition.head.number) return;
  accept_commit(parse_commit(record, number), record.offset, record.offset);
}

void JournalConsumer::handle_copy(const rd_kafka_message_t& record, const RecordKey& key) {
  const ShardId shard = record.partition;
  Partition& partition = partitions_[shard];
  ++read_copy_count_;
  if (partition.resume_offset) {
    if (key.number == std::max(partition.head.number + 1, key.rewrite->first))
      accept_commit(parse_commit(record, key.number), unknown_offset,
                    std::min(key.rewrite->start_offset - 1, record.offset));
    return;
  }
  // The copy may have been made before the latest Redaction was applied.
  if (key.rewrite->start_offset <= partition.obsolete_offset) mark_obsolete(shard, record.offset);
  if (key.number != partition.head.number) return;
  // The head's own record is about to be deleted.
  if (parse_commit(record, key.number)->head().hash != partition.head.hash)
    throw make_diverged_topic_error(shard);
  partition.head_offset = record.offset;
  batch_.offset_entries.push_back({shard, key.number, record.offset, false});
}

CommitPtr JournalConsumer::parse_commit(const rd_kafka_message_t& record, CommitNumber number) const {
  const auto describe_record = [&] {
    return fmt::format("offset {} in partition {} of topic {}", record.offset, record.partition, topic_name_);
  };
  CommitPtr commit;
  try {
    commit =
        Commit::open(std::string(std::string_view(static_cast<const char*>(record.payload), record.len)));
  } catch (const CorruptionError& error) {
    throw CorruptionError(fmt::format("{}: {}", describe_record(), error.what()));
  }
  if (commit->header().shard_count() != shard_count())
    throw make_partition_count_error(shard_count(), commit->header().shard_count());
  if (commit->shard() != record.partition || commit->number() != number) {
    throw CorruptionError(
        fmt::format("{} holds commit {} of shard {}", describe_record(), commit->number(), commit->shard()));
  }
  return commit;
}

void JournalConsumer::accept_own_commit(const CommitPtr& commit, std::int64_t offset) {
  const Partition& partition = partitions_[commit->shard()];
  if (offset < partition.next_offset) throw make_diverged_topic_error(commit->shard());
  if (offset > partition.next_offset) return;
  // A fetch in flight may still be seeking the old head.
  if (partition.seek_target != SeekTarget::none) set_fetching(commit->shard(), false);
  accept_commit(commit, offset, offset);
}

void JournalConsumer::accept_commit(CommitPtr commit, std::int64_t offset, std::int64_t offset_max) {
  const ShardId shard = commit->shard();
  Partition& partition = partitions_[shard];
  const bool follows_gap = !commit->follows(partition.head);
  // The listener has received every commit so far, and cannot continue after a gap.
  if (follows_gap && !catching_up_ && !partition.is_copying) {
    throw CorruptionError(fmt::format("commit {} of shard {} is missing from topic {}",
                                      partition.head.number + 1, shard, topic_name_));
  }
  partition.has_found_gap |= follows_gap;
  const bool is_adjacent = offset < 0 ? partition.head_offset < 0 : offset == partition.head_offset + 1;
  if (follows_gap || !partition.head.number || !is_adjacent)
    batch_.offset_entries.push_back({shard, commit->number(), offset, follows_gap});
  if (!is_adjacent) partition.last_nonadjacent_commit = commit->number();
  commit->for_each_frame([&](const Frame& frame) {
    if (is_journal_redaction(frame) && !get_root<schema::Redaction>(frame.body).is_duplicate())
      mark_obsolete(shard, offset_max);
  });
  partition.head = commit->head();
  partition.head_missing_since.reset();
  partition.head_offset = offset;
  partition.next_offset = std::max(partition.next_offset, offset + 1);
  batch_.commits.push_back(std::move(commit));
}

void JournalConsumer::mark_obsolete(ShardId shard, std::int64_t offset) {
  if (offset <= partitions_[shard].obsolete_offset) return;
  partitions_[shard].obsolete_offset = offset;
  batch_.newly_obsolete_shards.insert(shard);
}

std::vector<CommitPtr> JournalConsumer::flush() {
  store_batch(batch_);
  return std::exchange(batch_, {}).commits;
}

CorruptionError JournalConsumer::make_partition_count_error(ShardId partitions,
                                                            ShardId original_partitions) const {
  return CorruptionError(fmt::format(
      "topic {} has {} partitions, but was created with {}; copy its records to a topic with that many",
      topic_name_, partitions, original_partitions));
}

CorruptionError JournalConsumer::make_diverged_topic_error(ShardId shard) const {
  return CorruptionError(
      fmt::format("topic {} lacks commits of shard {} that the data directory has: it was deleted, recreated "
                  "or truncated. Keep the directory, which may be the last copy; to continue with the "
                  "current topic, choose another with --data",
                  topic_name_, shard));
}

}  // namespace waybill::kafka
