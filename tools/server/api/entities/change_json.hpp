// A change of an entity as the change topics and the event stream show it.
#pragma once

#include "events/entity/published_change.hpp"

namespace waybill::api {

/// A ChangeFormatter. The result has no credential, input or document content.
std::string format_change(const Frame& frame);

}  // namespace waybill::api
