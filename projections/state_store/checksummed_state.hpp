// Encodes the column `state` of a task's row.
#pragma once

#include <array>

#include "events/support/database.hpp"
#include "events/task/state.hpp"
#include "projections/state_store/group_table.hpp"

namespace waybill {

/// A TaskState in about 35 bytes. It ends with a checksum, because SQLite does not detect a flipped bit
/// within a row.
class ChecksummedState {
 public:
  static constexpr std::size_t checksum_bytes = sizeof(std::uint32_t);

  ChecksummedState(const TaskState& state, GroupId group);
  Bytes bytes() const { return {{bytes_.data(), size_}}; }
  /// Throws CorruptViewsError unless `bytes` were encoded for this `id` and `group`.
  static TaskState decode(std::string_view bytes, TaskId id, GroupId group);

 private:
  /// Eight bytes need at most ten.
  std::array<char, sizeof(TaskState) / 8 * 10 + checksum_bytes> bytes_;
  std::size_t size_ = 0;
};

}  // namespace waybill
