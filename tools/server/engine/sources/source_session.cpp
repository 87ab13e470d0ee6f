#include "tools/server/engine/sources/source_session.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <ranges>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "actors/backpressure.hpp"
#include "actors/node/node.hpp"
#include "events/journal/kafka/topic_reader.hpp"
#include "events/source/offsets.hpp"
#include "events/support/mailbox.hpp"
#include "projections/entities/account_cache.hpp"

namespace waybill {
namespace {

constexpr std::size_t source_batch_tasks_max = 1'000;
constexpr std::size_t source_batch_bytes_max = 1 << 20;
constexpr std::size_t source_batches_in_flight_max = 4;
/// Between the batches of a source that is ahead of its workers. A task that ends while it is still in the
/// CPU cache, and before the views are written, costs about a sixth less.
constexpr Millis source_batch_interval_ms = 25;
constexpr Millis source_refresh_interval_ms = 1'000;
/// A paused source asks its shard again after a delay that doubles between these bounds.
constexpr Millis source_probe_delay_min_ms = 10, source_probe_delay_max_ms = 500;
/// Bounds the time in which a session notices that it must end.
constexpr Millis source_wait_max_ms = 100;

bool is_same_position(const schema::SourceOffset& left, const schema::SourceOffset& right) {
  return left.offset() == right.offset() && left.record_offset() == right.record_offset();
}

class SourceSession {
 public:
  SourceSession(SourceContext& context, ShardId shard, const std::function<bool()>& should_continue)
      : context_(context), settings_(context.settings), shard_(shard), should_continue_(should_continue) {}

  void run() {
    if (!load_offsets()) return;
    reader_.emplace(settings_.kafka, settings_.mapping.topic, context_.group,
                    [replies = replies_] { replies->wake(); });
    const std::vector<kafka::OffsetRange> ranges = reader_->query_offset_ranges();
    if (ranges.size() > partitions_.size()) {
      send_batch(make_initial_entries(ranges));
      if (!load_offsets()) return;
    }
    assign_partitions(ranges);

    while (is_active()) {
      if (context_.clock.steady() >= next_refresh_at_) refresh_ranges();
      if (settings_.mapping.is_ordered) {
        check_keyed_jobs_in_home_shard(*context_.accounts.get_placement(settings_.domain),
                                       settings_.mapping.task.service, "ordered");
      }
      publish_state();
      if (is_paused()) {
        probe_shard();
        handle_replies(std::min(probe_delay_ms_, source_wait_max_ms));
      } else if (const Millis delay_ms = next_batch_at_ - context_.clock.steady();
                 intake_.is_ahead && delay_ms > 0) {
        handle_replies(delay_ms);
      } else {
        next_batch_at_ = context_.clock.steady() + source_batch_interval_ms;
        handle_replies(read_batch() ? 0 : source_wait_max_ms);
      }
    }
  }

 private:
  struct Partition {
    /// What the shard has acknowledged, and what it will have after the batches in flight.
    schema::SourceOffset stored, sent;
    bool is_lost = false;
    /// Absent if the topic no longer has the partition.
    std::optional<kafka::OffsetRange> range;
  };

  /// What a batch stores, which applies once it is acknowledged.
  struct PendingBatch {
    std::map<std::int32_t, schema::SourceOffset> offsets;
    std::size_t record_count = 0, unusable_record_count = 0;
  };

  bool is_active() const { return !needs_new_session_ && should_continue_(); }
  bool is_paused() const { return !intake_.pause_reason.empty() || !intake_.target_error.empty(); }

  /// Returns false if the session ends first.
  bool load_offsets() {
    send_batch(settings_.make_ingest());
    while (!pending_.empty()) {
      if (!is_active()) return false;
      handle_replies(source_wait_max_ms);
    }
    partitions_.clear();
    for (const schema::SourceOffset& offset : intake_.offsets) partitions_.push_back({offset, offset});
    publish_partitions();
    return true;
  }

  schema::IngestT make_initial_entries(const std::vector<kafka::OffsetRange>& ranges) const {
    if (ranges.size() > source_partitions_max) {
      throw std::runtime_error(fmt::format("topic {} has {} partitions, and a source reads at most {}",
                                           settings_.mapping.topic, ranges.size(), source_partitions_max));
    }
    schema::IngestT ingest = settings_.make_ingest();
    for (std::size_t index = partitions_.size(); index < ranges.size(); ++index) {
      const std::int64_t start = settings_.starts_at_latest ? ranges[index].end : ranges[index].start;
      // Every record of a partition that was added later is newer than the source's start.
      add_entry(ingest, no_offset, make_initial_offset(index, partitions_.empty() ? start : 0));
    }
    return ingest;
  }

  static schema::SourceEntryT& add_entry(schema::IngestT& ingest, std::int64_t expected_offset,
                                         const schema::SourceOffset& next) {
    schema::SourceEntryT& entry = *ingest.entries.emplace_back(std::make_unique<schema::SourceEntryT>());
    entry.expected_offset = expected_offset;
    entry.next = next;
    return entry;
  }

