// Writes and reads that are never retried, to show that no request fails while shards move.
#pragma once

#include <mutex>
#include <set>
#include <thread>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {

class UnretriedTraffic {
 public:
  /// Submits jobs of the service `traffic` to each of `domains` through each of `nodes`.
  UnretriedTraffic(std::vector<const Server*> nodes, Strings domains);

  /// Blocks until each node has served another request for each domain.
  void wait_for_progress();
  /// Fails the test for each failed request. Returns the ids of the submitted tasks.
  std::set<std::string> finish_and_check();

 private:
  /// Returns the task's id.
  std::string submit_task(const Api& node, const std::string& domain);
  void write_and_read(std::size_t node_index, const std::string& domain);
  std::set<std::string> list_stored_ids() const;
  /// Runs `step` repeatedly on a new thread, and records its exceptions.
  void start_loop(std::function<void()> step);

  const std::vector<const Server*> nodes_;
  const Strings domains_;
  std::mutex mutex_;
  std::set<std::string> submitted_ids_;
  Strings failures_;
  /// By node index.
  std::vector<std::size_t> iteration_counts_;
  std::vector<std::jthread> threads_;
};

}  // namespace waybill::test
