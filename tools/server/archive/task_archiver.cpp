#include "tools/server/archive/task_archiver.hpp"

#include "events/support/random.hpp"
#include "tools/server/archive/file_writer.hpp"
#include "tools/server/archive/frame_selection.hpp"

namespace waybill::archive {
namespace {

/// Before compression. An erasure rewrites entire files, so they are small.
constexpr std::uint64_t file_bytes_target = 32 * limits::mib;

}  // namespace

NewArchiveFile archive_tasks(const DomainLock& lock, JournalReader& journal,
                             std::span<const TaskState> tasks) {
  FrameSelection selection;
  std::size_t task_count = 0;
  for (; task_count < tasks.size() && selection.byte_count() < file_bytes_target; ++task_count) {
    const TaskState& task = tasks[task_count];
    // This node's copy of the journal may not have applied the erasure yet.
    selection.add_task(journal, task, task.is_erased ? FrameAction::erase : FrameAction::keep);
    journal.end_read_transaction();
  }

  const std::vector<CommitNumber> numbers = selection.list_commits();
  FileName name{lock.domain_hash(), get_task_shard(tasks.front().id), numbers.front(), numbers.back()};
  generate_random_bytes(sizeof name.nonce).copy(reinterpret_cast<char*>(&name.nonce), sizeof name.nonce);
  FileWriter writer(lock);
  for (const CommitNumber number : numbers) {
    const CommitPtr commit = journal.read_commit(name.shard, number);
    journal.end_read_transaction();
    writer.add_commit(*selection.copy_commit(commit));
  }
  writer.seal(name);
  return {name, task_count};
}

}  // namespace waybill::archive
