// A new, empty journal of each kind.
#pragma once

#include "events/journal/kafka/kafka_journal.hpp"
#include "events/journal/sqlite/embedded_journal.hpp"
#include "tests/events/journal/running_journal.hpp"
#include "tests/support/broker.hpp"
#include "tests/support/files.hpp"

namespace waybill::test {

inline constexpr ShardId test_shard_count = 2;

struct EmbeddedBackend {
  std::unique_ptr<Journal> open(ShardId shard_count = test_shard_count) {
    return open_embedded_journal(directory.path(), shard_count);
  }

  TempDirectory directory;
};

struct KafkaBackend {
  ~KafkaBackend() { delete_topics(settings.topic_prefix); }

  /// Each name has its own data directory.
  KafkaJournalOptions make_options(const std::string& name = "a") {
    return {
        settings, directory.path() / name, test_shard_count, {name, "http://" + name, ++incarnation_count}};
  }

  std::unique_ptr<Journal> open(ShardId shard_count = test_shard_count) {
    auto journal_options = make_options();
    journal_options.shard_count = shard_count;
    return open_kafka_journal(journal_options);
  }

  TempDirectory directory;
  KafkaSettings settings{get_test_brokers(), make_topic_prefix()};
  std::uint64_t incarnation_count = 0;
};

}  // namespace waybill::test
