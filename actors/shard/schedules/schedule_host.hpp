// The shard operations that schedules use.
#pragma once

#include <string>

#include "events/commit/ids.hpp"
#include "events/entity/entity.hpp"

namespace waybill {

class ScheduleHost {
 public:
  virtual ~ScheduleHost() = default;

  /// Begins a step. All that a step writes shares one commit, and must stay under 400 kB.
  virtual void begin_step() = 0;
  virtual void record(const EntityChange& change) = 0;

  /// Throws the RequestError that `create` would, such as for an unknown partner.
  virtual void check(const std::string& domain, const schema::SubmissionT& task) = 0;
  /// Creates the task within the current step, or throws a RequestError before writing anything.
  virtual TaskId create(const std::string& domain, const std::string& by, schema::SubmissionT task) = 0;
  /// Follows a resubmitted task to its successor.
  virtual bool is_unfinished(TaskId task) = 0;
};

}  // namespace waybill
