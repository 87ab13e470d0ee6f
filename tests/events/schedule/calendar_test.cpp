#include "events/calendar/calendar.hpp"

#include <string>

#include <boost/test/unit_test.hpp>

#include "events/calendar/fields.hpp"
#include "events/calendar/zone.hpp"
#include "events/support/request_error.hpp"

namespace waybill {
BOOST_AUTO_TEST_SUITE(calendar)

/// Returns the next `count` runs in UTC, without the year.
std::string format_runs(const Calendar& calendar, std::string_view after, int count) {
  std::string text;
  for (auto next = parse_time(after); count-- > 0 && (next = calendar.find_next_after(*next));) {
    text += (text.empty() ? "" : " ") + format_time(*next).substr(5, 11);
  }
  return text;
}

std::string format_runs(std::string_view cron, std::string_view zone, std::string_view after, int count) {
  return format_runs(Calendar::from_cron(cron, zone), after, count);
}

std::string get_cron_error(std::string_view cron, std::string_view zone = "") {
  try {
    Calendar::from_cron(cron, zone, "window.");
    return "accepted";
  } catch (const RequestError& error) {
    return error.what();
  }
}

BOOST_AUTO_TEST_CASE(cron_supports_lists_ranges_steps_and_names) {
  const char* monday = "2027-01-04T00:00:00Z";
  BOOST_TEST(format_runs("10-30/10,45 9 * * *", "", monday, 5) ==
             "01-04T09:10 01-04T09:20 01-04T09:30 01-04T09:45 01-05T09:10");
  BOOST_TEST(format_runs("50/7 0 * * *", "", monday, 3) == "01-04T00:50 01-04T00:57 01-05T00:50");
  BOOST_TEST(format_runs("0 0 ? mar,Jul SAT-7", "", monday, 3) == "03-06T00:00 03-07T00:00 03-13T00:00");
  BOOST_TEST(format_runs("0 0 * * sat-sun", "", monday, 3) == "01-09T00:00 01-10T00:00 01-16T00:00");
  BOOST_TEST(format_runs(" @Weekly\r\n", "", monday, 2) == "01-10T00:00 01-17T00:00");
  BOOST_TEST(format_runs("0\t0  L * *", "", monday, 3) == "01-31T00:00 02-28T00:00 03-31T00:00");
  BOOST_TEST(format_runs("0 0 * * 2L,THU#2", "", monday, 3) == "01-14T00:00 01-26T00:00 02-11T00:00");
}

BOOST_AUTO_TEST_CASE(cron_matches_either_day_field_and_field_lists_match_both) {
  BOOST_TEST(format_runs("0 0 13 * FRI", "", "2027-01-04T00:00:00Z", 3) ==
             "01-08T00:00 01-13T00:00 01-15T00:00");
  const std::uint8_t zero[] = {0}, thirteenth[] = {13}, friday[] = {6};
  const auto lists = Calendar::from_fields(make_calendar_fields({zero, zero, thirteenth, {}, friday}), "");
  BOOST_TEST(format_runs(lists, "2027-01-04T00:00:00Z", 2) == "08-13T00:00 10-13T00:00");
}

BOOST_AUTO_TEST_CASE(time_skipped_by_dst_fires_once_after_gap_unless_hourly) {
  BOOST_TEST(format_runs("10,40 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", 2) ==
             "03-28T01:00 03-29T00:10");
  BOOST_TEST(format_runs("40 * * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", 2) ==
             "03-28T00:40 03-28T01:40");
}

BOOST_AUTO_TEST_CASE(time_repeated_by_dst_fires_twice_only_for_range_or_wildcard) {
  BOOST_TEST(format_runs("40 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", 2) ==
             "10-31T00:40 11-01T01:40");
  BOOST_TEST(format_runs("40 2-3 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", 3) ==
             "10-31T00:40 10-31T01:40 10-31T02:40");
}

BOOST_AUTO_TEST_CASE(dst_applies_after_last_transition_in_zone_table) {
  BOOST_TEST(format_runs("0 12 1 1,7 *", "Europe/Berlin", "2600-01-01T00:00:00Z", 2) ==
             "01-01T11:00 07-01T10:00");
}

BOOST_AUTO_TEST_CASE(rarest_date_is_found_and_impossible_date_is_not) {
  const auto rarest = Calendar::from_cron("0 0 * 2 SUN#5", "");
  BOOST_TEST(format_time(rarest.find_next_after(*parse_time("2088-03-01T00:00:00Z")).value()) ==
             "2128-02-29T00:00:00.000Z");
  BOOST_TEST(!Calendar::from_cron("* * * 31 4,6 *", "Asia/Tokyo").find_next_after(0));
  BOOST_TEST(!Calendar::from_cron("* * * * * *", "").find_next_after(timestamp_max - 500));
}

BOOST_AUTO_TEST_CASE(malformed_cron_is_rejected_with_field_name) {
  for (const char* cron : {"",
                           "* * * *",
                           "* * * * * * *",
                           "60 * * * *",
                           "* 24 * * *",
                           "* * 0 * *",
                           "* * * 13 *",
                           "* * * * 8",
                           "9-3 * * * *",
                           "* * * * FRI-MON",
                           "*/0 * * * *",
                           "*/90 * * * *",
                           "1,,2 * * * *",
                           "1, * * * *",
                           "*-5 * * * *",
                           "1/2/3 * * * *",
                           "1-2-3 * * * *",
                           "+1 * * * *",
                           "-0 * * * *",
                           "* * 15W * *",
                           "* * L-2 * *",
                           "* * * * L",
                           "* * * * 1#6",
                           "* * * * 1-2#1",
                           "H * * * *",
                           "@every 5m",
                           "@reboot",
                           "* * * JANUARY *",
                           "99999999999999999999 * * * *"}) {
    BOOST_TEST(get_cron_error(cron).starts_with("window.cron "), cron << ": " << get_cron_error(cron));
  }
}

BOOST_AUTO_TEST_CASE(zone_must_be_iana_name) {
  for (const char* zone : {"Mars/Olympus", "Europe", "Europe/", "Europe//Berlin", "localtime",
                           "/usr/share/zoneinfo/UTC", "Europe/../UTC", "file:UTC", "+02:00"}) {
    BOOST_TEST(get_cron_error("@daily", zone).starts_with("window.zone "), zone);
  }
  for (const char* zone : {"UTC", "Etc/GMT+5", "America/Port-au-Prince", "America/Argentina/Buenos_Aires"}) {
    BOOST_TEST(get_cron_error("@daily", zone) == "accepted");
  }
}

BOOST_AUTO_TEST_CASE(time_without_offset_is_parsed_in_zone) {
  const auto normalize_time = [](std::string_view text) {
    const auto time = parse_time_in_zone(text, "America/New_York");
    return time ? format_time(*time) : "refused";
  };
  BOOST_TEST(normalize_time("2027-07-01T09:00:00+02:00") == "2027-07-01T07:00:00.000Z");
  BOOST_TEST(normalize_time("2027-07-01T09:00:00.250") == "2027-07-01T13:00:00.250Z");
  BOOST_TEST(normalize_time("2027/01/15 09:00") == "2027-01-15T14:00:00.000Z");
  BOOST_TEST(normalize_time("2027/03/14 02:30:00") == "2027-03-14T07:00:00.000Z");
  BOOST_TEST(normalize_time("2027/11/07 01:30:00") == "2027-11-07T05:30:00.000Z");
  for (const char* text : {"", "tomorrow", "2027/02/30 09:00:00", "2027-01-15", "15/01/2027 09:00:00"}) {
    BOOST_TEST(normalize_time(text) == "refused");
  }
}

BOOST_AUTO_TEST_CASE(plus_requires_both_day_fields_and_stored_step_matches_either) {
  const std::string after = "2027-01-01T17:00:00Z";
  BOOST_TEST(format_runs("0 16 */2 * +SAT", "", after, 3) == "01-09T16:00 01-23T16:00 02-13T16:00");
  for (const char* cron : {"0 16 */2 * SAT", "0 16 1-31/2 * SAT"}) {
    BOOST_TEST(format_runs(cron, "", after, 3) == "01-02T16:00 01-03T16:00 01-05T16:00");
  }
  BOOST_TEST(get_cron_error("0 16 1 * +") != "accepted");
}

BOOST_AUTO_TEST_CASE(only_leading_wildcard_with_restricted_day_field_is_ambiguous) {
  for (const char* cron : {"0 9 */1 * MON", " 0 9 */2 * */2\n", "0 9 *,5 * MON", "0 0 9 L * ?/2"}) {
    BOOST_TEST(find_cron_ambiguity(cron).has_value(), cron);
  }
  for (const char* cron : {"@daily", "0 9 */2 * *", "0 9 ? * */2", "0 9 1-31/2 * MON", "*/5 * 1 */2 MON"}) {
    BOOST_TEST(!find_cron_ambiguity(cron).has_value(), cron);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
