#include "projections/state_store/task_rows.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace waybill {
namespace {

constexpr std::size_t rows_per_statement = 64;

}  // namespace

TaskRows::TaskRows(ViewFile& file)
    : file_(file),
      insert_(prepare(file, "")),
      update_(prepare(
          file,
          "ON CONFLICT DO UPDATE SET grp = excluded.grp, labels = excluded.labels, state = excluded.state")) {
}

// With OR FAIL, SQLite keeps no statement journal. A failure rolls back the whole transaction.
TaskRows::Statements TaskRows::prepare(ViewFile& file, std::string_view on_conflict) {
  const auto prepare_for_rows = [&](std::size_t count) {
    const std::vector<std::string_view> rows(count, "(?, ?, ?, ?)");
    return file.database().prepare(
        fmt::format("INSERT OR FAIL INTO tasks VALUES {} {}", fmt::join(rows, ", "), on_conflict));
  };
  return {prepare_for_rows(1), prepare_for_rows(rows_per_statement)};
}

const ChangedTask* TaskRows::read(TaskId id) {
  const auto cached =
      std::ranges::lower_bound(prefetched_rows_, id, {}, [](const auto& row) { return row.state.id; });
  if (cached != prefetched_rows_.end() && cached->state.id == id) {
    ++cache_hit_count_;
    return &*cached;
  }
  // Prefetch at most twice as many rows as the last prefetch served.
  const std::size_t limit =
      std::clamp<std::size_t>(2 * std::exchange(cache_hit_count_, 1), 1, rows_per_statement);
  prefetched_rows_.clear();
  auto rows =
      file_.prepare_cached("SELECT id, grp, state, labels FROM tasks WHERE id >= ? ORDER BY id").query(id);
  while (prefetched_rows_.size() < limit && rows.next()) {
    const GroupId group = rows.integer(1);
    prefetched_rows_.push_back({.state = ChecksummedState::decode(rows.bytes(2), rows.integer(0), group),
                                .group = group,
                                .stored_group = group,
                                .labels = decode_labels(rows.bytes(3))});
  }
  return !prefetched_rows_.empty() && prefetched_rows_.front().state.id == id ? &prefetched_rows_.front()
                                                                              : nullptr;
}

void TaskRows::write(std::span<const ChangedTask* const> tasks) {
  prefetched_rows_.clear();
  std::vector<const ChangedTask*> added, updated;
  for (const ChangedTask* task : tasks) {
    if (task->removed) {
      file_.prepare_cached("DELETE FROM tasks WHERE id = ?").run(task->state.id);
    } else {
      (task->stored_group ? updated : added).push_back(task);
    }
  }
  write_batches(update_, updated);
  write_batches(insert_, added);
}

void TaskRows::write_batches(Statements& statements, std::span<const ChangedTask* const> tasks) {
  // Never reallocated, so the bound pointers stay valid.
  std::vector<ChecksummedState> states;
  states.reserve(rows_per_statement);
  for (; !tasks.empty(); states.clear()) {
    const std::size_t count = tasks.size() < rows_per_statement ? 1 : rows_per_statement;
    Statement& statement = count == 1 ? statements.single_row : statements.multi_row;
    int parameter = 0;
    for (const ChangedTask* task : tasks.first(count)) {
      statement.bind(++parameter, task->state.id);
      statement.bind(++parameter, task->group);
      statement.bind(++parameter, encode_labels(task->labels));
      statement.bind(++parameter, states.emplace_back(task->state, task->group).bytes());
    }
    statement.run();
    tasks = tasks.subspan(count);
  }
}

}  // namespace waybill
