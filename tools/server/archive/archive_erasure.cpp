#include "tools/server/archive/archive_erasure.hpp"

#include <ranges>
#include <set>

#include "events/task/removal_events.hpp"
#include "events/task/task_frames.hpp"
#include "tools/server/archive/archived_tasks.hpp"
#include "tools/server/archive/file_writer.hpp"
#include "tools/server/archive/frame_selection.hpp"
#include "tools/server/archive/recorded_erasures.hpp"
#include "tools/server/archive/task_matching.hpp"

namespace waybill::archive {
namespace {

/// A Removal must fit one frame.
constexpr std::size_t erasure_slice_size = 500;

/// A crash, or a restart of the task during a cleanup, can leave copies of one task in several files.
struct Candidate {
  /// The copy with the most events, which decides whether the task matches.
  FileName latest_file;
  std::uint32_t seq = 0;
  /// 0 unless it is a step.
  TaskId agent = 0;
  bool has_steps = false;
  bool is_selected = false;
  bool is_live = false;
};

class ArchiveErasure {
 public:
  ArchiveErasure(const DomainLock& lock, ShardId shard, const TaskFilter& filter, bool is_dry_run,
                 ErasureJournal& journal)
      : lock_(lock), shard_(shard), filter_(filter), is_dry_run_(is_dry_run), journal_(journal) {}

  void erase_tasks() {
    std::vector<FileName> names = list_archive_files(lock_.directory());
    std::erase_if(names, [&](const FileName& name) {
      return name.domain_hash != lock_.domain_hash() || name.shard != shard_;
    });
    // A candidate's steps and successor may be in other files.
    for (pending_searches_ = {filter_}; !pending_searches_.empty();) {
      const std::vector<TaskFilter> searches = std::exchange(pending_searches_, {});
      for (const FileName& name : names) {
        const SearchIndex index = FileReader(lock_.directory(), name).get_search_index();
        if (std::ranges::any_of(searches, [&](const TaskFilter& search) { return index.may_match(search); }))
          add_candidates(name);
      }
    }
    select_steps();
    std::erase_if(names, [&](const FileName& name) {
      return std::ranges::none_of(ids_by_file_[name],
                                  [&](TaskId id) { return candidates_.at(id).is_selected; });
    });
    // Newest first. After a crash, a repeat finds a step or a successor only through its unerased
    // predecessor.
    std::ranges::sort(names, std::greater{},
                      [&](const FileName& name) { return ids_by_file_.at(name).front(); });
    for (const FileName& name : names) erase_from_file(name, ids_by_file_.at(name));
  }

 private:
  ArchivedTasks& load_file(const FileName& name) {
    if (!loaded_file_ || loaded_file_->file().name() != name)
      loaded_file_.emplace(FileReader(lock_.directory(), name));
    return *loaded_file_;
  }

  void add_candidates(const FileName& name) {
    ArchivedTasks& tasks = load_file(name);
    std::vector<TaskId> ids;
    for (const auto& [id, state] : tasks.states()) {
      if (add_candidate(name, tasks.frames(), read_task(tasks.frames(), state))) ids.push_back(id);
    }
    for (const TaskState& live : journal_.find_live_tasks(ids)) {
      candidates_.at(live.id).is_live = true;
      candidates_.at(live.id).is_selected = live.is_erased;
    }
    ids_by_file_[name] = std::move(ids);
  }

  bool add_candidate(const FileName& name, FrameSource& frames, const Task& task) {
    const auto is_candidate = [&](TaskId id) { return candidates_.contains(id); };
    const TaskId agent = task.spec().is_step() ? parse_stored_id(task.spec().parent()) : 0;
    const bool is_match = matches_creation(filter_, task.creation(), is_candidate);
    if (!is_match && !is_candidate(agent)) return false;
    Candidate& candidate = candidates_[task.state.id];
    if (task.state.seq <= candidate.seq) return true;
    candidate = {.latest_file = name,
                 .seq = task.state.seq,
                 .agent = agent,
                 .has_steps = task.spec().steps() != 0,
                 .is_selected = is_match && matches_state(filter_, frames, task.state)};
    if (candidate.has_steps) pending_searches_.push_back({.parent = task.state.id});
    if (const TaskId successor = find_successor(frames, task.state); successor && filter_.document)
      pending_searches_.push_back({.task = successor});
    return true;
  }

