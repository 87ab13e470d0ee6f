#include <random>

#include <boost/test/unit_test.hpp>

#include "events/journal/sqlite/journal_file.hpp"
#include "tests/projections/view_scenario.hpp"
#include "tools/server/audit/verify.hpp"

namespace waybill::test {

BOOST_FIXTURE_TEST_CASE(flipped_bit_or_truncation_is_detected_or_harmless, ViewScenario) {
  for (int index = 0; index < 6; ++index) {
    finish(create("report", [&](auto& event) { event.domain = index % 2 ? remote_domain : default_domain; }));
    commit();
  }
  close();
  Database(get_journal_path(directory.path()), Database::Mode::read_write)
      .execute("PRAGMA wal_checkpoint(TRUNCATE)");
  const std::string original = read_file(get_journal_path(directory.path()));
  const TempDirectory replay_directory;
  const auto verify_heads = [&] {
    audit::StoredViews stored = audit::open_stored_views(directory.path());
    audit::JournalScanner scanner(directory.path(), [](auto, auto) {});
    std::string heads;
    for (const auto& head : audit::verify(scanner, stored, {}, replay_directory.path()).heads)
      heads += head.to_string();
    return heads;
  };
  const std::string heads = verify_heads();

  std::mt19937 random(7);
  int detected_count = 0;
  const int rounds = std::getenv("WAYBILL_TEST_LONG") ? 20'000 : 200;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = original;
    // Most of the file is unused, and zero.
    std::size_t offset = 0;
    do offset = random() % bytes.size();
    while (!bytes[offset]);
    round % 20 ? void(bytes[offset] = static_cast<char>(bytes[offset] ^ 1 << random() % 8))
               : bytes.resize(offset);
    directory.write("journal.db", bytes);
    try {
      BOOST_TEST(verify_heads() == heads, "at byte " << offset);
    } catch (const std::exception& error) {
      ++detected_count;
      BOOST_TEST(dynamic_cast<const CorruptionError*>(&error), "at byte " << offset << ": " << error.what());
    }
  }
  BOOST_TEST(detected_count > rounds / 2);
}

}  // namespace waybill::test
