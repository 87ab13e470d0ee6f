#include "events/commit/ids.hpp"

#include <boost/test/unit_test.hpp>

#include "events/support/text.hpp"

namespace waybill {
BOOST_AUTO_TEST_SUITE(ids)

BOOST_AUTO_TEST_CASE(ids_increase_and_keep_shard_after_backward_clock_step) {
  const Timestamp now = *parse_time("2027-01-04T10:00:00Z");
  const TaskId first = get_next_task_id(0, 5, now);
  const TaskId second = get_next_task_id(first, 5, now - 86'400'000);
  BOOST_TEST(first < second);
  BOOST_TEST(format_id(first) < format_id(second));
  BOOST_TEST(get_task_shard(second) == 5);
  BOOST_TEST(first >= get_first_id_at(now));
  BOOST_TEST(second < get_first_id_at(now + 1));
}

BOOST_AUTO_TEST_CASE(id_round_trips_and_invalid_id_is_rejected) {
  for (const std::uint64_t id : {1UL, 1UL << 40, ~0UL}) BOOST_TEST(*parse_id(format_id(id)) == id);
  for (const char* invalid : {"", "0", "000000000000u", "g000000000000", "00000000000000"}) {
    BOOST_TEST(!parse_id(invalid));
  }
}

BOOST_AUTO_TEST_CASE(time_is_parsed_with_any_offset_and_formatted_in_utc) {
  BOOST_TEST(format_time(*parse_time("2027-01-04T10:00:00.25+01:00")) == "2027-01-04T09:00:00.250Z");
  BOOST_TEST(format_time(*parse_time("2027-01-04T10:30+01:00")) == "2027-01-04T09:30:00.000Z");
  BOOST_TEST(format_time(add_saturating(0, INT64_MAX)) == "9999-12-31T23:59:59.999Z");
  for (const char* invalid :
       {"", "2027-02-30T00:00:00Z", "2027-01-04T10:00:00", "2027-01-04T10:00", "2027-01-04T10Z", "tomorrow",
        "\t-027-01-04T10:00:00Z", "0000-01-01T00:00:00+01:00"}) {
    BOOST_TEST(!parse_time(invalid));
  }
}

BOOST_AUTO_TEST_CASE(truncated_or_invalid_utf8_is_replaced) {
  BOOST_TEST(to_valid_utf8("a\xff") == "a\uFFFD");
  BOOST_TEST(to_valid_utf8("aé", 2) == "a\uFFFD");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
