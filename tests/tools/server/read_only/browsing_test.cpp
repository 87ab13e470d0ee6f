// Serves backups and stopped servers' directories with --read-only.
#include <unistd.h>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_replace.h>

#include "tests/support/delivery_fixture.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/engine/engine.hpp"

namespace waybill::test {
namespace {

namespace fs = std::filesystem;

/// Also has the directory's modification time, which reveals a file that was created and removed again.
auto read_directory_state(const fs::path& directory) {
  std::map<fs::path, std::string> contents;
  for (const auto& entry : fs::directory_iterator(directory))
    contents[entry.path()] = read_file(entry.path());
  return std::pair(contents, fs::last_write_time(directory));
}

/// The original server has work of every kind that a normal start would resume. `browser` is not started.
struct BrowsingFixture : DeliveryFixture {
  BrowsingFixture() : DeliveryFixture({.config = std::string(config), .kafka = false}) {
    receiver.set_handler(
        [](const ReceivedRequest&) { return MockResponse{.fault = MockResponse::Fault::no_response}; });
    put_partner("acme", R"("headers":{"X-Key":"key"})").ok();
    put("/v1/schedules/tick", R"({"type":"repeat","interval_ms":1000,"task":{"service":"a"}})").ok();
    delivery = deliver("acme");
    command = submit(R"({"service":"sleep"})");
    receiver.wait_for_requests(1);
    wait_for_status(command, "RUNNING");
  }

  void back_up_and_kill() {
    run_command({"backup", browser.data_directory(), "--data", data_directory()});
    kill();
  }

  /// Starts and stops `browser`, which must show the attempts as they were and change nothing.
  void check_browsing() {
    const auto state = read_directory_state(browser.data_directory());
    browser.start();
    BOOST_TEST(browser.get_history(delivery) == "Created Attempted");
    BOOST_TEST(browser.get_status(command) == "RUNNING");
    BOOST_TEST(browser.get("/v1/documents/" + delivery + "/content").text == "hello");
    BOOST_TEST(get_value(browser.get("/v1/me").ok(), "/read_only") == true);
    BOOST_TEST(!fs::is_empty(scratch_parent.path()));
    BOOST_TEST(browser.stop() == 0);
    BOOST_TEST((read_directory_state(browser.data_directory()) == state));
    BOOST_TEST(fs::is_empty(scratch_parent.path()));
    BOOST_TEST(receiver.request_count() == 1U);
  }

  static constexpr std::string_view config = "[services.sleep]\ncommand = [\"sleep\", \"600\"]";
  const TempDirectory scratch_parent;
  Server browser{{.config = std::string(config),
                  .arguments = {"--read-only"},
                  .environment = {{"TMPDIR", scratch_parent.path()}, {"WAYBILL_SECRET", ""}},
                  .kafka = false,
                  .start = false}};
  std::string delivery, command;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(browsing, BrowsingFixture)

BOOST_AUTO_TEST_CASE(backup_is_shown_as_it_was_and_is_not_changed) {
  BOOST_TEST(get_value(get("/v1/me").ok(), "/read_only") == false);
  back_up_and_kill();
  check_browsing();
}

BOOST_AUTO_TEST_CASE(backup_without_write_permission_is_served) {
  back_up_and_kill();
  run_process({{"chmod", "-R", "a-w", browser.data_directory()}});
  const absl::Cleanup restore_permissions = [&] {
    run_process({{"chmod", "-R", "u+w", browser.data_directory()}});
  };
  // Without its capabilities, root is subject to permissions too.
  if (geteuid() == 0) browser.options.wrapper = {"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
  check_browsing();
}

BOOST_AUTO_TEST_CASE(commits_in_the_wal_of_a_killed_server_are_shown) {
  kill();
  BOOST_REQUIRE(fs::file_size(data_directory() / "journal.db-wal") > 0);
  fs::create_directory_symlink(data_directory(), browser.data_directory());
  check_browsing();
}

BOOST_AUTO_TEST_CASE(empty_wal_is_not_removed) {
  back_up_and_kill();
  browser.directory.write("waybill-data/journal.db-wal", "");
  check_browsing();
}

BOOST_AUTO_TEST_CASE(each_write_route_is_rejected_and_nothing_runs) {
  back_up_and_kill();
  browser.start();
  const std::vector<Json> tasks = browser.list_tasks();

  const TempDirectory engine_directory;
  Engine engine({.data = engine_directory.path()});
  const http::Server listener({.listen = "127.0.0.1:0"}, [](const auto&) {});
  for (const api::Route& route : api::make_routes(engine, {}, listener)) {
    BOOST_TEST_INFO_SCOPE(route.method << ' ' << route.path);
    // The administrator's token has no portal.
    if (route.path == "/v1/events" || route.right == Right::portal) continue;
    const std::string path = absl::StrReplaceAll(route.path, {{"{id}", delivery}, {"{name}", "acme"}});
    const HttpReply reply = browser.send({std::string(route.method), path});
    if (route.method == "GET") {
      BOOST_TEST((reply.status == 200 || reply.status == 404), reply.text);
    } else if (route.path != "/v1/schedules/preview") {
      BOOST_TEST(reply.status == 403);
      BOOST_TEST(get_string(reply.json(), "/code") == "read_only");
    }
  }
  BOOST_TEST(browser.post("/v1/schedules/preview", R"({"cron":"0 0 * * *"})").status == 200);
  BOOST_TEST(browser.with_token("wb_wrong").post("/v1/tasks").status == 401);
  BOOST_TEST(contains(browser.run_cli({"submit", "a"}).err, "--read-only"));

  // Longer than the schedule's interval.
  sleep_ms(1'500);
  BOOST_TEST((browser.list_tasks() == tasks));
  BOOST_TEST(receiver.request_count() == 1U);
}

BOOST_AUTO_TEST_CASE(missing_administrator_token_is_generated_outside_the_backup) {
  back_up_and_kill();
  browser.options.environment["WAYBILL_TOKEN"] = "";
  browser.start();
  const fs::path token_file = fs::directory_iterator(scratch_parent.path())->path() / "token";
  BOOST_TEST(wait_until([&] { return browser.read_log().contains(token_file.string()); }));
  const std::string generated_token = read_file(token_file);
  BOOST_TEST(browser.with_token(generated_token.substr(0, generated_token.find('\n'))).get_status(command) ==
             "RUNNING");
  BOOST_TEST(!fs::exists(browser.data_directory() / "token"));
}

BOOST_AUTO_TEST_CASE(missing_directory_directory_in_use_and_kafka_are_rejected) {
  BOOST_TEST(contains(browser.launch().wait().err, "holds no journal"));
  BOOST_TEST(!fs::exists(browser.data_directory()));

  fs::create_directory_symlink(data_directory(), browser.data_directory());
  BOOST_TEST(contains(browser.launch().wait().err, "is in use by another waybill (process"));
  kill();
  browser.start();
  BOOST_TEST(contains(launch().wait().err, "is in use by another waybill (serve --read-only)"));
  browser.stop();

  browser.options.arguments = {"--read-only", "--kafka", "127.0.0.1:" + std::to_string(receiver.port())};
  BOOST_TEST(contains(browser.launch().wait().err, "--read-only reads a data directory, not Kafka"));
  BOOST_TEST(fs::is_empty(scratch_parent.path()));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
