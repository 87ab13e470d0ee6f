// Maintains the table `unreferenced_payloads`: the chunks of uploads in progress, and what crashes have left.
#pragma once

#include <vector>

#include "projections/state_store/view_file.hpp"

namespace waybill {

/// The caller holds a transaction open.
class PayloadIndex {
 public:
  explicit PayloadIndex(ViewFile& file) : file_(file) {}

  /// Takes frames of every kind, and of one shard until `write`.
  void fold(ShardId shard, const Frame& frame);
  /// Call it after each commit.
  void write(ShardId shard);

 private:
  void add_reference(ShardId shard, Position payload);
  void delete_range(ShardId shard, const PositionRange& range);

  ViewFile& file_;
  /// Most payloads are referenced by one of the next few frames, and never reach the table.
  std::vector<Position> pending_;
};

/// In ascending order.
std::vector<Position> query_unreferenced_payloads(ViewFile& file, ShardId shard);

}  // namespace waybill
