// The parts of published records that depend on higher layers.
#pragma once

#include "events/entity/published_change.hpp"
#include "events/task/published_event.hpp"

namespace waybill::kafka {

struct RecordContent {
  /// If empty, no output is published.
  OutputPolicy includes_output;
  /// If empty, no change of an entity is published.
  ChangeFormatter format_change;
};

}  // namespace waybill::kafka
