#include "tools/server/audit/archive_verification.hpp"

#include <ranges>
#include <set>

#include <fmt/format.h>

#include "events/commit/position_set.hpp"
#include "events/commit/redaction.hpp"
#include "events/support/buffers.hpp"
#include "events/task/task.hpp"
#include "tools/server/archive/archived_tasks.hpp"
#include "tools/server/audit/archive_references.hpp"

namespace waybill::audit {
namespace {

using archive::ArchivedTasks;

/// Returns the positions that the file's frames occupy.
PositionSet check_archived_commits(ArchivedTasks& tasks, JournalReader& journal) {
  std::vector<PositionRange> extents;
  tasks.for_each_commit([&](const CommitPtr& copy) {
    const CommitPtr stored = journal.read_commit(copy->shard(), copy->number());
    if (!stored) throw CorruptionError(fmt::format("the journal lacks its commit {}", copy->number()));
    merge_commits(stored, copy);
    copy->for_each_frame([&](const Frame& frame) { extents.push_back(frame.extent); });
  });
  return PositionSet(std::move(extents));
}

void check_removed_frames(const PositionSet& archived, JournalReader& journal, ShardId shard,
                          Position position) {
  while (position) {
    const Frame frame = journal.read_frame(shard, position);
    for (const PositionRange& range : unpack<schema::Redaction>(frame.body).removed) {
      if (archived.contains(range)) continue;
      throw CorruptionError(
          fmt::format("it lacks frames that were removed from commit {}", get_commit_number(range.begin())));
    }
    position = frame.previous;
  }
}

/// Returns the tasks that an erasure rewrote in the file, but whose erasure the journal does not record.
std::vector<TaskId> check_removals(ArchivedTasks& tasks, JournalReader& journal,
                                   const ArchiveReferences& references, ArchiveSummary& summary) {
  const auto removals = references.list_removals(tasks.file().name().to_string());
  // A cleanup that crashed before it removed anything leaves such a file.
  if (removals.empty()) return {};
  std::vector<TaskId> unrecorded;
  const PositionSet archived = check_archived_commits(tasks, journal);
  for (const auto& [shard, removal_position, redaction_position] : removals) {
    check_removed_frames(archived, journal, shard, redaction_position);
    const auto is_ordered = [&](Position frame) {
      return references.get_erasures(shard).find_redaction(frame) != 0;
    };
    for (const TaskId id : unpack<schema::Removal>(journal.read_frame(shard, removal_position).body).tasks) {
      const auto task = tasks.states().find(id);
      if (task == tasks.states().end()) throw CorruptionError("it lacks task " + format_id(id));
      try {
        tasks.frames().check_task_data(task->second, is_ordered);
      } catch (const CorruptionError&) {
        if (!std::ranges::contains(tasks.file().erased_tasks(), id)) throw;
        unrecorded.push_back(id);
      }
      ++summary.tasks;
      summary.events += task->second.seq;
    }
  }
  return unrecorded;
}

/// Returns the tasks whose erasure the journal records, but whose data the file still has.
std::vector<TaskId> list_unerased_tasks(ArchivedTasks& tasks, JournalReader& journal,
                                        const ArchiveReferences& references) {
  const ShardId shard = tasks.file().name().shard;
  archive::PendingErasure pending = references.get_erasures(shard).find_pending_erasure(tasks);
  if (pending.frames.empty()) return {};
  // After a restore from a backup, the abandoned history has other tasks at the same positions.
  std::set<CommitNumber> abandoned;
  tasks.for_each_commit([&](const CommitPtr& copy) {
    const CommitPtr stored = journal.read_commit(shard, copy->number());
    if (!stored || stored->head().hash != copy->head().hash) abandoned.insert(copy->number());
  });
  std::erase_if(pending.tasks, [&](TaskId id) {
    const Frame created = tasks.frames().read_frame(shard, tasks.states().at(id).created);
    return abandoned.contains(get_commit_number(created.extent.begin()));
  });
  return pending.tasks;
}

/// `ids` is not empty. The command has ids, because an erased attribute no longer matches a filter.
std::string describe_erasure_mismatch(ArchivedTasks& tasks, const std::vector<TaskId>& ids,
                                      std::string_view problem) {
  const Task first = read_task(tasks.frames(), tasks.states().at(ids.front()));
  return fmt::format("the archive file {} {}. Repeat the erasure: waybill erase --domain {} {}",
                     tasks.file().name().to_string(), problem, first.domain(),
                     fmt::join(ids | std::views::transform([](TaskId id) { return format_id(id); }), " "));
}

/// An erasure skips a file whose index has no match.
void check_search_index(ArchivedTasks& tasks) {
  archive::SearchIndex expected;
  tasks.for_each_commit([&](const CommitPtr& commit) { expected.add_commit(*commit); });
  if (expected != tasks.file().get_search_index())
    throw CorruptionError("its index does not match its tasks");
}

}  // namespace

ArchiveSummary verify_archive(const std::filesystem::path& directory, JournalScanner& scanner,
                              const Progress& progress) {
  ArchiveReferences& references = scanner.archive_references();
  JournalReader& journal = scanner.reader();
  if (const auto missing = references.list_missing_files(directory); !missing.empty())
    throw CorruptionError(describe_missing_files(directory, missing));

  ArchiveSummary summary;
  std::vector<std::string> mismatches;
  const std::vector<archive::FileName> names = archive::list_archive_files(directory);
  for (const archive::FileName& name : names) {
    ArchivedTasks tasks({directory, name});
    // A running server may have recorded an erasure, and rewritten the file, since the last read.
    if (name.shard < scanner.shard_count()) references.read_new_commits(journal, name.shard);
    const auto add_mismatch = [&](const std::vector<TaskId>& ids, std::string_view problem) {
      if (!ids.empty()) mismatches.push_back(describe_erasure_mismatch(tasks, ids, problem));
    };
    try {
      check_search_index(tasks);
      add_mismatch(check_removals(tasks, journal, references, summary),
                   "has erased tasks for which no erasure is recorded, as after a restore of the journal");
      add_mismatch(list_unerased_tasks(tasks, journal, references),
                   "still has data whose erasure the journal records: it is an older copy, or the erasure "
                   "has not finished");
    } catch (const CorruptionError& error) {
      tasks.file().throw_corruption(error.what());
    }
    progress(++summary.files, names.size());
  }
  if (!mismatches.empty()) throw CorruptionError(fmt::format("{}", fmt::join(mismatches, "\n")));
  return summary;
}

}  // namespace waybill::audit
