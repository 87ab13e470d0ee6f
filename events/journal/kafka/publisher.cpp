#include "events/journal/kafka/publisher.hpp"

#include <ranges>

#include <spdlog/spdlog.h>

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {
namespace {

/// Events accumulate for this long, because each batch costs the broker as much as hundreds of events.
constexpr std::chrono::milliseconds publish_interval{50};
constexpr std::chrono::seconds offset_commit_interval{1};
/// Kafka expires committed offsets that are not renewed, after a week by default.
constexpr std::chrono::minutes offset_renewal_interval{10};
constexpr std::chrono::seconds publish_retry_delay{3};
constexpr std::chrono::seconds stop_timeout{2};

Client::Role get_progress_role(const KafkaSettings& settings) {
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"coordinator.query.interval.ms", "10000"}},
          .required = {{"group.id", settings.topic_prefix + ".published"}, {"enable.auto.commit", "false"}}};
}

PartitionList make_partition_list(const KafkaSettings& settings, ShardId shard) {
  PartitionList list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), get_journal_topic(settings).c_str(), shard);
  return list;
}

}  // namespace

Publisher::Publisher(KafkaSettings settings, Admin& admin, const std::filesystem::path& data_directory,
                     ShardId shard_count, const RecordContent& content)
    : settings_(std::move(settings)),
      progress_(settings_, get_progress_role(settings_)),
      shards_(shard_count),
      main_publisher_(settings_, admin, data_directory, deadline_, TopicCreation::disabled, content),
      retry_publisher_(settings_, admin, data_directory, deadline_, TopicCreation::enabled, content) {
  // Rejects an invalid [kafka] setting at the start, and not at the first event.
  const EventProducer validated(settings_, admin, TopicCreation::disabled);
  thread_ = std::thread([this] { run(); });
  retry_thread_ = std::thread([this] { run_retries(); });
}

void Publisher::stop() {
  if (!thread_.joinable()) return;
  deadline_ = now() + stop_timeout;
  signal_.close();
  thread_.join();
  has_main_thread_ended_ = true;
  retry_thread_.join();
  for (ShardId id = 0; id < shards_.size(); ++id) {
    update_published(id);
    record_progress(id);
  }
}

void Publisher::set_shards(ShardSet shards) { owned_ = shards; }

void Publisher::set_head(ShardId shard, CommitNumber number) { shards_[shard].head = number; }

void Publisher::run() {
  for (bool is_last_pass = false; now() < deadline_.load();) {
    const bool has_more = publish_owned_shards();
    if (is_last_pass && !has_more) break;
    is_last_pass = signal_.is_closed();
    if (!has_more) signal_.pop_all(publish_interval);
    while (const Message error{rd_kafka_consumer_poll(progress_.get(), 0)}) {
      spdlog::warn("cannot commit the publisher's offsets: {}", rd_kafka_message_errstr(error.get()));
    }
  }
}

bool Publisher::publish_owned_shards() {
  bool has_more = false;
  for (ShardId id = 0; id < shards_.size() && now() < deadline_.load(); ++id) {
    Shard& shard = shards_[id];
    if (!owned_.load()[id]) {
      record_progress(id);
      unload_shard(id);
      continue;
    }
    if (now() < shard.retry_at) continue;
    try {
      if (!shard.loaded) load_progress(id);
      const CommitNumber head = shard.head;
      rejoin_streams(id);
      publish_batch(id);
      update_published(id);
      has_more |= shard.scanned < head;
      if (now() > shard.recorded_at + offset_commit_interval) record_progress(id);
    } catch (const std::runtime_error& error) {
      spdlog::warn("cannot publish the events of shard {}, and will retry: {}", id, error.what());
      shard.retry_at = now() + publish_retry_delay;
      unload_shard(id);
    }
  }
  return has_more;
}

