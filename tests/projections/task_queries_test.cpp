#include <random>

#include <boost/test/unit_test.hpp>

#include "events/support/database.hpp"
#include "projections/state_store/count_aggregates.hpp"
#include "projections/time_series/series_queries.hpp"
#include "tests/projections/view_scenario.hpp"
#include "tools/server/http/status.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(task_queries, ViewScenario)

using Ids = std::vector<TaskId>;

void set_attribute(schema::EventT& event, const std::string& name, const std::string& value) {
  auto& attribute = *event.spec->attributes.emplace_back(std::make_unique<schema::AttributeT>());
  attribute.name = name;
  attribute.value = value;
}

ViewScenario::Edit make_delivery_edit(const std::string& document, const std::string& domain = "default") {
  return [=](schema::EventT& event) {
    event.domain = domain;
    event.partner = "acme";
    event.spec->document = std::make_unique<schema::DocumentT>();
    event.spec->document->id = document;
  };
}

BOOST_AUTO_TEST_CASE(read_sees_each_stored_event_and_log_chunk) {
  const TaskId id = create("report");
  const auto stored = [&] { return read([&](ViewReader& reader) { return reader.find_task(id); }); };
  BOOST_TEST((stored() == states[id]));
  finish(id);
  schema::LogChunkT note;
  note.task = id;
  apply_log_chunk(states[id], add_frame(get_task_shard(id), FrameKind::log_chunk, pack(note)));
  BOOST_TEST((stored() == states[id]));
  BOOST_TEST(list({.node = "north"}) == Ids{id});
  BOOST_TEST(list({.node = "south"}).empty());
}

BOOST_AUTO_TEST_CASE(every_filter_lists_and_counts_what_a_full_scan_finds) {
  struct Facts {
    std::string domain, service, colour, shape, size;
    Timestamp created;
  };
  std::mt19937 random(7);
  const auto pick = [&](const std::string& stem, int kinds) {
    return stem + std::to_string(random() % kinds);
  };
  std::map<TaskId, Facts, std::greater<>> facts;
  const Timestamp start_time = now;
  // Enough for count aggregates, and more than a search scans before it switches to another index.
  for (int index = 0; index < 3 * CountAggregateWriter::tasks_per_slice + 2'000; ++index, ++now) {
    const std::string service = index % 2 ? "plain" : pick("s", 20);
    const bool is_blue = service != "plain" || index % 5'000 == 1;
    const Facts fact{pick("d", 3), service, is_blue ? "blue" : "red", pick("h", 2), pick("z", 900), now};
    facts[create(fact.service, [&](auto& event) {
      event.domain = fact.domain;
      set_attribute(event, "colour", fact.colour);
      set_attribute(event, "shape", fact.shape);
      set_attribute(event, "size", fact.size);
    })] = fact;
  }
  catch_up();
  for (const auto& [id, fact] : facts) {
    if (random() % 50 == 0) finish(id, random() % 2 ? Status::DONE : Status::FAILED);
  }

  const auto check = [&](const TaskFilter& filter, const std::function<bool(const Facts&, Status)>& matches) {
    Ids expected;
    StatusCounts expected_counts;
    auto state = states.rbegin();
    for (const auto& [id, fact] : facts) {
      const Status status = state++->second.status;
      if (!matches(fact, status)) continue;
      expected.push_back(id);
      ++expected_counts[status];
    }
    BOOST_TEST_REQUIRE(!expected.empty());
    BOOST_TEST((list(filter, expected.size() / 3 + 1) == expected));
    const StatusCounts counts = count(filter);
    for (const Status status : schema::EnumValuesStatus())
      BOOST_TEST(counts[status] == expected_counts[status]);

    std::ranges::reverse(expected);
    const Ids later =
        read([&](ViewReader& reader) { return reader.list_ids_after(filter, expected[0], 50); });
    BOOST_TEST(later ==
               Ids(expected.begin() + 1, expected.begin() + std::min<std::size_t>(51, expected.size())));
  };
  const auto check_aggregated = [&] {
    check({.attributes = {{"colour", "blue"}}}, [](auto& fact, auto) { return fact.colour == "blue"; });
    check({.attributes = {{"size", "z5"}}}, [](auto& fact, auto) { return fact.size == "z5"; });
    check({.created_after = start_time + 400, .created_before = start_time + 40'000}, [&](auto& fact, auto) {
      return fact.created >= start_time + 400 && fact.created < start_time + 40'000;
    });
    check({.attributes = {{"colour", "red"}, {"shape", "h0"}}},
          [](auto& fact, auto) { return fact.colour == "red" && fact.shape == "h0"; });
    ViewFile file(views_file(), Database::Mode::read_only);
    BOOST_TEST(file.database().query_integer("SELECT count(*) FROM count_aggregates WHERE label = 1") > 0);
    BOOST_CHECK_NO_THROW(check_aggregates(file));
  };
  check_aggregated();
  check({}, [](auto&, auto) { return true; });
  check({.statuses = {Status::DONE, Status::FAILED}}, [](auto&, auto status) { return is_final(status); });
  check({.domains = std::vector<std::string>{"d1"}, .service = "s3"},
        [](auto& fact, auto) { return fact.domain == "d1" && fact.service == "s3"; });
  check({.attributes = {{"colour", "red"}, {"size", "z5"}}},
        [](auto& fact, auto) { return fact.colour == "red" && fact.size == "z5"; });
  check({.service = "plain", .attributes = {{"colour", "blue"}}},
        [](auto& fact, auto) { return fact.colour == "blue" && fact.service == "plain"; });
  check({.statuses = {Status::FAILED}, .created_after = start_time + 9, .attributes = {{"colour", "red"}}},
        [&](auto& fact, auto status) {
          return fact.colour == "red" && status == Status::FAILED && fact.created >= start_time + 9;
        });

  // This empties the second slice, and removes some tasks from the adjacent slices.
  Ids removed;
  std::erase_if(facts, [&](const auto& task) {
    const bool is_removed =
        task.second.created > start_time + 16'000 && task.second.created < start_time + 33'000;
    if (is_removed) removed.push_back(task.first);
    return is_removed;
  });
  remove(removed);
  check_aggregated();

  // A rebuild's slice boundaries differ.
  close();
  std::filesystem::remove(views_file());
  open();
  check_aggregated();

  close();
  ViewFile file(views_file(), Database::Mode::read_write);
  file.database().execute("UPDATE tasks SET labels = x'' WHERE id = (SELECT min(id) FROM tasks)");
  BOOST_CHECK_THROW(check_aggregates(file), CorruptViewsError);
}

