#include "events/journal/kafka/kafka_transfer.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <thread>

#include "events/journal/kafka/commit_stream.hpp"
#include "events/journal/kafka/mirror.hpp"
#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_reader.hpp"

namespace waybill {
namespace {

/// Throws unless the topic holds a prefix of `source`, or all of it with `expect_complete`.
void compare_with_topic(JournalReader& source, ShardId shard_count, const kafka::Mirror& topic,
                        bool expect_complete) {
  bool is_equal = topic.shard_count() == shard_count;
  for (ShardId shard = 0; is_equal && shard < shard_count; ++shard) {
    const ShardHead& head = topic.partition(shard).head;
    const CommitNumber number = expect_complete ? source.read_head(shard).number : head.number;
    const CommitPtr commit =
        number > source.read_base(shard).number ? source.read_commit(shard, number) : nullptr;
    is_equal = head.hash == (commit ? commit->head().hash : Sha256{});
  }
  if (is_equal) return;
  throw std::runtime_error(
      fmt::format("topic {} holds another journal, or does not have {} partitions; stop its nodes, or choose "
                  "another --topic-prefix",
                  topic.identity().topic, shard_count));
}

}  // namespace

void mirror_kafka(const KafkaSettings& settings, const std::filesystem::path& directory,
                  const TransferProgress& progress) {
  kafka::Admin admin(settings);
  kafka::Mirror mirror(settings, admin, directory, 0);
  mirror.catch_up(admin, mirror.get_all_shards(), progress);
  mirror.mark_complete(mirror.get_all_shards());
  // The topic may not have been rewritten yet.
  RedactionLimits limits;
  for (ShardId shard = 0; shard < mirror.shard_count(); ++shard)
    limits[shard] = mirror.partition(shard).head.number;
  while (const auto delay = mirror.apply_redactions(limits)) std::this_thread::sleep_for(*delay);
}

void copy_to_kafka(const std::filesystem::path& data_directory, const KafkaSettings& settings,
                   const TransferProgress& progress) {
  const ShardId shard_count = read_journal_identity(data_directory).shard_count;
  const auto source = open_journal_reader(data_directory);
  const auto temporary_directory = data_directory / "read-back";
  std::filesystem::remove_all(temporary_directory);
  const absl::Cleanup remove_temporary_directory = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(temporary_directory, ignored);
  };

  kafka::Admin admin(settings);
  kafka::Mirror topic(settings, admin, temporary_directory, shard_count);
  topic.catch_up(admin, topic.get_all_shards(), {});
  compare_with_topic(*source, shard_count, topic, false);

  const auto get_copied_count = [&](ShardId shard) {
    return std::max(topic.partition(shard).head.number, source->read_base(shard).number);
  };
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (ShardId shard = 0; shard < shard_count; ++shard) {
    done += get_copied_count(shard);
    total += source->read_head(shard).number;
  }
  kafka::CommitStream stream(settings);
  for (ShardId shard = 0; shard < shard_count; ++shard) {
    for (auto number = get_copied_count(shard); const auto commit = source->read_commit(shard, ++number);) {
      stream.write(*commit);
      if (progress) progress(++done, total);
    }
  }
  stream.finish();
  topic.catch_up(admin, topic.get_all_shards(), {});
  compare_with_topic(*source, shard_count, topic, true);
  topic.mark_complete(topic.get_all_shards());
}

}  // namespace waybill
