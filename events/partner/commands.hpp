// The commands that change a stored partner's state.
#pragma once

#include <string>
#include <variant>

#include "events/commit/ids.hpp"

namespace waybill {
namespace partner_command {

struct Hold {
  std::string reason;
  /// 0 is until it is released.
  Timestamp until = 0;
  bool by_breaker = false;
};

/// A partner with a `settings_error` stays held for that.
struct Release {
  std::string reason;
};

/// Starts no attempt for `duration_ms`, without changing the tasks' statuses. It never shortens a pause.
struct Pause {
  Millis duration_ms = 0;
};

struct EndPause {};

/// Holds the partner while `error` is not empty, and ends that hold when it is.
struct SetSettingsError {
  std::string error;
};

/// A delivery has ended with `status`, FAILED or ABORTED. An ordered partner is held, so that none overtakes
/// it.
struct OpenGap {
  TaskId task = 0;
  std::string status;
};

/// waybill has restarted the delivery. The partner is released if no other gap and no other hold remains.
struct CloseGap {
  TaskId task = 0;
};

/// `error` is empty if the poll succeeded.
struct RecordPoll {
  std::string error;
};

}  // namespace partner_command

using PartnerCommand =
    std::variant<partner_command::Hold, partner_command::Release, partner_command::Pause,
                 partner_command::EndPause, partner_command::SetSettingsError, partner_command::OpenGap,
                 partner_command::CloseGap, partner_command::RecordPoll>;

}  // namespace waybill
