// Finds the settings that a partner had when an attempt started.
#pragma once

#include <map>
#include <set>

#include "events/commit/frame.hpp"
#include "schemas/event_generated.h"

namespace waybill::bundle {

class PartnerHistory {
 public:
  /// Ignores a frame that does not put a partner.
  void add_frame(const Frame& frame);
  /// Returns the position of the last Change that put the partner of `attempted` before `position`, or 0.
  Position find_settings(const schema::Event& attempted, Position position) const;

 private:
  /// By domain and name.
  std::map<std::pair<std::string, std::string>, std::set<Position>> changes_;
};

}  // namespace waybill::bundle
