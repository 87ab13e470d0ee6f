// Pipelines stored commits to the journal topic.
#pragma once

#include "events/commit/commit.hpp"
#include "events/journal/kafka/client.hpp"
#include "events/journal/kafka/record_key.hpp"

namespace waybill::kafka {

/// No commit is stored after one that failed. Not thread-safe. Every call blocks, and throws on failure.
class CommitStream {
 public:
  /// A call throws as soon as `is_cancelled` returns true. It may be empty.
  explicit CommitStream(const KafkaSettings& settings, std::function<bool()> is_cancelled = {});

  void write(const Commit& commit, const std::optional<Rewrite>& rewrite = {});
  /// Returns the offset after the last record.
  std::int64_t finish();

 private:
  void wait_until_in_flight_at_most(std::size_t byte_count);

  Client client_;
  Topic topic_;
  Queue reports_;
  const std::function<bool()> is_cancelled_;
  std::size_t in_flight_bytes_ = 0;
  std::int64_t end_offset_ = 0;
};

}  // namespace waybill::kafka
