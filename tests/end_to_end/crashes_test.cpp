#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>
#include <iostream>
#include <random>
#include <set>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(crashes)

/// The outcomes that one client observed, by idempotency key. Each task's input is its idempotency key.
struct ClientRecord {
  /// Maps each idempotency key to its task id.
  std::map<std::string, std::string> accepted;
  Strings rejected, unknown;
  /// The keys of claimed tasks, and of tasks whose success was acknowledged.
  Strings claimed, done;
};

Json make_keyed_job(const std::string& service, const std::string& key) {
  return {{"service", service}, {"idempotency_key", key}, {"input", key}};
}

/// Submits batches until the server is killed. Every seventh batch has a task that only the shard can reject.
ClientRecord submit_until_killed(const Api& api, const std::string& service, int client,
                                 std::atomic<int>& acknowledged) {
  ClientRecord record;
  for (int batch = 1; record.unknown.empty(); ++batch) {
    Strings keys;
    boost::json::array jobs;
    for (int index = 0; index < 1 + client * 10; ++index) {
      keys.push_back(service + "-" + std::to_string(client) + "-" + std::to_string(batch * 100 + index));
      jobs.push_back(make_keyed_job(service, keys.back()));
    }
    if (batch % 7 == 2) jobs.push_back(parse_json(R"({"partner":"none","document":{"content":""}})"));
    const HttpReply reply = api.post("/v1/tasks/batch", boost::json::object{{"tasks", jobs}});
    if (reply.status == 201) {
      const Json ids = reply.json().at("ids");
      for (std::size_t i = 0; i < keys.size(); ++i) record.accepted[keys[i]] = ids.at(i).as_string();
      ++acknowledged;
    } else {
      std::ranges::copy(keys, std::back_inserter(reply.status / 100 == 4 ? record.rejected : record.unknown));
    }
  }
  return record;
}

ClientRecord work_until_killed(const Api& api, const std::string& service, std::atomic<int>& acknowledged) {
  const std::string claim =
      R"({"worker":"w","max":20,"wait_ms":9000,"lease_ms":9000,"services":[")" + service + "\"]}";
  ClientRecord record;
  for (HttpReply reply; (reply = api.post("/v1/claims", claim)).status == 200; ++acknowledged) {
    const boost::json::array attempts = reply.json().at("attempts").as_array();
    boost::json::array reports;
    for (const Json& attempt : attempts) {
      record.claimed.push_back(get_string(attempt, "/input"));
      reports.push_back({{"task", attempt.at("task")},
                         {"token", attempt.at("token")},
                         {"status", "success"},
                         {"output", attempt.at("input")}});
    }
    reply = api.post("/v1/reports", boost::json::object{{"reports", reports}});
    if (reply.status != 200) break;
    const Json results = reply.json().at("results");
    for (std::size_t i = 0; i < attempts.size(); ++i) {
      if (results.at(i).at("ok") == true) record.done.push_back(get_string(attempts[i], "/input"));
    }
  }
  return record;
}

void require(bool condition, const std::string& key, const char* message) {
  if (!condition) BOOST_FAIL(key << ' ' << message);
}

/// Resubmits the tasks whose outcome is unknown, and returns the service's expected task count.
std::size_t check_records(const Api& api, const std::string& service,
                          const std::vector<ClientRecord>& records) {
  std::map<std::string, Json> stored;
  for (Json& task : api.list_tasks("service=" + service)) {
    const std::string key = get_string(task, "/input");
    require(stored.emplace(key, std::move(task)).second, key, "is stored twice");
  }
  std::size_t count = 0;
  for (const ClientRecord& record : records) {
    for (const auto& [key, id] : record.accepted)
      require(stored.contains(key) && get_string(stored[key], "/id") == id, key, "was accepted and is lost");
    for (const std::string& key : record.rejected)
      require(!stored.contains(key), key, "was rejected but is stored");
    for (const std::string& key : record.claimed)
      require(stored.at(key).at("status") != "NEW", key, "was claimed but has no attempt");
    for (const std::string& key : record.done)
      require(stored.at(key).at("output") == key.c_str(), key, "has lost its acknowledged success");
    for (const std::string& key : record.unknown) {
      const int status = api.post("/v1/tasks", make_keyed_job(service, key)).status;
      require(status == (stored.contains(key) ? 200 : 201), key,
              "was not deduplicated correctly when resubmitted");
    }
    count += record.accepted.size() + record.unknown.size();
  }
  return count;
}

