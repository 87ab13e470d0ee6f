// Compares the calendar with a brute-force search over every second around a UTC offset transition.
#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <cctz/time_zone.h>
#include <boost/test/unit_test.hpp>

#include "events/calendar/calendar.hpp"

namespace waybill {
BOOST_AUTO_TEST_SUITE(calendar_property)

constexpr std::int64_t search_radius_s = 26 * 3600;

struct WallClock {
  int second, minute, hour, day, month, weekday;
};

/// The wall clock at one instant.
struct Tick {
  std::int64_t instant;
  WallClock reading;
  bool is_repeated;
  /// The wall-clock readings that a transition at this instant skipped.
  std::vector<WallClock> skipped;
};

WallClock to_wall_clock(cctz::civil_second reading) {
  const int weekday = (static_cast<int>(cctz::get_weekday(cctz::civil_day(reading))) + 1) % 7;
  return {reading.second(), reading.minute(), reading.hour(), reading.day(), reading.month(), weekday};
}

std::vector<Tick> list_ticks_around(std::int64_t transition, const cctz::time_zone& zone) {
  std::vector<Tick> ticks;
  cctz::civil_second highest;
  for (std::int64_t instant = transition - search_radius_s; instant < transition + search_radius_s;
       ++instant) {
    const auto reading = cctz::convert(cctz::time_point<cctz::seconds>(cctz::seconds(instant)), zone);
    Tick tick{instant, to_wall_clock(reading), reading <= highest, {}};
    while (!ticks.empty() && highest + 1 < reading) tick.skipped.push_back(to_wall_clock(++highest));
    highest = std::max(highest, reading);
    ticks.push_back(std::move(tick));
  }
  return ticks;
}

/// A random cron field, with the set of values that it matches.
struct RandomField {
  RandomField(std::mt19937& random, int low, int high, int near, int wildcard_percent) {
    const auto random_between = [&](int first, int last) {
      return first + static_cast<int>(random() % (last - first + 1));
    };
    const auto allow = [&](int first, int last, int step) {
      for (int value = first; value <= last; value += step) values[value] = true;
    };
    if (random_between(1, 100) <= wildcard_percent) {
      allow(low, high, 1);
      text = "*";
      return;
    }
    for (int items = random_between(1, 3); items > 0; --items) {
      const int first =
          random() % 2 ? std::clamp(near + random_between(-1, 1), low, high) : random_between(low, high);
      const int form = random_between(0, 7);
      const int last = form == 0 ? random_between(first, high) : form == 1 ? high : first;
      const int step = form == 1 ? random_between(1, high - low) : 1;
      allow(first, last, step);
      text += (text.empty() ? "" : ",") + std::to_string(first);
      if (form <= 1) text += form == 0 ? "-" + std::to_string(last) : "/" + std::to_string(step);
    }
  }

  std::string text;
  bool values[60] = {};
};

struct RandomCron {
  RandomCron(std::mt19937& random, const WallClock& near)
      : second(random, 0, 59, 0, 3),
        minute(random, 0, 59, 30 * static_cast<int>(random() % 2), 15),
        hour(random, 0, 23, near.hour, 25),
        day(random, 1, 31, near.day, 70),
        month(random, 1, 12, near.month, 85),
        weekday(random, 0, 7, near.weekday, 70),
        either_day(day.text != "*" && weekday.text != "*") {
    weekday.values[0] |= weekday.values[7];
  }

  std::string text() const {
    return second.text + " " + minute.text + " " + hour.text + " " + day.text + " " + month.text + " " +
           weekday.text;
  }

  bool matches(const WallClock& clock) const {
    if (!second.values[clock.second] || !minute.values[clock.minute] || !hour.values[clock.hour])
      return false;
    const bool by_date = day.values[clock.day], by_week = weekday.values[clock.weekday];
    return month.values[clock.month] && (either_day ? by_date || by_week : by_date && by_week);
  }

