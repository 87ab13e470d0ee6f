// Maintains the table `acknowledgement_index`, which has the `tracking_keys` of each task's latest event.
#pragma once

#include "events/state_store/state_store.hpp"
#include "projections/state_store/view_file.hpp"

namespace waybill {

/// For an event whose task had the state `before`.
void index_acknowledgement(ViewFile& file, const schema::Event& event, const TaskState& before);
void remove_acknowledgement_keys(ViewFile& file, const TaskState& task);

/// See StateStore::find_acknowledgement_entry.
std::optional<AcknowledgementEntry> query_acknowledgement_entry(
    ViewFile& file, AcknowledgementEntry bound, std::uint64_t last_key, Direction direction,
    const std::function<bool(TaskId)>& is_skipped);

}  // namespace waybill