/// WAYBILL_CRASH_ROUNDS overrides the number of rounds.
BOOST_FIXTURE_TEST_CASE(kill_9_under_load_loses_no_acknowledged_write, Server) {
  const char* configured_rounds = std::getenv("WAYBILL_CRASH_ROUNDS");
  const int rounds = configured_rounds ? std::stoi(configured_rounds) : is_kafka_journal() ? 2 : 5;
  std::mt19937 random(rounds);
  std::map<std::string, std::size_t> outcome_counts;
  std::size_t expected = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string service = "round" + std::to_string(round);
    std::atomic<int> acknowledged = 0;
    std::vector<std::future<ClientRecord>> clients;
    for (int client = 0; client < 3; ++client)
      clients.push_back(std::async(std::launch::async, [&, client] {
        return submit_until_killed(*this, service, client, acknowledged);
      }));
    clients.push_back(
        std::async(std::launch::async, [&] { return work_until_killed(*this, service, acknowledged); }));
    const bool is_loaded = wait_until([&] { return acknowledged >= 12; });
    sleep_ms(std::uniform_int_distribution(0, 20)(random));
    kill();
    BOOST_REQUIRE(is_loaded);

    std::vector<ClientRecord> records;
    for (auto& client : clients) {
      const ClientRecord& record = records.emplace_back(client.get());
      outcome_counts["accepted"] += record.accepted.size();
      outcome_counts["rejected"] += record.rejected.size();
      outcome_counts["unknown"] += record.unknown.size();
      outcome_counts["done"] += record.done.size();
    }
    // Every fourth round also kills the server during recovery.
    if (round % 4 == 1) {
      launch();
      sleep_ms(std::uniform_int_distribution(0, 60)(random));
      kill();
    }
    start();
    expected += check_records(*this, service, records);
    // The tasks of earlier rounds must survive the later crashes.
    const Json stats = get("/v1/stats").ok();
    std::size_t total = 0;
    for (const auto& count : stats.at("status").as_object()) total += count.value().as_int64();
    BOOST_REQUIRE(total == expected);
  }
  BOOST_TEST(stop() == 0);
  Strings verify = get_journal_arguments();
  verify.insert(verify.begin(), "verify");
  const ProcessResult result = run_cli(verify);
  BOOST_TEST(result.exit_code == 0, result.out << result.err);
  std::cout << rounds << " rounds of kill -9";
  for (const auto& [outcome, count] : outcome_counts) std::cout << ", " << count << ' ' << outcome;
  std::cout << '\n';
}

/// The service `gated` waits until the file `gate` exists, then exits with its input as the exit code.
ServerOptions make_command_options() {
  return {.config = R"(drain_grace_ms = 3000
[services.endless]
command = ["sleep", "600"]
[services.gated]
command = ["sh", "-c", "until test -e gate; do sleep 0.02; done; exit `cat`"]
concurrency = 2
)"};
}

std::string start_task(const Api& api, const JsonBody& task) {
  const std::string id = api.submit(task);
  return get_string(api.wait_for_status(id, "RUNNING"), "/id");
}

BOOST_AUTO_TEST_CASE(restart_aborts_only_local_attempts) {
  Server server(make_command_options());
  const std::string not_retried = start_task(server, R"({"service":"endless"})");
  const std::string retried = start_task(server, R"({"service":"gated","input":0,"on_abort":"retry"})");
  const std::string remote = server.submit(R"({"service":"remote"})");
  const Json attempt = server.claim("remote");
  const std::string waiting = server.submit(R"({"service":"remote"})");
  server.restart();

  BOOST_TEST(server.get_history(not_retried) == "Created Attempted Aborted");
  BOOST_TEST(server.get_status(not_retried) == "ABORTED");
  server.directory.write("gate", "");
  server.wait_for_status(retried, "DONE");
  BOOST_TEST(server.get_history(retried) == "Created Attempted Aborted Attempted Succeeded");
  server.report(attempt, "success");
  BOOST_TEST(server.get_history(remote) == "Created Attempted Succeeded");
  BOOST_TEST(get_string(server.claim("remote"), "/task") == waiting);
}

