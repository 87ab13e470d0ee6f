// The one calendar of schedules, queues and delivery windows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "events/support/time.hpp"

namespace waybill {

struct CalendarFields;

/// A set of instants in a time zone. Cheap to copy.
class Calendar {
 public:
  /// An empty zone is UTC. Throws a RequestError that names `field_prefix` + `cron` or `zone`.
  static Calendar from_cron(std::string_view cron, std::string_view zone, std::string_view field_prefix = "");
  static Calendar from_fields(const CalendarFields& fields, std::string_view zone,
                              std::string_view field_prefix = "");

  /// The first instant later than `after`, if there is one.
  std::optional<Timestamp> find_next_after(Timestamp after) const;
  /// The number of instants later than `after` and no later than `until`. The cost is linear in days.
  std::uint64_t count_between(Timestamp after, Timestamp until) const;

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace waybill
