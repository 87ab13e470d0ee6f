#include "events/task/workflow_history.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "events/support/limits.hpp"

namespace waybill {
namespace {

using schema::EntryType;
using schema::StepStatus;

/// A claim has a history up to this size, and otherwise at most `tail_entries_max` entries of it.
constexpr std::size_t claimed_entries_max = 64, claimed_bytes_max = 256 * limits::kib, tail_entries_max = 8;
/// Saves the first three reallocations of each container.
constexpr std::size_t initial_item_capacity = 7;

/// Debian's Abseil has its own string_view.
absl::string_view to_map_key(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

void WorkflowHistory::update(FrameSource& frames, const TaskState& task) {
  if (task.last <= last_position_) return;
  task_ = task.id;
  absl::InlinedVector<Position, 4> positions;
  for (Position position = task.has_entries || task.was_restarted ? task.last : 0;
       position > last_position_;) {
    positions.push_back(position);
    position = frames.read_frame_header(get_task_shard(task_), position).previous;
  }
  for (const Position position : std::views::reverse(positions)) {
    apply_event(frames, position);
    last_position_ = position;
  }
  last_position_ = task.last;
  last_seq_ = task.seq;
}

void WorkflowHistory::apply_event(FrameSource& frames, Position position) {
  const schema::Event& event = read_event(frames, task_, position);
  if (event.type() == EventType::Restarted) {
    if (!event.keeps_result()) apply_restart(event.step_seq(), event.discards_results());
  } else if (event.type() == EventType::InterruptRequested) {
    add_item({.position = position, .seq = event.seq(), .type = EntryType::interrupt});
  } else if (event.child_event_at()) {
    add_item({.position = position,
              .seq = event.seq(),
              .type = EntryType::child,
              .child = parse_stored_id(event.other_task())});
  } else if (const std::optional<WorkflowEntry> entry = read_stored_entry(frames, task_, position)) {
    add_entry(*entry, position, entry->seq);
  }
}

void WorkflowHistory::add_checkpoint(const TaskState& task, const WorkflowEntry& checkpoint) {
  if (task.seq != last_seq_ + 1) return;
  add_entry(checkpoint, task.last, task.seq);
  last_position_ = task.last;
  last_seq_ = task.seq;
}

void WorkflowHistory::add_entry(const WorkflowEntry& entry, Position position, std::uint32_t seq) {
  const Step* cause = entry.cause.empty() ? nullptr : find_step(entry.cause);
  add_item({.position = position,
            .seq = seq,
            .bytes = static_cast<std::uint32_t>(get_entry_bytes(entry)),
            .type = entry.type,
            .status = entry.status,
            .wait = entry.wait,
            .cause_seq = cause ? cause->result_seq : 0,
            .key = entry.type == EntryType::signal ? entry.idempotency_key : entry.name});
}

void WorkflowHistory::add_item(Item item) {
  if (items_.empty()) {
    items_.reserve(initial_item_capacity);
    steps_.reserve(initial_item_capacity);
  }
  bytes_ += item.bytes;
  key_bytes_ += item.key.size();
  if (item.type == EntryType::checkpoint) {
    ++checkpoint_count_;
    Step& step =
        steps_.try_emplace(item.key, Step{.first_seq = item.seq, .cause_seq = item.cause_seq}).first->second;
    step.status = item.status;
    step.last_wait = std::max(step.last_wait, item.wait);
    if (item.status != StepStatus::waiting) step.result_seq = item.seq;
  } else if (item.type == EntryType::signal) {
    ++signal_count_;
    if (!item.key.empty()) signal_seqs_.emplace(item.key, item.seq);
  } else if (item.type == EntryType::child) {
    children_.insert(item.child);
  }
  items_.push_back(std::move(item));
}

/// A child's entry is always discarded: a repeated call then restarts the child, or signals its end again.
void WorkflowHistory::apply_restart(std::uint32_t step_seq, bool discards_results) {
  WorkflowHistory next;
  next.task_ = task_;
  next.run_ = run_ + 1;
  next.generation_ = generation_ + discards_results;
  // A cause precedes every checkpoint of the steps that it caused, so one pass finds indirect causes too.
  absl::flat_hash_set<std::uint32_t> discarded_seqs;
  for (Item& item : items_) {
    if (item.type != EntryType::checkpoint) {
      if (item.type == EntryType::signal || (item.type == EntryType::discarded && !discards_results))
        next.add_item(std::move(item));
      continue;
    }
    const Step& step = steps_.at(item.key);
    const bool is_cause_discarded = discarded_seqs.contains(step.cause_seq);
    const bool is_selected =
        discards_results ? item.seq >= step_seq
                         : step_seq && step.status == StepStatus::failed && step.result_seq >= step_seq;
    if (!is_cause_discarded && !is_selected && step.status != StepStatus::interrupted) {
      next.add_item(std::move(item));
      continue;
    }
    discarded_seqs.insert(item.seq);
    // The failed step keeps its key, and a new generation already changes every key.
    const bool is_failed_step = step_seq && step.result_seq == step_seq;
    if (is_cause_discarded && item.seq == step.first_seq && !is_failed_step && !discards_results) {
      item.type = EntryType::discarded;
      item.bytes = static_cast<std::uint32_t>(item.key.size());
      next.add_item(std::move(item));
    }
  }
  *this = std::move(next);
}

const WorkflowHistory::Step* WorkflowHistory::find_step(std::string_view name) const {
  const auto found = steps_.find(to_map_key(name));
  return found != steps_.end() ? &found->second : nullptr;
}

std::uint32_t WorkflowHistory::find_signal(std::string_view idempotency_key) const {
  const auto found = signal_seqs_.find(to_map_key(idempotency_key));
  return found != signal_seqs_.end() ? found->second : 0;
}

absl::InlinedVector<const WorkflowEntry*, 4> WorkflowHistory::select_new_checkpoints(
    std::span<const std::unique_ptr<WorkflowEntry>> checkpoints) const {
  absl::InlinedVector<const WorkflowEntry*, 4> selected;
  // A result ranks above every timer of its step.
  constexpr std::uint32_t result_rank = UINT32_MAX;
  absl::flat_hash_map<absl::string_view, std::uint32_t> ranks;
  std::size_t added_bytes = 0;
  for (const auto& checkpoint : checkpoints) {
    const Step* step = find_step(checkpoint->name);
    std::uint32_t stored_rank = !step ? 0 : step->result_seq ? result_rank : step->last_wait;
    // Most reports have one checkpoint, which needs no map.
    std::uint32_t& highest_rank = checkpoints.size() == 1
                                      ? stored_rank
                                      : ranks.try_emplace(checkpoint->name, stored_rank).first->second;
    const std::uint32_t rank = checkpoint->status == StepStatus::waiting ? checkpoint->wait : result_rank;
    if (rank <= highest_rank) continue;
    highest_rank = rank;
    if (checkpoint->value.size() > limits::entry_value_bytes_max) {
      throw RequestError(ErrorKind::too_large, "checkpoint_too_large",
                         fmt::format("the value of step \"{}\" has {} bytes, and the limit is {}; store it "
                                     "elsewhere, and return a reference",
                                     make_excerpt(checkpoint->name), checkpoint->value.size(),
                                     limits::entry_value_bytes_max));
    }
    added_bytes += get_entry_bytes(*checkpoint);
    selected.push_back(checkpoint.get());
  }
  if (checkpoint_count_ + selected.size() > limits::checkpoints_max) {
    throw RequestError(
        ErrorKind::conflict, "too_many_checkpoints",
        fmt::format("task {} would exceed the limit of {} checkpoints; move steps into child workflows",
                    format_id(task_), limits::checkpoints_max));
  }
  check_history_bytes(added_bytes);
  return selected;
}

void WorkflowHistory::check_signal_limits(const WorkflowEntry& signal) const {
  if (signal_count_ >= limits::signals_max) {
    throw RequestError(
        ErrorKind::conflict, "too_many_signals",
        fmt::format("task {} has {} signals, which is the limit", format_id(task_), limits::signals_max));
  }
  check_history_bytes(get_entry_bytes(signal));
}

void WorkflowHistory::check_history_bytes(std::size_t added_bytes) const {
  if (bytes_ + added_bytes <= limits::history_bytes_max) return;
  throw RequestError(ErrorKind::conflict, "history_too_large",
                     fmt::format("the checkpoints and signals of task {} would exceed the limit of {} MiB",
                                 format_id(task_), limits::history_bytes_max / limits::mib));
}

schema::WorkflowPageT WorkflowHistory::read_page(FrameSource& frames, const PageRequest& request) const {
  schema::WorkflowPageT page;
  page.after = request.after;
  page.cursor = last_seq_;
  page.run = run_;
  page.generation = generation_;
  std::size_t bytes = 0;
  for (auto item = std::ranges::upper_bound(items_, request.after, {}, &Item::seq); item != items_.end();
       ++item) {
    if (item->type == EntryType::checkpoint && request.attempt_seq && item->seq > request.attempt_seq)
      continue;
    if (page.entries.size() == request.entry_count_max || bytes >= request.bytes_max) {
      page.cursor = item->seq - 1;
      page.has_more = true;
      break;
    }
    if (std::optional<WorkflowEntry> entry = read_entry(frames, task_, item->position)) {
      if (item->type == EntryType::discarded)
        entry = WorkflowEntry{.seq = item->seq, .at = entry->at, .type = item->type, .name = item->key};
      bytes += get_entry_bytes(*entry);
      page.entries.push_back(std::make_unique<WorkflowEntry>(std::move(*entry)));
    }
  }
  return page;
}

schema::WorkflowPageT WorkflowHistory::read_tail(FrameSource& frames) const {
  const bool is_short = items_.size() <= claimed_entries_max && bytes_ <= claimed_bytes_max;
  const std::size_t omitted_count = is_short ? 0 : items_.size() - std::min(items_.size(), tail_entries_max);
  schema::WorkflowPageT page = read_page(
      frames, {.after = omitted_count ? items_[omitted_count - 1].seq : 0, .bytes_max = claimed_bytes_max});
  // A claim's page always reaches the end of the history. If its values are too large for that, it has none.
  return page.has_more ? read_page(frames, {.after = last_seq_}) : page;
}

}  // namespace waybill