  void assign_partitions(const std::vector<kafka::OffsetRange>& ranges) {
    std::vector<kafka::PartitionOffset> starts;
    for (std::size_t index = 0; index < ranges.size(); ++index) {
      Partition& partition = partitions_.at(index);
      const schema::SourceOffset& stored = partition.stored;
      const auto [start, end] = *(partition.range = ranges[index]);
      const auto replaced = context_.replaced_offsets.find(stored.partition());
      if (replaced != context_.replaced_offsets.end() && !is_same_position(replaced->second, stored))
        context_.replaced_offsets.erase(replaced);
      if (stored.offset() > end) context_.replaced_offsets[stored.partition()] = stored;
      partition.is_lost = stored.offset() < start || context_.replaced_offsets.contains(stored.partition());
      if (partition.is_lost) {
        if (loss_.empty()) loss_ = describe_loss(partition);
      } else {
        // The last stored record is fetched again, for `check_repeated_record`.
        starts.push_back(
            {stored.partition(), stored.record_offset() >= start ? stored.record_offset() : stored.offset()});
      }
    }
    partition_count_ = ranges.size();
    reader_->assign_partitions(starts);
    publish_partitions();
  }

  std::string describe_loss(const Partition& partition) const {
    const std::int64_t offset = partition.stored.offset();
    return fmt::format(
        "topic {} no longer has offset {} of partition {}: {}. `waybill source skip` continues at the "
        "partition's first offset",
        settings_.mapping.topic, offset, partition.stored.partition(),
        offset < partition.range->start ? fmt::format("offsets {} to {} were deleted before they were read",
                                                      offset, partition.range->start - 1)
                                        : "the topic was recreated or truncated");
  }

  void refresh_ranges() {
    const std::vector<kafka::OffsetRange> ranges = reader_->query_offset_ranges();
    next_refresh_at_ = context_.clock.steady() + source_refresh_interval_ms;
    if (ranges.size() != partition_count_) return void(needs_new_session_ = true);

    std::vector<kafka::PartitionOffset> offsets;
    for (std::size_t index = 0; index < ranges.size(); ++index) {
      Partition& partition = partitions_[index];
      partition.range = ranges[index];
      if (partition.is_lost) continue;
      offsets.push_back({partition.stored.partition(), partition.stored.offset()});
      // A paused source polls no fetch error, so it would not notice that its next record has been deleted.
      needs_new_session_ |= partition.sent.offset() > ranges[index].end ||
                            (is_paused() && partition.sent.offset() < ranges[index].start);
    }
    if (std::exchange(has_uncommitted_offsets_, false)) reader_->commit_to_group(offsets);
    // The reply reveals a skip.
    if (!loss_.empty() && pending_.empty()) send_batch(settings_.make_ingest());
    publish_partitions();
  }

  /// Returns whether more records may be waiting.
  bool read_batch() {
    if (pending_.size() >= source_batches_in_flight_max) return false;
    schema::IngestT ingest = settings_.make_ingest();
    std::size_t bytes = 0;
    const auto add_record = [&](const Record& record) {
      Partition& partition = partitions_.at(record.partition);
      if (record.offset < partition.sent.offset()) return check_repeated_record(partition, record);
      schema::SourceEntryT& entry =
          advance_partition(ingest, {record.partition, record.offset + 1, record.offset, record.timestamp});
      map_record(settings_.mapping, record, entry);
      bytes += estimate_memory_bytes(*entry.task);
    };
    // Otherwise the deletion of a trailing transaction marker would look like a lost record.
    const auto add_end = [&](kafka::PartitionOffset end) {
      const schema::SourceOffset sent = partitions_.at(end.partition).sent;
      if (end.offset > sent.offset())
        advance_partition(ingest, {end.partition, end.offset, sent.record_offset(), sent.record_timestamp()});
    };

    bool has_more = true;
    while (has_more && !needs_new_session_ && ingest.entries.size() < batch_records_max_ &&
           bytes < source_batch_bytes_max)
      has_more = reader_->poll(add_record, add_end);
    if (!ingest.entries.empty()) send_batch(std::move(ingest));
    return has_more;
  }

  schema::SourceEntryT& advance_partition(schema::IngestT& ingest, const schema::SourceOffset& next) {
    return add_entry(ingest, std::exchange(partitions_.at(next.partition()).sent, next).offset(), next);
  }

  /// A recreated topic can have grown past the stored offset, and this librdkafka reports no topic id.
  void check_repeated_record(const Partition& partition, const Record& record) {
    const schema::SourceOffset& sent = partition.sent;
    if (record.offset == sent.record_offset() && record.timestamp == sent.record_timestamp()) return;
    context_.replaced_offsets[record.partition] = sent;
    needs_new_session_ = true;
  }

