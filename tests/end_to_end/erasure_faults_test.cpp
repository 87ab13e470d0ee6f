// Tests erasures and cleanups under crashes and concurrent readers, and that `verify` detects any other
// change.
#include <future>
#include <random>

#include <absl/strings/escaping.h>

#include "events/commit/redaction.hpp"
#include "tests/support/raw_connection.hpp"
#include "tests/support/stored_data.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(erasure_faults)

struct EmbeddedDataFixture : StoredDataFixture {
  EmbeddedDataFixture() : StoredDataFixture({.config = "shards = 1", .kafka = false}) {}

  std::string run_sql(const std::string& sql) const {
    const ProcessResult result = run_process({{"sqlite3", data_directory() / "journal.db", sql}});
    BOOST_TEST(result.exit_code == 0, result.err);
    return result.out;
  }
};

BOOST_FIXTURE_TEST_CASE(kill_9_during_an_erasure_or_a_cleanup_leaves_no_data_and_harms_no_other,
                        StoredDataFixture) {
  const char* setting = std::getenv("WAYBILL_CRASH_ROUNDS");
  std::mt19937 random(17);
  for (int round = 0; round < (setting ? std::stoi(setting) : 4); ++round) {
    const std::string marker = "marker-" + std::to_string(round) + "-";
    boost::json::array tasks;
    for (int index = 0; index < 600; ++index) {
      tasks.push_back(
          index % 30 ? Json{{"service", "job"}, {"input", marker}, {"attributes", {{"customer", marker}}}}
                     : Json{{"service", "later"}, {"input", "kept"}});
    }
    post("/v1/tasks/batch", Json{{"tasks", tasks}}).ok();
    post("/v1/tasks/interrupt", R"({"filter":{"service":"job"}})").ok();
    const Strings heads = verify();
    const auto send_request = [&] {
      return round % 2 ? post("/v1/cleanup", R"({"older_than_ms":0})")
                       : post("/v1/tasks/erase", Json{{"filter", {{"attribute.customer", marker}}}});
    };
    // Its reply is usually lost.
    const auto interrupted_request = std::async(std::launch::async, send_request);
    sleep_ms(random() % 120);
    kill();
    interrupted_request.wait();
    start();
    send_request().ok();
    BOOST_REQUIRE(!read_data_directory().contains(marker));
    BOOST_REQUIRE(wait_until_erased(marker));
    verify(heads);
    const std::vector<Json> kept = claim_available("later");
    BOOST_REQUIRE(kept.size() == 20U);
    for (const Json& attempt : kept) {
      BOOST_TEST(get_string(attempt, "/input") == "kept");
      report(attempt, "success");
    }
  }
}

BOOST_FIXTURE_TEST_CASE(chunks_of_an_upload_that_a_crash_has_interrupted_are_erased, StoredDataFixture) {
  put("/v1/partners/acme", R"({"url":"http://127.0.0.1:9/"})").ok();
  std::string part;
  while (part.size() < 600'000) part += "half-uploaded";
  const RawConnection upload(
      *this,
      make_request_head(*this, "POST /v1/partners/acme/documents", "Content-Length: 2000000\r\n") + part);
  BOOST_REQUIRE(wait_until([&] { return is_stored("half-uploaded"); }));
  restart();
  erase({{"partner", "acme"}});
  BOOST_TEST(wait_until_erased("half-uploaded"));
  verify();
}

BOOST_FIXTURE_TEST_CASE(erasure_is_pending_while_a_backup_reads_and_follows_even_after_a_crash,
                        EmbeddedDataFixture) {
  finish_job("read-by-a-backup");
  auto reader = std::make_unique<Process>(
      ProcessOptions{{"sqlite3", "-readonly", data_directory() / "journal.db", "BEGIN",
                      "SELECT count(*) FROM commits", ".shell echo reading; exec sleep 600"}});
  BOOST_REQUIRE(wait_until([&] { return reader->read_stdout().contains("reading"); }));
  const Json result = erase({{"service", "job"}});
  BOOST_TEST((get_string(result, "/state") == "pending" && get_value(result, "/due_by").is_null()));
  BOOST_TEST(is_stored("read-by-a-backup"));
  restart();
  reader.reset();
  BOOST_TEST(wait_until_erased("read-by-a-backup"));
}

BOOST_FIXTURE_TEST_CASE(verify_rejects_a_removal_or_an_erasure_that_the_journal_does_not_order,
                        EmbeddedDataFixture) {
  submit(R"({"service":"job","input":"inconvenient"})");
  finish_job("other");
  stop();
  std::string hex = run_sql("SELECT hex(bytes) FROM commits WHERE id = 1");
  hex.pop_back();
  const CommitPtr original = Commit::open(absl::HexStringToBytes(hex));
  for (const auto& [action, expected] : {std::pair{FrameAction::erase, "erased, but by no erasure"},
                                         {FrameAction::remove, "removed, but by no cleanup"}}) {
    const CommitPtr forged = redact_commit(original, [&](const Frame& frame) {
      return frame.kind == FrameKind::payload ? action : FrameAction::keep;
    });
    run_sql("UPDATE commits SET bytes = x'" + absl::BytesToHexString(std::string(forged->bytes())) +
            "' WHERE id = 1");
    BOOST_TEST(contains(run_journal_command({"verify"}).err, expected));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