BOOST_AUTO_TEST_CASE(malformed_cursor_is_rejected) {
  BOOST_CHECK_EXCEPTION(read([](ViewReader& reader) { return reader.list_tasks({}, 10, "junk"); }),
                        RequestError,
                        [](const RequestError& error) { return http::get_status(error.kind) == 400; });
}

BOOST_AUTO_TEST_CASE(group_only_count_writes_nothing) {
  // A write also follows half a second after a commit, so a slow machine may need a few tries.
  bool unwritten = false;
  for (int attempt_count = 1; attempt_count <= 20 && !unwritten; ++attempt_count) {
    catch_up();
    create("report");
    const CommitNumber written = views->get_applied_commit(shard);
    BOOST_TEST(count()[Status::NEW] == attempt_count);
    unwritten = views->get_applied_commit(shard) == written;
  }
  BOOST_TEST(unwritten);
}

BOOST_AUTO_TEST_CASE(a_document_is_found_in_its_own_domain_by_its_id_or_its_first_task) {
  const TaskId first = create("", make_delivery_edit("PO-1"));
  const TaskId second = create("", make_delivery_edit("PO-1"));
  const TaskId other_domain_task = create("", make_delivery_edit("PO-1", "sales"));
  const TaskId unnamed = create("", make_delivery_edit(""));
  const TaskId successor = create("", make_delivery_edit(""));
  add(unnamed, EventType::Resubmitted, Status::STOPPED, [&](auto& event) {
    event.run_state = RunState::RESUBMITTED;
    event.other_task = format_id(successor);
  });

  BOOST_TEST(list({.domains = std::vector<std::string>{"default"}, .document = "PO-1"}) ==
             (Ids{second, first}));
  BOOST_TEST(list({.document = format_id(unnamed)}) == (Ids{successor, unnamed}));
  BOOST_TEST(list({.document = format_id(first)}).empty());
  BOOST_TEST(state_store->find_task_with_document("default", "PO-1", task_id_end) == second);
  BOOST_TEST(state_store->find_task_with_document("sales", "PO-1", task_id_end) == other_domain_task);
}

BOOST_AUTO_TEST_CASE(a_schedule_matches_its_childrens_tasks) {
  const TaskId id = create("report", [](auto& event) { event.spec->schedule = "nightly@north"; });
  BOOST_TEST(list({.schedule = "nightly"}) == Ids{id});
  BOOST_TEST(list({.schedule = "nightly@north"}) == Ids{id});
  BOOST_TEST(list({.schedule = "nightly@south"}).empty());
}

BOOST_AUTO_TEST_CASE(removal_deletes_the_task_its_count_and_its_labels) {
  const TaskId parent = create("report");
  const auto keyed = [&](const std::string& key) {
    const TaskId id = create("report", [&](auto& event) {
      event.spec->idempotency_key = key;
      event.spec->parent = format_id(parent);
    });
    finish(id);
    return id;
  };
  const TaskId written = keyed("a");
  const TaskId retained = keyed("b");
  catch_up();
  BOOST_TEST(state_store->find_task_with_key(make_scoped_key("default", "", "", "a")) == written);
  remove({written, keyed("c")});
  catch_up();

  BOOST_TEST(!state_store->find_task(written));
  BOOST_TEST(state_store->find_task_with_key(make_scoped_key("default", "", "", "a")) == 0);
  BOOST_TEST(state_store->find_task_with_key(make_scoped_key("default", "", "", "c")) == 0);
  BOOST_TEST(state_store->list_children(parent) == Ids{retained});
  BOOST_TEST(count()[Status::DONE] == 1);
}

