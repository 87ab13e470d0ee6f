#include "projections/state_store/labels.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/compile.h>

#include "events/support/buffers.hpp"
#include "events/support/hash.hpp"
#include "events/task/keys.hpp"

namespace waybill {
namespace {

constexpr LabelHash erasable_bit = 1, unique_bit = 2;

LabelHash make_label(char kind, std::string_view text, LabelHash bits) {
  Sha256Stream hash;
  hash.add({&kind, 1});
  hash.add(text);
  LabelHash label = 0;
  std::memcpy(&label, hash.finish().data(), sizeof label);
  return label << 2 | bits;
}

}  // namespace

LabelHash make_schedule_label(std::string_view schedule) { return make_label('s', schedule, 0); }

LabelHash make_attribute_label(std::string_view name, std::string_view value) {
  return make_label('a', fmt::format(FMT_COMPILE("{}/{}{}"), name.size(), name, value), erasable_bit);
}

LabelHash make_key_label(std::string_view scoped_key) {
  return make_label('k', scoped_key, erasable_bit | unique_bit);
}

LabelHash make_mediated_key_label(std::string_view idempotency_key) {
  return make_label('m', idempotency_key, erasable_bit | unique_bit);
}

LabelHash make_document_label(std::string_view document) {
  return make_label('d', document, erasable_bit | unique_bit);
}

LabelHash make_parent_label(TaskId parent) { return make_label('p', as_bytes(parent), 0); }

LabelHashes make_labels(std::string_view domain, const schema::TaskSpec& spec) {
  LabelHashes labels;
  const auto add = [&](LabelHash label) {
    if (!std::ranges::contains(labels, label)) labels.push_back(label);
  };
  if (const auto key = to_view(spec.idempotency_key()); !key.empty()) {
    add(make_key_label(make_scoped_key(domain, to_view(spec.partner()), to_view(spec.mediation_key()), key)));
    if (spec.mediation_key()) add(make_mediated_key_label(key));
  }
  if (spec.document() && !to_view(spec.document()->id()).empty())
    add(make_document_label(to_view(spec.document()->id())));
  if (spec.parent()) add(make_parent_label(parse_stored_id(spec.parent())));
  if (const auto schedule = to_view(spec.schedule()); !schedule.empty()) {
    add(make_schedule_label(schedule));
    // A run of NAME@NODE is a run of NAME too.
    add(make_schedule_label(schedule.substr(0, schedule.find('@'))));
  }
  if (spec.attributes()) {
    for (const auto* pair : *spec.attributes())
      add(make_attribute_label(to_view(pair->name()), to_view(pair->value())));
  }
  return labels;
}

bool is_aggregated_label(LabelHash label) { return !(label & unique_bit); }

bool is_erasable_label(LabelHash label) { return label & erasable_bit; }

}  // namespace waybill
