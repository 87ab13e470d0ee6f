#include "tools/server/engine/shard_operation.hpp"

#include <algorithm>
#include <deque>

#include "actors/node/node.hpp"
#include "events/support/json/writer.hpp"
#include "events/task/task.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/engine/archive_steps.hpp"
#include "tools/server/engine/archive_workers.hpp"
#include "tools/server/engine/redaction_wait.hpp"

namespace waybill {
namespace {

constexpr std::size_t bulk_page_size = 10'000;
/// A slice of a cleanup is retried until its events have been published, within these limits.
constexpr int publication_attempts_max = 200;
constexpr Millis publication_retry_ms = 50;

/// Moves between the loop, a reader thread and an archive worker, and never runs on two at once.
class ShardOperation : public std::enable_shared_from_this<ShardOperation> {
 public:
  ShardOperation(const ShardAccess& shards, ShardId shard, BulkRequest request,
                 std::function<void(const BulkResult&)> done)
      : shards_(shards), shard_(shard), request_(std::move(request)), done_(std::move(done)) {
    request_.filter.domains = std::vector{request_.domain};
  }

  void start() {
    if (!shards_.archive || !(is_erasure() || (is_cleanup() && !request_.act.dry_run))) return read_page();
    archive_lock_.emplace(shards_.archive->directory(), request_.domain);
    run_archive_step(&ArchiveSteps::acquire_lock, &ShardOperation::read_page);
  }

 private:
  void read_page() {
    shards_.views.read(
        shard_,
        [self = shared_from_this()](ViewReader& views) {
          self->load_page(views);
          self->shards_.loop.post([self] { self->process_next_slice(); });
        },
        [self = shared_from_this()](const RequestError& error) {
          self->shards_.loop.post([self, error] { self->fail(error); });
        });
  }

  bool is_erasure() const { return request_.act.action == schema::Action::erase; }
  bool is_cleanup() const { return request_.act.action == schema::Action::remove; }

  /// The read may be repeated, so the members change only at its end.
  void load_page(ViewReader& views) {
    if (!last_read_id_) check_archive(views);
    // Fixes the upper bound, or a steady flow of new tasks would keep the operation running indefinitely.
    if (!newest_id_) {
      for (const TaskState& task : views.list_tasks(request_.filter, 1).items) newest_id_ = task.id;
    }
    const std::vector<TaskId> ids = views.list_ids_after(request_.filter, last_read_id_, bulk_page_size);
    std::deque<TaskId> page;
    std::int64_t erased_count = 0;
    for (const TaskId id : ids) {
      if (id > newest_id_ || !is_old_enough(views, id) || is_excluded(views, id)) continue;
      if (!is_erasure()) {
        page.push_back(id);
      } else if (const Task task = read_task(views.frames(), views.find_task(id).value());
                 task.state.is_erased) {
        ++erased_count;
      } else if (is_selected_for_erasure(views, task)) {
        page.push_back(id);
        if (task.spec().steps() && is_final(task.state.status))
          page.append_range(list_unselected_steps(views, id));
      }
    }
    page_ = std::move(page);
    unrecorded_match_count_ += erased_count;
    result_.matched += erased_count;
    last_read_id_ = ids.empty() ? newest_id_ : ids.back();
  }

  /// Otherwise an erasure would miss archived data, and a cleanup would drop history that should be archived.
  void check_archive(ViewReader& views) const {
    if (request_.act.force || !(is_erasure() || (is_cleanup() && !shards_.archive))) return;
    for (const std::string& name : views.list_archive_files(request_.domain)) {
      if (shards_.archive && exists(shards_.archive->directory() / name)) continue;
      throw RequestError(ErrorKind::conflict, "archive_incomplete",
                         fmt::format("domain {} has archived tasks, but {}. Correct that, or set force if "
                                     "the archive is no longer kept",
                                     request_.domain,
                                     shards_.archive ? "archive_directory lacks the file " + name
                                                     : "this server has no archive_directory"));
    }
  }