BOOST_AUTO_TEST_CASE(removal_deletes_the_groups_of_services_without_tasks) {
  const auto count_stored_services = [&] {
    catch_up();
    return ViewFile(views_file(), Database::Mode::read_only)
        .database()
        .query_integer("SELECT count(DISTINCT service) FROM groups WHERE service LIKE 'temporary%'");
  };
  Ids retained;
  // Each round uses the names again that the previous round deleted, and that the readers have cached.
  for (int round = 0; round < 3; ++round) {
    Ids temporary;
    for (int index = 0; index < 20; ++index) {
      temporary.push_back(create("temporary" + std::to_string(index)));
      finish(temporary.back());
    }
    retained.insert(retained.begin(), create("retained" + std::to_string(round)));
    BOOST_TEST(count_stored_services() == 20);
    BOOST_TEST(list({.service = "temporary7"}) == Ids{temporary[7]});
    remove(temporary);
    BOOST_TEST(count_stored_services() == 0);
    BOOST_TEST(list({}) == retained);
    BOOST_TEST((count()[Status::NEW] == round + 1 && count()[Status::DONE] == 0));
    if (round == 0) continue;
    close();
    open();
  }
}

BOOST_AUTO_TEST_CASE(unfinished_tasks_are_visited_by_queue_in_id_order) {
  std::map<std::string, Ids> expected, visited;
  for (int index = 0; index < 30; ++index) {
    const std::string service = index % 2 ? "odd" : "even";
    const TaskId id = create(service);
    if (index % 3 == 0) {
      add(id, EventType::Attempted, Status::RUNNING, [&](auto& event) { event.counted_until = now + index; });
    }
    index % 5 == 0 ? finish(id) : expected[service].push_back(id);
  }
  catch_up();

  state_store->for_each_unfinished([&](const QueueKey& queue, const TaskState& task) {
    BOOST_TEST((state_store->find_task(task.id) == states[task.id]));
    visited[queue.service].push_back(task.id);
  });
  BOOST_TEST((visited == expected));
  views->open_state_store(shard + 1)->for_each_unfinished(
      [](auto&, auto&) { BOOST_ERROR("another shard's"); });

  std::vector<std::string> starts;
  state_store->for_each_counted_start(now + 21, [&](auto& queue, auto) { starts.push_back(queue.service); });
  BOOST_TEST(starts == (std::vector<std::string>{"even", "odd"}));
}

BOOST_AUTO_TEST_CASE(series_sum_the_same_at_a_fine_and_a_coarse_step) {
  const Timestamp start_time = now;
  const TaskId slow = create("report");
  finish(create("other"));
  now += 25'000;
  finish(slow, Status::FAILED);

  for (const Millis bucket_ms : {series_step_ms, Millis{300'000}}) {
    auto points = read([&](ViewReader& reader) {
      std::map<Timestamp, Activity> sums;
      for_each_activity(reader.file(), {.service = "report"}, start_time, bucket_ms, false,
                        [&](auto&, Timestamp at, const Activity& activity) { sums[at] += activity; });
      return sums;
    });
    BOOST_TEST(points[start_time].created == 1);
    const Activity& last = points[now - now % bucket_ms];
    BOOST_TEST((last.attempts == 1 && last.failures == 1 && last.failed == 1 && last.done == 0));
    BOOST_TEST((last.wait_ms == 25'000 && last.run_ms == 7));
    for (const bool by_queue : {false, true}) {
      const Activity all = read([&](ViewReader& reader) {
        Activity sum;
        for_each_activity(reader.file(), {}, start_time, bucket_ms, by_queue,
                          [&](auto&, auto, auto& activity) { sum += activity; });
        return sum;
      });
      BOOST_TEST((all.created == 2 && all.done == 1 && all.failed == 1));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_oldest_waiting_task_is_one_that_is_due) {
  create("report", [&](auto& event) { event.next_attempt_at = now + 60'000; });
  now += 1'000;
  create("report");
  BOOST_TEST(read([&](ViewReader& reader) {
               Millis oldest = -1;
               reader.for_each_oldest_waiting({}, now + 500, [&](auto&, Millis age) { oldest = age; });
               return oldest;
             }) == 500);
}

BOOST_AUTO_TEST_CASE(the_named_views_can_be_read_with_plain_sql) {
  create("quick");
  const TaskId id = create("slow", [](auto& event) { event.long_running = true; });
  catch_up();
  Database file(views_file(), Database::Mode::read_only);
  BOOST_TEST(file.query_integer("SELECT count(*) FROM task_status WHERE status = 'NEW'") == 2);
  BOOST_TEST(
      file.query_integer("SELECT group_concat(id) = '" + format_id(id) + "' FROM long_running_tasks") == 1);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
