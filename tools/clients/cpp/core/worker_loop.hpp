// The C++ worker loop: claims a service's tasks for an Executor, renews leases, forwards interrupts and
// reports outcomes. `waybill work`, waybill::Worker and `waybill bench` all use it.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "actors/executors/executor.hpp"
#include "tools/clients/cpp/core/api_client.hpp"

namespace waybill::client {

/// A shorter lease could expire between renewals.
inline constexpr Millis lease_ms_min = 1000;

struct WorkerSettings {
  std::string service;
  /// Defaults to the host name and the process id.
  std::string name;
  /// The maximum number of concurrent attempts.
  std::size_t slot_count = 1;
  Millis lease_ms = 30'000;
  /// Called on any thread for errors from which the worker recovers.
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  /// `run_worker` sets it from the executor.
  bool runs_workflows = false;
};

/// Runs until `stop_count`, which a signal handler may increment, is 1, and then completes the running
/// attempts. At 2 it abandons them. Retries while the server is unavailable. Throws if the server rejects the
/// worker, or if outcomes are still unreported one lease after the stop.
void run_worker(const ConnectionOptions& connection, WorkerSettings settings,
                std::unique_ptr<Executor> executor, const std::atomic<int>& stop_count);

}  // namespace waybill::client