  void probe_shard() {
    if (!pending_.empty() || context_.clock.steady() < next_probe_at_) return;
    send_batch(settings_.make_ingest());
    probe_delay_ms_ = std::min(2 * probe_delay_ms_, source_probe_delay_max_ms);
    next_probe_at_ = context_.clock.steady() + probe_delay_ms_;
  }

  void send_batch(schema::IngestT ingest) {
    PendingBatch& batch = pending_.emplace_back();
    for (const auto& entry : ingest.entries) {
      batch.offsets[entry->next.partition()] = entry->next;
      batch.record_count += entry->task != nullptr;
      batch.unusable_record_count += !entry->error.empty();
    }
    // No user has such a name, because names have no slash.
    context_.node.send_local_request(
        shard_, make_request(settings_.domain, "source/" + settings_.name, std::move(ingest)),
        [replies = replies_](Reply reply) { replies->post(std::move(reply)); });
  }

  /// The shard replies in the order of the requests.
  void handle_replies(Millis timeout_ms) {
    for (Reply& reply : replies_->pop_all(std::chrono::milliseconds(timeout_ms))) {
      if (reply.problem) throw to_request_error(*reply.problem);
      intake_ = std::move(*reply.intake);
      if (!is_paused()) probe_delay_ms_ = source_probe_delay_min_ms;
      adjust_batch_size(pending_.front().record_count, intake_.task_count);
      acknowledge_batch(pending_.front());
      pending_.pop_front();
      for (const auto& [partition, offset] : std::views::zip(partitions_, intake_.offsets))
        needs_new_session_ |= partition.is_lost && !is_same_position(partition.stored, offset);
    }
  }

  /// A message can make many tasks, and the shard does nothing else while it stores a batch.
  void adjust_batch_size(std::size_t record_count, std::size_t task_count) {
    if (!record_count) return;
    const std::size_t target = source_batch_tasks_max * record_count / std::max(task_count, record_count);
    batch_records_max_ = std::clamp<std::size_t>(target, 1, 2 * batch_records_max_);
  }

  void acknowledge_batch(const PendingBatch& batch) {
    context_.monitor.update_status([&](schema::SourceStatusT& status) {
      status.record_count += batch.record_count;
      status.unusable_record_count += batch.unusable_record_count;
      for (const auto& [index, offset] : batch.offsets) {
        // `load_offsets` follows the batch that adds partitions.
        if (std::cmp_greater_equal(index, partitions_.size())) continue;
        partitions_[index].stored = offset;
        schema::PartitionStatusT& partition = *status.partitions.at(index);
        partition.offset = offset.offset();
        partition.end_offset = std::max(partition.end_offset.value_or(0), offset.offset());
        has_uncommitted_offsets_ = true;
      }
    });
  }

  void publish_partitions() const {
    context_.monitor.update_status([&](schema::SourceStatusT& status) {
      status.partitions.resize(partitions_.size());
      for (auto&& [published, partition] : std::views::zip(status.partitions, partitions_)) {
        if (!published) published = std::make_unique<schema::PartitionStatusT>();
        published->offset = partition.stored.offset();
        // Until the broker has answered, the previous session's values are the best that are known.
        if (!partition_count_) continue;
        published->start_offset = partition.range.transform([](auto range) { return range.start; });
        published->end_offset = partition.range.transform([](auto range) { return range.end; });
        published->is_lost = partition.is_lost;
      }
    });
  }

  void publish_state() const {
    using enum schema::SourceState;
    if (!loss_.empty()) return context_.monitor.set_state(offset_lost, loss_);
    if (!intake_.target_error.empty()) return context_.monitor.set_state(error, intake_.target_error);
    context_.monitor.set_state(is_paused() ? paused : running, intake_.pause_reason);
  }

  SourceContext& context_;
  const SourceSettings& settings_;
  const ShardId shard_;
  const std::function<bool()>& should_continue_;
  /// Shared with the reply handlers, which can outlive the session.
  const std::shared_ptr<Mailbox<Reply>> replies_ = std::make_shared<Mailbox<Reply>>();
  std::optional<kafka::TopicReader> reader_;

  std::vector<Partition> partitions_;
  /// Of the topic. It is below the size of `partitions_` if the topic was recreated with fewer.
  std::size_t partition_count_ = 0;
  /// Describes the first lost partition. Empty if there is none.
  std::string loss_;
  std::deque<PendingBatch> pending_;
  /// From the latest reply.
  schema::IntakeT intake_;
  std::size_t batch_records_max_ = 1;
  bool needs_new_session_ = false;
  bool has_uncommitted_offsets_ = true;
  Millis next_refresh_at_ = 0, next_probe_at_ = 0, next_batch_at_ = 0;
  Millis probe_delay_ms_ = source_probe_delay_min_ms;
};

}  // namespace

void run_source_session(SourceContext& context, ShardId shard, const std::function<bool()>& should_continue) {
  SourceSession(context, shard, should_continue).run();
}

}  // namespace waybill
