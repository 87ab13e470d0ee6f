// Tests a service whose jobs are spread over all shards.
#include <future>

#include "tests/tools/server/shards/shards_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(partitions)

struct PartitionedService : ShardsFixture {
  PartitionedService() { put("/v1/services/work", R"({"partitions":8})").ok(); }

  static boost::json::array make_keyed_jobs(const char* key_field, int count) {
    boost::json::array tasks;
    for (int index = 0; index < count; ++index)
      tasks.push_back({{"service", "work"}, {"input", index}, {key_field, std::to_string(index)}});
    return tasks;
  }

  /// Returns two jobs of different shards, neither in the domain's own.
  Strings submit_distant_jobs() const {
    const ShardId home_shard = get_integer(get("/v1/domains/default").ok(), "/shard");
    std::map<ShardId, std::string> by_shard;
    for (const std::string& id : submit_all(make_keyed_jobs("idempotency_key", 20)))
      by_shard[get_id_shard(id)] = id;
    by_shard.erase(home_shard);
    return {by_shard.begin()->second, by_shard.rbegin()->second};
  }

  void finish_all_jobs() const {
    for (std::vector<Json> attempts; !(attempts = claim_available("work")).empty();) {
      for (const Json& attempt : attempts) report(attempt, "success");
    }
  }

  std::int64_t count_tasks(const std::string& status) const {
    const Json count = get_value(get("/v1/stats?domain=default").ok(), "/status/" + status);
    return count.is_null() ? 0 : count.as_int64();
  }
};

void check_refusal(const HttpReply& reply, int status, std::string_view code, std::string_view detail) {
  BOOST_TEST(reply.status == status, reply.text);
  BOOST_TEST(get_string(reply.json(), "/code") == code);
  BOOST_TEST(contains(get_string(reply.json(), "/detail"), detail));
}

BOOST_FIXTURE_TEST_CASE(jobs_use_every_shard_and_repeats_find_them_after_a_restart, PartitionedService) {
  const boost::json::array tasks = make_keyed_jobs("idempotency_key", 100);
  const Strings ids = submit_all(tasks);
  BOOST_TEST((ids | std::views::transform(get_id_shard) | std::ranges::to<std::set>()).size() == 8U);
  for (std::size_t index = 0; index < ids.size(); index += 9)
    BOOST_TEST(get_value(get_task(ids[index]), "/input") == index);
  std::set<ShardId> unkeyed_shards;
  BOOST_TEST(wait_until([&] {
    return unkeyed_shards.insert(get_id_shard(submit(R"({"service":"work"})"))), unkeyed_shards.size() == 8;
  }));
  const std::int64_t count = count_tasks("NEW");
  restart();
  BOOST_TEST(submit_all(tasks) == ids);
  BOOST_TEST(submit(tasks[7]) == ids[7]);
  finish_all_jobs();
  BOOST_TEST(count_tasks("DONE") == count);
}

BOOST_FIXTURE_TEST_CASE(rejected_batch_stores_nothing_in_any_shard, PartitionedService) {
  submit(R"({"service":"work","idempotency_key":"33","input":"other"})");
  const boost::json::object batch{{"tasks", make_keyed_jobs("idempotency_key", 50)}};
  check_refusal(post("/v1/tasks/batch", batch), 409, "idempotency_conflict", "tasks[33].");
  BOOST_TEST(count_tasks("NEW") == 1);
}

BOOST_FIXTURE_TEST_CASE(jobs_of_one_mediation_key_run_one_at_a_time_in_order, PartitionedService) {
  const boost::json::array tasks = make_keyed_jobs("mediation_key", 12);
  const std::vector<Strings> rounds{submit_all(tasks), submit_all(tasks), submit_all(tasks)};
  for (const Strings& expected : rounds) {
    std::vector<Json> running;
    for (std::vector<Json> attempts; !(attempts = claim_available("work")).empty();)
      running.append_range(attempts);
    Strings ids;
    for (const Json& attempt : running) {
      ids.push_back(get_string(attempt, "/task"));
      report(attempt, "success");
    }
    BOOST_TEST(std::ranges::is_permutation(ids, expected));
  }
}

