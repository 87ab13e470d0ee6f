// Hashes the searchable fields of a task's spec into index keys, called labels. So the views hold none of the
// text that an erasure removes.
#pragma once

#include <cstdint>
#include <string_view>

#include <absl/container/inlined_vector.h>

#include "events/task/state.hpp"

namespace waybill {

/// 62 bits of SHA-256, and two bits for the functions below.
using LabelHash = std::uint64_t;
using LabelHashes = absl::InlinedVector<LabelHash, 2>;

LabelHash make_key_label(std::string_view scoped_key);
/// For a task with a mediation key, whose scoped key a query cannot derive from its group.
LabelHash make_mediated_key_label(std::string_view idempotency_key);
LabelHash make_document_label(std::string_view document);
LabelHash make_parent_label(TaskId parent);
LabelHash make_schedule_label(std::string_view schedule);
LabelHash make_attribute_label(std::string_view name, std::string_view value);

/// Has no repeats.
LabelHashes make_labels(std::string_view domain, const schema::TaskSpec& spec);

/// Whether many tasks may share `label`, unlike an idempotency key or a document id.
bool is_aggregated_label(LabelHash label);
/// Whether `label` is derived from text that an erasure removes.
bool is_erasable_label(LabelHash label);

}  // namespace waybill
