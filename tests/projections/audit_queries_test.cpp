#include <sqlite3.h>

#include <boost/test/unit_test.hpp>

#include "tests/projections/view_scenario.hpp"

namespace waybill::test {
namespace {

struct AuditScenario : ViewScenario {
  /// Reads every page.
  std::vector<AuditEntry> list_entries(const AuditFilter& filter = {}, std::size_t page_size = 100) {
    std::vector<AuditEntry> entries;
    for (std::optional<std::string> cursor = ""; cursor;) {
      auto page =
          read([&](ViewReader& reader) { return reader.list_audit_entries(filter, page_size, *cursor); });
      std::ranges::move(page.items, std::back_inserter(entries));
      cursor = page.next;
    }
    return entries;
  }

  Position add_slice(schema::OperationType type, const std::string& domain, Position first_slice) {
    schema::OperationT slice;
    slice.type = type;
    slice.at = ++now;
    slice.by = "ada";
    slice.domain = domain;
    slice.filter = R"({"service":"report"})";
    slice.matched = 10;
    slice.changed = 7;
    return add_frame(shard, FrameKind::operation, pack(slice), first_slice);
  }

  /// Returns the number of SQLite instructions that the first page takes.
  int count_query_steps(const AuditFilter& filter) {
    ViewFile file(views_file(), Database::Mode::read_only);
    const auto frames = journal->open_reader();
    int step_count = 0;
    const auto count_step = [](void* count) {
      ++*static_cast<int*>(count);
      return 0;
    };
    sqlite3_progress_handler(file.database().handle(), 1, count_step, &step_count);
    AuditReader(file, *frames).list_audit_entries(filter, 5);
    sqlite3_progress_handler(file.database().handle(), 0, nullptr, nullptr);
    return step_count;
  }
};

/// `boxes` maps each credential's field to its ciphertext.
Entity make_audited_partner(const std::string& url, const std::map<std::string, std::uint8_t>& boxes = {}) {
  Entity partner = make_entity(EntityType::partner, "default", "acme");
  partner.partner = std::make_unique<schema::PartnerT>();
  partner.partner->url = url;
  for (const auto& [field, box] : boxes) {
    auto& sealed = *partner.partner->credentials.emplace_back(std::make_unique<schema::SealedT>());
    sealed.field = field;
    sealed.box = {box};
  }
  return partner;
}

/// Every combination of the given values with unset ones.
std::vector<AuditFilter> make_filter_combinations(const AuditFilter& values) {
  std::vector<AuditFilter> filters(64);
  for (std::size_t mask = 0; mask < filters.size(); ++mask) {
    if (mask & 1) filters[mask].domains = values.domains;
    if (mask & 2) filters[mask].subject = values.subject;
    if (mask & 4) filters[mask].name = values.name;
    if (mask & 8) filters[mask].by = values.by;
    if (mask & 16) filters[mask].since = values.since;
    if (mask & 32) filters[mask].until = values.until;
  }
  return filters;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(audit_queries, AuditScenario)

using Names = std::vector<std::string>;

BOOST_AUTO_TEST_CASE(before_includes_unlisted_changes_and_ends_at_a_removal) {
  change(ChangeType::put, make_audited_partner("first"));
  const Timestamp created_at = now;
  Entity partner = make_audited_partner("second");
  change(ChangeType::put, partner);
  partner.runtime_state = std::make_unique<EntityState>();
  partner.runtime_state->paused_until = 5;
  change(ChangeType::pause, partner, "waybill");
  partner.runtime_state->held = true;
  change(ChangeType::hold, partner);
  change(ChangeType::remove, partner);
  change(ChangeType::put, make_audited_partner("third"));

  const auto entries = list_entries();
  Names urls;
  for (const AuditEntry& entry : entries) {
    urls.push_back((entry.before ? entry.before->partner->url : "") + ">" +
                   (entry.after ? entry.after->partner->url : ""));
  }
  BOOST_TEST(urls == (Names{">third", "second>", "second>second", "first>second", ">first"}));
  const AuditEntry& hold = entries.at(2);
  BOOST_TEST((hold.before->runtime_state->paused_until == 5 && !hold.before->runtime_state->held));
  BOOST_TEST((hold.after->runtime_state->held && hold.after->created_at == created_at));
  BOOST_TEST((hold.before->updated_at == hold.at - 1 && hold.after->updated_at == hold.at));
}

BOOST_AUTO_TEST_CASE(reencryption_is_not_a_replacement) {
  change(ChangeType::put, make_audited_partner("url", {{"auth", 1}, {"secret", 2}}));
  change(ChangeType::reencrypt, make_audited_partner("url", {{"auth", 3}, {"secret", 4}}), "waybill");
  change(ChangeType::put, make_audited_partner("url", {{"auth", 3}, {"secret", 5}, {"tls", 6}}));
  const auto entries = list_entries();
  BOOST_TEST(entries.at(0).replaced_credentials == Names{"secret"});
  BOOST_TEST((entries.at(1).verb == "reencrypt" && entries.at(1).replaced_credentials.empty()));
}

BOOST_AUTO_TEST_CASE(interleaved_slices_are_summed_for_each_operation) {
  const Position erasure = add_slice(schema::OperationType::erase, "default", 0);
  const Timestamp started_at = now;
  const Position cleanup = add_slice(schema::OperationType::cleanup, "default", 0);
  add_slice(schema::OperationType::erase, "default", erasure);
  BOOST_TEST(list_entries().at(1).operation->matched_count == 20);
  add_slice(schema::OperationType::cleanup, "default", cleanup);
  add_slice(schema::OperationType::erase, "default", erasure);
  add_slice(schema::OperationType::restart, "sales", 0);

  const auto entries = list_entries({.domains = Names{"default"}, .subject = "operation", .by = "ada"});
  BOOST_REQUIRE(entries.size() == 2U);
  BOOST_TEST((entries[0].verb == "cleanup" && entries[0].operation->changed_count == 14));
  BOOST_TEST(
      (entries[1].verb == "erase" && entries[1].at == started_at && !entries[1].before && !entries[1].after));
  BOOST_TEST((entries[1].operation->matched_count == 30 && entries[1].operation->changed_count == 21));
  BOOST_TEST(entries[1].operation->filter == R"({"service":"report"})");
}

BOOST_AUTO_TEST_CASE(each_filter_combination_pages_through_exactly_its_entries) {
  const Timestamp start = now;
  for (int index = 0; index < 72; ++index) {
    // Four changes share each timestamp, so that pages end between equal times.
    now = start + index / 4;
    change(ChangeType::put,
           make_entity(index % 2 ? EntityType::queue : EntityType::partner, Names{"a", "b", "c"}[index % 3],
                       index / 6 % 2 ? "x" : "y"),
           index / 12 % 2 ? "ada" : "bob", std::to_string(index));
  }
  const auto all_entries = list_entries();
  BOOST_REQUIRE(all_entries.size() == 72U);
  for (const AuditFilter& filter :
       make_filter_combinations({Names{"a", "c"}, {}, "queue", "x", "ada", start + 5, start + 17})) {
    Names expected, actual;
    for (const AuditEntry& entry : all_entries) {
      if ((!filter.domains || entry.domain != "b") &&
          filter.subject.value_or(entry.subject) == entry.subject &&
          filter.name.value_or(entry.name) == entry.name && filter.by.value_or(entry.by) == entry.by &&
          entry.at >= filter.since && entry.at < filter.until) {
        expected.push_back(entry.reason);
      }
    }
    for (const AuditEntry& entry : list_entries(filter, 3)) actual.push_back(entry.reason);
    BOOST_TEST(!expected.empty());
    BOOST_TEST(actual == expected, boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(page_cost_does_not_grow_with_the_trail) {
  // Each round's entries match all but one of the filter's values, so no single index is selective.
  const auto add_rounds = [&](int round_count) {
    for (int round = 0; round < round_count; ++round) {
      change(ChangeType::put, make_entity(EntityType::queue, "b", "x"), "ada");
      change(ChangeType::put, make_entity(EntityType::partner, "a", "x"), "ada");
      change(ChangeType::put, make_entity(EntityType::queue, "a", "y"), "ada");
      change(ChangeType::put, make_entity(EntityType::queue, "a", "x"), "bob");
    }
    commit();
    close();
    open();
    catch_up();
  };
  const Timestamp start = now;
  add_rounds(20);
  const auto filters =
      make_filter_combinations({Names{"a"}, {}, "queue", "x", "ada", start + 10, start + 70});
  std::vector<int> initial_step_counts;
  for (const AuditFilter& filter : filters) initial_step_counts.push_back(count_query_steps(filter));
  add_rounds(500);
  for (std::size_t index = 0; index < filters.size(); ++index)
    BOOST_TEST(count_query_steps(filters[index]) <= initial_step_counts[index] + 100, "filter " << index);
}

BOOST_AUTO_TEST_CASE(page_of_large_entities_ends_early_and_continues) {
  for (int index = 0; index < 20; ++index)
    change(ChangeType::put, make_audited_partner(std::string(150'000, 'u')));
  const auto page = read([](ViewReader& reader) { return reader.list_audit_entries({}, 100); });
  BOOST_TEST((page.items.size() < 20 && page.next));
  BOOST_TEST(list_entries().size() == 20U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
