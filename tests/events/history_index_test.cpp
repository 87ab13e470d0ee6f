// The cost of reading a long history, in frames.
#include "events/task/history_index.hpp"

#include <boost/test/unit_test.hpp>

#include "events/task/attempt_records.hpp"
#include "tests/support/fake_frame_source.hpp"

namespace waybill {
namespace {

struct HistoryScenario : FrameSource {
  Frame read_frame(ShardId shard, Position position) override {
    ++read_count;
    return frames.read_frame(shard, position);
  }

  void add_event(schema::EventT event) {
    event.seq = ++task.seq;
    task.last = frames.add_frame(FrameKind::event, pack(event), task.last);
  }

  void add_event(EventType type) {
    schema::EventT event;
    event.type = type;
    add_event(std::move(event));
  }

  std::size_t count_reads() {
    read_count = 0;
    cache.read_index(*this, task,
                     [&](const HistoryIndex& index) { BOOST_TEST(index.events.size() == task.seq); });
    return read_count;
  }

  test::FakeFrameSource frames;
  TaskState task{.id = 1};
  HistoryIndexCache cache;
  std::size_t read_count = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(history_index, HistoryScenario)

BOOST_AUTO_TEST_CASE(each_event_of_a_long_history_is_indexed_once) {
  for (int count = 0; count < 2000; ++count) add_event(EventType::Progressed);
  BOOST_TEST(count_reads() == 2000);
  BOOST_TEST(count_reads() == 0);
  add_event(EventType::Progressed);
  BOOST_TEST(count_reads() == 1);
}

BOOST_AUTO_TEST_CASE(empty_payloads_read_as_absent_evidence) {
  schema::EventT event;
  event.partner = "p";
  event.type = EventType::Attempted;
  event.evidence_at = frames.add_payload("");
  add_event(event);
  event.type = EventType::Succeeded;
  event.attempt_seq = 1;
  event.output_at = event.evidence_at;
  add_event(event);

  std::string text;
  JsonWriter json(text);
  write_attempt(json, read_attempts(*this, task).at(0));
  BOOST_TEST(
      text.ends_with(
          R"("output":null,"url":null,"status_code":null,"request_headers":null,"response_headers":null})"),
      text);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill
