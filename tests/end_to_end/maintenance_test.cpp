#include <sstream>

#include <fmt/format.h>

#include "events/commit/ids.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(maintenance)

struct MaintenanceFixture : Server {
  explicit MaintenanceFixture(ServerOptions initial_options = {}) : Server(std::move(initial_options)) {
    put("/v1/partners/acme", Json{{"url", receiver.url()}, {"headers", Json{{"X-Key", "sesame"}}}}).ok();
    post("/v1/partners/acme/hold").ok();
    held = submit(R"({"partner":"acme","document":{"content":"a-marked-document"}})");
    job = submit("{\"service\":\"report\",\"input\":{\n\"a\":1}}");
    const Json attempt = claim("report");
    sleep_ms(5);
    report(attempt, "success");
  }

  /// Runs `waybill ARGUMENTS` on this server's journal.
  ProcessResult run_journal_command(Strings arguments) const {
    for (const std::string& argument : get_journal_arguments()) arguments.push_back(argument);
    return run_cli(arguments);
  }

  static std::vector<Json> parse_lines(const ProcessResult& finished) {
    BOOST_TEST(finished.exit_code == 0, finished.err);
    std::vector<Json> lines;
    std::istringstream text(finished.out);
    for (std::string line; std::getline(text, line);) lines.push_back(parse_json(line));
    return lines;
  }

  /// Removes the job.
  void clean_up() const {
    BOOST_TEST(contains(post("/v1/cleanup", R"({"older_than_ms":0})").text,
                        R"({"matched":1,"changed":1,"trimmed":true,)"));
  }

  /// Checks that `copy` has the same tasks, and can still use the partner's credentials.
  void check_copy(Server& copy, const std::string& tasks_before) {
    copy.start();
    BOOST_TEST(copy.get("/v1/tasks").text == tasks_before);
    BOOST_TEST(copy.get_history(held) == "Created Held");
    copy.post("/v1/partners/acme/release").ok();
    BOOST_TEST(receiver.wait_for_requests(1)[0].header("x-key") == "sesame");
  }

  Receiver receiver;
  std::string held, job;
};

BOOST_FIXTURE_TEST_CASE(replay_prints_events_and_past_states_offline, MaintenanceFixture) {
  const std::vector<Json> expected_events = list_events(job);
  const Json finished = get_task(job);
  stop();
  const std::string attempted_at = get_string(expected_events[1], "/at");
  BOOST_TEST((parse_lines(run_journal_command({"replay", "--task", job})) == expected_events));
  BOOST_TEST(
      (parse_lines(run_journal_command({"replay", "--since", get_string(expected_events[2], "/at")})) ==
       std::vector{expected_events[2]}));
  BOOST_TEST(get_string(parse_lines(run_journal_command({"replay", "--partner", "acme"})).back(),
                        "/status") == "HELD");
  const std::vector<Json> past_states = parse_lines(run_journal_command({"replay", "--at", attempted_at}));
  BOOST_TEST(get_string(past_states.at(0), "/status") + get_string(past_states.at(1), "/status") ==
             "HELDRUNNING");
  BOOST_TEST(
      (parse_lines(run_journal_command({"replay", "--at", "0s", "--task", job})) == std::vector{finished}));
  BOOST_TEST(contains(run_journal_command({"replay", "--at", "noon"}).err, "--at must be an RFC 3339 time"));
  BOOST_TEST(contains(run_cli({"replay", "--data", directory.path()}).err, "holds no journal"));
}

BOOST_FIXTURE_TEST_CASE(replay_shows_progress_on_terminal, MaintenanceFixture) {
  std::string command = get_waybill_path() + " replay >/dev/null";
  for (const std::string& argument : get_journal_arguments()) command += " '" + argument + "'";
  const ProcessResult shown =
      run_process({{"script", "-qec", command, "/dev/null"}, {{"TERM", "xterm"}, {"NO_COLOR", ""}}});
  BOOST_TEST(contains(shown.out, "% replaying"));
  BOOST_TEST(shown.exit_code == 0);
}

BOOST_FIXTURE_TEST_CASE(verify_reports_wrong_view_row_and_mismatched_head, MaintenanceFixture) {
  const Json verify_result = parse_lines(run_journal_command({"verify", "--json"})).at(0);
  BOOST_TEST(get_value(verify_result, "/views_compared") == Json(true));
  BOOST_TEST(get_integer(verify_result, "/events") ==
             std::ssize(list_events(job)) + std::ssize(list_events(held)));
  std::string head = get_string(verify_result, "/heads/0");
  submit(R"({"service":"later"})");
  stop();
  BOOST_TEST(contains(run_journal_command({"verify", "--head", head}).out, "match the replay"));
  head.back() = head.back() == '0' ? '1' : '0';
  BOOST_TEST(contains(run_journal_command({"verify", "--head", head}).err, "rewritten"));

  run_process(
      {{"sqlite3", get_default_views_path(), "UPDATE groups SET status = 'FAILED' WHERE status = 'DONE'"}});
  const ProcessResult wrong = run_journal_command({"verify"});
  BOOST_TEST(wrong.exit_code == 1);
  BOOST_TEST(contains(wrong.err, "task " + job));
}

struct EmbeddedMaintenanceFixture : MaintenanceFixture {
  EmbeddedMaintenanceFixture()
      : MaintenanceFixture({.environment = {{"WAYBILL_SECRET", ""}}, .kafka = false}) {}
};

