#include "tests/cluster/traffic.hpp"

namespace waybill::test {
namespace {

constexpr Millis request_pause_ms = 10;

}  // namespace

UnretriedTraffic::UnretriedTraffic(std::vector<const Server*> nodes, Strings domains)
    : nodes_(std::move(nodes)), domains_(std::move(domains)), iteration_counts_(nodes_.size()) {
  submitted_ids_ = list_stored_ids();
  for (std::size_t node_index = 0; node_index < nodes_.size(); ++node_index) {
    start_loop([this, node_index, iteration = 3 * node_index] mutable {
      write_and_read(node_index, domains_[iteration++ % domains_.size()]);
    });
  }
  // These keep a write pending in each shard for most of the time.
  for (std::size_t index = 0; index < domains_.size(); ++index)
    start_loop([this, index] { submit_task(*nodes_[index % nodes_.size()], domains_[index]); });
}

void UnretriedTraffic::start_loop(std::function<void()> step) {
  threads_.emplace_back([this, step = std::move(step)](const std::stop_token& stop) {
    try {
      for (; !stop.stop_requested(); sleep_ms(request_pause_ms)) step();
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex_);
      failures_.emplace_back(error.what());
    }
  });
}

std::string UnretriedTraffic::submit_task(const Api& node, const std::string& domain) {
  std::string id =
      get_string(node.post("/v1/tasks?domain=" + domain, R"({"service":"traffic"})").ok(), "/id");
  const std::lock_guard lock(mutex_);
  submitted_ids_.insert(id);
  return id;
}

void UnretriedTraffic::write_and_read(std::size_t node_index, const std::string& domain) {
  const std::string id = submit_task(*nodes_[node_index], domain);
  std::unique_lock lock(mutex_);
  const std::int64_t acknowledged_count = std::ssize(submitted_ids_);
  lock.unlock();
  const Api& reader = *nodes_[(node_index + 1) % nodes_.size()];
  reader.get_task(id);
  if (get_integer(reader.get("/v1/stats?service=traffic").ok(), "/status/NEW") < acknowledged_count)
    throw std::runtime_error("/v1/stats omits an acknowledged task");
  lock.lock();
  ++iteration_counts_[node_index];
}

void UnretriedTraffic::wait_for_progress() {
  const auto get_iteration_counts = [&] {
    const std::lock_guard lock(mutex_);
    if (!failures_.empty()) throw std::runtime_error(failures_.front());
    return iteration_counts_;
  };
  const auto initial_counts = get_iteration_counts();
  BOOST_REQUIRE(wait_until([&] {
    return std::ranges::equal(get_iteration_counts(), initial_counts,
                              [&](auto count, auto initial) { return count > initial + domains_.size(); });
  }));
}

std::set<std::string> UnretriedTraffic::list_stored_ids() const {
  std::set<std::string> ids;
  for (const Json& task : nodes_.front()->list_tasks("service=traffic")) ids.insert(get_string(task, "/id"));
  return ids;
}

std::set<std::string> UnretriedTraffic::finish_and_check() {
  threads_.clear();
  for (const std::string& failure : failures_) BOOST_ERROR(failure);
  BOOST_TEST((list_stored_ids() == submitted_ids_), "the stored tasks differ from the acknowledged tasks");
  return submitted_ids_;
}

}  // namespace waybill::test
