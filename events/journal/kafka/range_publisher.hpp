// Copies the events of a range of commits from the mirror to their topics.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>

#include <absl/functional/function_ref.h>

#include "events/journal/journal.hpp"
#include "events/journal/kafka/event_producer.hpp"
#include "events/journal/kafka/record_content.hpp"

namespace waybill::kafka {

/// Not thread-safe.
class RangePublisher {
 public:
  /// Whether to publish the stream's events in `commit`.
  using StreamFilter = std::function<bool(std::string_view stream, CommitNumber commit)>;
  /// The last published commit of each stream.
  using StreamOffsets = std::map<std::string, CommitNumber, std::less<>>;
  struct Result {
    /// The events up to this commit are published, except those of the streams in `errors`.
    CommitNumber last_commit = 0;
    StreamErrors errors;
  };

  /// No write is awaited past `stop_deadline`.
  RangePublisher(const KafkaSettings& settings, Admin& admin, const std::filesystem::path& data_directory,
                 const std::atomic<Time>& stop_deadline, TopicCreation topic_creation,
                 RecordContent content = {});

  /// Publishes a bounded part of the commits in (`after`, `last`]. If `after` is 0, it begins with the frames
  /// that a trim has relocated. Throws if the mirror cannot be read.
  Result publish_range(ShardId shard, CommitNumber after, CommitNumber last, const StreamFilter& is_included);
  /// The same for the streams in `offsets`, each from its own offset. `offsets` must not be empty.
  Result publish_streams(ShardId shard, const StreamOffsets& offsets, CommitNumber last);

 private:
  /// `commit` is null for a relocated frame.
  void send_frame(ShardId shard, const Frame& frame, const Commit* commit,
                  absl::FunctionRef<bool(std::string_view stream)> is_included, StreamErrors& errors);
  /// `send` writes one record with `producer_`, and returns the size of its value.
  void send_record(const std::string& stream, absl::FunctionRef<std::size_t()> send, StreamErrors& errors);
  void flush_events(StreamErrors& errors);

  const KafkaSettings& settings_;
  Admin& admin_;
  const std::atomic<Time>& stop_deadline_;
  const TopicCreation topic_creation_;
  std::unique_ptr<JournalReader> reader_;
  EventCompleter completer_;
  ChangeFormatter format_change_;
  std::optional<EventProducer> producer_;
  /// Both are since the last flush.
  std::size_t sent_byte_count_ = 0;
  bool has_send_failed_ = false;
};

}  // namespace waybill::kafka
