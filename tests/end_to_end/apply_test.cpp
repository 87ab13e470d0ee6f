#include <absl/strings/str_replace.h>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(apply)

const std::string example_file = R"([schedules."Tägliche Liste"]
type = "complex"
cron = "0 9 * * *"
zone = "Europe/Berlin"
start = 2077-01-01T00:00:00
task = { service = "report", input = { share = 0.1, whole = 1.0, id = 9007199254740993 } }

[partners.acme]
url = "http://127.0.0.1:1/in"
queue = "nightly"

[queues.nightly]
cron = "0 2 * * *"
)";

struct ApplyFixture : Server {
  ProcessResult apply_text(const std::string& text, Strings flags = {}, const Environment& environment = {}) {
    flags.insert(flags.begin(), {"apply", directory.write("setup.toml", text)});
    ProcessOptions process_options = make_cli_options(flags);
    process_options.environment.insert(environment.begin(), environment.end());
    return run_process(process_options);
  }
};

BOOST_FIXTURE_TEST_CASE(apply_changes_only_differences_and_dry_run_changes_nothing, ApplyFixture) {
  const std::string creates =
      "create  queues.nightly\ncreate  partners.acme\ncreate  schedules.Tägliche Liste\n";
  BOOST_TEST(contains(apply_text(example_file, {"--dry-run"}).out, creates));
  BOOST_TEST(get("/v1/queues/nightly").status == 404);
  BOOST_TEST(apply_text(example_file).out == creates);
  const std::string schedules = get("/v1/schedules").text;
  BOOST_TEST(contains(schedules, R"({"id":9007199254740993,"share":0.1,"whole":1.0})"));
  BOOST_TEST(contains(schedules, R"("start":"2076-12-31T23:00:00.000Z")"));

  const std::string audit = get("/v1/audit").text;
  const std::string with_bom_and_crlf =
      "\xef\xbb\xbf" + absl::StrReplaceAll(example_file, {{"\n", "\r\n\r\n"}});
  BOOST_TEST(apply_text(with_bom_and_crlf).out == absl::StrReplaceAll(creates, {{"create", "keep  "}}));
  BOOST_TEST(get("/v1/audit").text == audit);

  const std::string edited = absl::StrReplaceAll(example_file, {{"queue = \"nightly\"", "concurrency = 2"}});
  BOOST_TEST(contains(apply_text(edited).out, "update  partners.acme: concurrency, queue\n"));
  BOOST_TEST(get_value(get("/v1/partners/acme").ok(), "/queue").is_null());
}

BOOST_FIXTURE_TEST_CASE(invalid_file_is_reported_with_line_number_and_changes_nothing, ApplyFixture) {
  const auto get_error_after_edit = [&](const char* from, const char* to) {
    const ProcessResult result = apply_text(absl::StrReplaceAll(example_file, {{from, to}}));
    BOOST_TEST(result.exit_code == 1);
    return result.err;
  };
  BOOST_TEST(contains(get_error_after_edit("0 9 *", "0 25 *"), "line 3: schedules.Tägliche Liste.cron"));
  BOOST_TEST(contains(get_error_after_edit("zone =", "zones ="), "line 4"));
  BOOST_TEST(contains(get_error_after_edit("queue = \"nightly", "queue = \"daily"), "line 10"));
  BOOST_TEST(contains(get_error_after_edit("0 2 * *", "0 2 30 2"), "line 13: queues.nightly.cron never"));
  BOOST_TEST(contains(
      get_error_after_edit("input =", R"(steps = [{ partner = "x", document.content = "" }], input =)"),
      "add [partners.x]"));
  BOOST_TEST(contains(get_error_after_edit("[queues.", "[queue."), "did you mean \"queues\""));
  BOOST_TEST(contains(get_error_after_edit("\"complex\"", "complex"), "line 2"));
  BOOST_TEST(get("/v1/queues/nightly").status == 404);
}

BOOST_FIXTURE_TEST_CASE(apply_deletes_only_with_prune_and_only_in_its_domain, ApplyFixture) {
  put("/v1/domains/sales").ok();
  put("/v1/queues/theirs?domain=sales").ok();
  apply_text(example_file);
  BOOST_TEST(apply_text("[queues.other]").out == "create  queues.other\n");
  BOOST_TEST(apply_text("", {"--prune"}).exit_code == 1);
  BOOST_TEST(apply_text("[queues.other]", {"--prune"}).out ==
             "keep    queues.other\ndelete  schedules.Tägliche Liste\ndelete  partners.acme\ndelete  "
             "queues.nightly\n");
  BOOST_TEST(get("/v1/queues/nightly").status == 404);
  BOOST_TEST(get("/v1/queues/theirs?domain=sales").status == 200);
}

BOOST_FIXTURE_TEST_CASE(credential_is_read_from_environment, ApplyFixture) {
  Receiver receiver;
  const std::string file =
      "[partners.acme]\nurl = \"" + receiver.url() + "\"\nheaders.X-Key = { from_env = \"ACME_KEY\" }";
  BOOST_TEST(contains(apply_text(file).err, "ACME_KEY, which is not set"));
  apply_text(file, {}, {{"ACME_KEY", "first"}});
  BOOST_TEST(apply_text(file, {}, {{"ACME_KEY", "second"}}).out ==
             "keep    partners.acme (and set its credentials)\n");
  submit(R"({"partner":"acme","document":{"content":"hello"}})");
  BOOST_TEST(receiver.wait_for_requests(1)[0].header("x-key") == "second");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
