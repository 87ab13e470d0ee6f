// The tasks of one archive file.
#pragma once

#include "tools/server/archive/file_reader.hpp"
#include "tools/server/archive/lru_cache.hpp"
#include "tools/server/archive/partial_journal.hpp"

namespace waybill::archive {

class ArchivedTasks {
 public:
  /// Reads the entire file. Throws CorruptionError, naming it, unless it has every frame of its tasks.
  explicit ArchivedTasks(FileReader file);

  const FileReader& file() const { return file_; }
  PartialJournal& frames() { return frames_; }
  const std::map<TaskId, TaskState>& states() const { return states_; }

  void for_each_commit(absl::FunctionRef<void(const CommitPtr&)> visit);

 private:
  const std::vector<CommitPtr>& load_block(std::size_t block_index);

  FileReader file_;
  LruCache<std::size_t, std::vector<CommitPtr>> blocks_;
  PartialJournal frames_;
  std::map<TaskId, TaskState> states_;
};

}  // namespace waybill::archive
