// Tests the migration of a format 1 journal, which tests/recorded/record_leftovers.py has recorded.
#include <random>

#include "tests/support/stored_data.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(format_migration)

struct Format1Fixture : StoredDataFixture {
  Format1Fixture() : StoredDataFixture({.start = false}) {
    const std::filesystem::path source = options.kafka ? directory.path() / "embedded" : data_directory();
    std::filesystem::create_directory(source);
    std::filesystem::copy_file("tests/recorded/format_1_leftovers.db", source / "journal.db");
    const Json verified = parse_json(run_cli({"verify", "--json", "--data", source}).out);
    heads = {"--head=" + get_string(verified, "/heads/0")};
    if (!options.kafka) return;
    // The commits are copied as they are, so the topic has format 1.
    const ProcessResult copied = run_cli(
        {"migrate", "--data", source, "--kafka", options.brokers, "--topic-prefix", options.topic_prefix});
    BOOST_REQUIRE_MESSAGE(copied.exit_code == 0, copied.err);
  }

  Strings heads;
};

BOOST_FIXTURE_TEST_CASE(interrupted_migration_completes_and_removes_what_old_cleanups_left, Format1Fixture) {
  BOOST_REQUIRE(options.kafka || is_stored("reported-as-removed"));
  std::mt19937 random(17);
  for (int round = 0; round < 4; ++round) {
    launch();
    // The first kill comes after the plan has begun, and the others at any time.
    if (round == 0) BOOST_REQUIRE(wait_until([&] { return read_log().contains("migrating shard"); }));
    sleep_ms(random() % (1 + 60 * round));
    kill();
  }
  start();
  BOOST_TEST(wait_until_erased("reported-as-removed"));
  verify(heads);

  rebuild();
  const Json attempt = claim("later");
  BOOST_TEST(get_string(attempt, "/input") == "still-needed");
  report(attempt, "success");
  BOOST_TEST(get_integer(erase({{"service", "later"}}), "/erased") == 1);
  BOOST_TEST(wait_until_erased("still-needed"));
  verify(heads);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
