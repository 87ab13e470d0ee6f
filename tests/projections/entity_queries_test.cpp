#include <boost/test/unit_test.hpp>

#include "tests/projections/view_scenario.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(entity_queries, ViewScenario)

using Names = std::vector<std::string>;

BOOST_AUTO_TEST_CASE(entities_are_paged_within_the_requested_domains) {
  for (const char* domain : {"sales", "default", "secret"}) {
    for (const char* name : {"b", "a"})
      change(ChangeType::put, make_entity(EntityType::partner, domain, name));
  }
  change(ChangeType::put, make_entity(EntityType::queue, "sales", "q"));
  change(ChangeType::remove, make_entity(EntityType::partner, "default", "b"));

  Names names;
  for (std::optional<std::string> cursor = ""; cursor;) {
    const auto page = read([&](ViewReader& reader) {
      return reader.list_entities(EntityType::partner, Names{"default", "sales"}, 2, *cursor);
    });
    for (const Entity& entity : page.items) names.push_back(entity.domain + ' ' + entity.name);
    cursor = page.next;
  }
  BOOST_TEST(names == (Names{"default a", "sales a", "sales b"}));
}

BOOST_AUTO_TEST_CASE(audit_trail_lists_user_changes_and_excludes_skips) {
  const Entity nightly = make_entity(EntityType::schedule, "default", "nightly");
  change(ChangeType::put, nightly);
  for (int run = 0; run < 120; ++run) {
    change(ChangeType::fire, nightly, "waybill");
    change(ChangeType::skip, nightly, "waybill", "overlap " + std::to_string(run));
  }
  change(ChangeType::put, make_entity(EntityType::partner, "sales", "acme"));
  change(ChangeType::suspend, nightly, "grace");

  const auto audit = [&](const AuditFilter& filter, const std::string& cursor) {
    return read([&](ViewReader& reader) { return reader.list_audit_entries(filter, 2, cursor); });
  };
  const auto first = audit({}, "");
  BOOST_TEST((first.items.at(0).by == "grace" && first.items.at(1).name == "acme"));
  const auto second = audit({}, first.next.value());
  BOOST_TEST((second.items.size() == 1 && second.items[0].verb == "put" && !second.next));
  BOOST_TEST(audit({.domains = Names{"sales"}}, "").items.size() == 1);
  BOOST_TEST(audit({.subject = "partner"}, "").items.size() == 1);

  const auto skips = [&] {
    return read([](auto& reader) { return reader.list_skipped_runs("default", "nightly"); });
  };
  BOOST_TEST(skips().size() == 100);
  BOOST_TEST(skips().front().reason == "overlap 119");
  change(ChangeType::remove, nightly);
  BOOST_TEST(skips().empty());
}

BOOST_AUTO_TEST_CASE(a_schedules_children_are_only_its_own) {
  for (const auto& [name, parent] : {std::pair{"all@north", "all"}, {"all2@north", "all2"}, {"all", ""}}) {
    Entity entity = make_entity(EntityType::schedule, "default", name);
    entity.schedule = std::make_unique<schema::ScheduleT>();
    entity.schedule->parent = parent;
    change(ChangeType::put, entity);
  }
  const auto children =
      read([](ViewReader& reader) { return reader.list_schedule_children("default", "all"); });
  BOOST_TEST((children.size() == 1 && children[0].name == "all@north"));
}

BOOST_AUTO_TEST_CASE(account_cache_applies_token_changes_immediately_and_after_a_restart) {
  Entity ada = make_entity(EntityType::user, "", "ada");
  ada.user = std::make_unique<schema::UserT>();
  ada.user->token_sha256 = "old";
  change(ChangeType::put, ada);
  change(ChangeType::put, make_entity(EntityType::domain, "", "sales"));
  ada.user->token_sha256 = "new";
  change(ChangeType::rotate_token, ada);
  commit();
  for (int start = 0; start < 2; ++start, close(), open()) {
    BOOST_TEST(!accounts->find_user_by_token("old"));
    BOOST_TEST(accounts->find_user_by_token("new")->name == "ada");
    BOOST_TEST(accounts->list_domains() == (Names{"default", "sales"}));
  }
  change(ChangeType::remove, ada);
  commit();
  BOOST_TEST(!accounts->find_user_by_token("new"));
  BOOST_TEST(!accounts->find_user("ada"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
