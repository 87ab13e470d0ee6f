#include "events/task/failure_message.hpp"

#include <boost/test/unit_test.hpp>

#include "events/support/case_folding.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(failure_message)

BOOST_AUTO_TEST_CASE(pattern_replaces_numbers_ids_and_addresses) {
  const std::pair<const char*, const char*> cases[] = {
      {"order 4711 not found", "order # not found"},
      {"balance -1,000.50 is below 0.", "balance # is below #."},
      {"id abcdefab-cdef-4abc-8def-abcdefabcdef, commit deadbeef", "id #, commit #"},
      {"connect ECONNREFUSED 10.0.0.7:5432", "connect ECONNREFUSED #"},
      {"ETIMEDOUT:5432", "ETIMEDOUT:#"},
      {"GET /orders/17/lines/PO_9 at 2027-01-04T09:30:00.5Z", "GET /orders/#/lines/# at #"},
      {"no mailbox ann.lee+7@example.com.", "no mailbox #."},
      {"bad decade, @Override or user@", "bad decade, @Override or user@"},
      {"订单123失败", "订单#失败"},
      {"", ""}};
  for (const auto& [message, expected] : cases) BOOST_TEST(make_failure_pattern(message) == expected);
}

BOOST_AUTO_TEST_CASE(group_ignores_letter_case_and_numbers_but_not_words) {
  const auto compute_group = [](std::string_view message) {
    return compute_failure_group(fold_case(message));
  };
  BOOST_TEST(compute_group("Größe 7 überschritten") == compute_group("GRÖSSE 1234 ÜBERSCHRITTEN"));
  BOOST_TEST(compute_group("order 7 not found") != compute_group("invoice 7 not found"));
}

BOOST_AUTO_TEST_CASE(case_folding_yields_valid_utf8) { BOOST_TEST(fold_case("A\xff") == "a\uFFFD"); }

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