BOOST_FIXTURE_TEST_CASE(related_jobs_share_a_shard_or_are_refused, PartitionedService) {
  const Strings ids = submit_distant_jobs();
  for (int index = 0; index < 8; ++index) {
    const std::string key = "related-" + std::to_string(index);
    BOOST_TEST(
        get_id_shard(submit(Json{{"service", "work"}, {"parent", ids[0]}, {"idempotency_key", key}})) ==
        get_id_shard(ids[0]));
    BOOST_TEST(get_id_shard(submit(Json{{"service", "work"}, {"after", boost::json::array{ids[1]}}})) ==
               get_id_shard(ids[1]));
  }
  put("/v1/partners/p", R"({"url":"http://127.0.0.1/","queue":null})").ok();
  const std::int64_t count = std::ssize(list_tasks());
  check_refusal(post("/v1/tasks", Json{{"service", "work"}, {"after", boost::json::array{ids[0], ids[1]}}}),
                400, "spans_shards", "after " + ids[1]);
  check_refusal(post("/v1/tasks", Json{{"service", "plain"}, {"parent", ids[0]}}), 400, "spans_shards",
                "service plain");
  check_refusal(
      post("/v1/tasks", Json{{"partner", "p"}, {"document", {{"content", "x"}}}, {"parent", ids[0]}}), 400,
      "spans_shards", "partner p");
  check_refusal(put("/v1/schedules/s",
                    R"({"type":"repeat","interval_ms":60000,"task":{"service":"work","mediation_key":"k"}})"),
                400, "spans_shards", "task.mediation_key");
  BOOST_TEST(std::ssize(list_tasks()) == count);
}

BOOST_FIXTURE_TEST_CASE(waiting_claim_gets_a_job_from_any_shard_and_a_repeat_gets_the_same,
                        PartitionedService) {
  for (int index = 0; index < 12; ++index) {
    const boost::json::object fields{{"claim_id", std::to_string(index)}};
    auto waiting = std::async(std::launch::async, [&] { return claim("work", fields); });
    const std::string id = submit(Json{{"service", "work"}, {"idempotency_key", std::to_string(index)}});
    const Json attempt = waiting.get();
    BOOST_TEST(get_string(attempt, "/task") == id);
    // The repeat must not prefer new work in the shard that it tries first.
    boost::json::array others = make_keyed_jobs("mediation_key", 30);
    submit_all(others);
    BOOST_TEST(claim("work", fields) == attempt);
    report(attempt, "success");
    post("/v1/tasks/interrupt", R"({"filter":{"service":"work"}})").ok();
  }
}

BOOST_FIXTURE_TEST_CASE(bulk_actions_erasure_cleanup_and_export_cover_every_shard, PartitionedService) {
  const Strings ids = submit_all(make_keyed_jobs("idempotency_key", 40));
  const Json filter{{"filter", {{"service", "work"}}}};
  BOOST_TEST(get_integer(post("/v1/tasks/interrupt", filter).ok(), "/changed") == 40);
  BOOST_TEST(get_integer(post("/v1/tasks/restart", filter).ok(), "/changed") == 40);
  finish_all_jobs();
  const auto run_export = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"export", directory.path() / "bundle", "--service", "work"});
    arguments.append_range(get_journal_arguments());
    return run_cli(arguments);
  };
  BOOST_TEST(contains(run_export({}).err, "export each with --shard"));
  BOOST_TEST(run_export({"--shard", std::to_string(get_id_shard(ids[0]))}).exit_code == 0);
  check_refusal(remove("/v1/services/work"), 409, "in_use", "has tasks");
  BOOST_TEST(get_integer(post("/v1/cleanup", R"({"older_than_ms":0})").ok(), "/changed") == 40);
  // The archived jobs stay in shards that the domain no longer uses.
  remove("/v1/services/work").ok();
  BOOST_TEST(get_integer(post("/v1/tasks/erase", filter).ok(), "/erased") == 40);
}

BOOST_FIXTURE_TEST_CASE(event_stream_follows_a_service_that_is_partitioned_later, ShardsFixture) {
  std::promise<void> opened;
  auto stream = std::async(std::launch::async, [&, is_open = false] mutable {
    return send({.url = "/v1/events?domain=default",
                 .should_stop =
                     [&](const std::string& text) {
                       if (!std::exchange(is_open, true)) opened.set_value();
                       return std::ranges::distance(std::views::split(text, std::string_view("data: "))) > 40;
                     }})
        .text;
  });
  opened.get_future().wait();
  put("/v1/services/work", R"({"partitions":8})").ok();
  const Strings ids = submit_all(PartitionedService::make_keyed_jobs("idempotency_key", 40));
  const std::string text = stream.get();
  for (const std::string& id : ids) BOOST_TEST(contains(text, id));
}

BOOST_FIXTURE_TEST_CASE(partitions_that_would_break_a_limit_or_a_key_are_refused, PartitionedService) {
  check_refusal(put("/v1/services/limited", R"({"partitions":2})"), 409, "spans_shards", "concurrency");
  check_refusal(put("/v1/services/other", R"({"partitions":9})"), 400, "bad_input", "from 1 to 8");
  put("/v1/schedules/nightly", R"({"type":"repeat","interval_ms":3600000,"start":"2099-01-01T00:00:00Z",
                                   "task":{"service":"other","mediation_key":"k"}})")
      .ok();
  check_refusal(put("/v1/services/other", R"({"partitions":2})"), 409, "in_use", "has the schedule");
  submit(R"({"service":"work"})");
  check_refusal(put("/v1/services/work", R"({"partitions":4})"), 409, "in_use", "has tasks");
  BOOST_TEST(put("/v1/services/work", R"({"partitions":8})").status == 200);
  BOOST_TEST(contains(run_cli({"service", "list"}).out, "work"));
  BOOST_TEST(
      get_integer(get("/v1/audit?subject=service&domain=default").ok(), "/changes/0/after/partitions") == 8);

  put("/v1/domains/sales").ok();
  BOOST_TEST(run_cli({"service", "put", "work", "--partitions", "2", "--domain", "sales"}).exit_code == 0);
  check_refusal(remove("/v1/domains/sales"), 409, "in_use", "service work");

  stop();
  options.config = "services.work.rate = {limit = 1, per_ms = 1000}";
  BOOST_TEST(contains(launch().wait().err, "service work cannot have partitions"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
