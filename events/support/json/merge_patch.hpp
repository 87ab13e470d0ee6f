// JSON merge patches (RFC 7396).
#pragma once

#include <string>

#include "events/support/json/value.hpp"

namespace waybill::json {

/// Both must be objects. Returns the JSON text of `target` with `patch` applied. Unlike in the RFC, a null in
/// `patch` itself stays in the result, and a member of `payload_fields` is replaced as a whole.
std::string apply_merge_patch(Value target, Value patch);

}  // namespace waybill::json
