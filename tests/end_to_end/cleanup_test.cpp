// Tests that a cleanup erases removed tasks, frees their disk space, and retains all live data.
#include "tests/support/stored_data.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(cleanup)

namespace fs = std::filesystem;

struct CleanupFixture : StoredDataFixture {
  using StoredDataFixture::StoredDataFixture;

  /// Concatenates all state that the API exposes.
  std::string read_visible_state() const {
    std::string text;
    for (const char* list : {"tasks", "partners", "schedules", "users", "audit?subject=partner"})
      text += JsonBody(get(std::string("/v1/") + list).ok()).text;
    for (const Json& listed : list_tasks()) {
      const std::string path = "/v1/tasks/" + get_string(listed, "/id");
      text += get(path).text + get(path + "/events").text + get(path + "/log").text;
    }
    return text;
  }

  void copy_views(const fs::path& from, const fs::path& to) const {
    for (const char* suffix : {"", "-wal", "-shm"}) {
      const std::string file = get_default_views_path().filename().string() + suffix;
      fs::remove(to / file);
      if (fs::exists(from / file)) fs::copy_file(from / file, to / file);
    }
  }
};

BOOST_FIXTURE_TEST_CASE(payloads_of_removed_task_are_erased, CleanupFixture) {
  const std::string waiting = submit(R"({"service":"later","input":"a-payload-that-stays"})");
  std::string large;
  while (large.size() < 600'000) large += "a-large-payload-that-goes ";
  const std::string small = finish_job("a-small-payload-that-goes");
  finish_job(large);
  BOOST_TEST((is_stored("small-payload-that-goes") && is_stored("large-payload-that-goes")));
  BOOST_TEST(clean_up() == 2);
  BOOST_TEST(get("/v1/tasks/" + small).status == 404);
  BOOST_TEST(wait_until_erased("payload-that-goes"));

  // A payload in a compacted commit is also erased once its task is removed.
  const Json attempt = claim("later");
  BOOST_TEST(get_string(attempt, "/input") == "a-payload-that-stays");
  report(attempt, "success");
  BOOST_TEST(clean_up() == 1);
  BOOST_TEST(wait_until_erased("payload-that-stays"));
  restart();
  BOOST_TEST(list_tasks().empty());
  BOOST_TEST(submit(R"({"service":"later"})") > small);
  verify();
}

BOOST_FIXTURE_TEST_CASE(live_data_survives_cleanup_view_rebuild_and_node_replacement, CleanupFixture) {
  Receiver partner;
  const std::string viewer = create_user("reader", "default", "viewer").token;
  put("/v1/partners/acme", Json{{"url", partner.url()}, {"headers", Json{{"X-Key", "sesame"}}}}).ok();
  post("/v1/partners/acme/hold").ok();
  std::string document;
  while (document.size() < 1'500'000) document += std::to_string(document.size());
  const std::string held = get_string(post("/v1/partners/acme/documents", document).ok(), "/id");
  put("/v1/schedules/leap", R"({"type":"complex","cron":"0 0 29 2 *","task":{"service":"leap","input":7}})")
      .ok();
  const std::string keyed = submit(R"({"service":"long","input":[1],"idempotency_key":"k"})");
  const Json running = claim("long", {{"lease_ms", 600'000}});
  report(running, "progress", {{"log", "half way\n"}});

  const std::string before = read_visible_state();
  for (int round = 0; round < 3; ++round) {
    finish_job("soon-removed");
    BOOST_TEST(clean_up() == 1);
    BOOST_TEST(wait_until_erased("soon-removed"));
  }
  BOOST_TEST(read_visible_state() == before);
  verify();

  kill();
  copy_views(TempDirectory().path(), data_directory());
  start();
  BOOST_TEST(read_visible_state() == before);
  stop();
  if (options.kafka) {
    fs::remove_all(data_directory());
  } else {
    const fs::path copy = directory.path() / "copy";
    BOOST_TEST(run_cli({"backup", copy, "--data", data_directory()}).exit_code == 0);
    fs::remove_all(data_directory());
    fs::rename(copy, data_directory());
  }
  start();
  BOOST_TEST(read_visible_state() == before);
  verify();

  BOOST_TEST(with_token(viewer).get_status(held) == "HELD");
  BOOST_TEST(submit(R"({"service":"long","input":[1],"idempotency_key":"k"})") == keyed);
  BOOST_TEST(get_value(report(running, "success"), "/ok") == true);
  post("/v1/schedules/leap/run").ok();
  BOOST_TEST(get_integer(claim("leap"), "/input") == 7);
  post("/v1/partners/acme/release").ok();
  const ReceivedRequest delivered = partner.wait_for_requests(1)[0];
  BOOST_TEST((delivered.body == document && delivered.header("x-key") == "sesame"));
}

// Simulates a power loss, since the views are not synced to disk.
BOOST_FIXTURE_TEST_CASE(views_older_than_cleanup_are_rebuilt, CleanupFixture) {
  finish_job("soon-removed");
  const Timestamp between = system_clock().now();
  // The cleanup's cutoff time falls within this pause, even if the request is delayed.
  sleep_ms(1'000);
  const std::string recent = submit(R"({"service":"later"})");
  stop();
  const TempDirectory old;
  copy_views(data_directory(), old.path());
  start();
  BOOST_TEST(clean_up(system_clock().now() - between) == 1);
  BOOST_TEST(wait_until_erased("soon-removed"));
  stop();
  copy_views(old.path(), data_directory());
  start();
  BOOST_TEST(list_tasks().size() == 1U);
  BOOST_TEST(get_history(recent) == "Created");
  BOOST_TEST(contains(read_log(), "behind a cleanup"));
  verify();
}

BOOST_FIXTURE_TEST_CASE(retention_bounds_disk_usage_under_load, CleanupFixture) {
  constexpr std::size_t payload_bytes = 250'000, jobs = 80;
  const std::string waiting = submit(R"({"service":"later","input":"kept"})");
  put("/v1/schedules/retention", R"({"type":"repeat","interval_ms":1000,
      "task":{"service":"waybill.cleanup","input":{"older_than_ms":300}}})")
      .ok();
  std::size_t max_size = 0;
  for (std::size_t job = 1; job <= jobs; ++job) {
    const std::string id = finish_job(std::string(payload_bytes, 'x'));
    // Wait for the cleanups, so that the backlog does not depend on the machine's speed.
    if (job % 8) continue;
    const std::string oldest = get_string(list_tasks("service=job").back(), "/id");
    BOOST_REQUIRE(wait_until([&] { return get("/v1/tasks/" + oldest).status == 404; }));
    std::size_t size = 0;
    // The payloads total 40 MB, and on Kafka each byte is stored twice.
    const bool is_bounded = wait_until([&] { return (size = read_stored_bytes().size()) < 12'000'000; });
    BOOST_REQUIRE_MESSAGE(is_bounded, size << " bytes are stored after job " << job);
    max_size = std::max(max_size, size);
  }
  BOOST_TEST_MESSAGE("at most " << max_size << " bytes were stored");
  BOOST_TEST(get_string(get_task(waiting), "/input") == "kept");
  post("/v1/schedules/retention/suspend").ok();
  restart();
  verify();
}

struct OneShard : CleanupFixture {
  OneShard() : CleanupFixture({.config = "shards = 1"}) {}

  std::int64_t sum_chart(const std::string& field, const std::string& domain) const {
    std::int64_t sum = 0;
    for (const Json& point :
         get_value(get("/v1/stats?bucket_ms=60000&domain=" + domain).ok(), "/series/0/points").as_array())
      sum += get_integer(point, "/" + field);
    return sum;
  }
};

BOOST_FIXTURE_TEST_CASE(cleanup_erases_beside_much_kept_data_and_leaves_the_other_domain_alone, OneShard) {
  const Api sales = create_user("ann", "sales", "admin");
  const std::string sales_task =
      get_string(sales.post("/v1/tasks?domain=sales", R"({"service":"job"})").ok(), "/id");
  sales.post("/v1/tasks/" + sales_task + "/interrupt?domain=sales").ok();
  finish_job("soon-removed", {{"email", "soon-removed@example.com"}});
  for (int index = 0; index < 5; ++index)
    sales.post("/v1/tasks?domain=sales", Json{{"service", "later"}, {"input", std::string(15'000'000, 'x')}})
        .ok();

  BOOST_TEST(clean_up() == 1);
  BOOST_TEST(!read_data_directory().contains("soon-removed"));
  BOOST_TEST(sum_chart("stopped", "sales") == 1);
  const ProcessResult stream =
      run_process({{"curl", "-sN", "--max-time", "1", "-H", "Authorization: Bearer " + sales.token, "-H",
                    "Last-Event-ID: 4000000.", url + "/v1/events"}});
  BOOST_TEST(contains(stream.out, R"({"task":")" + sales_task + R"(","seq":1,)"));
}

BOOST_FIXTURE_TEST_CASE(charts_agree_with_the_tasks_after_a_cleanup_within_their_span, OneShard) {
  for (int index = 0; index < 3; ++index) finish_job("old");
  const Timestamp between = system_clock().now();
  // The cleanup's cutoff time falls within this pause, even if the request is delayed.
  sleep_ms(1'000);
  for (int index = 0; index < 2; ++index) finish_job("recent");
  BOOST_TEST(clean_up(system_clock().now() - between) == 3);
  BOOST_TEST(sum_chart("done", "default") == 2);
  BOOST_TEST(sum_chart("backlog", "default") == 0);
  verify();
  BOOST_TEST(contains(read_log(), "cleanup by admin in domain default: 3 tasks matched, 3 changed"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
