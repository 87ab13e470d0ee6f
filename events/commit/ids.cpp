#include "events/commit/ids.hpp"

#include <algorithm>

#include "events/support/hash.hpp"

namespace waybill {
namespace {

constexpr Timestamp id_epoch = 1'735'689'600'000;
constexpr int id_time_shift = 22;
constexpr Millis id_time_max = (Millis{1} << 41) - 1;

}  // namespace

std::vector<ShardId> list_shards(ShardSet shards) {
  std::vector<ShardId> ids;
  for (ShardId shard = 0; shard < shard_count_max; ++shard) {
    if (shards[shard]) ids.push_back(shard);
  }
  return ids;
}

ShardId hash_domain_to_shard(std::string_view domain, ShardId shard_count) {
  return domain.empty() ? account_shard : fast_hash(domain) % shard_count;
}

TaskId get_first_id_at(Timestamp time) {
  return static_cast<TaskId>(std::clamp(time, id_epoch, id_epoch + id_time_max) - id_epoch) << id_time_shift;
}

TaskId get_next_task_id(TaskId last, ShardId shard, Timestamp now) {
  return std::max(last - get_task_shard(last) + shard_count_max, get_first_id_at(now)) + shard;
}

}  // namespace waybill
