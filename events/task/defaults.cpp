#include "events/task/defaults.hpp"

#include <algorithm>

#include "events/support/limits.hpp"
#include "events/task/kinds.hpp"

namespace waybill {
namespace {

template <class Enum>
void set_if_unset(Enum& value, Enum configured, Enum built_in) {
  if (value == Enum::unset) value = configured != Enum::unset ? configured : built_in;
}

}  // namespace

void fill_defaults(schema::TaskSpecT& spec, const TaskDefaults& defaults) {
  using schema::Kind;
  using schema::OnAbort;
  if (!spec.retry && defaults.retry) spec.retry = std::make_unique<Retry>(*defaults.retry);
  if (!spec.timeout_ms) spec.timeout_ms = defaults.timeout_ms;
  if (spec.steps) spec.kind = Kind::agent;
  set_if_unset(spec.kind, defaults.kind, spec.is_step ? Kind::agent_action : Kind::process);
  set_if_unset(spec.interruption, defaults.interruption, schema::Interruption::interruptible);
  set_if_unset(spec.on_abort, defaults.on_abort, spec.partner.empty() ? OnAbort::stay : OnAbort::retry);
  spec.long_running = starts_long_running(spec, defaults.threshold);
}

void inherit_attributes(schema::TaskSpecT& spec, const schema::TaskSpec& parent) {
  if (!parent.attributes()) return;
  for (const schema::Attribute* attribute : *parent.attributes()) {
    const std::string_view name = to_view(attribute->name());
    if (spec.attributes.size() < limits::attributes_max &&
        !std::ranges::contains(spec.attributes, name, &schema::AttributeT::name))
      spec.attributes.emplace_back(attribute->UnPack());
  }
  std::ranges::sort(spec.attributes, {}, &schema::AttributeT::name);
}

}  // namespace waybill
