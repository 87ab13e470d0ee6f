// A function that runs the jobs of a service, in a Worker or in an EmbeddedEngine.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace waybill {

/// Ends a task as FAILED, regardless of its remaining retries.
class PermanentFailure : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Ends a task as STOPPED. Not a std::exception, so a handler's `catch (const std::exception&)` does not
/// catch it.
struct Interrupted {};

/// Valid until the handler returns. Thread-safe.
class Attempt {
 public:
  std::string task, service, domain;
  /// Empty unless a message made the task.
  std::string message_type;
  /// JSON text; `null` if the task has none.
  std::string input;
  /// 1 for the first.
  int number = 1;
  std::map<std::string, std::string> attributes;
  /// The task's W3C trace context. Empty if it has none.
  std::string traceparent, tracestate;

  /// Whether the task was interrupted, or this attempt's outcome no longer counts.
  virtual bool should_stop() const = 0;
  void throw_if_stopped() const {
    if (should_stop()) throw Interrupted{};
  }
  /// Throws Interrupted as soon as `should_stop` becomes true.
  virtual void sleep(std::chrono::milliseconds duration) = 0;

  /// `progress` and `log` are cheap: updates are buffered and reported a few times a second.
  virtual void progress(std::int64_t done, std::optional<std::int64_t> total = std::nullopt) = 0;
  virtual void log(std::string_view line) = 0;

 protected:
  ~Attempt() = default;
};

/// Returns the task's output: JSON is stored as is, other text as a JSON string, and an empty string as no
/// output. Any exception other than PermanentFailure and Interrupted is a retryable failure. May be called
/// concurrently.
using Handler = std::function<std::string(Attempt&)>;

}  // namespace waybill
