#include "tests/cluster/load_generator.hpp"

#include <deque>

#include <absl/strings/str_split.h>

#include "events/support/id_text.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
namespace {

constexpr Millis load_pause_ms = 150;
constexpr int load_batch_size = 4;
/// An unreliable worker drops one claim in this many.
constexpr int claims_per_drop = 20;
const std::string partitioned_domain = "partitioned";

/// Returns each task's published events, deduplicated. Throws if an event is out of order.
std::map<std::string, std::vector<Json>> read_published_events(const Strings& domains,
                                                               const std::string& topic_prefix,
                                                               const std::string& brokers) {
  std::map<std::string, std::vector<Json>> events;
  for (const std::string& domain : domains) {
    for (const std::string& line : read_topic(brokers, topic_prefix + ".tasks." + domain, "%s")) {
      const Json event = parse_json(line);
      if (get_value(event, "/service") != "work") continue;
      auto& task_events = events[get_string(event, "/task")];
      const std::size_t seq = get_integer(event, "/seq");
      if (seq == task_events.size() + 1) task_events.push_back(event);
      if (seq > task_events.size() || task_events[seq - 1] != event)
        throw std::runtime_error("event out of order: " + line);
    }
  }
  return events;
}

/// Returns the generated tasks' events from the journal topic, in commit order within each shard.
std::vector<Json> read_journal_events(const std::string& topic_prefix, const std::string& brokers) {
  std::vector<Json> events;
  const std::string lines = run_checked({get_waybill_path(), "replay", "--service", "work", "--kafka",
                                         brokers, "--topic-prefix", topic_prefix});
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty()))
    events.push_back(parse_json({line.data(), line.size()}));
  return events;
}

/// The tasks with one mediation key must be in one shard, and run one at a time in order of creation.
void check_mediation_order(const std::vector<Json>& tasks, const std::vector<Json>& journal_events) {
  std::map<std::string, std::string> keys_by_task;
  std::map<std::string, ShardId> shards_by_key;
  ShardSet used_shards;
  for (const Json& task : tasks) {
    if (get_value(task, "/mediation_key").is_null()) continue;
    const std::string id = get_string(task, "/id"), key = get_string(task, "/mediation_key");
    const ShardId shard = get_task_shard(parse_id(id).value());
    keys_by_task[id] = key;
    used_shards.set(shard);
    BOOST_TEST(shards_by_key.try_emplace(key, shard).first->second == shard, key << " is in two shards");
  }
  BOOST_TEST(used_shards.count() > 1U);

  std::map<std::string, std::deque<std::string>> unfinished_ids_by_key;
  for (const Json& event : journal_events) {
    const std::string id = get_string(event, "/task"), type = get_string(event, "/type");
    if (!keys_by_task.contains(id)) continue;
    auto& unfinished_ids = unfinished_ids_by_key[keys_by_task[id]];
    if (type == "Created") unfinished_ids.push_back(id);
    if (type == "Attempted")
      BOOST_TEST((!unfinished_ids.empty() && unfinished_ids.front() == id), id << " ran out of order");
    if (type == "Succeeded") std::erase(unfinished_ids, id);
  }
}

}  // namespace

LoadGenerator::LoadGenerator(const ThreeNodeCluster& cluster, Workers workers)
    : cluster_(cluster), domains_(cluster.domains), are_reliable_(workers == Workers::reliable) {
  // A node may still be recovering from an earlier fault.
  const auto put_with_retry = [&](const std::string& path, const Json& body) {
    BOOST_REQUIRE(wait_until([&] { return cluster.a.put(path, body).status / 100 == 2; }));
  };
  put_with_retry("/v1/domains/" + domains_.emplace_back(partitioned_domain), boost::json::object{});
  put_with_retry("/v1/services/work?domain=" + partitioned_domain, Json{{"partitions", shard_count_default}});
  const auto start_loop = [this](auto step) {
    return std::jthread([this, step](const std::stop_token& stop) {
      try {
        for (; !stop.stop_requested(); sleep_ms(load_pause_ms)) step(stop);
      } catch (const std::exception& error) {
        record_failure(error.what());
      }
    });
  };
  // Each thread uses one domain, so that an unavailable shard does not stall the load on the others.
  for (std::size_t node = 0; node < cluster.nodes.size(); ++node) {
    for (const std::string& domain : domains_) {
      submitters_.push_back(start_loop([this, node, domain](auto stop) { submit(node, domain, stop); }));
      workers_.push_back(
          start_loop([this, node, domain](auto stop) { run_claim(*cluster_.nodes[node], domain, stop); }));
    }
  }
}