  bool is_old_enough(ViewReader& views, TaskId id) const {
    if (!is_cleanup()) return true;
    const auto task = views.find_task(id);
    return task && task->updated_at <= request_.act.ended_by;
  }

  bool is_excluded(ViewReader& views, TaskId id) const {
    if (request_.excluded_service.empty()) return false;
    const auto group = views.find_task_group(id);
    return group && group->service == request_.excluded_service;
  }

  /// The views select by hashes, and an erasure cannot be undone.
  bool is_selected_for_erasure(ViewReader& views, const Task& task) const {
    TaskFilter filter = request_.filter;
    // A successor belongs to a document that has no id of its own.
    if (task.spec().resubmitted_from()) filter.document.reset();
    return filter.matches(task.state.id) && filter.matches(task.state.id, task.spec()) &&
           filter.matches(views.find_task_group(task.state.id).value());
  }

  /// An agent's steps came in the same request, but do not have its attributes.
  std::vector<TaskId> list_unselected_steps(ViewReader& views, TaskId agent) const {
    std::vector<TaskId> steps;
    for (const TaskId id : views.list_children(agent)) {
      const Task step = read_task(views.frames(), views.find_task(id).value());
      if (step.spec().is_step() && !step.state.is_erased && !is_selected_for_erasure(views, step))
        steps.push_back(id);
    }
    return steps;
  }

  bool is_cancelled() {
    is_cancelled_ = is_cancelled_ || (request_.should_continue && !request_.should_continue());
    return is_cancelled_;
  }

  void process_next_slice() {
    const bool is_last_page = last_read_id_ >= newest_id_;
    const bool is_archive_pending = is_erasure() && archive_lock_;
    // An operation that matches nothing is in the audit trail too, once.
    const bool is_recorded =
        request_.act.dry_run || ((first_slice_ || !is_home_shard_) && !unrecorded_match_count_);
    result_.is_complete = page_.empty() && is_last_page && is_recorded && !is_archive_pending;
    if (result_.is_complete || is_cancelled()) return finish();
    if (page_.empty() && !is_last_page) return read_page();
    if (page_.empty() && is_archive_pending) return erase_archived_tasks();
    if (!page_.empty() && is_cleanup() && archive_lock_) return archive_page();
    schema::ActT act = request_.act;
    for (; !page_.empty() && act.tasks.size() < bulk_slice_size; page_.pop_front())
      act.tasks.push_back(page_.front());
    const std::size_t matched_count = act.tasks.size();
    start_slice(std::move(act), matched_count, [this](const std::optional<RequestError>& error) {
      error ? fail(*error) : process_next_slice();
    });
  }

  void archive_page() {
    run_archive_step([ids = std::vector(std::from_range, std::exchange(page_, {}))](
                         ArchiveSteps& steps) { steps.archive_and_remove_tasks(ids); },
                     &ShardOperation::process_next_slice);
  }

  void erase_archived_tasks() {
    run_archive_step(
        [this](ArchiveSteps& steps) {
          steps.erase_archived_tasks();
          archive_lock_.reset();
        },
        &ShardOperation::process_next_slice);
  }

  /// Runs `step` on an archive worker, and then `next_step` on the loop.
  void run_archive_step(std::function<void(ArchiveSteps&)> step, void (ShardOperation::*next_step)()) {
    shards_.archive->start_job([self = shared_from_this(), step, next_step](std::stop_token stop_token) {
      ArchiveSteps steps(self->shards_, self->shard_, self->request_, *self->archive_lock_,
                         {.send_slice = std::bind_front(&ShardOperation::start_slice, self),
                          .is_cancelled = std::bind_front(&ShardOperation::is_cancelled, self)},
                         std::move(stop_token));
      const std::optional<RequestError> error = steps.run_step(step);
      self->shards_.loop.post([self, error, next_step] {
        if (self->is_cancelled_) return self->finish();
        error ? self->fail(*error) : std::invoke(next_step, self);
      });
    });
  }

