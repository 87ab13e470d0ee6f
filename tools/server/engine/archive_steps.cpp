#include "tools/server/engine/archive_steps.hpp"

#include <expected>
#include <ranges>
#include <thread>

#include <spdlog/spdlog.h>

#include "actors/node/node.hpp"
#include "events/task/task.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/archive/archive_erasure.hpp"
#include "tools/server/archive/task_archiver.hpp"
#include "tools/server/engine/archive_workers.hpp"

namespace waybill {
namespace {

constexpr std::chrono::milliseconds archive_poll_interval{20};

}  // namespace

// A wait can end before its callbacks run, so they capture only values.
template <class Value, class Start>
Value ArchiveSteps::await_value(Start start) {
  const auto promise = std::make_shared<std::promise<Value>>();
  std::future<Value> value = promise->get_future();
  shards_.loop.post([start = std::move(start), promise] { start(promise); });
  // The loop no longer runs once the workers are stopped.
  while (value.wait_for(archive_poll_interval) != std::future_status::ready) {
    if (stop_token_.stop_requested())
      throw RequestError(ErrorKind::unavailable, "stopping", "the server is stopping");
  }
  return value.get();
}

template <class Query>
std::vector<TaskState> ArchiveSteps::query_tasks(Query query) {
  using Result = std::expected<std::vector<TaskState>, RequestError>;
  Result result =
      await_value<Result>([shards = shards_, shard = shard_, query = std::move(query)](const auto& promise) {
        shards.views.read(
            shard, [=](ViewReader& views) { promise->set_value(query(views)); },
            [=](const RequestError& error) { promise->set_value(std::unexpected(error)); });
      });
  if (!result) throw RequestError(result.error());
  return std::move(*result);
}

std::vector<TaskState> ArchiveSteps::find_live_tasks(std::vector<TaskId> ids) {
  return query_tasks([ids = std::move(ids)](ViewReader& views) {
    std::vector<TaskState> tasks;
    for (const TaskId id : ids) {
      if (const std::optional<TaskState> task = views.find_task(id)) tasks.push_back(*task);
    }
    return tasks;
  });
}

void ArchiveSteps::send_slice(schema::ActT act, std::size_t matched_count) {
  check_cancellation();
  const auto error = await_value<std::optional<RequestError>>(
      [send = operation_.send_slice, act = std::move(act), matched_count](const auto& promise) {
        send(act, matched_count,
             [=](const std::optional<RequestError>& result) { promise->set_value(result); });
      });
  if (error) throw RequestError(*error);
}

void ArchiveSteps::check_cancellation() {
  if (await_value<bool>(
          [check = operation_.is_cancelled](const auto& promise) { promise->set_value(check()); }))
    throw RequestError(ErrorKind::unavailable, "cancelled", "the operation was cancelled");
}

std::optional<RequestError> ArchiveSteps::run_step(const std::function<void(ArchiveSteps&)>& step) try {
  step(*this);
  return std::nullopt;
} catch (const RequestError& error) {
  return error;
} catch (const std::exception& error) {
  const std::string detail = fmt::format("cannot use archive_directory: {}", error.what());
  spdlog::error("{}", detail);
  return RequestError(ErrorKind::unavailable, "archive_failed", detail);
}

void ArchiveSteps::acquire_lock() {
  // An erasure must not take an empty directory for the archive, as when its storage is not mounted.
  if (request_.act.action == schema::Action::remove) shards_.archive->create_directory();
  while (!lock_.try_lock()) {
    check_cancellation();
    std::this_thread::sleep_for(archive_poll_interval);
  }
}

std::vector<TaskId> ArchiveSteps::list_removable_tasks(std::span<const TaskId> ids) {
  std::vector<TaskId> removable;
  for (const auto slice : ids | std::views::chunk(bulk_slice_size)) {
    schema::ActT act = request_.act;
    act.dry_run = true;
    act.tasks.assign_range(slice);
    const Reply reply = await_value<Reply>([shards = shards_, shard = shard_, domain = request_.domain,
                                            by = request_.by, act](const auto& promise) {
      shards.node.send_request(shard, make_request(domain, by, act),
                               [=](Reply result) { promise->set_value(std::move(result)); });
    });
    if (reply.problem) throw to_request_error(*reply.problem);
    removable.append_range(reply.ids);
  }
  return removable;
}

void ArchiveSteps::archive_and_remove_tasks(std::span<const TaskId> ids) {
  const std::vector<TaskState> tasks = find_live_tasks(list_removable_tasks(ids));
  const std::unique_ptr<JournalReader> journal = shards_.journal.open_reader();
  for (std::span remaining = tasks; !remaining.empty();) {
    const archive::NewArchiveFile file = archive::archive_tasks(lock_, *journal, remaining);
    for (const auto slice : remaining.first(file.task_count) | std::views::chunk(bulk_slice_size)) {
      schema::ActT act = request_.act;
      act.archive_file = file.name.to_string();
      act.tasks.assign_range(slice | std::views::transform(&TaskState::id));
      act.archived_events.assign_range(slice | std::views::transform(&TaskState::last));
      send_slice(std::move(act), slice.size());
    }
    remaining = remaining.subspan(file.task_count);
  }
  if (tasks.size() < ids.size()) send_slice(request_.act, ids.size() - tasks.size());
}

class ArchiveSteps::LiveStore final : public archive::ErasureJournal {
 public:
  explicit LiveStore(ArchiveSteps& steps) : steps_(steps) {}

  std::vector<TaskState> find_live_tasks(std::vector<TaskId> ids) override {
    return steps_.find_live_tasks(std::move(ids));
  }

  std::unique_ptr<JournalReader> open_reader() override { return steps_.shards_.journal.open_reader(); }

  void erase_live_steps(std::vector<TaskId> agents) override {
    const std::vector<TaskState> tasks = steps_.query_tasks([agents = std::move(agents)](ViewReader& views) {
      std::vector<TaskState> live_steps;
      for (const TaskId agent : agents) {
        for (const TaskId id : views.list_children(agent)) {
          const Task child = read_task(views.frames(), views.find_task(id).value());
          if (child.spec().is_step() && !child.state.is_erased) live_steps.push_back(child.state);
        }
      }
      return live_steps;
    });
    for (const auto slice : tasks | std::views::chunk(bulk_slice_size)) {
      schema::ActT act = steps_.request_.act;
      act.tasks.assign_range(slice | std::views::transform(&TaskState::id));
      steps_.send_slice(std::move(act), slice.size());
    }
  }

  void record_erasure(schema::RemovalT erasure, std::vector<Position> frames,
                      std::size_t matched_count) override {
    schema::ActT act = steps_.request_.act;
    act.archive_erasure = std::make_unique<schema::RemovalT>(std::move(erasure));
    act.archived_frames = std::move(frames);
    steps_.send_slice(std::move(act), matched_count);
  }

 private:
  ArchiveSteps& steps_;
};

void ArchiveSteps::erase_archived_tasks() {
  LiveStore live_store(*this);
  archive::erase_archived_tasks(lock_, shard_, request_.filter, request_.act.dry_run, live_store);
}

}  // namespace waybill
