// The JSON reader as the executors and the client use it. Boost.JSON is the reference.
#include <random>

#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>

#include "actors/executors/output_json.hpp"
#include "events/support/json/shared_value.hpp"

namespace waybill {
namespace {

std::string make_nested_arrays(std::size_t depth) {
  return std::string(depth, '[') + std::string(depth, ']');
}

void check_same_value(const json::SharedValue& value, const boost::json::value& expected) {
  BOOST_TEST((boost::json::parse(value.get_raw_json()) == expected));
  if (expected.is_string()) BOOST_TEST(value.get_text() == std::string(expected.get_string()));
  if (!expected.is_array()) return;
  const std::vector<json::SharedValue> items = value.get_items();
  BOOST_TEST_REQUIRE(items.size() == expected.get_array().size());
  for (std::size_t index = 0; index < items.size(); ++index)
    check_same_value(items[index], expected.at(index));
}

BOOST_AUTO_TEST_CASE(random_token_sequences_match_the_reference_parser) {
  using namespace std::string_view_literals;
  constexpr std::string_view tokens[] = {"[",
                                         "]",
                                         "[",
                                         "]",
                                         "{",
                                         "}",
                                         ",",
                                         ":",
                                         "\"",
                                         R"("a")",
                                         R"("input":)",
                                         R"("a":)",
                                         R"("\n\u00e9")",
                                         R"("\ud83d\ude00")",
                                         R"("\ud800")",
                                         R"("\udc00")",
                                         "\\",
                                         "0",
                                         "1",
                                         "-",
                                         ".5",
                                         "e+1 ",
                                         "true",
                                         "false",
                                         "null",
                                         "nul",
                                         " ",
                                         "\n",
                                         "\0"sv,
                                         "\x01",
                                         "\x0c",
                                         "\x1a",
                                         "\xff",
                                         "\xEF\xBB\xBF"};
  std::mt19937 random(1);
  int valid_count = 0;
  for (int iteration = 0; iteration < 50'000; ++iteration) {
    std::string text;
    for (auto count = random() % 5; count > 0; --count) text += tokens[random() % std::size(tokens)];
    if (iteration % 3 == 1) text = "[" + text + "]";
    if (iteration % 3 == 2) text = R"({"input":)" + text + "}";

    boost::json::error_code error;
    const boost::json::value expected = boost::json::parse(text, error);
    BOOST_TEST_REQUIRE(is_json_value(text) == !error, "text: " << text);
    if (error) continue;
    ++valid_count;
    const json::SharedValue value(text);
    check_same_value(value, expected);
    if (value.has_member("input") && iteration % 3 == 2 && value.get_members().size() == 1)
      BOOST_TEST((boost::json::parse(value["input"].get_raw_json()) == expected.at("input")));
  }
  BOOST_TEST(valid_count > 1000);
}

BOOST_AUTO_TEST_CASE(output_that_a_report_cannot_carry_becomes_a_string) {
  BOOST_TEST(to_json_value(" [1.0, 123456789012345678901234567890]\n") ==
             "[1.0, 123456789012345678901234567890]");
  BOOST_TEST(to_json_value("12e4567") == R"("12e4567")");
  BOOST_TEST(is_json_value(make_nested_arrays(125)));
  BOOST_TEST(!is_json_value(make_nested_arrays(126)));
}

BOOST_AUTO_TEST_CASE(reply_is_not_bound_by_the_request_limits) {
  const std::string input = make_nested_arrays(limits::json_depth_max);
  std::string text = R"({"input":)" + input + R"( ,"output":1e999,"ids":[0)";
  for (std::size_t index = 0; index < limits::json_values_max; ++index) text += ",1";
  const json::SharedValue reply(text + "]}");
  BOOST_TEST(reply["input"].get_raw_json() == input);
  BOOST_TEST(reply["output"].get_text() == "1e999");
  BOOST_TEST(reply["ids"].get_items().size() == limits::json_values_max + 1);
}

BOOST_AUTO_TEST_CASE(member_outlives_its_parent_and_missing_members_are_null) {
  const json::SharedValue member = json::SharedValue(R"({"a":{"k\ney":"v\tw","count":7,"none":null}})")["a"];
  const json::SharedValue other(R"({"overwrites":"the buffers of the reused parser"})");
  BOOST_TEST(member["k\ney"].get_text() == "v\tw");
  BOOST_TEST(member["count"].get_integer() == 7);
  BOOST_TEST(member["k\ney"].get_integer(-1) == -1);
  BOOST_TEST((member.has_member("none") && !member.has_member("")));
  BOOST_TEST(member["missing"]["deeper"].get_raw_json() == "null");
  BOOST_CHECK_THROW(json::SharedValue("{"), RequestError);
}

}  // namespace
}  // namespace waybill
