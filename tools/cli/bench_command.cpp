// waybill bench
#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "events/support/json/names.hpp"
#include "events/support/json/writer.hpp"
#include "events/support/limits.hpp"
#include "tools/benchmarks/temporary_server.hpp"
#include "tools/benchmarks/workloads.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/stop_signals.hpp"

namespace waybill::cli {
namespace {

std::vector<bench::Workload> parse_workloads(const Arguments& arguments) {
  using enum bench::Workload;
  // A remote server may not be able to reach a partner on this machine's loopback interface.
  if (!arguments.has("WORKLOAD"))
    return arguments.has("--server") ? std::vector{bulk, single, latency}
                                     : std::vector{bulk, single, latency, deliver};
  std::vector<bench::Workload> workloads;
  for (const std::string& name : arguments.get_all("WORKLOAD")) {
    const auto index = find_choice(name, bench::workload_names);
    if (!index)
      throw UsageError("there is no workload '" + name + "'; " +
                       format_suggestion(name, bench::workload_names));
    workloads.push_back(bench::Workload(*index));
  }
  return workloads;
}

bench::WorkloadOptions parse_workload_options(const Arguments& arguments) {
  bench::WorkloadOptions plan;
  plan.tasks = arguments.get_integer("--tasks", 1).value_or(plan.tasks);
  const Millis default_duration_ms = arguments.has("--tasks") ? timestamp_max : plan.duration.count();
  plan.duration =
      std::chrono::milliseconds(arguments.get_duration("--duration").value_or(default_duration_ms));
  if (plan.duration.count() < 100) throw UsageError("--duration must be 100ms or more");
  plan.payload_bytes =
      arguments.get_integer("--payload", 2, limits::value_bytes_max).value_or(plan.payload_bytes);
  plan.failures = static_cast<int>(arguments.get_integer("--fail", 0, 1000).value_or(0));
  plan.idempotency_keys = !arguments.has("--no-idempotency-keys");
  if (!plan.idempotency_keys && arguments.has("--idempotency-keys"))
    throw UsageError("--idempotency-keys cannot be combined with --no-idempotency-keys");
  plan.mediation_keys = arguments.get_integer("--mediation-keys", 1).value_or(0);
  return plan;
}

json::SharedValue run_workload(const Arguments& arguments, const bench::WorkloadOptions& plan,
                               const std::atomic<bool>& cancelled) {
  std::optional<bench::TemporaryServer> temporary_server;
  if (!arguments.has("--server")) temporary_server.emplace(arguments.get_string("--folder", "."));
  const auto cpu_before = temporary_server ? temporary_server->get_cpu_time() : std::chrono::nanoseconds{};
  const bench::Measurement result =
      bench::measure(plan,
                     temporary_server ? temporary_server->address()
                                      : ClientOptions{.url = arguments.get_string("--server"),
                                                      .domain = arguments.get_string("--domain")},
                     cancelled);
  if (cancelled) throw std::runtime_error("the benchmark was cancelled");

  std::string line;
  JsonWriter json(line);
  const auto write_metric = [&](std::string_view name, double value, int decimals) {
    json.key(name).raw(fmt::format("{:.{}f}", value, decimals));
  };
  const auto tasks = static_cast<double>(result.tasks);
  json.begin_object().key("workload").string(bench::workload_names[static_cast<int>(plan.workload)]);
  json.key("tasks").number(result.tasks);
  write_metric("seconds", result.elapsed.count(), 2);
  if (const auto& latencies = result.latencies; latencies.empty()) {
    write_metric("tasks_per_s", tasks / result.elapsed.count(), 0);
  } else {
    write_metric("p50_ms", latencies[latencies.size() / 2].count(), 2);
    write_metric("p99_ms", latencies[latencies.size() * 99 / 100].count(), 2);
  }
  if (temporary_server) {
    const std::chrono::duration<double, std::micro> cpu_time = temporary_server->get_cpu_time() - cpu_before;
    write_metric("server_cpu_us_per_task", cpu_time.count() / tasks, 1);
  }
  json.end_object();
  return json::SharedValue(line);
}

int run_benchmark(const Arguments& arguments) {
  if (arguments.has(arguments.has("--server") ? "--folder" : "--domain"))
    throw UsageError("--domain requires --server, and --folder cannot be combined with --server");
  bench::WorkloadOptions plan = parse_workload_options(arguments);
  std::atomic<bool> cancelled = false;
  const StopSignals signals([&] { cancelled = true; });
  const std::vector<bench::Workload> workloads = parse_workloads(arguments);
  std::vector<Row> rows;
  for (const bench::Workload workload : workloads) {
    ProgressBar bar;
    bar.show(std::ssize(rows), std::ssize(workloads), bench::workload_names[static_cast<int>(workload)]);
    plan.workload = workload;
    const json::SharedValue metrics = run_workload(arguments, plan, cancelled);
    bar.clear();
    if (arguments.is_json_output()) print_json(metrics);
    Row& row = rows.emplace_back();
    for (const char* name :
         {"workload", "tasks", "seconds", "tasks_per_s", "p50_ms", "p99_ms", "server_cpu_us_per_task"})
      row.push_back(metrics[name].get_text());
  }
  if (!arguments.is_json_output())
    print_table({"WORKLOAD", "TASKS", "SECONDS", "TASKS/S", "P50 MS", "P99 MS", "SERVER CPU µS/TASK"}, rows);
  return 0;
}

const Registration bench_command(Section::maintenance, [](Command& program) {
  program.add_subcommand("bench", "Benchmark a temporary server on this machine, or a running one")
      .add_argument("WORKLOAD", "bulk, single, latency or deliver (default: all)", Cardinality::any)
      .add_option("--duration", "DURATION", "How long each workload submits tasks (default: 5s)")
      .add_option("--tasks", "N", "Submit N tasks instead")
      .add_option("--payload", "BYTES", "The size of each input or document (default: 256)")
      .add_option("--fail", "N", "Fail the first N attempts of each task")
      .add_flag("--idempotency-keys",
                "Add a random idempotency key to each task, as the clients do (default)")
      .add_flag("--no-idempotency-keys", "Submit the tasks without idempotency keys")
      .add_option("--mediation-keys", "N", "Distribute the tasks over N mediation keys")
      .add_option("--folder", "DIR", "The parent of the temporary server's data directory (default: .)")
      .add_option("--server", "URL", "Use this server, with WAYBILL_TOKEN. The tasks are not removed")
      .add_option("--domain", "NAME", "The domain on that server")
      .add_flag("--json", "Print JSON")
      .add_example("waybill bench")
      .add_example("waybill bench bulk --payload 10000 --fail 2 --duration 1m")
      .add_example("waybill bench latency --server http://127.0.0.1:7420 --domain scratch")
      .set_action(run_benchmark);
});

}  // namespace
}  // namespace waybill::cli
