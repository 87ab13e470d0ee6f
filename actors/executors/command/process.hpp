// Runs a command under the process supervisor, which kills all its processes when the run or this program
// ends.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "actors/executors/command/file_descriptor.hpp"
#include "actors/executors/command/supervisor/protocol.hpp"
#include "events/support/time.hpp"

namespace waybill {

/// `interrupt` and `kill` are non-blocking and thread-safe, even before `launch`. The other methods are for
/// one thread. Exhaustion of memory, descriptors or processes throws std::system_error.
class Process {
 public:
  struct Listener {
    std::function<void(std::string_view)> output, log;
  };

  Process();
  ~Process();

  void launch(const std::vector<std::string>& command, const std::vector<std::string>& environment,
              std::string_view input, Millis grace_ms);
  /// Waits up to `timeout` (-1 for no timeout), and passes the command's output to `listener`. Returns false
  /// once all processes have exited and all output has been passed.
  bool poll_output(const Listener& listener, Millis timeout);

  /// Sends SIGTERM to the process group, and SIGKILL to all descendants after the grace period.
  void interrupt();
  void kill();

  /// 0 until the command has started.
  pid_t id() const { return id_; }
  /// After the end: `not_started` or `ended`.
  const supervisor::StatusMessage& outcome() const { return outcome_; }

 private:
  /// Returns false after the final status message.
  bool receive_status();
  void send_control_message(supervisor::ControlMessage message);

  FileDescriptor control_, supervisor_control_, output_, log_;
  pid_t supervisor_id_ = 0;
  pid_t id_ = 0;
  supervisor::StatusMessage outcome_{};
};

}  // namespace waybill
