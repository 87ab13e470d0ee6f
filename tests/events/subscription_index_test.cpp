// Compares the index with a test of every subscription.
#include "events/message/subscription_index.hpp"

#include <algorithm>
#include <map>
#include <random>

#include <boost/test/unit_test.hpp>

namespace waybill::test {
namespace {

struct RandomSubscriptions {
  std::string pick_text(std::initializer_list<const char*> choices) {
    return choices.begin()[random() % choices.size()];
  }

  /// Concatenations of these names and values collide.
  std::vector<std::unique_ptr<schema::AttributeT>> make_attributes(unsigned percentage) {
    std::vector<std::unique_ptr<schema::AttributeT>> attributes;
    for (const char* name : {"a", "ab", "b", "c"}) {
      if (random() % 100 < percentage)
        attributes.emplace_back(new schema::AttributeT{.name = name, .value = pick_text({"", "b"})});
    }
    return attributes;
  }

  static bool matches_message(const schema::SubscriptionT& subscription, const std::string& type,
                              Attributes attributes) {
    const std::string& pattern = subscription.type;
    const bool is_type_matched = pattern == "*" ? !type.starts_with("waybill.")
                                 : pattern.ends_with('*')
                                     ? type.starts_with(pattern.substr(0, pattern.size() - 1))
                                     : type == pattern;
    return is_type_matched && std::ranges::all_of(subscription.attributes, [&](const auto& required) {
             return std::ranges::any_of(attributes, [&](const auto& given) {
               return given->name == required->name && given->value == required->value;
             });
           });
  }

  std::mt19937 random{1};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(subscription_index, RandomSubscriptions)

BOOST_AUTO_TEST_CASE(finds_exactly_the_matching_subscribers_after_any_changes) {
  SubscriptionIndex index;
  std::map<std::string, std::vector<std::unique_ptr<schema::SubscriptionT>>> subscribers;
  std::size_t match_count = 0;
  for (int round = 0; round < 3'000; ++round) {
    const std::string name = std::to_string(random() % 12);
    subscribers[name].clear();
    for (auto count = random() % 4; count > 0; --count) {
      schema::SubscriptionT& added =
          *subscribers[name].emplace_back(std::make_unique<schema::SubscriptionT>());
      added.type = pick_text({"*", "x", "x.*", "x.y", "x.y.*", "xy.*", "waybill.*", "waybill.x"});
      added.attributes = make_attributes(25);
    }
    index.set_subscriptions(name, subscribers[name]);

    const std::string type = pick_text({"x", "x.y", "x.y.z", "xy.z", "z", "waybill.x", "waybill"});
    const auto attributes = make_attributes(70);
    std::vector<std::string> expected;
    for (const auto& [subscriber, subscriptions] : subscribers) {
      if (std::ranges::any_of(subscriptions,
                              [&](const auto& each) { return matches_message(*each, type, attributes); }))
        expected.push_back(subscriber);
    }
    BOOST_REQUIRE(index.list_subscribers(type, attributes) == expected);
    match_count += expected.size();
  }
  BOOST_TEST(match_count > 3'000U);
  for (const auto& entry : subscribers) index.set_subscriptions(entry.first, {});
  BOOST_TEST(index.empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::test
