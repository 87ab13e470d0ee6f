#include "tools/clients/cpp/core/worker_loop.hpp"

#include <algorithm>

#include <unistd.h>

#include "events/support/limits.hpp"
#include "events/task/workflow_json.hpp"
#include "tools/clients/cpp/core/claim_json.hpp"
#include "tools/clients/cpp/core/reporter.hpp"

namespace waybill::client {
namespace {

class Claimer {
 public:
  Claimer(const ConnectionOptions& connection, const WorkerSettings& settings,
          const std::atomic<int>& stop_count)
      : api_(connection), settings_(settings), stop_count_(stop_count) {}

  /// Returns no assignments if the long poll times out, the worker is stopping, or the server is unavailable.
  std::vector<Assignment> claim(std::size_t slots) {
    constexpr Millis wait_ms = 20'000;
    if (!has_unanswered_claim_) claim_ = {generate_random_key(), std::min(slots, limits::claim_max)};
    // A stopping worker repeats an unanswered claim once, to return the attempts that it was assigned.
    const int initial_stop_count = stop_count_;
    const std::string body =
        serialize_claim(settings_, claim_, initial_stop_count || is_server_unavailable_ ? 0 : wait_ms);

    has_unanswered_claim_ = true;
    try {
      const json::SharedValue reply =
          parse_response_body(api_.send({.method = "POST",
                                         .path = "/v1/claims",
                                         .body = body,
                                         .retry_safety = RetrySafety::safe,
                                         .idle_timeout_ms = initial_stop_count ? 5000 : 2 * wait_ms,
                                         .is_cancelled = [&] { return stop_count_ != initial_stop_count; }})
                                  .body,
                              workflow_payload_fields);
      has_unanswered_claim_ = false;
      if (std::exchange(is_server_unavailable_, false)) settings_.warn("the server is available again");
      return parse_assignments(reply, settings_, api_.connection());
    } catch (const UnreachableError& error) {
      wait_for_server(error);
    } catch (const RequestError& request_error) {
      if (!is_retryable(request_error)) throw;
      wait_for_server(request_error);
    }
    return {};
  }

  bool has_unanswered_claim() const { return has_unanswered_claim_; }

 private:
  void wait_for_server(const std::exception& error) {
    if (stop_count_) return;
    if (!std::exchange(is_server_unavailable_, true))
      settings_.warn(std::string("waiting for the server: ") + error.what());
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }

  ApiClient api_;
  const WorkerSettings& settings_;
  const std::atomic<int>& stop_count_;
  ClaimIdentity claim_;
  bool has_unanswered_claim_ = false;
  bool is_server_unavailable_ = false;
};

}  // namespace

void run_worker(const ConnectionOptions& connection, WorkerSettings settings,
                std::unique_ptr<Executor> executor, const std::atomic<int>& stop_count) {
  if (settings.name.empty()) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    settings.name = host + ("-" + std::to_string(getpid()));
  }
  // The claimer and the reporter implement their own retries.
  ConnectionOptions non_retrying_options = connection;
  non_retrying_options.retry_timeout_ms = 0;
  settings.runs_workflows = executor->runs_workflows();
  Reporter reporter(non_retrying_options, settings, std::move(executor), stop_count);
  Claimer claimer(non_retrying_options, settings, stop_count);
  while (stop_count == 0) {
    if (const std::size_t slots = reporter.wait_for_free_slots(); slots > 0 && stop_count == 0)
      reporter.start(claimer.claim(slots));
  }
  if (claimer.has_unanswered_claim()) reporter.return_assignments(claimer.claim(0));
  reporter.finish();
}

}  // namespace waybill::client
