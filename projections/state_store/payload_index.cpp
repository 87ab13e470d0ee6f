#include "projections/state_store/payload_index.hpp"

#include <algorithm>

#include "events/task/task_frames.hpp"

namespace waybill {
namespace {

/// A flipped bit must not make a shard remove a payload that a task has.
std::int64_t compute_payload_checksum(ShardId shard, Position position) {
  return static_cast<std::int64_t>(fast_hash(as_bytes(position), shard));
}

}  // namespace

void PayloadIndex::fold(ShardId shard, const Frame& frame) {
  if (frame.kind == FrameKind::event) {
    for (const Position payload : get_payload_positions(get_root<schema::Event>(frame.body))) {
      if (payload) add_reference(shard, payload);
    }
  } else if (frame.kind == FrameKind::payload) {
    pending_.push_back(frame.position);
  } else if (frame.kind == FrameKind::chunk_list) {
    for (const Position chunk : unpack<schema::ChunkList>(frame.body).chunks) add_reference(shard, chunk);
    pending_.push_back(frame.position);
  } else if (frame.kind == FrameKind::redaction) {
    write(shard);
    for (const PositionRange& range : unpack<schema::Redaction>(frame.body).removed)
      delete_range(shard, range);
  }
}

void PayloadIndex::add_reference(ShardId shard, Position payload) {
  if (!std::erase(pending_, payload)) delete_range(shard, {payload, payload + 1});
}

void PayloadIndex::delete_range(ShardId shard, const PositionRange& range) {
  file_.prepare_cached("DELETE FROM unreferenced_payloads WHERE shard = ? AND position >= ? AND position < ?")
      .run(shard, range.begin(), range.end());
}

void PayloadIndex::write(ShardId shard) {
  for (const Position position : pending_) {
    file_.prepare_cached("INSERT INTO unreferenced_payloads VALUES (?, ?, ?)")
        .run(shard, position, compute_payload_checksum(shard, position));
  }
  pending_.clear();
}

std::vector<Position> query_unreferenced_payloads(ViewFile& file, ShardId shard) {
  std::vector<Position> positions;
  for (auto rows = file.prepare_cached(
                           "SELECT position, checksum FROM unreferenced_payloads WHERE shard = ? ORDER BY 1")
                       .query(shard);
       rows.next();) {
    if (rows.integer(1) != compute_payload_checksum(shard, positions.emplace_back(rows.integer(0))))
      throw CorruptViewsError("a row of the table unreferenced_payloads is corrupt");
  }
  return positions;
}

}  // namespace waybill
