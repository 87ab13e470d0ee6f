#include "events/commit/erasable_bytes.hpp"

#include "events/support/buffers.hpp"
#include "schemas/event_generated.h"

namespace waybill {
namespace {

void add_string_range(ErasableRanges& ranges, const flatbuffers::String* text) {
  if (text && text->size())
    ranges.emplace_back(text->c_str() - sizeof(flatbuffers::uoffset_t), text->c_str() + text->size());
}

void add_spec_ranges(ErasableRanges& ranges, const schema::TaskSpec& spec) {
  add_string_range(ranges, spec.idempotency_key());
  add_string_range(ranges, spec.mediation_key());
  add_string_range(ranges, spec.fairness_key());
  if (const schema::Document* document = spec.document()) {
    add_string_range(ranges, document->id());
    add_string_range(ranges, document->sha256());
  }
  if (const schema::Origin* origin = spec.origin()) {
    add_string_range(ranges, origin->name());
    add_string_range(ranges, origin->link());
  }
  if (spec.attributes()) {
    for (const schema::Attribute* attribute : *spec.attributes())
      add_string_range(ranges, attribute->value());
  }
  add_string_range(ranges, spec.traceparent());
  add_string_range(ranges, spec.tracestate());
  const auto& table = reinterpret_cast<const flatbuffers::Table&>(spec);
  if (const std::uint8_t* fingerprint = table.GetAddressOf(schema::TaskSpec::VT_FINGERPRINT))
    ranges.emplace_back(reinterpret_cast<const char*>(fingerprint), sizeof spec.fingerprint());
}

template <class Table>
bool is_valid_buffer(std::string_view body) {
  return flatbuffers::Verifier(reinterpret_cast<const std::uint8_t*>(body.data()), body.size())
      .VerifyBuffer<Table>(nullptr);
}

}  // namespace

ErasableRanges list_erasable_ranges(FrameKind kind, std::string_view body) {
  ErasableRanges ranges;
  if (kind == FrameKind::event) {
    const auto& event = get_root<schema::Event>(body);
    add_string_range(ranges, event.message());
    if (event.spec()) add_spec_ranges(ranges, *event.spec());
  } else if (kind == FrameKind::payload) {
    if (!body.empty()) ranges.push_back(body);
  } else if (kind == FrameKind::log_chunk) {
    add_string_range(ranges, get_root<schema::LogChunk>(body).text());
  } else if (kind == FrameKind::relocated) {
    const Frame inner = parse_frame(body, 0);
    ranges = list_erasable_ranges(inner.kind, inner.body);
    // The inner frame's checksum.
    if (!ranges.empty()) ranges.push_back(body.substr(0, sizeof(std::uint32_t)));
  }
  return ranges;
}

bool is_well_formed(FrameKind kind, std::string_view body) {
  if (kind == FrameKind::event) return is_valid_buffer<schema::Event>(body);
  if (kind == FrameKind::log_chunk) return is_valid_buffer<schema::LogChunk>(body);
  if (kind != FrameKind::relocated) return true;
  if (!has_complete_frame(body)) return false;
  const Frame inner = parse_frame(body, 0);
  return inner.kind != FrameKind::relocated && is_well_formed(inner.kind, inner.body);
}

}  // namespace waybill