void Publisher::load_progress(ShardId id) {
  const PartitionList list = make_partition_list(settings_, id);
  const auto error = rd_kafka_committed(progress_.get(), list.get(), 2'000);
  check_error(error ? error : list->elems[0].err,
              "read the offsets of group " + settings_.topic_prefix + ".published");
  Shard& shard = shards_[id];
  shard.recorded = std::max<std::int64_t>(list->elems[0].offset, 0);
  shard.recorded_at = now() - offset_renewal_interval;
  shard.published = std::max(shard.published.load(), shard.recorded);
  const std::lock_guard lock(mutex_);
  shard.scanned = shard.published;
  shard.loaded = true;
}

void Publisher::unload_shard(ShardId id) {
  const std::lock_guard lock(mutex_);
  shards_[id].lagging_streams.clear();
  shards_[id].loaded = false;
}

// Under load the retry thread never reaches `scanned`, which keeps advancing, so this thread closes the gap.
void Publisher::rejoin_streams(ShardId id) {
  Shard& shard = shards_[id];
  for (std::unique_lock lock(mutex_);;) {
    RangePublisher::StreamOffsets offsets;
    std::erase_if(shard.lagging_streams, [&](const auto& entry) {
      const auto& [stream, cursor] = entry;
      if (cursor.state != RetryCursor::State::rejoining) return false;
      if (cursor.published < shard.scanned) offsets.emplace(stream, cursor.published);
      return cursor.published >= shard.scanned;
    });
    if (offsets.empty()) return;
    lock.unlock();
    const auto result = main_publisher_.publish_streams(id, offsets, shard.scanned);
    lock.lock();
    for (const auto& [stream, offset] : offsets) {
      RetryCursor& cursor = shard.lagging_streams.at(stream);
      if (result.errors.contains(stream)) {
        cursor.state = RetryCursor::State::lagging;
      } else {
        cursor.published = std::max(offset, result.last_commit);
      }
    }
  }
}

void Publisher::publish_batch(ShardId id) {
  Shard& shard = shards_[id];
  if (shard.scanned >= shard.head) return;
  std::unique_lock lock(mutex_);
  const auto skipped_streams = shard.lagging_streams;
  lock.unlock();
  const auto result = main_publisher_.publish_range(
      id, shard.scanned, shard.head,
      [&](std::string_view stream, CommitNumber) { return !skipped_streams.contains(stream); });
  lock.lock();
  // One topic's error also fails the pending writes of others, so only a retry shows which is blocked.
  for (const auto& [stream, error] : result.errors)
    shard.lagging_streams[stream] = {.published = shard.scanned};
  shard.scanned = result.last_commit;
}

void Publisher::update_published(ShardId id) {
  const std::lock_guard lock(mutex_);
  Shard& shard = shards_[id];
  if (!shard.loaded) return;
  CommitNumber published = shard.scanned;
  for (const auto& [stream, cursor] : shard.lagging_streams)
    published = std::min(published, cursor.published);
  shard.published = published;
}

void Publisher::run_retries() {
  while (now() < deadline_.load()) {
    const bool is_last_pass = has_main_thread_ended_;
    bool has_more = false;
    for (ShardId id = 0; id < shards_.size(); ++id) has_more |= retry_shard(id);
    if (has_more) continue;
    if (is_last_pass) return;
    std::this_thread::sleep_for(publish_interval);
  }
}

bool Publisher::retry_shard(ShardId id) {
  using enum RetryCursor::State;
  // The first has the lagging streams, and each other one stream.
  std::vector<RangePublisher::StreamOffsets> groups(1);
  std::unique_lock lock(mutex_);
  for (const auto& [stream, cursor] : shards_[id].lagging_streams) {
    const bool is_main_thread_responsible = cursor.state == rejoining && !has_main_thread_ended_;
    if (is_main_thread_responsible || cursor.published >= shards_[id].scanned || now() < cursor.retry_at)
      continue;
    (cursor.state == isolated || cursor.state == blocked ? groups.emplace_back() : groups.front())
        .emplace(stream, cursor.published);
  }
  lock.unlock();
  if (groups.front().empty()) groups.erase(groups.begin());
  for (const auto& offsets : groups) {
    if (now() < deadline_.load()) retry_streams(id, offsets);
  }
  return !groups.empty();
}

void Publisher::retry_streams(ShardId id, const RangePublisher::StreamOffsets& offsets) {
  using enum RetryCursor::State;
  std::unique_lock lock(mutex_);
  const CommitNumber last = shards_[id].scanned;
  lock.unlock();
  RangePublisher::Result result;
  try {
    result = retry_publisher_.publish_streams(id, offsets, last);
  } catch (const std::runtime_error& error) {
    for (const auto& [stream, offset] : offsets) result.errors[stream] = error.what();
  }
  lock.lock();
  for (const auto& [stream, offset] : offsets) {
    const auto entry = shards_[id].lagging_streams.find(stream);
    // The shard may have been unloaded meanwhile.
    if (entry == shards_[id].lagging_streams.end() || entry->second.published != offset) continue;
    RetryCursor& cursor = entry->second;
    const auto error = result.errors.find(stream);
    if (error == result.errors.end()) {
      if (cursor.is_blocked())
        spdlog::info("topic {} accepts events again", get_stream_topic(settings_, stream));
      cursor = {std::max(offset, result.last_commit), result.last_commit >= last ? rejoining : lagging};
    } else if (offsets.size() > 1) {
      cursor.state = isolated;
    } else {
      cursor.retry_at = now() + publish_retry_delay;
      if (std::exchange(cursor.state, blocked) == blocked) continue;
      spdlog::warn(
          "cannot write to topic {}: {}. Its events wait in the journal, and no cleanup removes their tasks",
          get_stream_topic(settings_, stream), error->second);
    }
  }
}

bool Publisher::has_published(ShardId id, std::string_view stream, CommitNumber number) const {
  const std::lock_guard lock(mutex_);
  const Shard& shard = shards_[id];
  if (!shard.loaded) return shard.published >= number;
  const auto lagging = shard.lagging_streams.find(stream);
  return (lagging == shard.lagging_streams.end() ? shard.scanned : lagging->second.published) >= number;
}

std::size_t Publisher::count_blocked_topics() const {
  const std::lock_guard lock(mutex_);
  std::size_t count = 0;
  for (const Shard& shard : shards_)
    count += std::ranges::count_if(shard.lagging_streams | std::views::values, &RetryCursor::is_blocked);
  return count;
}

// If this fails, the next owner only publishes more duplicates.
void Publisher::record_progress(ShardId id) {
  Shard& shard = shards_[id];
  if (!shard.loaded) return;
  if (shard.published == shard.recorded && now() < shard.recorded_at + offset_renewal_interval) return;
  const PartitionList list = make_partition_list(settings_, id);
  list->elems[0].offset = static_cast<std::int64_t>(shard.published);
  rd_kafka_commit(progress_.get(), list.get(), /*async=*/1);
  shard.recorded = shard.published;
  shard.recorded_at = now();
}

}  // namespace waybill::kafka