  void start_slice(schema::ActT act, std::size_t matched_count, ArchiveSteps::Completion on_sent) {
    slice_ = std::move(act);
    on_slice_sent_ = std::move(on_sent);
    result_.matched += matched_count;
    unrecorded_match_count_ += matched_count;
    publication_attempt_count_ = 0;
    send_slice();
  }

  void send_slice() {
    schema::ActT act = slice_;
    act.first_slice = first_slice_;
    act.operation = std::make_unique<schema::OperationT>(
        schema::OperationT{.type = get_operation_type(act.action),
                           .filter = request_.filter_json,
                           .matched = static_cast<std::uint32_t>(unrecorded_match_count_)});
    shards_.node.send_request(shard_, make_request(request_.domain, request_.by, std::move(act)),
                              [self = shared_from_this()](const Reply& reply) { self->handle_reply(reply); });
  }

  void handle_reply(const Reply& reply) {
    if (const auto& problem = reply.problem) {
      if (problem->code != "not_published" || ++publication_attempt_count_ == publication_attempts_max)
        return std::exchange(on_slice_sent_, {})(to_request_error(*problem));
      if (!retry_timer_)
        retry_timer_ = shards_.loop.make_timer([self = shared_from_this()] { self->send_slice(); });
      return retry_timer_->schedule_in(publication_retry_ms);
    }
    if (!first_slice_) first_slice_ = reply.position;
    unrecorded_match_count_ = 0;
    result_.changed += reply.changed;
    for (const TaskId id : slice_.tasks) {
      if (!is_erasure() || std::ranges::binary_search(reply.ids, id)) continue;
      if (++result_.unfinished_count <= listed_unfinished_max) result_.unfinished.push_back(id);
    }
    std::exchange(on_slice_sent_, {})(std::nullopt);
  }

  void fail(const RequestError& error) {
    result_.error = error;
    finish();
  }

  void finish() {
    if (archive_lock_)
      return run_archive_step([this](ArchiveSteps&) { archive_lock_.reset(); }, &ShardOperation::finish);
    retry_timer_.reset();
    if (request_.act.dry_run || !result_.is_complete || !(is_cleanup() || is_erasure()))
      return done_(result_);
    wait_for_redactions(shards_, shard_, [self = shared_from_this()](bool is_applied) {
      self->result_.is_erased_locally = is_applied;
      if (const auto delay = self->shards_.journal.get_redaction_delay())
        self->result_.due_by = system_clock().now() + *delay;
      self->done_(self->result_);
    });
  }

  const ShardAccess shards_;
  const ShardId shard_;
  BulkRequest request_;
  std::function<void(const BulkResult&)> done_;
  const bool is_home_shard_ = shards_.accounts.get_placement(request_.domain)->home_shard == shard_;
  TaskId newest_id_ = 0;
  TaskId last_read_id_ = 0;
  std::deque<TaskId> page_;
  schema::ActT slice_;
  ArchiveSteps::Completion on_slice_sent_;
  bool is_cancelled_ = false;
  /// Set while the operation has work to do on the archive.
  std::optional<archive::DomainLock> archive_lock_;
  /// For the audit trail: the position of the first slice's record, and the matches that no record has yet.
  Position first_slice_ = 0;
  std::int64_t unrecorded_match_count_ = 0;
  int publication_attempt_count_ = 0;
  std::unique_ptr<Timer> retry_timer_;
  BulkResult result_{.action = request_.act.action, .is_dry_run = request_.act.dry_run};
};

}  // namespace

void run_shard_operation(const ShardAccess& shards, ShardId shard, BulkRequest request,
                         std::function<void(const BulkResult&)> done) {
  std::make_shared<ShardOperation>(shards, shard, std::move(request), std::move(done))->start();
}

}  // namespace waybill