BOOST_AUTO_TEST_CASE(sigterm_drains_attempts_and_aborts_only_after_grace_period) {
  Server server(make_command_options());
  const std::string endless = start_task(server, R"({"service":"endless"})");
  const std::string succeeds = start_task(server, R"({"service":"gated","input":0})");
  const std::string fails =
      start_task(server, R"({"service":"gated","input":1,"retry":{"limit":1,"wait_ms":0}})");
  const std::string queued = server.submit(R"({"service":"gated","input":0})");
  server.process().signal(SIGTERM);
  BOOST_REQUIRE(wait_until([&] { return server.get("/readyz").status == 503; }));
  server.directory.write("gate", "");
  BOOST_TEST(server.process().wait().exit_code == 0);

  const Timestamp stopped_at = system_clock().now();
  server.start();
  BOOST_TEST(server.get_history(succeeds) == "Created Attempted Succeeded");
  BOOST_TEST(server.get_history(endless) == "Created Attempted Aborted");
  BOOST_TEST(get_timestamp(server.get_task(endless), "/updated_at") <= stopped_at);
  BOOST_TEST(get_timestamp(server.wait_for_status(queued, "DONE"), "/started_at") >= stopped_at);
  server.wait_for_status(fails, "FAILED");
  BOOST_TEST(server.get_history(fails) == "Created Attempted Failed Attempted Failed");
}

/// A server whose data directory is a small tmpfs in a private mount namespace.
struct SmallDiskServer : Server {
  SmallDiskServer()
      : Server({.wrapper = {
                    "unshare", "--map-root-user", "--mount", "sh", "-c",
                    R"(mkdir -p waybill-data && mount -t tmpfs -o size=24m small waybill-data && exec "$@")",
                    "sh"}}) {}

  /// Fills the disk, submits until a request fails, and returns the failed reply.
  HttpReply submit_until_full() {
    BOOST_TEST(contains(run_process({{"dd", "if=/dev/zero", "bs=64k", "count=400", "of=" + filler_path}}).err,
                        "No space left"));
    HttpReply last{201};
    for (int key = 0; last.status / 100 == 2; ++key) {
      last_job = {
          {"service", "b"}, {"idempotency_key", std::to_string(key)}, {"input", std::string(100'000, 'x')}};
      // Two concurrent requests use each key. Every acknowledged task must be readable.
      auto concurrent_reply = std::async(std::launch::async, [&] { return post("/v1/tasks", last_job); });
      for (const HttpReply& reply : {last = post("/v1/tasks", last_job), concurrent_reply.get()}) {
        if (reply.status / 100 == 2) accepted.insert(get_string(reply.json(), "/id"));
      }
    }
    return last;
  }

  void check_recovery() {
    accepted.insert(submit(last_job));
    BOOST_TEST(get_value(report(attempt, "success"), "/ok") == true);
    BOOST_TEST(get_history(first_id) == "Created Attempted Succeeded");
    std::set<std::string> stored;
    for (const Json& task : list_tasks()) stored.insert(get_string(task, "/id"));
    BOOST_TEST((stored == accepted));
  }

  const std::string filler_path =
      "/proc/" + std::to_string(process().pid()) + "/root" + data_directory().string() + "/ballast";
  const std::string first_id = submit(R"({"service":"a"})");
  const Json attempt = claim("a", {{"lease_ms", 600'000}});
  std::set<std::string> accepted{first_id};
  Json last_job;
};

BOOST_FIXTURE_TEST_CASE(full_disk_rejects_writes_serves_reads_and_recovers, SmallDiskServer,
                        *boost::unit_test::precondition([](auto) { return !is_kafka_journal(); })) {
  const HttpReply rejected = submit_until_full();
  BOOST_TEST((rejected.status == 503 && !rejected.header("retry-after").empty()));
  BOOST_TEST(contains(rejected.text, "disk is full"));
  BOOST_TEST(wait_until([&] { return get("/readyz").status == 503; }));
  for (const std::string& id : accepted) BOOST_TEST(get("/v1/tasks/" + id).status == 200);
  BOOST_TEST(list_tasks().size() == accepted.size());

  std::filesystem::remove(filler_path);
  wait_until_ready();
  check_recovery();
}

BOOST_FIXTURE_TEST_CASE(kafka_node_with_full_disk_exits_with_error, SmallDiskServer,
                        *boost::unit_test::precondition([](auto) { return is_kafka_journal(); })) {
  submit_until_full();
  const ProcessResult result = process().wait();
  BOOST_TEST((result.exit_code == 1 && contains(result.err, "disk is full")), result.err);
  // The restart mounts a new, empty tmpfs.
  start();
  check_recovery();
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
