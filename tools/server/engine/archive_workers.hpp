// Runs the blocking work on a node's archive, off the loop and the query threads.
#pragma once

#include <filesystem>

#include "events/support/job_threads.hpp"

namespace waybill {

/// Thread-safe. The owner calls `stop` before it destroys anything that a job uses.
class ArchiveWorkers : public JobThreads {
 public:
  /// Creates `directory`. A failure is only logged, because tasks can run without an archive.
  explicit ArchiveWorkers(std::filesystem::path directory);

  const std::filesystem::path& directory() const { return directory_; }
  /// Does nothing if it exists. Throws std::filesystem::filesystem_error.
  void create_directory() const;

 private:
  const std::filesystem::path directory_;
};

}  // namespace waybill
