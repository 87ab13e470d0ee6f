// DATA/accounts.db: a cluster node's copy of the account changes, and how far it has read their partition.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "events/commit/commit.hpp"
#include "events/support/database.hpp"

namespace waybill {

/// Not thread-safe. Transactions are not synced, because Kafka has everything that a power failure loses.
class AccountStore {
 public:
  struct Cursor {
    ShardHead head;
    /// The Kafka offset of `head`, or a negative number.
    std::int64_t head_offset = -1;
    /// The last commit that was not found, and that no Trim has covered yet, or 0.
    CommitNumber missing_commit = 0;
  };

  struct Update {
    bool replaces_all = false;
    /// A frame whose position is stored already is ignored.
    std::vector<Frame> changes;
  };

  /// Replaces a file that is missing or corrupt, or that was written beside a different mirror.
  AccountStore(const std::filesystem::path& data_directory, const std::string& mirror_id);

  Cursor read_cursor();
  /// Visits the frames' bodies in the order of their positions.
  void for_each_change(const std::function<void(std::string_view)>& visit);
  /// Atomic.
  void store(const Update& update, const Cursor& cursor);

 private:
  Database database_;
};

}  // namespace waybill