  /// An agent's steps came in the same request, but do not have its attributes.
  void select_steps() {
    std::set<TaskId> agents;
    for (auto& [id, candidate] : candidates_) {
      if (candidate.is_live) continue;
      candidate.is_selected |= agents.contains(candidate.agent);
      if (candidate.is_selected && candidate.has_steps) agents.insert(id);
    }
    if (!agents.empty()) journal_.erase_live_steps({agents.begin(), agents.end()});
  }

  void erase_from_file(const FileName& name, const std::vector<TaskId>& ids) {
    ArchivedTasks& tasks = load_file(name);
    std::set<TaskId> erased(std::from_range, tasks.file().erased_tasks());
    std::vector<TaskId> counted;
    std::vector<Position> frames;
    std::size_t matched_count = 0;
    for (const TaskId id : ids) {
      const Candidate& candidate = candidates_.at(id);
      if (!candidate.is_selected) continue;
      const TaskState& state = tasks.states().at(id);
      const bool is_newly_erased = !state.is_erased && erased.insert(id).second;
      if (candidate.is_live) continue;
      // A journal that was restored from a backup may lack the record of the file's erasure.
      const bool was_erased_in_file = !state.is_erased && !is_newly_erased;
      if (was_erased_in_file) frames.append_range(list_unrecorded_frames(tasks, state));
      if (candidate.latest_file != name) continue;
      ++matched_count;
      if (is_newly_erased || (was_erased_in_file && !load_recorded_erasures().has_archived_task(id)))
        counted.push_back(id);
    }

    FrameSelection selection;
    for (const auto& [id, state] : tasks.states()) {
      const bool is_erased = state.is_erased || erased.contains(id);
      selection.add_task(tasks.frames(), state, is_erased ? FrameAction::erase : FrameAction::keep);
    }
    frames.append_range(selection.list_frames_to_erase());
    record_erasure(tasks, counted, std::move(frames), matched_count);
    if (is_dry_run_ || erased.size() == tasks.file().erased_tasks().size()) return;
    FileWriter writer(lock_);
    tasks.for_each_commit(
        [&](const CommitPtr& commit) { writer.add_commit(*selection.copy_commit(commit)); });
    writer.seal(name, std::vector(std::from_range, erased));
  }

  /// Lazy, because it reads the entire shard.
  const RecordedErasures& load_recorded_erasures() {
    if (!recorded_erasures_)
      recorded_erasures_ = RecordedErasures::read_shard(*journal_.open_reader(), shard_);
    return *recorded_erasures_;
  }

  /// Returns the task's erased frames that no Redaction lists.
  std::vector<Position> list_unrecorded_frames(ArchivedTasks& tasks, const TaskState& task) {
    const RecordedErasures& recorded = load_recorded_erasures();
    std::vector<Position> frames;
    for_each_task_frame(tasks.frames(), task, [&](const Frame& frame, Position) {
      if (frame.is_erased() && !recorded.find_redaction(frame.extent.begin()))
        frames.push_back(frame.extent.begin());
    });
    return frames;
  }

  void record_erasure(ArchivedTasks& tasks, std::span<const TaskId> ids, std::vector<Position> frames,
                      std::size_t matched_count) {
    while (!ids.empty() || !frames.empty() || matched_count) {
      schema::RemovalT erasure;
      for (const TaskId id : ids | std::views::take(erasure_slice_size))
        add_to_removal(erasure, read_task(tasks.frames(), tasks.states().at(id)));
      ids = ids.subspan(erasure.tasks.size());
      const std::size_t slice_matched_count = matched_count - ids.size();
      matched_count = ids.size();
      journal_.record_erasure(std::move(erasure), std::exchange(frames, {}), slice_matched_count);
    }
  }

  const DomainLock& lock_;
  const ShardId shard_;
  const TaskFilter& filter_;
  const bool is_dry_run_;
  ErasureJournal& journal_;
  std::vector<TaskFilter> pending_searches_;
  absl::btree_map<TaskId, Candidate> candidates_;
  std::map<FileName, std::vector<TaskId>> ids_by_file_;
  std::optional<ArchivedTasks> loaded_file_;
  std::optional<RecordedErasures> recorded_erasures_;
};

}  // namespace

void erase_archived_tasks(const DomainLock& lock, ShardId shard, const TaskFilter& filter, bool is_dry_run,
                          ErasureJournal& journal) {
  ArchiveErasure(lock, shard, filter, is_dry_run, journal).erase_tasks();
}

}  // namespace waybill::archive
