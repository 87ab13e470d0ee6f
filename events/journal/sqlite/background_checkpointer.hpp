// Checkpoints the journal's WAL on another thread, so that the writer's own checkpoint has little to copy.
// Terminates the process if the fsync of the database file fails.
#pragma once

#include <future>

#include "events/support/database.hpp"

namespace waybill {

class BackgroundCheckpointer {
 public:
  explicit BackgroundCheckpointer(const std::filesystem::path& file);

  /// Does nothing if a checkpoint has started since the last `wait`.
  void start();
  bool is_finished() const;
  bool is_running() const { return checkpoint_.valid() && !is_finished(); }
  void wait();

 private:
  void run_checkpoint();

  Database database_;
  std::future<void> checkpoint_;
};

}  // namespace waybill
