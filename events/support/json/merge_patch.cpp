#include "events/support/json/merge_patch.hpp"

#include <algorithm>
#include <optional>

#include "events/support/json/document.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::json {
namespace {

/// Each member is found by a linear search.
constexpr std::size_t patch_members_max = 2'000;

void write_merged_object(JsonWriter& out, std::optional<Value> target, Value patch, bool keeps_nulls) {
  const Children changes = patch.get_members(patch_members_max);
  out.begin_object();
  if (target) {
    for (const Value member : target->get_members(patch_members_max)) {
      if (!patch[member.key()].is_present())
        out.key(member.key()).raw(member.get_raw_json(limits::body_bytes_max));
    }
  }
  for (const Value change : changes) {
    const std::string_view name = change.key();
    if (!change && !keeps_nulls) continue;
    if (!change.has_type(Type::object) || std::ranges::contains(payload_fields, name)) {
      out.key(name).raw(change.get_raw_json(limits::body_bytes_max));
      continue;
    }
    // An empty name would read as a present member.
    const bool has_object = target && !name.empty() && (*target)[name].has_type(Type::object);
    write_merged_object(out.key(name), has_object ? std::optional((*target)[name]) : std::nullopt, change,
                        /*keeps_nulls=*/false);
  }
  out.end_object();
}

}  // namespace

std::string apply_merge_patch(Value target, Value patch) {
  std::string text;
  JsonWriter out(text);
  write_merged_object(out, target, patch, /*keeps_nulls=*/true);
  return text;
}

}  // namespace waybill::json
