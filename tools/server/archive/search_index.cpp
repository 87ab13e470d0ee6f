#include "tools/server/archive/search_index.hpp"

#include <algorithm>

#include "events/support/buffers.hpp"
#include "projections/state_store/labels.hpp"
#include "tools/server/archive/partial_journal.hpp"

namespace waybill::archive {
namespace {

std::uint32_t make_label_key(LabelHash label) { return static_cast<std::uint32_t>(label >> 16); }
std::uint32_t make_target_key(std::string_view name) { return static_cast<std::uint32_t>(fast_hash(name)); }

}  // namespace

void SearchIndex::add_commit(const Commit& commit) {
  for_each_unwrapped_frame(commit, [&](const Frame& frame) {
    if (frame.kind != FrameKind::event) return;
    const auto& event = get_root<schema::Event>(frame.body);
    if (!event.spec()) return;
    const TaskId id = parse_stored_id(event.task());
    first_task = std::min(first_task, id);
    last_task = std::max(last_task, id);
    keys.insert(make_target_key(to_view(event.partner() ? event.partner() : event.service())));
    for (LabelHash label : make_labels(to_view(event.domain()), *event.spec()))
      keys.insert(make_label_key(label));
  });
}

bool SearchIndex::may_match(const TaskFilter& filter) const {
  const auto has_label = [&](LabelHash label) { return keys.contains(make_label_key(label)); };
  const auto has_target = [&](const auto& name) { return !name || keys.contains(make_target_key(*name)); };
  if (filter.document && !has_label(make_document_label(*filter.document))) {
    // A document without an id goes by its task's id.
    const TaskId id = parse_id(*filter.document).value_or(0);
    if (id < first_task || id > last_task) return false;
  }
  return filter.get_first_id() <= last_task && filter.get_end_id() > first_task &&
         has_target(filter.service) && has_target(filter.partner) &&
         std::ranges::all_of(filter.make_required_labels(), has_label);
}

}  // namespace waybill::archive
