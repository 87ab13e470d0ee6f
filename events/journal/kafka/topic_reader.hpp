// Reads the committed records of a source's topic, from offsets that its caller stores.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "events/journal/kafka/kafka_settings.hpp"
#include "events/source/record.hpp"

namespace waybill::kafka {

struct PartitionOffset {
  std::int32_t partition = 0;
  std::int64_t offset = 0;
};

/// `end` is exclusive, and precedes any open transaction.
struct OffsetRange {
  std::int64_t start = 0, end = 0;
};

/// Not thread-safe. After an exception, make a new reader.
class TopicReader {
 public:
  /// Throws std::invalid_argument if librdkafka rejects `settings`. Opens no connection.
  static void check_settings(KafkaSettings settings);

  /// `on_ready` is called, on another thread, when `poll` has something new.
  TopicReader(const KafkaSettings& settings, const std::string& topic, const std::string& group,
              std::function<void()> on_ready);
  ~TopicReader();

  /// By partition. Blocks for a few seconds at most.
  std::vector<OffsetRange> query_offset_ranges();
  /// Starts to fetch these partitions. Call it once.
  void assign_partitions(std::span<const PartitionOffset> starts);
  /// Passes on one record, or the end of a partition that has been reached. Returns false if there is
  /// neither.
  bool poll(absl::FunctionRef<void(const Record&)> on_record,
            absl::FunctionRef<void(PartitionOffset)> on_end);
  /// For Kafka's lag tools. Does not block, and ignores a failure.
  void commit_to_group(std::span<const PartitionOffset> offsets);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill::kafka