void LoadGenerator::record_failure(const std::string& failure) {
  const std::lock_guard lock(mutex_);
  failures_.push_back(failure);
}

Json LoadGenerator::post_with_retry(const Api& node, const std::string& path, const JsonBody& body,
                                    const std::stop_token& stop) {
  for (; !stop.stop_requested(); sleep_ms(load_pause_ms)) {
    const HttpReply reply = node.post(path, body);
    if (reply.status != 0 && reply.status != 503) return reply.ok();
  }
  return nullptr;
}

int LoadGenerator::next_batch(const std::string& domain) {
  const std::lock_guard lock(mutex_);
  // Each batch is submitted twice, usually to different nodes.
  return submissions_[domain]++ / 2;
}

void LoadGenerator::submit(std::size_t index, const std::string& domain, const std::stop_token& stop) {
  const int batch = next_batch(domain);
  const auto key = [&](int i) { return domain + "-" + std::to_string(batch * load_batch_size + i); };
  boost::json::array tasks;
  for (int i = 0; i < load_batch_size; ++i) {
    tasks.push_back({{"service", "work"},
                     {"input", batch},
                     {"idempotency_key", key(i)},
                     {"on_abort", "retry"},
                     {"retry", {{"limit", 100}, {"wait_ms", 1}}}});
    // Two batches share each mediation key. The idempotency keys route the other tasks to other shards.
    if (domain == partitioned_domain && i < load_batch_size / 2)
      tasks.back().as_object()["mediation_key"] = "m" + std::to_string(batch / 2);
  }
  const Json reply = post_with_retry(*cluster_.nodes[index], "/v1/tasks/batch?domain=" + domain,
                                     boost::json::object{{"tasks", tasks}}, stop);
  if (reply.is_null()) return;
  const std::string id = get_string(reply, "/ids/0");
  const Api& other = *cluster_.nodes[(index + 1) % cluster_.nodes.size()];
  if (other.send({.url = "/v1/tasks/" + id, .timeout_ms = 500}).status == 404) {
    record_failure("task " + id + " was acknowledged, but " + other.url + " returned 404");
  }
  const std::lock_guard lock(mutex_);
  for (int i = 0; i < load_batch_size; ++i)
    accepted_[key(i)].insert(get_string(reply, "/ids/" + std::to_string(i)));
}

void LoadGenerator::run_claim(const Api& node, const std::string& domain, const std::stop_token& stop) {
  const Json claimed = post_with_retry(node, "/v1/claims?domain=" + domain,
                                       Json{{"worker", "w"},
                                            {"services", boost::json::array{"work"}},
                                            {"max", 50},
                                            {"wait_ms", 300},
                                            {"lease_ms", are_reliable_ ? 600'000 : 3'000},
                                            {"claim_id", std::to_string(++claim_count_)}},
                                       stop);
  if (get_value(claimed, "/attempts/0").is_null()) return;
  if (!are_reliable_ && nonempty_claim_count_++ % claims_per_drop == 0) return;
  const auto& attempts = claimed.at("attempts").as_array();
  boost::json::array reports;
  for (const Json& attempt : attempts) {
    reports.push_back({{"task", attempt.at("task")},
                       {"token", attempt.at("token")},
                       {"status", "success"},
                       {"output", attempt.at("token")}});
  }
  const Json results =
      post_with_retry(node, "/v1/reports?domain=" + domain, boost::json::object{{"reports", reports}}, stop);
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    if (get_value(results, "/results/" + std::to_string(i) + "/ok") != true) continue;
    succeeded_[get_string(attempts[i], "/task")].insert(get_string(attempts[i], "/token"));
    latest_done_batch_[domain] = std::max(latest_done_batch_[domain], get_integer(attempts[i], "/input"));
  }
}