BOOST_FIXTURE_TEST_CASE(bit_flip_or_truncation_is_reported, EmbeddedMaintenanceFixture) {
  stop();
  const auto checkpoint_and_read = [&] {
    run_process({{"sqlite3", data_directory() / "journal.db", "PRAGMA wal_checkpoint(TRUNCATE)"}});
    return read_file(data_directory() / "journal.db");
  };
  const std::string older = checkpoint_and_read();
  start();
  submit(R"({"service":"later"})");
  stop();
  const std::string original = checkpoint_and_read();
  std::string flipped = original;
  flipped.at(flipped.rfind("a-marked-document")) ^= 1;

  const std::pair<std::string, std::string> corruptions[] = {
      {older, "the journal is truncated"},
      {original.substr(0, original.size() / 2), "corrupt"},
      {flipped, "of shard"}};
  for (const auto& [bytes, cause] : corruptions) {
    directory.write("waybill-data/journal.db", bytes);
    const ProcessResult verify_result = run_journal_command({"verify"});
    BOOST_TEST((verify_result.exit_code == 1 && contains(verify_result.err, cause)), verify_result.err);
    if (bytes != flipped) BOOST_TEST(contains(launch().wait().err, cause));
  }
  // Startup does not read payloads, so the flipped bit is detected only when the document is requested.
  start();
  const HttpReply content = get("/v1/documents/" + held + "/content");
  BOOST_TEST((content.status == 500 && contains(content.text, "damaged")), content.text);
  BOOST_TEST(run_journal_command({"backup", directory.path() / "copy"}).exit_code == 1);
  BOOST_TEST(std::filesystem::is_empty(directory.path() / "copy"));
}

BOOST_FIXTURE_TEST_CASE(newer_journal_format_is_rejected_and_not_modified, EmbeddedMaintenanceFixture) {
  stop();
  run_process({{"sqlite3", data_directory() / "journal.db", "UPDATE meta SET format = format + 1"}});
  const std::string before = read_file(data_directory() / "journal.db");
  for (const ProcessResult& rejected :
       {launch().wait(), run_journal_command({"replay"}), run_journal_command({"verify"}),
        run_journal_command({"backup", directory.path() / "copy"})}) {
    BOOST_TEST((rejected.exit_code == 1 && contains(rejected.err, "upgrade it")), rejected.err);
  }
  BOOST_TEST((read_file(data_directory() / "journal.db") == before));
}

BOOST_FIXTURE_TEST_CASE(verify_reports_views_older_than_cleanup_as_lagging, EmbeddedMaintenanceFixture) {
  const std::string earlier = directory.path() / "earlier.db";
  BOOST_TEST(get_status(job) == "DONE");
  run_process({{"sqlite3", get_default_views_path(), "VACUUM INTO '" + earlier + "'"}});
  clean_up();
  stop();
  run_process({{"sqlite3", get_default_views_path(), ".restore '" + earlier + "'"}});
  BOOST_TEST(contains(run_journal_command({"verify"}).err, "run verify again"));
  start();
  BOOST_TEST(get("/v1/tasks/" + job).status == 404);
  BOOST_TEST(contains(run_journal_command({"verify"}).out, "match the replay"));
}

BOOST_FIXTURE_TEST_CASE(journal_is_replayed_and_verified_with_an_earlier_head_after_a_cleanup,
                        MaintenanceFixture) {
  const std::vector<Json> expected_events = list_events(held);
  // On Kafka every shard has a head.
  const std::string shard = std::to_string(is_kafka_journal() ? get_task_shard(*parse_id(held)) : 0);
  const std::string head =
      get_string(parse_lines(run_journal_command({"verify", "--json"})).at(0), "/heads/" + shard);
  clean_up();
  BOOST_TEST(parse_lines(run_journal_command({"replay", "--was-aborted"})).empty());
  std::vector<Json> events = parse_lines(run_journal_command({"replay"}));
  BOOST_TEST((get_string(events.back(), "/type") == "Removed" && get_string(events.back(), "/task") == job));
  events.pop_back();
  BOOST_TEST((events == expected_events));
  BOOST_TEST((parse_lines(run_journal_command({"replay", "--at", "0s"})) == list_tasks()));
  // A read flushes the views.
  BOOST_TEST(get_status(held) == "HELD");
  BOOST_TEST(contains(run_journal_command({"verify"}).out,
                      std::to_string(expected_events.size()) + " events.\nThe views of"));
  BOOST_TEST(contains(run_journal_command({"verify", "--head", head}).out, "is whole"));
}

BOOST_FIXTURE_TEST_CASE(backup_and_migration_preserve_tasks_and_credentials, EmbeddedMaintenanceFixture) {
  clean_up();
  const std::string before = get("/v1/tasks").text;
  Server copy({.environment = options.environment, .start = false});
  if (is_kafka_journal()) {
    const Strings migrate{"migrate", "--kafka", get_test_brokers(), "--topic-prefix",
                          copy.options.topic_prefix};
    BOOST_TEST(run_journal_command(migrate).exit_code == 1);
    stop();
    BOOST_TEST(contains(run_journal_command(migrate).out, "export WAYBILL_SECRET"));
    copy.options.environment["WAYBILL_SECRET"] = read_file(data_directory() / "secret");
    check_copy(copy, before);
    BOOST_TEST(contains(run_journal_command(migrate).err, "holds another journal"));
  } else {
    BOOST_TEST(contains(run_journal_command({"backup", copy.data_directory()}).out, "Copied"));
    BOOST_TEST(contains(run_journal_command({"backup", copy.data_directory()}).err, "in use"));
    check_copy(copy, before);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
