// Rebuilds the views on a separate thread, while the projector keeps writing the current file.
//
// It is used when only the time series are outdated. They depend on each task's previous state, so it replays
// the journal into a complete temporary file, which then replaces the current one. No progress is kept: after
// a crash, or a cleanup of frames that it still needs, it starts again.
#pragma once

#include <atomic>
#include <thread>

#include "events/support/mailbox.hpp"
#include "projections/runtime/view_writer.hpp"

namespace waybill {

class BackgroundRebuild {
 public:
  /// Returns the last commit of the shard that the current file has. The rebuild never passes it, because the
  /// projector's observers would miss those events. Called on any thread.
  using TargetSource = std::function<CommitNumber()>;

  /// Starts the thread, which retries after every error. It calls `on_ready` once `is_ready` is true.
  BackgroundRebuild(std::filesystem::path temporary_path, ShardId shard, Journal& journal,
                    std::string journal_id, TargetSource get_target, std::function<void()> on_ready);
  /// Cancels an unfinished rebuild, and removes its file.
  ~BackgroundRebuild();

  /// Whether so few commits remain that `finish` is quick.
  bool is_ready() const { return is_ready_; }
  /// Folds the remaining commits on the caller's thread, and closes the file. The target must not advance
  /// meanwhile. Returns false after an error; the object cannot be reused.
  bool finish();

 private:
  struct Cancelled {};

  void run();
  /// Returns the size of the commits that it folded.
  std::uint64_t fold_to_target();
  void remove_file();

  const std::filesystem::path temporary_path_;
  const std::string journal_id_;
  const ShardId shard_, shard_count_;
  const TargetSource get_target_;
  const std::function<void()> on_ready_;
  std::unique_ptr<JournalReader> journal_, prefetch_reader_;
  std::optional<ViewWriter> writer_;
  std::atomic<bool> is_ready_ = false;
  bool is_finished_ = false;
  /// Carries no messages. Closing it cancels the rebuild.
  Mailbox<int> cancellation_;
  std::thread thread_;
};

}  // namespace waybill
