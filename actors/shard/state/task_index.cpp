#include "actors/shard/state/task_index.hpp"

#include <algorithm>

#include "events/task/keys.hpp"

namespace waybill {
namespace {

std::string make_document_key(std::string_view domain, std::string_view document) {
  return std::string(domain).append("/").append(document);
}

std::vector<TaskId> merge_recent(std::vector<TaskId> tasks,
                                 const absl::btree_multiset<std::pair<TaskId, TaskId>>& recent, TaskId key) {
  for (auto pair = recent.lower_bound({key, 0}); pair != recent.end() && pair->first == key; ++pair)
    tasks.push_back(pair->second);
  std::ranges::sort(tasks);
  tasks.erase(std::unique(tasks.begin(), tasks.end()), tasks.end());
  return tasks;
}

}  // namespace

void TaskIndex::add_task(const Task& created) {
  const schema::TaskSpec& spec = created.spec();
  const flatbuffers::String* document = spec.document() ? spec.document()->id() : nullptr;
  if (!spec.idempotency_key() && !document && !spec.parent()) return;

  Entry& entry = entries_.emplace_back(get_commit_number(created.state.created), created.state.id,
                                       parse_stored_id(spec.parent()));
  if (spec.idempotency_key()) {
    entry.key =
        hash_scoped_key(make_scoped_key(created.domain(), to_view(spec.partner()),
                                        to_view(spec.mediation_key()), to_view(spec.idempotency_key())));
    keys_[entry.key] = entry.task;
  }
  if (document) {
    entry.document = make_document_key(created.domain(), to_view(document));
    documents_.emplace(entry.document, entry.task);
  }
  if (entry.parent) children_.emplace(entry.parent, entry.task);
}

void TaskIndex::add_failure(TaskId cause, const TaskState& failed) {
  entries_.push_back({.commit = get_commit_number(failed.last), .task = failed.id, .failed_by = cause});
  failures_.emplace(cause, failed.id);
}

void TaskIndex::evict_applied(CommitNumber applied) {
  for (; !entries_.empty() && entries_.front().commit <= applied; entries_.pop_front()) {
    const Entry& entry = entries_.front();
    // A newer task may have the same key.
    if (const auto key = keys_.find(entry.key); key != keys_.end() && key->second == entry.task)
      keys_.erase(key);
    if (!entry.document.empty()) documents_.erase({entry.document, entry.task});
    children_.erase({entry.parent, entry.task});
    if (entry.failed_by) failures_.erase(failures_.find({entry.failed_by, entry.task}));
  }
}

TaskId TaskIndex::find_by_key(const std::string& scoped_key) const {
  const auto found = keys_.find(hash_scoped_key(scoped_key));
  return found != keys_.end() ? found->second : state_store_.find_task_with_key(scoped_key);
}

TaskId TaskIndex::find_by_document(std::string_view domain, std::string_view document, TaskId before) const {
  const std::pair bound(make_document_key(domain, document), before);
  const auto next = documents_.lower_bound(bound);
  if (next != documents_.begin() && std::prev(next)->first == bound.first) return std::prev(next)->second;
  return state_store_.find_task_with_document(domain, document, before);
}

std::vector<TaskId> TaskIndex::list_children(TaskId parent) const {
  return merge_recent(state_store_.list_children(parent), children_, parent);
}

std::vector<TaskId> TaskIndex::list_failed_by(TaskId cause) const {
  return merge_recent(state_store_.list_failed_by(cause), failures_, cause);
}

}  // namespace waybill
