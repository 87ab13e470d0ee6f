#include "actors/shard/retention/redaction_writer.hpp"

#include "events/commit/position_set.hpp"

namespace waybill {
namespace {

/// Of each list, so that a frame is at most 48 kB.
constexpr std::size_t entries_per_frame_max = 2'000;

template <class Entry>
std::vector<Entry> pop_entries(std::span<const Entry>& entries) {
  const auto first = entries.first(std::min(entries.size(), entries_per_frame_max));
  entries = entries.subspan(first.size());
  return {first.begin(), first.end()};
}

}  // namespace

void append_redaction(CommitLog& log, schema::RedactionT redaction, absl::FunctionRef<void()> append_cause) {
  std::vector<Position> erased_positions = std::move(redaction.erased);
  std::ranges::sort(erased_positions);
  erased_positions.erase(std::ranges::unique(erased_positions).begin(), erased_positions.end());
  const PositionSet removed_positions(std::move(redaction.removed));
  std::span<const Position> erased = erased_positions;
  std::span<const PositionRange> removed = removed_positions.ranges();
  for (Position previous = 0;;) {
    redaction.erased = pop_entries(erased);
    redaction.removed = pop_entries(removed);
    redaction.is_partial = !erased.empty() || !removed.empty();
    const CommitLog::Step step(log);
    if (!redaction.is_partial) append_cause();
    if (!redaction.erased.empty() || !redaction.removed.empty())
      previous = log.append(FrameKind::redaction, redaction, previous).position;
    if (!redaction.is_partial) return;
  }
}

}  // namespace waybill
