// The reasons for which a task rejects a command.
#pragma once

#include "events/support/request_error.hpp"
#include "events/task/task.hpp"

namespace waybill {

enum class Rejection {
  none,
  stale_attempt,
  not_waiting,
  already_final,
  already_interrupting,
  kind_forbids,
  not_interruptible,
  not_resubmittable,
  past_first_progress,
  waits_for_children,
  not_final,
  already_done,
  was_resubmitted,
  erased,
  is_workflow,
  not_a_workflow,
  unusable_record,
  inbound,
  no_retry_wait,
};

/// The conflict error for a client.
RequestError make_rejection_error(Rejection rejection, const Task& task);

}  // namespace waybill
