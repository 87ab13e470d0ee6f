// Generates load through the C++ client, and measures throughput or latency.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

#include "waybill/client.hpp"

namespace waybill::bench {

enum class Workload { bulk, single, latency, deliver };
inline constexpr std::string_view workload_names[] = {"bulk", "single", "latency", "deliver"};

struct WorkloadOptions {
  Workload workload = Workload::bulk;
  /// Submission stops when either of these limits is reached.
  std::int64_t tasks = INT64_MAX;
  std::chrono::milliseconds duration{5000};
  std::size_t payload_bytes = 256;
  /// How many attempts of each task fail before one succeeds.
  int failures = 0;
  /// A random key on each task, as the clients add.
  bool idempotency_keys = true;
  /// The number of mediation keys to distribute the tasks over. 0 for none.
  std::int64_t mediation_keys = 0;
};

struct Measurement {
  /// The number of tasks that the server reports as DONE.
  std::int64_t tasks = 0;
  /// From the first submission until the last task is DONE.
  std::chrono::duration<double> elapsed{};
  /// For `latency`: the time from each submission to the start of its handler, in ascending order.
  std::vector<std::chrono::duration<double, std::milli>> latencies;
};

/// Stops submitting when `cancelled` is set. Throws if a task ends with a status other than DONE.
Measurement measure(const WorkloadOptions& options, ClientOptions server, const std::atomic<bool>& cancelled);

}  // namespace waybill::bench
