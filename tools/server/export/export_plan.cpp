#include "tools/server/export/export_plan.hpp"

#include <ranges>

#include <fmt/format.h>

#include "events/support/credential_masking.hpp"
#include "events/task/history_index.hpp"
#include "events/task/task.hpp"
#include "events/task/task_frames.hpp"
#include "tools/server/archive/task_matching.hpp"
#include "tools/server/export/partner_history.hpp"

namespace waybill::bundle {
namespace {

class ExportPlanner {
 public:
  ExportPlanner(audit::JournalScanner& scanner, const audit::ReplayFilter& filter)
      : journal_(scanner.reader()), references_(scanner.archive_references()), filter_(filter) {}

  void add_frame(ShardId shard, const Frame& frame) {
    partners_.add_frame(frame);
    if (frame.kind == FrameKind::event) {
      add_event(get_root<schema::Event>(frame.body), frame.position);
    } else if (frame.kind == FrameKind::log_chunk) {
      const auto task = tasks_.find(get_root<schema::LogChunk>(frame.body).task());
      if (task != tasks_.end()) apply_log_chunk(task->second, frame.position);
    } else if (frame.kind == FrameKind::removal) {
      add_removal(unpack<schema::Removal>(frame.body));
    } else if (frame.kind == FrameKind::format_barrier) {
      barriers_.try_emplace(shard, frame.position);
    }
  }

  std::optional<ExportPlan> make_plan() {
    absl::erase_if(tasks_, [&](const auto& entry) { return !matches_state(entry.second); });
    if (tasks_.empty()) return std::nullopt;
    check_single_domain();
    check_single_shard();
    ExportPlan plan{get_task_shard(tasks_.begin()->first)};
    for (const auto& [id, task] : tasks_) select_task_frames(plan, task);
    select_partner_settings(plan);
    for (const Position erased : plan.frames.list_erased_frames())
      select_frame(plan, references_.get_erasures(plan.shard).find_redaction(erased));
    if (journal_.read_commit(plan.shard, plan.frames.list_commits().front())->header().format() == 1) {
      if (!barriers_.contains(plan.shard))
        throw std::runtime_error(
            "the journal has format 1, which has no proofs; start the server on it once");
      select_frame(plan, barriers_.at(plan.shard));
    }
    return plan;
  }

 private:
  void add_event(const schema::Event& event, Position position) {
    const TaskId id = parse_stored_id(event.task());
    const auto has_matched = [&](TaskId earlier) { return tasks_.contains(earlier); };
    if (event.spec() && id == filter_.task.value_or(id) &&
        archive::matches_creation(filter_.tasks, event, has_matched))
      tasks_.try_emplace(id);
    if (const auto task = tasks_.find(id); task != tasks_.end()) apply(task->second, event, position);
  }

  void add_removal(const schema::RemovalT& removal) {
    if (removal.is_archive_erasure) return;
    for (const auto [index, id] : std::views::enumerate(removal.tasks)) {
      const auto task = tasks_.find(id);
      if (task == tasks_.end()) continue;
      // If the named file is missing, another may have only the start of the task's history.
      const bool is_archived =
          !removal.archive_file.empty() && task->second.seq == removal.summaries.at(index).seq();
      if (!is_archived || !matches_state(task->second)) tasks_.erase(task);
    }
  }

  bool matches_state(const TaskState& task) { return archive::matches_state(filter_.tasks, journal_, task); }

  void check_single_shard() const {
    const std::set<ShardId> shards(std::from_range,
                                   tasks_ | std::views::keys | std::views::transform(get_task_shard));
    if (shards.size() == 1) return;
    throw std::runtime_error(fmt::format(
        "the filter matches tasks in several shards ({}), and a bundle proves one; export each with --shard",
        fmt::join(shards, ", ")));
  }

  void check_single_domain() {
    std::set<std::string> domains;
    for (const auto& [id, task] : tasks_)
      domains.emplace(to_view(read_event(journal_, id, task.created).domain()));
    if (domains.size() == 1) return;
    throw std::runtime_error(
        fmt::format("the filter matches tasks in several domains ({}); select one with --domain",
                    fmt::join(domains, ", ")));
  }

  void select_task_frames(ExportPlan& plan, const TaskState& task) {
    // An erased task's document may remain for another task.
    const archive::RecordedErasures& erasures = references_.get_erasures(plan.shard);
    const auto is_ordered = [&](const Frame& frame) {
      return erasures.has_archived_task(task.id) && erasures.find_redaction(frame.extent.begin());
    };
    const bool is_erased = task.is_erased || is_ordered(journal_.read_frame(plan.shard, task.created));
    // A bundle is for third parties, and a delivery's headers may be secrets.
    const Position headers = read_event(journal_, task.id, task.created).headers_at();
    for_each_task_frame(journal_, task, [&](const Frame& frame, Position payload) {
      if (headers && payload == headers) return;
      plan.frames.add_frame(frame, is_erased || is_ordered(frame) ? FrameAction::erase : FrameAction::keep);
    });
  }

  /// Returns the positions of the Changes that the attempts used, by partner.
  std::map<std::string, std::set<Position>> list_used_settings() {
    std::map<std::string, std::set<Position>> used;
    for (const auto& [id, task] : tasks_) {
      HistoryIndex history;
      history.update(journal_, task);
      for (const AttemptPositions& attempt : history.attempts) {
        const schema::Event& attempted = read_event(journal_, id, attempt.attempted);
        if (const Position change = partners_.find_settings(attempted, attempt.attempted))
          used[std::string(to_view(attempted.partner()))].insert(change);
      }
    }
    return used;
  }

  void select_partner_settings(ExportPlan& plan) {
    const auto has_credential_in_url = [&](Position change) {
      const std::string_view url = to_view(
          get_root<schema::Change>(journal_.read_frame(plan.shard, change).body).entity()->partner()->url());
      return mask_url(url) != url;
    };
    for (const auto& [partner, changes] : list_used_settings()) {
      // A proven frame cannot be masked. Omitting only that one would attribute earlier settings to its
      // attempts.
      if (std::ranges::any_of(changes, has_credential_in_url)) continue;
      for (const Position change : changes) select_frame(plan, change);
    }
  }

  /// Ignores position 0.
  void select_frame(ExportPlan& plan, Position position) {
    if (position) plan.frames.add_frame(journal_.read_frame(plan.shard, position));
  }

  JournalReader& journal_;
  const audit::ArchiveReferences& references_;
  const audit::ReplayFilter& filter_;
  absl::btree_map<TaskId, TaskState> tasks_;
  PartnerHistory partners_;
  std::map<ShardId, Position> barriers_;
};

}  // namespace

std::optional<ExportPlan> plan_export(audit::JournalScanner& scanner, const audit::ReplayFilter& filter) {
  ExportPlanner planner(scanner, filter);
  for (const ShardId shard : audit::select_shards(scanner, filter))
    scanner.for_each_relocated_frame(shard, [&](const Frame& frame) { planner.add_frame(shard, frame); });
  while (const CommitPtr commit = scanner.next()) {
    commit->for_each_frame([&](const Frame& frame) { planner.add_frame(commit->shard(), frame); });
  }
  return planner.make_plan();
}

}  // namespace waybill::bundle
