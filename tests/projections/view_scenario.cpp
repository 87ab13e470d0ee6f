#include "tests/projections/view_scenario.hpp"

#include "events/commit/position_set.hpp"
#include "events/journal/sqlite/embedded_journal.hpp"
#include "events/task/task_frames.hpp"

namespace waybill::test {

ViewScenario::ViewScenario() { open(); }
ViewScenario::~ViewScenario() { close(); }

void ViewScenario::open() {
  journal = open_embedded_journal(directory.path(), shard_count);
  views = std::make_unique<Views>(
      *journal, ViewsOptions{directory.path(), std::bind_front(&Journal::apply_redactions, journal.get())});
  state_store = views->open_state_store(shard);
  accounts = std::make_unique<AccountCache>(shard_count);
  for (Entity& account : views->read_accounts()) accounts->load(std::move(account));
  journal->start(*this);
  for (ShardId shard_id = 0; shard_id < shard_count; ++shard_id) notifications_.acquire();
}

void ViewScenario::close() {
  if (views) journal->stop();
  state_store.reset();
  views.reset();
  journal.reset();
}

void ViewScenario::on_assigned(ShardId shard_id, std::uint64_t term, const ShardHead& head) {
  shards_[shard_id] = {term, head.last_task, CommitBuilder(shard_id, shard_count, 1, head)};
  notifications_.release();
}

void ViewScenario::on_stored(CommitPtr commit) {
  accounts->apply_commit(*commit);
  views->enqueue_commit(std::move(commit));
  notifications_.release();
}

TaskId ViewScenario::create(const std::string& service, const Edit& edit) {
  schema::EventT event;
  event.seq = 1;
  event.at = now;
  event.domain = default_domain;
  event.service = service;
  event.spec = std::make_unique<schema::TaskSpecT>();
  if (edit) edit(event);
  event.spec->service = event.service;
  event.spec->partner = event.partner;

  const ShardId shard_id = get_shard(event.domain);
  const TaskId id = shards_[shard_id].last_task =
      get_next_task_id(shards_[shard_id].last_task, shard_id, now);
  event.task = format_id(id);
  queue_keys_[id] = {event.domain, event.service, event.partner};
  append(event);
  return id;
}

void ViewScenario::add(TaskId id, EventType type, Status status, const Edit& edit) {
  schema::EventT event;
  event.task = format_id(id);
  event.seq = states[id].seq + 1;
  event.type = type;
  event.at = now;
  event.domain = queue_keys_[id].domain;
  event.service = queue_keys_[id].service;
  event.partner = queue_keys_[id].partner;
  event.status = status;
  event.run_state = is_final(status)    ? RunState::COMPLETED
                    : is_active(status) ? RunState::RUNNING
                                        : RunState::QUEUED;
  event.attempt_seq = states[id].attempt_seq;
  event.long_running = states[id].long_running;
  if (edit) edit(event);
  append(event);
}

void ViewScenario::finish(TaskId id, Status status) {
  add(id, EventType::Attempted, Status::RUNNING, [](auto& event) { event.node = "north"; });
  add(id, status == Status::DONE ? EventType::Succeeded : EventType::Failed, status,
      [](auto& event) { event.transport_time_ms = 7; });
}

void ViewScenario::append(const schema::EventT& event) {
  const TaskId id = *parse_id(event.task);
  const std::string bytes = pack(event);
  apply(states[id], get_root<schema::Event>(bytes),
        add_frame(get_task_shard(id), FrameKind::event, bytes, states[id].last));
}

void ViewScenario::change(ChangeType change_type, const Entity& entity, const std::string& by,
                          const std::string& reason) {
  add_frame(get_shard(entity.domain), FrameKind::change,
            pack(make_change(change_type, entity, ++now, by, reason)));
}

void ViewScenario::remove(std::vector<TaskId> ids) {
  schema::RemovalT removal;
  schema::RedactionT redaction;
  const ShardId shard_id = get_task_shard(ids.front());
  commit();
  const auto frames = journal->open_reader();
  for (const TaskId id : ids) {
    for_each_task_frame(*frames, states.extract(id).mapped(),
                        [&](const Frame& frame, Position) { redaction.removed.push_back(frame.extent); });
  }
  redaction.removed = PositionSet(redaction.removed).ranges();
  removal.tasks = std::move(ids);
  add_frame(shard_id, FrameKind::removal, pack(removal));
  add_frame(shard_id, FrameKind::redaction, pack(redaction));
}

Position ViewScenario::add_frame(ShardId shard_id, FrameKind kind, std::string_view body, Position previous) {
  if (shards_[shard_id].builder->bytes().size() > commit_bytes_max / 2) commit();
  return shards_[shard_id].builder->add(kind, body, previous);
}

void ViewScenario::commit() {
  for (Shard& state : shards_) {
    if (state.builder->empty()) continue;
    journal->append(state.term, state.builder->seal(now, state.last_task));
    notifications_.acquire();
  }
}

void ViewScenario::run_read(const std::function<void(ViewReader&)>& work) {
  commit();
  const auto completion = std::make_shared<std::promise<void>>();
  views->read(
      shard,
      [&work, completion](ViewReader& reader) {
        work(reader);
        completion->set_value();
      },
      [completion](const RequestError& error) { completion->set_exception(std::make_exception_ptr(error)); });
  completion->get_future().get();
}

std::vector<TaskId> ViewScenario::list(const TaskFilter& filter, std::size_t page_size) {
  std::vector<TaskId> ids;
  for (std::optional<std::string> cursor = ""; cursor;) {
    const auto page = read([&](ViewReader& reader) { return reader.list_tasks(filter, page_size, *cursor); });
    for (const TaskState& task : page.items) ids.push_back(task.id);
    cursor = page.next;
  }
  return ids;
}

StatusCounts ViewScenario::count(const TaskFilter& filter) {
  commit();
  StatusCounts counts;
  const auto completion = std::make_shared<std::promise<void>>();
  views->count(
      shard, filter, [&](const TaskGroup& group, std::int64_t count) { counts[group.status] += count; },
      [completion] { completion->set_value(); },
      [completion](const RequestError& error) { completion->set_exception(std::make_exception_ptr(error)); });
  completion->get_future().get();
  return counts;
}

void ViewScenario::catch_up() {
  commit();
  const auto completion = std::make_shared<std::promise<void>>();
  views->catch_up(shard, [completion] { completion->set_value(); });
  completion->get_future().get();
  state_store->end_read_transaction();
}

Entity make_entity(EntityType entity_type, const std::string& domain, const std::string& name) {
  Entity entity;
  entity.subject = entity_type;
  entity.domain = domain;
  entity.name = name;
  return entity;
}

}  // namespace waybill::test
