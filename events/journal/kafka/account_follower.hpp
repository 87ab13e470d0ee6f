// Follows the account changes in the partition of `account_shard`, whether or not this node keeps that shard.
#pragma once

#include <atomic>
#include <thread>

#include "events/journal/kafka/journal_consumer.hpp"
#include "events/journal/sqlite/account_store.hpp"

namespace waybill::kafka {

class AccountFollower final : private JournalConsumer {
 public:
  /// The follower's thread calls them. The constructor calls `on_change` for all earlier changes.
  struct Listeners {
    /// May be empty.
    std::function<void(std::string_view change)> on_change;
    /// `get_next_offset` has advanced.
    std::function<void()> on_progress;
    /// The follower has stopped.
    std::function<void(std::string)> on_failure;
  };

  /// Blocks until it has caught up.
  AccountFollower(const KafkaSettings& settings, Admin& admin, const std::filesystem::path& data_directory,
                  const JournalIdentity& mirror, const Progress& progress, Listeners listeners);
  ~AccountFollower() override;

  /// Thread-safe. `on_change` has received every change in the records below this offset.
  std::int64_t get_next_offset() const { return next_offset_; }

 private:
  void run();
  void store_batch(const Batch& batch) override;
  void save_position();

  const Listeners listeners_;
  AccountStore store_;
  AccountStore::Cursor cursor_;
  bool has_unsaved_position_ = false;
  Time saved_at_;
  bool has_caught_up_ = false;
  std::atomic<std::int64_t> next_offset_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace waybill::kafka
