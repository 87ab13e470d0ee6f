// Copies tasks from the journal to a new archive file.
#pragma once

#include <span>

#include "events/journal/journal.hpp"
#include "events/task/state.hpp"
#include "tools/server/archive/domain_lock.hpp"
#include "tools/server/archive/file_name.hpp"

namespace waybill::archive {

struct NewArchiveFile {
  FileName name;
  /// The file has this many of the first tasks: at least one, and fewer than all if they are large.
  std::size_t task_count = 0;
};

/// The file is durable on return. `tasks` is not empty, and belongs to the lock's domain.
NewArchiveFile archive_tasks(const DomainLock& lock, JournalReader& journal,
                             std::span<const TaskState> tasks);

}  // namespace waybill::archive