  std::vector<Timestamp> find_runs(const std::vector<Tick>& ticks) const {
    const bool fires_in_both_passes =
        (second.text + minute.text + hour.text).find_first_of("*/-") != std::string::npos;
    const bool every_hour = std::count(hour.values, hour.values + 24, true) == 24;
    std::vector<Timestamp> found;
    for (const Tick *tick = ticks.data(), *end = tick + ticks.size(); tick != end; ++tick) {
      bool fires = matches(tick->reading) && (fires_in_both_passes || !tick->is_repeated);
      if (!every_hour && !tick->skipped.empty()) {
        for (const WallClock& clock : tick->skipped) fires = fires || matches(clock);
      }
      if (fires) found.push_back(tick->instant * 1000);
    }
    return found;
  }

  RandomField second, minute, hour, day, month, weekday;
  bool either_day;
};

void check_around_transition(const char* zone_name, const char* instant, std::mt19937& random) {
  cctz::time_zone zone;
  BOOST_REQUIRE(cctz::load_time_zone(zone_name, &zone));
  const std::vector<Tick> ticks = list_ticks_around(parse_time(instant).value() / 1000, zone);
  const Tick& transition = ticks[search_radius_s];
  BOOST_REQUIRE_MESSAGE(transition.is_repeated || !transition.skipped.empty(),
                        zone_name << " does not change at " << instant);
  const Timestamp begin = ticks.front().instant * 1000 - 1, end = ticks.back().instant * 1000;

  for (int round = 0; round < 40; ++round) {
    const RandomCron cron(random,
                          transition.skipped.empty() ? transition.reading : transition.skipped.front());
    BOOST_TEST_INFO_SCOPE(cron.text() << " in " << zone_name << " around " << instant);
    const Calendar calendar = Calendar::from_cron(cron.text(), zone_name);
    const std::vector<Timestamp> expected = cron.find_runs(ticks);

    std::vector<Timestamp> found;
    for (auto next = calendar.find_next_after(begin); next && *next <= end;
         next = calendar.find_next_after(*next)) {
      found.push_back(*next);
    }
    BOOST_REQUIRE(found == expected);
    BOOST_REQUIRE_EQUAL(calendar.count_between(begin, end), expected.size());

    // Also search from arbitrary instants, not only from runs.
    for (int start = 0; start < 50; ++start) {
      const Timestamp after = transition.instant * 1000 + static_cast<int>(random() % 14'400'000) - 7'200'000;
      const auto next = std::ranges::upper_bound(expected, after);
      BOOST_REQUIRE_EQUAL(std::min(calendar.find_next_after(after).value_or(end + 1), end + 1),
                          next == expected.end() ? end + 1 : *next);
      BOOST_REQUIRE_EQUAL(calendar.count_between(begin, after),
                          static_cast<std::size_t>(next - expected.begin()));
    }
  }
}

BOOST_AUTO_TEST_CASE(calendar_matches_brute_force_search) {
  const std::pair<const char*, const char*> transitions[] = {
      {"America/New_York", "2024-03-10T07:00:00Z"},
      {"America/New_York", "2024-11-03T06:00:00Z"},
      // Transitions of 30 minutes, of two hours, and at 45 minutes past the hour.
      {"Australia/Lord_Howe", "2023-09-30T15:30:00Z"},
      {"Australia/Lord_Howe", "2024-04-06T15:00:00Z"},
      {"Antarctica/Troll", "2024-03-31T01:00:00Z"},
      {"Antarctica/Troll", "2024-10-27T01:00:00Z"},
      {"Pacific/Chatham", "2024-04-06T14:00:00Z"},
      {"Pacific/Chatham", "2024-09-28T14:00:00Z"},
      // Transitions that start at midnight, end at midnight, and move back across midnight.
      {"America/Sao_Paulo", "2017-10-15T03:00:00Z"},
      {"America/Sao_Paulo", "2018-02-18T02:00:00Z"},
      {"America/Havana", "2023-11-05T05:00:00Z"},
      {"America/Nuuk", "2024-03-31T01:00:00Z"},
      {"America/St_Johns", "2006-10-29T02:31:00Z"},
      // A whole day is skipped.
      {"Pacific/Apia", "2011-12-30T10:00:00Z"}};
  std::mt19937 random(20270104);
  for (const auto& [zone, instant] : transitions) check_around_transition(zone, instant, random);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
