#include <csignal>

#include <unistd.h>

#include "actors/executors/command/command_executor.hpp"
#include "events/support/limits.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/stop_signals.hpp"
#include "tools/clients/cpp/core/worker_loop.hpp"

namespace waybill::cli {
namespace {

std::atomic<int> worker_stop_count = 0;

void count_worker_stop(int) {
  constexpr std::string_view notice = "waybill: finishing the running tasks; a second signal kills them\n";
  if (++worker_stop_count == 1) std::ignore = write(STDERR_FILENO, notice.data(), notice.size());
}

int run_service_worker(const Arguments& arguments, client::ApiClient& api) {
  client::WorkerSettings worker{.service = arguments.get_string("SERVICE"),
                                .name = arguments.get_string("--name")};
  worker.slot_count = arguments.get_integer("--concurrency", 1, limits::claim_max).value_or(1);
  worker.lease_ms = arguments.get_duration("--lease").value_or(worker.lease_ms);
  if (worker.lease_ms < client::lease_ms_min) throw UsageError("--lease must be 1s or more");
  worker.warn = [](const std::string& message) { print_error(message); };
  ServiceSettings service{.command = arguments.get_all("COMMAND")};
  service.kill_grace_ms = arguments.get_duration("--kill-grace").value_or(service.kill_grace_ms);
  // Without this check, a mistyped program name would fail every queued task.
  if (!is_launchable(service.command.front())) {
    throw std::runtime_error(service.command.front() +
                             " is not a program that can be run; check its path and its mode");
  }

  std::signal(SIGTERM, count_worker_stop);
  std::signal(SIGINT, count_worker_stop);
  std::signal(SIGPIPE, SIG_IGN);
  const HangupHandler hangup_handler([] { print_error("ignoring SIGHUP: send SIGTERM to stop"); });
  client::run_worker(api.connection(), worker, make_command_executor(worker.service, service),
                     worker_stop_count);
  return 0;
}

const Registration work_command(Section::server, [](Command& program) {
  program.add_subcommand("work", "Run a service's jobs with any program")
      .add_argument("SERVICE", "The service")
      .add_argument("COMMAND",
                    "After --. Input on stdin, output from stdout, log from stderr; exit 0 is success",
                    Cardinality::at_least_one)
      .add_option("--concurrency", "N", "Concurrent jobs (default: 1)")
      .add_option("--name", "NAME", "The worker name recorded in tasks (default: HOST-PID)")
      .add_option("--lease", "DURATION",
                  "The lease: if this worker dies, its tasks abort after it (default: 30s)")
      .add_option("--kill-grace", "DURATION", "From SIGTERM to SIGKILL on an interrupt (default: 10s)")
      .add_example("waybill work report --concurrency 4 -- ./make-report --quiet")
      .set_client_action(run_service_worker);
});

}  // namespace
}  // namespace waybill::cli