void LoadGenerator::wait_for_progress() {
  auto before = [&] {
    const std::lock_guard lock(mutex_);
    return submissions_;
  }();
  const bool progressed = wait_until(
      [&] {
        const std::lock_guard lock(mutex_);
        if (!failures_.empty()) throw std::runtime_error(failures_.front());
        return std::ranges::all_of(domains_, [&](const auto& domain) {
          return latest_done_batch_[domain] > before[domain] / 2 + 3;
        });
      },
      2 * default_timeout_ms);
  if (!progressed) throw std::runtime_error("timed out waiting for progress in every domain");
}

void LoadGenerator::finish_and_check(const std::string& brokers) {
  submitters_.clear();
  BOOST_REQUIRE(wait_until([&] {
    const HttpReply stats = cluster_.a.get("/v1/stats?service=work");
    const std::lock_guard lock(mutex_);
    const auto statuses = stats.status == 200 ? stats.json().at("status").as_object() : boost::json::object{};
    std::int64_t count = 0;
    for (const auto& status : statuses) count += status.value().as_int64();
    return count > 0 && count == std::ssize(succeeded_);
  }));
  workers_.clear();
  for (const std::string& failure : failures_) BOOST_ERROR(failure);

  const std::vector<Json> tasks = cluster_.a.list_tasks("service=work");
  BOOST_TEST(
      (cluster_.b.list_tasks("service=work") == tasks && cluster_.c.list_tasks("service=work") == tasks),
      "the nodes' views differ");
  std::map<std::string, std::set<std::string>> stored;
  for (const Json& task : tasks) stored[get_string(task, "/idempotency_key")].insert(get_string(task, "/id"));
  BOOST_TEST(stored.size() == tasks.size(), "a key has two tasks");
  for (const auto& [key, ids] : accepted_) BOOST_TEST((stored[key] == ids), "lost: " << *ids.begin());

  const std::string& topic_prefix = cluster_.a.options.topic_prefix;
  std::map<std::string, std::vector<Json>> published;
  const auto has_final_event = [&](const Json& task) {
    const auto& events = published[get_string(task, "/id")];
    return !events.empty() && get_value(events.back(), "/status") == "DONE";
  };
  BOOST_REQUIRE(wait_until([&] {
    published = read_published_events(domains_, topic_prefix, brokers);
    return std::ranges::all_of(tasks, has_final_event);
  }));
  BOOST_TEST(published.size() == tasks.size(), "the task topics and the views have different task counts");
  const std::vector<Json> journal_events = read_journal_events(topic_prefix, brokers);
  std::map<std::string, std::vector<Json>> events_by_task;
  for (const Json& event : journal_events) events_by_task[get_string(event, "/task")].push_back(event);
  BOOST_TEST((events_by_task == published), "the task topics differ from the journal");
  for (const Server* node : cluster_.nodes)
    BOOST_TEST(contains(verify_node(*node, brokers), "match the replay"));
  check_mediation_order(tasks, journal_events);
  for (const Json& task : tasks) check_task(task, published[get_string(task, "/id")]);
  BOOST_TEST((aborted_count_ == 0) == are_reliable_);
  BOOST_TEST_MESSAGE(tasks.size() << " tasks, " << aborted_count_ << " aborted attempts");
}

void LoadGenerator::check_task(const Json& task, const std::vector<Json>& published) {
  const std::string id = get_string(task, "/id");
  BOOST_TEST_INFO_SCOPE(JsonBody(task).text);
  BOOST_TEST((succeeded_[id] == std::set{get_string(task, "/output")}), "another success was acknowledged");
  const auto count = [&](const char* type) {
    return std::ranges::count_if(published,
                                 [&](const Json& event) { return get_value(event, "/type") == type; });
  };
  BOOST_TEST(count("Succeeded") == 1);
  BOOST_TEST(count("Attempted") == 1 + count("Aborted") + count("Returned"));
  aborted_count_ += count("Aborted");
}

}  // namespace waybill::test
