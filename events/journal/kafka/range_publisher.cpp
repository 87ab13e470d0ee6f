#include "events/journal/kafka/range_publisher.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "events/support/buffers.hpp"
#include "events/task/removal_events.hpp"

namespace waybill::kafka {
namespace {

/// With one more commit, this makes about one batch for each of a task topic's partitions.
constexpr std::size_t batch_bytes_max = 2 << 20;
/// Attributes and outputs can make a commit's records much larger than the commit.
constexpr std::size_t unflushed_bytes_max = 8 << 20;
/// How long one topic can delay the others before it counts as blocked.
constexpr std::chrono::seconds event_flush_timeout{5};

}  // namespace

RangePublisher::RangePublisher(const KafkaSettings& settings, Admin& admin,
                               const std::filesystem::path& data_directory,
                               const std::atomic<Time>& stop_deadline, TopicCreation topic_creation,
                               RecordContent content)
    : settings_(settings),
      admin_(admin),
      stop_deadline_(stop_deadline),
      topic_creation_(topic_creation),
      reader_(open_journal_reader(data_directory)),
      completer_(*reader_, std::move(content.includes_output)),
      format_change_(std::move(content.format_change)) {}

RangePublisher::Result RangePublisher::publish_range(ShardId shard, CommitNumber after, CommitNumber last,
                                                     const StreamFilter& is_included) try {
  const CommitNumber base = reader_->read_base(shard).number;
  Result result{.last_commit = std::max(after, base)};
  std::size_t byte_count = 0;
  // Nothing is trimmed before it is published, unless the journal was migrated to Kafka afterwards.
  if (base && !after) {
    reader_->for_each_relocated_frame(shard, base, [&](const Frame& frame) {
      send_frame(
          shard, frame, nullptr, [&](std::string_view stream) { return is_included(stream, base); },
          result.errors);
    });
  }
  while (result.last_commit < last && byte_count < batch_bytes_max) {
    const CommitPtr commit = reader_->read_commit(shard, ++result.last_commit);
    if (!commit)
      throw CorruptionError(fmt::format("commit {} is missing from the mirror", result.last_commit));
    const auto is_in_commit = [&](std::string_view stream) { return is_included(stream, commit->number()); };
    commit->for_each_frame(
        [&](const Frame& frame) { send_frame(shard, frame, commit.get(), is_in_commit, result.errors); });
    byte_count += commit->bytes().size();
  }
  reader_->clear_cache();
  flush_events(result.errors);
  return result;
} catch (const std::runtime_error&) {
  reader_->clear_cache();
  producer_.reset();
  throw;
}

RangePublisher::Result RangePublisher::publish_streams(ShardId shard, const StreamOffsets& offsets,
                                                       CommitNumber last) {
  return publish_range(shard, std::ranges::min(offsets | std::views::values), last,
                       [&](std::string_view stream, CommitNumber commit) {
                         const auto offset = offsets.find(stream);
                         return offset != offsets.end() && offset->second < commit;
                       });
}

void RangePublisher::send_frame(ShardId shard, const Frame& frame, const Commit* commit,
                                absl::FunctionRef<bool(std::string_view stream)> is_included,
                                StreamErrors& errors) {
  if (const schema::Change* change = format_change_ ? find_published_change(frame) : nullptr) {
    const std::string stream = get_change_stream(to_view(change->entity()->domain()));
    if (errors.contains(stream) || !is_included(stream)) return;
    const std::string json = format_change_(frame);
    return send_record(stream, [&] { return producer_->send_change(shard, frame, json); }, errors);
  }
  for_each_event(frame, [&](const Frame& event) {
    const std::string stream(to_view(get_root<schema::Event>(event.body).domain()));
    if (errors.contains(stream) || !is_included(stream)) return;
    const std::string_view body = completer_.complete_event(event.body, commit);
    send_record(stream, [&] { return producer_->send_event(body); }, errors);
  });
}

void RangePublisher::send_record(const std::string& stream, absl::FunctionRef<std::size_t()> send,
                                 StreamErrors& errors) {
  bool is_open = false;
  try {
    if (now() > stop_deadline_.load()) throw std::runtime_error("the node is stopping");
    if (!producer_) producer_.emplace(settings_, admin_, topic_creation_);
    producer_->open_destination(stream);
    is_open = true;
    sent_byte_count_ += send();
  } catch (const std::runtime_error& error) {
    has_send_failed_ |= is_open;
    errors.emplace(stream, error.what());
  }
  if (sent_byte_count_ >= unflushed_bytes_max) flush_events(errors);
}

void RangePublisher::flush_events(StreamErrors& errors) {
  sent_byte_count_ = 0;
  if (!producer_) return;
  const Time deadline = now() + event_flush_timeout;
  StreamErrors flush_errors =
      producer_->flush([&] { return now() > std::min(deadline, stop_deadline_.load()); });
  if (std::exchange(has_send_failed_, false) || !flush_errors.empty()) producer_.reset();
  errors.merge(flush_errors);
}

}  // namespace waybill::kafka
