#include "events/edi/envelopes.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace waybill::edi {

bool Interchange::needs_acknowledgement() const {
  return groups.empty() ? !has_ta1 : std::ranges::any_of(groups, &Group::needs_acknowledgement);
}

std::string_view normalize_control_number(std::string_view control_number) {
  if (control_number.empty() || !std::ranges::all_of(control_number, absl::ascii_isdigit))
    return control_number;
  return control_number.substr(std::min(control_number.find_first_not_of('0'), control_number.size() - 1));
}

}  // namespace waybill::edi
