// The identifiers of shards, tasks, commits and frames.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/support/id_text.hpp"
#include "events/support/time.hpp"

namespace waybill {

using ShardId = std::uint16_t;
inline constexpr ShardId shard_count_default = 8;
inline constexpr ShardId shard_count_max = 64;
inline constexpr std::string_view default_domain = "default";

/// Holds the users, the domains and the services' partition counts.
inline constexpr ShardId account_shard = 0;

using ShardSet = std::bitset<shard_count_max>;

inline ShardSet make_full_shard_set(ShardId shard_count) {
  return ShardSet().set() >> (shard_count_max - shard_count);
}
/// In ascending order.
std::vector<ShardId> list_shards(ShardSet shards);

/// The shard of a domain whose entity names none. The empty domain is in `account_shard`.
ShardId hash_domain_to_shard(std::string_view domain, ShardId shard_count);

/// From the top: a zero bit, 41 bits of milliseconds since 2025, a counter of 16, the shard in 6.
/// So ids sort by time, and rise within a shard. No task has the id 0.
using TaskId = std::uint64_t;

/// Above every id.
inline constexpr TaskId task_id_end = INT64_MAX;

constexpr ShardId get_task_shard(TaskId id) { return id % shard_count_max; }
/// No task created at or after `time` has a lower id.
TaskId get_first_id_at(Timestamp time);
TaskId get_next_task_id(TaskId last, ShardId shard, Timestamp now);

using CommitNumber = std::uint64_t;

/// A frame's address in its shard's commits. Positions increase, and 0 is none.
using Position = std::uint64_t;

constexpr Position make_position(CommitNumber commit, std::size_t offset) {
  return commit << 20 | offset / 8;
}
constexpr CommitNumber get_commit_number(Position position) { return position >> 20; }
constexpr std::size_t get_byte_offset(Position position) { return (position & 0xfffff) * 8; }

}  // namespace waybill
