// The protocol between the process supervisor and its parent. It is run as `task-supervisor GRACE_MS
// COMMAND...`, with the command's standard streams as its own.
#pragma once

#include <string_view>

namespace waybill::supervisor {

/// The bytes of the executable.
std::string_view get_executable_image();

/// A SOCK_SEQPACKET socket. Each packet to the supervisor is a ControlMessage, and end of file requests a
/// kill. The kernel closes the socket when the parent exits for any reason.
inline constexpr int control_descriptor = 3;
/// The supervisor's own executable.
inline constexpr int image_descriptor = 4;

/// `output_closed`: the command's stdout and stderr have both reached end of file.
enum class ControlMessage : char { interrupt, output_closed };

/// How long the processes that a command leaves behind, such as `tee`, have to finish writing its output.
inline constexpr long output_drain_timeout_ms = 2'000;

/// From the supervisor: `not_started`, or `started` and at last `ended`.
struct StatusMessage {
  enum Kind : int { not_started, started, ended };
  Kind kind;
  /// An errno, a process id, or a wait status.
  int value;
  /// Nonzero if the command was still running when it was signalled.
  int signalled = 0;
  /// Its stdout or stderr was still open after `output_drain_timeout_ms`.
  int drain_timed_out = 0;
};

}  // namespace waybill::supervisor
