// Runs submitters and workers against each node. They record acknowledgements and retry other requests.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "tests/cluster/three_node_cluster.hpp"

namespace waybill::test {

class LoadGenerator {
 public:
  /// Reliable workers use long leases, and none of their attempts may be aborted. Unreliable ones drop
  /// claims.
  enum class Workers { reliable, unreliable };

  /// The nodes must have `topic_format = "json"`.
  explicit LoadGenerator(const ThreeNodeCluster& cluster, Workers workers = Workers::unreliable);

  /// Blocks until new tasks have been submitted and completed in every domain.
  void wait_for_progress();
  /// Waits for every task to finish, then checks the nodes and topics against the acknowledgements.
  void finish_and_check(const std::string& brokers);

 private:
  /// Retries on a connection error or a 503. Returns null if `stop` is requested first.
  Json post_with_retry(const Api& node, const std::string& path, const JsonBody& body,
                       const std::stop_token& stop);
  int next_batch(const std::string& domain);
  void submit(std::size_t index, const std::string& domain, const std::stop_token& stop);
  void run_claim(const Api& node, const std::string& domain, const std::stop_token& stop);
  void record_failure(const std::string& failure);
  void check_task(const Json& task, const std::vector<Json>& published);

  const ThreeNodeCluster& cluster_;
  /// The cluster's `domains`, and one in which the service has a partition in each shard.
  Strings domains_;
  const bool are_reliable_;
  std::atomic<int> claim_count_ = 0, nonempty_claim_count_ = 0;
  int aborted_count_ = 0;

  std::mutex mutex_;
  /// The submission count of each domain.
  std::map<std::string, int> submissions_;
  /// The acknowledged task ids of each idempotency key.
  std::map<std::string, std::set<std::string>> accepted_;
  /// For each task, the tokens whose success was acknowledged.
  std::map<std::string, std::set<std::string>> succeeded_;
  /// For each domain, the highest batch that has succeeded.
  std::map<std::string, std::int64_t> latest_done_batch_;
  Strings failures_;

  std::vector<std::jthread> submitters_, workers_;
};

}  // namespace waybill::test
