#include "events/journal/kafka/end_offset_finder.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {

using namespace std::chrono_literals;

EndOffsetFinder::EndOffsetFinder(Admin& admin, const KafkaSettings& settings, ShardId shard_count,
                                 bool is_replicated)
    : admin_(admin), topic_(get_journal_topic(settings)), shard_count_(shard_count) {
  if (is_replicated) barriers_.emplace(settings, shard_count);
  thread_ = std::thread([this] { run(); });
}

EndOffsetFinder::~EndOffsetFinder() {
  requests_.close();
  thread_.join();
  for (const Request& request : requests_.pop_all({})) request.callback({});
}

void EndOffsetFinder::request_end_offsets(ShardSet shards, Callback callback) {
  requests_.post({shards, std::move(callback)});
}

// The leaders' offsets also cover commits that nobody has acknowledged, and writers that send no
// invalidations.
Offsets EndOffsetFinder::find_end_offsets(ShardSet shards, std::chrono::milliseconds timeout) {
  Offsets offsets = admin_.query_end_offsets(topic_, shard_count_, timeout, shards);
  if (barriers_)
    std::ranges::transform(barriers_->find_end_offsets(shards), offsets, offsets.begin(), std::ranges::max);
  return offsets;
}

void EndOffsetFinder::run() {
  bool is_failing = false;
  while (!requests_.is_closed()) {
    const std::vector<Request> requests = requests_.pop_all(1h);
    if (requests.empty()) continue;
    ShardSet shards;
    for (const Request& request : requests) shards |= request.shards;
    Offsets offsets;
    try {
      // While Kafka is unreachable, fail fast so that reads do not queue behind repeated timeouts.
      offsets = find_end_offsets(shards, is_failing ? 0s : 2s);
      if (std::exchange(is_failing, false)) spdlog::info("Kafka is reachable again");
    } catch (const std::runtime_error& error) {
      if (!std::exchange(is_failing, true))
        spdlog::warn("{} ({})", error.what(), admin_.client().get_last_error());
    }
    for (const Request& request : requests) request.callback(offsets);
  }
}

}  // namespace waybill::kafka
