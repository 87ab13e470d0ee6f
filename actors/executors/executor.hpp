// The interface through which a node or a worker runs attempts. The caller claims tasks, renews leases, and
// resends reports until they are acknowledged.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "events/commit/ids.hpp"
#include "schemas/request_generated.h"

namespace waybill {

struct Assignment {
  schema::AttemptT attempt;
  /// For a delivery, the partner's current settings. The pointer changes only when the settings do.
  std::shared_ptr<const schema::PartnerT> partner;
};

/// Moves the input's JSON text out of `attempt`. Returns `null` if there is none, as a remote worker
/// receives.
inline std::string extract_input(schema::AttemptT& attempt) {
  return attempt.input.empty() ? "null" : std::move(attempt.input);
}

/// Thread-safe. A batch is much cheaper than separate calls.
using ReportSink = std::function<void(std::vector<schema::ReportT>)>;

enum class StopReason {
  /// Request a graceful stop. Report `interrupted`, or the result if the attempt finishes first.
  interrupt,
  /// The outcome will be ignored, or the node is stopping. End the attempt now, and report `aborted`.
  abandon,
};

/// Called on a loop, so no method may block. The destructor ends all attempts without reporting
/// them.
class Executor {
 public:
  virtual ~Executor() = default;
  /// Whether its attempts are claimed as those of workflows.
  virtual bool runs_workflows() const { return false; }
  /// Called once, before the first `start`.
  virtual void set_report_sink(ReportSink sink) = 0;
  /// Each assignment produces any number of `progress` reports, then exactly one final report.
  virtual void start(std::vector<Assignment> assignments) = 0;
  /// May be called repeatedly, and after the attempt has ended.
  virtual void stop(TaskId task, std::uint64_t token, StopReason reason) = 0;
};

}  // namespace waybill
